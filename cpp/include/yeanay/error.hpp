/// @file
/// The exception type of the C++ interface.
#pragma once

#include <stdexcept>

#include "yeanay/export.h"

namespace yeanay {

/// Thrown for an invalid argument, invalid audio, or a file that cannot be read or written.
/// what() names the cause.
class YEANAY_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace yeanay

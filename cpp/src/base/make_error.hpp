#pragma once

#include <locale>
#include <sstream>

#include "yeanay/error.hpp"

namespace yeanay {

/// Returns an Error whose message is the concatenation of `values`, in the "C" locale.
template <class... Values>
Error make_error(const Values&... values) {
  std::ostringstream message;
  message.imbue(std::locale::classic());
  (message << ... << values);
  return Error(message.str());
}

}  // namespace yeanay

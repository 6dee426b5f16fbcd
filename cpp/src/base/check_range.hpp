#pragma once

#include <string_view>
#include <type_traits>

#include "base/make_error.hpp"

namespace yeanay {

/// Throws an Error if `value` is NaN or outside [min_value, max_value]. Allocates only to throw.
template <class T>
void check_range(std::string_view name, T value, std::type_identity_t<T> min_value,
                 std::type_identity_t<T> max_value) {
  if (!(value >= min_value && value <= max_value)) {
    throw make_error(name, " must be in [", min_value, ", ", max_value, "], got ", value);
  }
}

}  // namespace yeanay

// Converts exceptions to the status codes of the C interface.
#pragma once

#include <string>

#include "yeanay/error.hpp"
#include "yeanay/yeanay.h"

namespace yeanay::c {

/// Stores `message` for yeanay_last_error(), and returns `status`.
yeanay_status set_last_error(yeanay_status status, const char* message);

template <class Function>
yeanay_status catch_errors(Function&& function) noexcept {
  try {
    function();
    return YEANAY_OK;
  } catch (const yeanay::Error& error) {
    return set_last_error(YEANAY_REFUSED, error.what());
  } catch (const std::bad_alloc&) {
    return set_last_error(YEANAY_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return set_last_error(YEANAY_INTERNAL_ERROR, error.what());
  }
}

template <class T>
T* require_non_null(T* pointer, const char* name) {
  if (!pointer) throw yeanay::Error(std::string("argument '") + name + "' is null");
  return pointer;
}
#define REQUIRED(argument) require_non_null(argument, #argument)

/// Sets `*result` to the return value of `factory`, or to null or empty on failure.
template <class Result, class Factory>
yeanay_status store_result(Result* result, Factory&& factory) noexcept {
  return catch_errors([&] {
    *REQUIRED(result) = {};
    *result = factory();
  });
}

}  // namespace yeanay::c

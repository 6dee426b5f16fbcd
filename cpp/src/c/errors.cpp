#include "c/errors.hpp"

#include <cstdio>

namespace {

thread_local char last_error[1024];  // a fixed buffer, so that out-of-memory can be reported

}  // namespace

yeanay_status yeanay::c::set_last_error(yeanay_status status, const char* message) {
  std::snprintf(last_error, sizeof last_error, "%s", message);
  return status;
}

const char* yeanay_last_error() { return last_error; }

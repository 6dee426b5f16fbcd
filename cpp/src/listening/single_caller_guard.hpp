#pragma once

#include <atomic>

#include "yeanay/error.hpp"

namespace yeanay::listening {

/// Sets `busy` for the duration of one audio call. Throws an Error if it is already set.
class SingleCallerGuard {
 public:
  explicit SingleCallerGuard(std::atomic<bool>& busy) : busy_(busy) {
    if (busy.exchange(true, std::memory_order_acquire)) {
      throw Error(
          "two threads called push, skip or finish on one stream at the same time; use one stream "
          "per audio source");
    }
  }
  SingleCallerGuard(const SingleCallerGuard&) = delete;
  SingleCallerGuard& operator=(const SingleCallerGuard&) = delete;
  ~SingleCallerGuard() { busy_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool>& busy_;
};

}  // namespace yeanay::listening

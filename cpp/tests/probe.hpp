// Counts the program's heap allocations, frees and lock acquisitions.
#pragma once

#include <cstdint>

namespace yeanay::testing {

struct CallCounts {
  std::int64_t allocations, frees, locks;
};

/// Returns the totals of the calling thread.
CallCounts get_call_counts();

/// Returns the bytes currently allocated by all threads.
std::int64_t get_heap_bytes();
/// Returns the maximum of get_heap_bytes() since the previous call, and resets it.
std::int64_t reset_heap_peak();

template <class Function>
CallCounts calls_during(Function&& function) {
  const CallCounts before = get_call_counts();
  function();
  const CallCounts after = get_call_counts();
  return {after.allocations - before.allocations, after.frees - before.frees,
          after.locks - before.locks};
}

}  // namespace yeanay::testing

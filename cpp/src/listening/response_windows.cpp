#include "listening/response_windows.hpp"

#include <algorithm>

namespace yeanay::listening {
namespace {

constexpr int kStartBit = 24;
constexpr std::uint64_t kPending = 3, kDurationMask = (1 << (kStartBit - 2)) - 1;

std::uint64_t to_milliseconds(double seconds) { return std::uint64_t(seconds * 1000 + 0.5); }

/// Only the low 40 bits of times are stored, so they wrap after 34 years.
std::int64_t get_elapsed_ms(std::uint64_t window, double time) {
  return std::int64_t((to_milliseconds(time) - (window >> kStartBit)) << kStartBit) >> kStartBit;
}

bool has_expired(std::uint64_t window, double time) {
  return get_elapsed_ms(window, time) >= std::int64_t(window >> 2 & kDurationMask);
}

}  // namespace

std::uint64_t ResponseWindows::open(double now, double seconds) {
  const std::uint64_t id = ++reserved_count_;
  windows_[id % kHistorySize] = to_milliseconds(now) << kStartBit | to_milliseconds(seconds) << 2 |
                                (seconds > 0 ? kPending : 1);
  for (std::uint64_t count = opened_count_; count < id;) {
    if (opened_count_.compare_exchange_weak(count, id)) break;
  }
  return id;
}

std::optional<std::uint64_t> ResponseWindows::find(double time) const {
  for (std::uint64_t id = opened_count_; is_in_history(id); --id) {
    const std::uint64_t window = windows_[id % kHistorySize];
    if (get_elapsed_ms(window, time) < 0) continue;
    return has_expired(window, time) ? std::nullopt : std::optional(id);
  }
  return std::nullopt;
}

bool ResponseWindows::resolve(std::uint64_t id, int reward) {
  std::atomic<std::uint64_t>& slot = windows_[id % kHistorySize];
  std::uint64_t window = slot;
  return is_in_history(id) && (window & 3) == kPending &&
         slot.compare_exchange_strong(window, (window & ~kPending) | (reward + 1));
}

void ResponseWindows::expire(double time) {
  const std::uint64_t latest_id = opened_count_;
  first_pending_id_ =
      std::max(first_pending_id_, std::max(latest_id + 1, kHistorySize) - kHistorySize);
  for (std::uint64_t& id = first_pending_id_; id <= latest_id; ++id) {
    const bool is_superseded =
        id < latest_id && get_elapsed_ms(windows_[(id + 1) % kHistorySize], time) >= 0;
    if (!is_superseded && !has_expired(windows_[id % kHistorySize], time)) return;
    resolve(id, 0);
  }
}

std::optional<int> ResponseWindows::get_outcome(std::uint64_t id) const {
  const std::uint64_t state = windows_[id % kHistorySize] & 3;
  if (!is_in_history(id)) return 0;
  return state == kPending ? std::nullopt : std::optional(int(state) - 1);
}

}  // namespace yeanay::listening

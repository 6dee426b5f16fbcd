#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

namespace yeanay::listening {

/// The intervals in which responses to the robot's recent actions may start, and their outcomes. A
/// window ends where the next begins, but stays pending until every utterance that started in it is
/// decided. Any thread opens windows, and the audio thread resolves them; neither blocks. Times are
/// in seconds on the stream's clock.
class ResponseWindows {
 public:
  static constexpr double kMaxSeconds = 3600;
  /// Older windows are forgotten.
  static constexpr std::uint64_t kHistorySize = 256;

  /// Returns the window's id. Ids count from 1.
  std::uint64_t open(double now, double seconds);
  std::uint64_t get_latest_id() const { return opened_count_; }

  /// Returns the id of the window that contains `time`, if any.
  std::optional<std::uint64_t> find(double time) const;

  /// Sets a window's outcome. Returns false if it has one already.
  bool resolve(std::uint64_t id, int reward);
  /// Resolves with 0 the pending windows that end at or before `time`.
  void expire(double time);

  /// The reward; nullopt while the window is pending; 0 for a window that is not in the history.
  std::optional<int> get_outcome(std::uint64_t id) const;

 private:
  bool is_in_history(std::uint64_t id) const { return id > 0 && opened_count_ - id < kHistorySize; }

  // Each holds, from high to low bits: the start (ms), the duration (ms), and reward + 1 or
  // pending.
  std::array<std::atomic<std::uint64_t>, kHistorySize> windows_{};
  std::atomic<std::uint64_t> reserved_count_{0}, opened_count_{0};
  std::uint64_t first_pending_id_ = 1;  // the audio thread's
};

}  // namespace yeanay::listening

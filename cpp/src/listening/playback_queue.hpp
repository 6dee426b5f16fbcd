#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "signal/resampler.hpp"

namespace yeanay::listening {

/// Passes playback from any number of producer threads to the audio thread, at 16 kHz. The audio
/// thread never blocks, allocates or frees.
///
/// A producer's call takes effect between two audio calls, and returns the stream's clock at that
/// point. Repeating the calls at those clock values therefore reproduces the audio thread's input.
class PlaybackQueue {
 public:
  static constexpr int kMaxSeconds = 600;

  PlaybackQueue() = default;
  PlaybackQueue(const PlaybackQueue&) = delete;
  PlaybackQueue& operator=(const PlaybackQueue&) = delete;
  ~PlaybackQueue();

  /// Appends valid mono samples. Throws an Error if the queue would exceed kMaxSeconds.
  std::uint64_t push(std::span<const float> samples, int sample_rate);
  /// Discards the samples that have not been read.
  std::uint64_t clear();
  /// Returns the duration of the samples that have been neither read nor discarded.
  double get_queued_seconds() const;

  // The remaining members are for the audio thread.

  /// Applies the producers' calls so far, before an audio call advances the clock from `clock` to
  /// `next_clock`.
  void synchronize(std::uint64_t clock, std::uint64_t next_clock);
  /// True once synchronize() has applied a push().
  bool has_started() const { return has_started_; }
  /// Removes `count` samples, or all if there are fewer, and adds them to `output` unless it is
  /// null.
  void read(std::uint64_t count, float* output);

 private:
  static constexpr std::uint64_t kNoClock = ~std::uint64_t(0);

  /// One producer's call, in a singly linked list.
  struct Command {
    /// Both threads propose a clock value. The first one counts.
    std::uint64_t resolve_clock(std::uint64_t proposal);

    std::vector<float> samples;
    bool is_clear = false;
    std::uint64_t end_position = 0;  // the total sample count, up to and including this command
    std::atomic<std::uint64_t> clock{kNoClock};
    std::atomic<Command*> next{nullptr};
  };

  /// Requires mutex_.
  std::uint64_t append(std::vector<float> samples, bool is_clear);

  std::mutex mutex_;  // serialises the producers
  std::optional<signal::Resampler> resampler_;
  int sample_rate_ = 0;
  Command *oldest_ = new Command, *newest_ = oldest_;
  std::atomic<std::uint64_t> write_position_{0}, clear_position_{0};

  // Written by the audio thread. Producers free the commands before `current_`.
  std::atomic<Command*> current_{oldest_};
  std::atomic<std::uint64_t> read_position_{0}, next_clock_{0};
  Command* last_applied_ = oldest_;
  bool has_started_ = false;
};

}  // namespace yeanay::listening

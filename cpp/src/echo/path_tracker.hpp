#pragma once

#include <optional>

#include "echo/delay_estimator.hpp"
#include "echo/echo_path.hpp"

namespace yeanay::echo {

/// Keeps an EchoPath aligned with the echo's delay.
///
/// When the correlation peaks at a lag that the current path does not explain, a candidate path
/// starts at that delay, with the last filter that worked. It replays the recent past, a few blocks
/// at a time, and replaces the current path if its error is smaller. There is no path until an echo
/// has been found in this way.
class PathTracker {
 public:
  /// Estimates the echo in block `block_index`, which follows the block of the previous call.
  void process(const FrameTransform& transform, const PlaybackRing& playback,
               std::int64_t block_index, const MicrophoneBlock& microphone,
               const Powers& noise_powers, EchoEstimate& estimate);

  /// Allows for `block_count` blocks that will not be processed.
  void skip(double block_count);

  /// Returns the lag of the echo's strongest arrival, in samples.
  int get_echo_delay() const;

 private:
  /// A trial replays kReplayBlocks, and first reads the playback of kPrerollBlocks before them.
  static constexpr int kReplayBlocks = 24, kPrerollBlocks = 12;
  /// The saved filter's first partitions, through which the delay estimator gets the playback.
  static constexpr int kMatchedPartitions = 8;

  struct PastBlock {
    MicrophoneBlock microphone;
    float error_energy;  // of the current path
  };
  struct Trial {
    std::int64_t first_block, next_block;
    float score;
    float current_energy = 0, candidate_energy = 0;
    int active_count = 0;
  };

  void reset();
  Frame filter_playback(const FrameTransform& transform, const PlaybackRing& playback,
                        std::int64_t block_index);
  Frame read_microphone_frame(std::int64_t block_index) const;
  void start_trial(const PlaybackRing& playback, std::int64_t block_index, DelayEstimate peak);
  void continue_trial(const FrameTransform& transform, const PlaybackRing& playback,
                      std::int64_t block_index, const Powers& noise_powers, EchoEstimate& estimate);

  DelayEstimator delay_estimator_;
  std::array<EchoPath, 2> paths_;
  int current_index_ = 0;
  bool has_path_ = false;
  std::optional<Trial> trial_;
  Ring<PastBlock, 64> history_;
  float microphone_level_ = 0, error_level_ = 0;

  KalmanFilter saved_filter_;  // the latest one that cancelled well
  bool has_saved_filter_ = false;
  Ring<Bins, kMatchedPartitions> playback_bins_;
  Block previous_filtered_block_{};
};

}  // namespace yeanay::echo

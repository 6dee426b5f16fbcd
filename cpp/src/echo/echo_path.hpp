#pragma once

#include <random>

#include "echo/kalman_filter.hpp"

namespace yeanay::echo {

/// An EchoPath's result for one block.
struct EchoEstimate {
  Block echo;
  Powers residual_powers;  // the expected power of the echo that remains
  float error_energy;      // of the microphone's block without `echo`
  /// If positive, the path has just been found to have changed this many blocks ago.
  int change_age;
};

/// Models the path from the playback to the microphone, at one bulk delay.
///
/// A rise in the error is either near-end speech or a change of the path. The main filter assumes
/// the former, and a shadow filter the latter: it raises its variances until they explain its
/// error. Whichever has predicted the microphone better for long enough replaces the other.
///
/// While the path is new, the main filter also adapts again to random earlier blocks, which makes
/// it converge faster.
class EchoPath {
 public:
  /// Forgets the filter, and expects an echo with about the power gain `gain`.
  void reset_filter(float gain);
  /// Starts from a filter that has converged.
  void restore_filter(const KalmanFilter& filter);
  /// Whether the path is new, in which case each block costs about twice as much.
  bool is_learning() const;
  const KalmanFilter& get_filter() const { return main_; }

  /// Estimates the echo in the block to which `reference` has been advanced, and adapts to it.
  void process(const FrameTransform& transform, const MicrophoneBlock& microphone,
               const Powers& noise_powers, EchoEstimate& estimate);

  /// Forgets the recent blocks of both signals, after a gap.
  void clear_history();

  Reference reference;

 private:
  void set_filter(const KalmanFilter& filter);
  void start_shadow();
  void repeat_updates(const FrameTransform& transform);
  BandValues compute_missing_variances(const KalmanFilter::Prediction& prediction,
                                       const BandValues& noise);
  int select_filter(const BandValues& main_error, const BandValues& shadow_error,
                    const BandValues& noise);

  KalmanFilter main_, shadow_;
  PartitionValues profile_{};  // the expected fraction of the path's energy in each partition
  float microphone_level_ = 0, playback_level_ = 0;
  /// Cumulative sums of the evidence for each filter, and the blocks since the shadow's was zero.
  float main_lead_ = 0, shadow_lead_ = 0;
  int shadow_lead_age_ = 0;
  Ring<MicrophoneBlock, Reference::kHistorySize> history_;
  std::int64_t history_count_ = 0;
  int path_age_ = 0;          // the blocks since the path was new or changed
  int shadow_countdown_ = 0;  // the shadow filter runs while this is positive
  std::minstd_rand random_;
};

}  // namespace yeanay::echo

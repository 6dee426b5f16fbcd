#pragma once

#include "echo/reference.hpp"

namespace yeanay::echo {

using PartitionValues = std::array<float, kPartitionCount>;

/// A partitioned-block frequency-domain Kalman filter that predicts the echo from a Reference.
/// Each weight has its own error variance, and their covariances are ignored.
class KalmanFilter {
 public:
  /// The result for one block of the microphone's signal.
  struct Prediction {
    alignas(64) Bins echo_bins;  // of a frame whose second block is the echo
    Bins error_bins;             // of a block of zeros followed by the error
    Block echo;
    Powers error_powers;
    Powers residual_powers;  // the part of error_powers that the variances predict
  };

  /// Sets the weights to zero, and each partition's variances to its value in `variances`.
  void reset(const PartitionValues& variances);

  /// Predicts the echo in the block `microphone`, which is `age` blocks old.
  void predict(const FrameTransform& transform, const Reference& reference,
               const MicrophoneBlock& microphone, int age, Prediction& prediction) const;

  /// Adapts the weights to `prediction`. Then adds `added_variances`, distributed over the
  /// partitions by `profile`.
  void update(const FrameTransform& transform, const Reference& reference,
              const Prediction& prediction, const BandValues& added_variances,
              const PartitionValues& profile);

  /// Adapts again to the block `microphone`, which is `age` blocks old.
  void repeat_update(const FrameTransform& transform, const Reference& reference,
                     const MicrophoneBlock& microphone, int age);

  std::span<const kernels::FilterPartition> get_partitions() const { return partitions_; }
  /// The inverse of each bin's expected error power in the latest update.
  const Powers& get_precisions() const { return precisions_; }

 private:
  void constrain(const FrameTransform& transform, int count);

  alignas(64) std::array<kernels::FilterPartition, kPartitionCount> partitions_{};
  Powers smoothed_error_powers_{}, precisions_{};
  int last_constrained_ = 0;
};

}  // namespace yeanay::echo

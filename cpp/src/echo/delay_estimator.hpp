#pragma once

#include "echo/block.hpp"

namespace yeanay::echo {

/// The strongest peak of the cross-correlation between the playback and the microphone.
struct DelayEstimate {
  double lag = 0;   // in samples
  float score = 0;  // the peak's height, in standard deviations for unrelated signals
};

/// Finds the echo's delay by generalised cross-correlation with the phase transform (GCC-PHAT),
/// over the last few hundred milliseconds. It keeps one cross-spectrum for each block of lag, and
/// transforms only the most coherent ones, so every block costs the same.
class DelayEstimator {
 public:
  static constexpr int kLagCount = 60;

  /// Appends the playback's latest frame. Call it for every block.
  void append_playback(const FrameTransform& transform, const Frame& playback);
  /// Adds the evidence of the microphone's latest frame. Blocks may be omitted.
  DelayEstimate correlate(const FrameTransform& transform, const Frame& microphone);

 private:
  DelayEstimate find_peak(const FrameTransform& transform, int lag_index) const;

  Ring<Bins, 64> playback_bins_;
  Ring<float, 64> playback_weights_;  // the energy of playback_bins_
  alignas(64) std::array<Bins, kLagCount> cross_spectra_{};
  /// For each cross-spectrum: its expected energy for unrelated signals, and the decay since its
  /// last update.
  std::array<float, kLagCount> null_energies_{}, pending_decays_{};
  std::int64_t frame_count_ = 0;
  float playback_level_ = 0;
};

}  // namespace yeanay::echo

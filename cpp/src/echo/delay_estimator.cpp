#include "echo/delay_estimator.hpp"

#include <cmath>

namespace yeanay::echo {
namespace {

constexpr float kDecay = 0.93f;  // of the cross-spectra, per block
// Bins of the playback that are this far below its recent peak level are attenuated.
constexpr float kRelativeFloor = 1e-4f;
constexpr float kPeakLevelDecay = 0.99f;

void transform_with_hann(const FrameTransform& transform, Frame frame, Bins& bins) {
  const Frame& window = transform.get_window();
  for (int index = 0; index < kFrameSize; ++index) frame[index] *= window[index] * window[index];
  transform.forward(frame, bins);
}

/// Scales the bins whose power is well above `floor` to a magnitude of 1.
void whiten(Bins& bins, float floor) {
  const Powers powers = compute_powers(bins);
  for (int k = 0; k < kBinCount; ++k) {
    const float scale = 1 / std::sqrt(powers[k] + floor);
    bins.real[k] *= scale;
    bins.imaginary[k] *= scale;
  }
}

}  // namespace

void DelayEstimator::append_playback(const FrameTransform& transform, const Frame& playback) {
  const std::int64_t newest = frame_count_++;
  const float energy = compute_energy(playback.data(), kFrameSize);
  playback_level_ = std::max(kPeakLevelDecay * playback_level_, energy);
  playback_weights_[newest] = 0;
  if (energy > kMinPower) {
    Bins& bins = playback_bins_[newest];
    transform_with_hann(transform, playback, bins);
    whiten(bins, kRelativeFloor * playback_level_);
    playback_weights_[newest] = compute_energy(bins.real) + compute_energy(bins.imaginary);
  }
  for (float& decay : pending_decays_) decay *= kDecay;
}

DelayEstimate DelayEstimator::correlate(const FrameTransform& transform, const Frame& microphone) {
  const std::int64_t newest = frame_count_ - 1;
  alignas(64) Bins microphone_bins;
  transform_with_hann(transform, microphone, microphone_bins);
  whiten(microphone_bins, kMinPower);
  std::array<float, kLagCount> energies{};
  for (int lag = 0; lag < kLagCount; ++lag) {
    const float decay = pending_decays_[lag];
    if (playback_weights_[newest - lag] == 0) continue;
    energies[lag] = kernels::active().correlate_bins(playback_bins_[newest - lag], microphone_bins,
                                                     decay, cross_spectra_[lag]);
    null_energies_[lag] = decay * decay * null_energies_[lag] + playback_weights_[newest - lag];
    pending_decays_[lag] = 1;
    energies[lag] -= null_energies_[lag];
  }

  // Reverberation and sustained vowels make the lags beside the direct path coherent too.
  const int centre = int(std::ranges::max_element(energies) - energies.begin());
  DelayEstimate best;
  for (int lag = std::max(centre - 2, 0); lag <= std::min(centre + 1, kLagCount - 1); ++lag) {
    if (energies[lag] <= 0) continue;
    const DelayEstimate peak = find_peak(transform, lag);
    if (peak.score > best.score) best = peak;
  }
  return best;
}

/// Searches the lags within half a block of `lag_index` blocks.
DelayEstimate DelayEstimator::find_peak(const FrameTransform& transform, int lag_index) const {
  Frame correlation;
  transform.inverse(cross_spectra_[lag_index], correlation);
  const auto at = [&](int offset) { return correlation[offset & (kFrameSize - 1)]; };
  int peak = 0;
  float height = 0;
  for (int offset = -kBlockSize / 2; offset <= kBlockSize / 2; ++offset) {
    if (std::abs(at(offset)) > height) height = std::abs(at(peak = offset));
  }
  if (height == 0) return {};
  // The vertex of a parabola through three points, unless the peak is only the range's end.
  const float slope = (at(peak + 1) - at(peak - 1)) / at(peak);
  const float curvature = 2 - (at(peak + 1) + at(peak - 1)) / at(peak);
  const float fraction = curvature > std::abs(slope) ? slope / (2 * curvature) : 0;
  return {lag_index * kBlockSize + peak + double(fraction),
          height * kFrameSize / std::sqrt(2 * (null_energies_[lag_index] + kBinCount))};
}

}  // namespace yeanay::echo

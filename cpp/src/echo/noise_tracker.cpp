#include "echo/noise_tracker.hpp"

#include <cmath>

namespace yeanay::echo {
namespace {

constexpr int kWindowFrames = 96, kSmoothingFrames = 8;
// The ratio of the noise's mean to its minimum.
constexpr float kMinimumBias = 1.7f;
// The smoothed power is at most this multiple of the power, so it falls quickly after a loud sound.
constexpr float kMaxSmoothedRatio = 8;
// Where residual echo exceeds this fraction of the power, the rise per window is limited.
constexpr float kMaxResidualFraction = 0.2f, kMaxNoiseRise = 4;

}  // namespace

NoiseTracker::NoiseTracker() {
  current_minima_.fill(HUGE_VALF);
  previous_minima_.fill(HUGE_VALF);
  noise_powers_.fill(kMinPower);
}

void NoiseTracker::update(const Powers& powers, const Powers& residual_powers) {
  if (++frame_count_ % kWindowFrames == 0) {
    previous_minima_ = current_minima_;
    current_minima_.fill(HUGE_VALF);
  }
  const float rate = 1.0f / float(std::min<std::int64_t>(frame_count_, kSmoothingFrames));
  for (int k = 0; k < kBinCount; ++k) {
    const float previous = std::min(smoothed_powers_[k], kMaxSmoothedRatio * powers[k]);
    const float smoothed = smoothed_powers_[k] = previous + rate * (powers[k] - previous);
    const float limited = std::min(smoothed, kMaxNoiseRise * (previous_minima_[k] + kMinPower));
    const float candidate =
        residual_powers[k] > kMaxResidualFraction * smoothed ? limited : smoothed;
    current_minima_[k] = std::min(current_minima_[k], candidate);
    noise_powers_[k] = kMinimumBias * std::min(current_minima_[k], previous_minima_[k]) + kMinPower;
  }
}

}  // namespace yeanay::echo

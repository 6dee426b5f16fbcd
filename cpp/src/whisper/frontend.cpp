#include "whisper/frontend.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace yeanay::whisper {
namespace {

constexpr int kHalfWindow = kWindowSamples / 2, kBins = kernels::round_up_to_lanes(kHalfWindow + 1);
// Whisper scales log10(power) by 1/4, and floors it 8 below its maximum.
constexpr float kScale = 0.25f / std::numbers::ln10_v<float>, kRange = 2, kMaximum = 1.3f;
constexpr float kAbsolutePowerFloor = 1e-10f, kNormalizedPowerFloor = 1e-30f;

}  // namespace

Frontend::Frontend(const storage::Archive& archive, const EncoderConfig& config)
    : band_count_(config.mel_bands),
      cosines_(archive, "frontend.cosines", kHalfWindow, kBins),
      sines_(archive, "frontend.sines", kHalfWindow, kBins),
      filters_(archive, "frontend.filters", kBins, band_count_) {}

void Frontend::compute(std::span<const float> samples, int position_count, Level level, Floats& out,
                       Scratch& scratch) const {
  const kernels::Table& kernel = kernels::active();
  const int frame_count = std::min(2 * position_count + 1, 2 * kMaxPositions);
  const int padded_count = frame_count * kHopSamples + kWindowSamples;
  float* const signal = ensure_size(scratch.attended, padded_count) + kHalfWindow;
  std::fill(std::ranges::copy(samples, signal).out, signal + padded_count - kHalfWindow, 0.0f);
  for (int lag = 1; lag <= kHalfWindow; ++lag) signal[-lag] = signal[lag];

  out.assign((2 * position_count + 2) * band_count_, 0.0f);
  float* const bands = out.data() + band_count_;
  constexpr int kBatch = 32;
  float* const even = ensure_size(scratch.projected, 5 * kBatch * kBins);
  float *const odd = even + kBatch * kBins, *const real = odd + kBatch * kBins;
  float *const imaginary = real + kBatch * kBins, *const power = imaginary + kBatch * kBins;
  for (int first = 0; first < frame_count; first += kBatch) {
    const int count = std::min(kBatch, frame_count - first);
    for (int frame = 0; frame < count; ++frame) {
      const float* const center = signal + (first + frame) * kHopSamples;
      for (int lag = 0; lag < kHalfWindow; ++lag) {
        even[frame * kBins + lag] = center[lag] + center[-lag];
        odd[frame * kBins + lag] = center[lag] - center[-lag];
      }
    }
    cosines_.apply(even, kBins, count, real);
    sines_.apply(odd, kBins, count, imaginary);
    kernel.power(real, imaginary, count * kBins, power);
    filters_.apply(power, kBins, count, bands + first * band_count_);
  }
  const int value_count = frame_count * band_count_;
  const bool is_absolute = level == Level::kAbsolute;
  kernel.log(bands, value_count, is_absolute ? kAbsolutePowerFloor : kNormalizedPowerFloor);
  const float maximum = *std::max_element(bands, bands + value_count);
  // relative_levels adds 1, so this shift moves the maximum to kMaximum.
  const float shifted_maximum = is_absolute ? maximum : (kMaximum - 1) / kScale;
  kernel.relative_levels(bands, value_count, maximum - shifted_maximum,
                         shifted_maximum - kRange / kScale, kScale, bands);
}

}  // namespace yeanay::whisper

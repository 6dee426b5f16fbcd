#include "echo/block.hpp"

#include <cmath>

#include "signal/constants.hpp"

namespace yeanay::echo {

FrameTransform::FrameTransform() {
  for (int index = 0; index < kFrameSize; ++index) {
    window_[index] = float(std::sin(signal::kPi * index / kFrameSize));
  }
}

void FrameTransform::forward(const Frame& frame, Bins& bins) const {
  alignas(64) float real[kBinCount + 1], imaginary[kBinCount + 1];
  kernels::active().real_fft(fft_.get_plan(), frame.data(), real, imaginary);
  std::copy_n(real, kBinCount, bins.real);
  std::copy_n(imaginary, kBinCount, bins.imaginary);
}

void FrameTransform::inverse(const Bins& bins, Frame& frame) const {
  kernels::active().inverse_real_fft(fft_.get_plan(), bins, frame.data());
}

Powers compute_powers(const Bins& bins) {
  Powers powers;
  kernels::active().power(bins.real, bins.imaginary, kBinCount, powers.data());
  return powers;
}

Powers smooth_bins(const Powers& powers) {
  Powers smoothed;
  for (int k = 1; k < kBinCount - 1; ++k) {
    smoothed[k] = 0.5f * powers[k] + 0.25f * (powers[k - 1] + powers[k + 1]);
  }
  smoothed.front() = 0.5f * (powers[0] + powers[1]);
  smoothed.back() = 0.5f * (powers[kBinCount - 1] + powers[kBinCount - 2]);
  return smoothed;
}

BandValues sum_bands(const Powers& powers) {
  BandValues sums{};
  for (int offset = 0; offset < kBandWidth; ++offset) {
    for (int band = 0; band < kBandCount; ++band) sums[band] += powers[band * kBandWidth + offset];
  }
  return sums;
}

float sum_bins(const Powers& powers) { return sum(sum_bands(powers)); }

bool has_outliers(const BandValues& values, const BandValues& expected, float ratio) {
  int count = 0;
  for (int band = 0; band < kBandCount; ++band) count += values[band] > ratio * expected[band];
  return count > 1;
}

float compute_energy(const float* values, int count) {
  const kernels::Dot dot{0, 0, count};
  float energy;
  kernels::active().dots(values, values, &dot, 1, &energy);
  return energy;
}

}  // namespace yeanay::echo

#include "signal/cepstrum.hpp"

#include <Eigen/Core>
#include <algorithm>

#include "signal/constants.hpp"

namespace yeanay::signal {

Cepstrum::Cepstrum(const PitchOptions& pitch_range, int bin_count)
    : fft_(2 * (bin_count - 1)),
      min_quefrency_(static_cast<int>(kSampleRate / pitch_range.high_hz)),
      max_quefrency_(static_cast<int>(kSampleRate / pitch_range.low_hz)),
      log_power_(fft_.size()) {}

CepstralStatistics Cepstrum::compute(const Spectrum& spectrum) {
  const int bin_count = fft_.bin_count();
  float* const log_power = log_power_.data();
  std::copy_n(spectrum.power(), bin_count, log_power);
  kernels::active().log(log_power, kernels::round_up_to_lanes(bin_count), kPowerFloor);
  // The log spectrum is real and even, so its forward FFT equals its inverse FFT up to scale.
  std::reverse_copy(log_power + 1, log_power + bin_count - 1, log_power + bin_count);
  fft_.transform(log_power);
  const Eigen::Map<const Eigen::ArrayXf> values(fft_.real() + min_quefrency_,
                                                max_quefrency_ - min_quefrency_ + 1);
  const float scale = 0.5f / fft_.size();  // 0.5 converts log power to log magnitude
  Eigen::Index peak_index = 0;
  const float mean = values.mean(), maximum = values.maxCoeff(&peak_index);
  return {scale * mean, scale * scale * (values - mean).square().mean(), scale * maximum,
          float(kSampleRate) / float(min_quefrency_ + peak_index)};
}

}  // namespace yeanay::signal

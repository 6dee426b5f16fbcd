#include "signal/mel.hpp"

#include <algorithm>
#include <cmath>

#include "base/check_range.hpp"
#include "signal/constants.hpp"

namespace yeanay::signal {
namespace {

constexpr double kNyquist = kSampleRate / 2;

double to_mel(double hertz) { return 1127 * std::log1p(hertz / 700); }

/// Inverts the VTLN warp: returns the nominal band frequency that reads the spectrum at `hertz`.
double unwarp_frequency(double hertz, double warp) {
  const double knee = 0.85 * kNyquist * std::min(warp, 1.0);
  if (hertz <= knee) return hertz / warp;
  return kNyquist - (kNyquist - hertz) * (kNyquist - knee / warp) / (kNyquist - knee);
}

}  // namespace

MelBands::MelBands(const MelOptions& options, int bin_count) {
  check_range("bands", options.bands, 1, 128);
  if (!(0 <= options.low_hz && options.low_hz < options.high_hz && options.high_hz <= kNyquist)) {
    throw make_error("mel bands require 0 <= low_hz < high_hz <= ", kNyquist,
                     ", got low_hz = ", options.low_hz, " and high_hz = ", options.high_hz);
  }
  check_range("warp", options.warp, 0.5f, 2);
  const double low_mel = to_mel(options.low_hz);
  const double spacing = (to_mel(options.high_hz) - low_mel) / (options.bands + 1);
  std::vector<double> bin_positions(bin_count);  // band b peaks at position b + 1
  for (int bin = 0; bin < bin_count; ++bin) {
    bin_positions[bin] =
        (to_mel(unwarp_frequency(kNyquist * bin / (bin_count - 1), options.warp)) - low_mel) /
        spacing;
  }
  for (int band = 0; band < options.bands; ++band) {
    const int first_bin = int(std::upper_bound(bin_positions.begin(), bin_positions.end(), band) -
                              bin_positions.begin());
    const int weight_offset = static_cast<int>(weights_.size());
    for (int bin = first_bin; bin < bin_count && bin_positions[bin] < band + 2; ++bin) {
      weights_.push_back(float(1 - std::abs(bin_positions[bin] - (band + 1))));
    }
    const int length =
        kernels::round_up_to_lanes(std::max(int(weights_.size()) - weight_offset, 1));
    weights_.resize(weight_offset + length);
    bands_.push_back({first_bin, weight_offset, length});
  }
  energies_.resize(kernels::round_up_to_lanes(options.bands));
}

const float* MelBands::compute_log_energies(const Spectrum& spectrum) {
  const kernels::Table& kernel = kernels::active();
  kernel.dots(spectrum.power(), weights_.data(), bands_.data(), size(), energies_.data());
  kernel.log(energies_.data(), static_cast<int>(energies_.size()), kPowerFloor);
  return energies_.data();
}

MelCepstrum::MelCepstrum(const MelOptions& options, int bin_count, int coefficients)
    : bands_(options, bin_count) {
  const int bands = options.bands;
  if (coefficients < 1 || coefficients > bands) {
    throw make_error("coefficients must be in [1, ", bands, "] (at most the number of bands), got ",
                     coefficients);
  }
  dct_matrix_ = kernels::Matrix(bands, coefficients, [bands](int band, int k) {
    return std::sqrt((k == 0 ? 1.0 : 2.0) / bands) * std::cos(kPi * (band + 0.5) * k / bands);
  });
  coefficients_.resize(dct_matrix_.padded_outputs());
}

const float* MelCepstrum::compute(const Spectrum& spectrum) {
  std::fill(coefficients_.begin(), coefficients_.end(), 0.0f);
  dct_matrix_.multiply_add(bands_.compute_log_energies(spectrum), 0, 1, coefficients_.data());
  return coefficients_.data();
}

}  // namespace yeanay::signal

#include "echo/gain_corrector.hpp"

namespace yeanay::echo {
namespace {

constexpr float kRegressionDecay = 0.6f;
// Limits the weight of a frame whose error is small relative to its echo.
constexpr float kMinErrorFraction = 0.01f;

}  // namespace

Powers GainCorrector::correct(const Bins& echo, const Powers& echo_powers, Bins& error) {
  Powers real_products, imaginary_products, coherent_powers;
  for (int k = 0; k < kBinCount; ++k) {
    real_products[k] = error.real[k] * echo.real[k] + error.imaginary[k] * echo.imaginary[k];
    imaginary_products[k] = error.imaginary[k] * echo.real[k] - error.real[k] * echo.imaginary[k];
  }
  const BandValues real_totals = sum_bands(real_products),
                   imaginary_totals = sum_bands(imaginary_products),
                   echo_energies = sum_bands(echo_powers),
                   error_energies = sum_bands(compute_powers(error));
  for (int band = 0; band < kBandCount; ++band) {
    // A loud error is probably near-end speech, and gets a small weight.
    const float weight =
        1 / (error_energies[band] + kMinErrorFraction * echo_energies[band] + kMinPower);
    const auto accumulate = [&](BandValues& sums, const BandValues& values) {
      return sums[band] = kRegressionDecay * sums[band] + weight * values[band];
    };
    const float scale = 1 / (accumulate(energy_sums_, echo_energies) + 1);
    const float real = scale * accumulate(real_sums_, real_totals);
    const float imaginary = scale * accumulate(imaginary_sums_, imaginary_totals);
    for (int k = band * kBandWidth; k < (band + 1) * kBandWidth; ++k) {
      error.real[k] -= real * echo.real[k] - imaginary * echo.imaginary[k];
      error.imaginary[k] -= real * echo.imaginary[k] + imaginary * echo.real[k];
      coherent_powers[k] = (real * real + imaginary * imaginary) * echo_powers[k];
    }
  }
  return coherent_powers;
}

}  // namespace yeanay::echo

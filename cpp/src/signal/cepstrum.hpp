#pragma once

#include "signal/pitch.hpp"
#include "signal/spectrum.hpp"

namespace yeanay::signal {

/// Statistics of the real cepstrum over the quefrencies in the pitch range.
struct CepstralStatistics {
  float mean, variance, maximum;
  float peak_hz;  // the reciprocal of the quefrency of the maximum
};

/// Computes CepstralStatistics from power spectra of `bin_count` bins.
class Cepstrum {
 public:
  Cepstrum(const PitchOptions& pitch_range, int bin_count);

  CepstralStatistics compute(const Spectrum& spectrum);

 private:
  Fft fft_;
  int min_quefrency_, max_quefrency_;  // in samples, inclusive
  kernels::Floats log_power_;
};

}  // namespace yeanay::signal

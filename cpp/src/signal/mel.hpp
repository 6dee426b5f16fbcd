#pragma once

#include <vector>

#include "kernels/matrix.hpp"
#include "signal/spectrum.hpp"

namespace yeanay::signal {

struct MelOptions {
  int bands = 26;
  float low_hz = 20, high_hz = 7200;
  /// Vocal tract length normalisation (VTLN) factor: each band reads the spectrum at `warp` times
  /// its nominal frequency, so values above 1 suit children. The warp is piecewise linear and maps
  /// 8 kHz to itself.
  float warp = 1;
};

/// A filter bank of triangular filters, evenly spaced on HTK's mel scale.
class MelBands {
 public:
  MelBands(const MelOptions& options, int bin_count);

  int size() const { return static_cast<int>(bands_.size()); }

  /// Returns the natural logarithm of each band's energy. Valid until the next call.
  const float* compute_log_energies(const Spectrum& spectrum);

 private:
  std::vector<kernels::Dot> bands_;
  kernels::Floats weights_, energies_;
};

/// Mel-frequency cepstral coefficients, including c0: the orthonormal DCT-II of the log energies.
class MelCepstrum {
 public:
  MelCepstrum(const MelOptions& options, int bin_count, int coefficients);

  /// Returns the coefficients. Valid until the next call.
  const float* compute(const Spectrum& spectrum);

 private:
  MelBands bands_;
  kernels::Matrix dct_matrix_;
  kernels::Floats coefficients_;
};

}  // namespace yeanay::signal

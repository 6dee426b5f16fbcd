#pragma once

#include "kernels/floats.hpp"
#include "kernels/kernels.hpp"

namespace yeanay::signal {

/// The FFT of a real signal of 512, 1024 or 2048 samples.
class Fft {
 public:
  explicit Fft(int size);

  int size() const { return size_; }
  int bin_count() const { return size_ / 2 + 1; }

  /// Transforms size() samples into real() and imaginary().
  void transform(const float* signal);
  const float* real() const { return real_.data(); }
  const float* imaginary() const { return imaginary_.data(); }

  /// The tables, for direct calls of the kernels.
  kernels::FftPlan get_plan() const;

 private:
  int size_;
  kernels::Floats inner_cos_, inner_sin_, outer_cos_, outer_sin_, real_, imaginary_;
};

enum class Window { kHamming, kHann };

/// Computes power spectra of frames of 32 to 2048 samples. Each frame is mean-subtracted,
/// pre-emphasised, windowed, and zero-padded to a power of two that is at least 512.
class Spectrum {
 public:
  Spectrum(int frame_size, Window window, float preemphasis);

  int bin_count() const { return fft_.bin_count(); }

  void compute(const float* frame);
  /// bin_count() values, followed by at least kernels::kLanes zeros.
  const float* power() const { return power_.data(); }
  /// The natural logarithm of the frame's variance.
  float log_energy() const { return log_energy_; }

 private:
  Fft fft_;
  float preemphasis_;
  kernels::Floats window_, windowed_, power_;
  float log_energy_ = 0;
};

/// The floor applied to a power before its logarithm. It is far below one 24-bit LSB.
inline constexpr float kPowerFloor = 1e-16f;

}  // namespace yeanay::signal

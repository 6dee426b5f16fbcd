#include "signal/spectrum.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/make_error.hpp"
#include "signal/constants.hpp"

namespace yeanay::signal {
namespace {

int choose_fft_size(int frame_size) {
  if (frame_size < 32 || frame_size > 2048) {
    throw make_error("window_ms must be in [2, 128], got ", 1000.0 * frame_size / kSampleRate);
  }
  return std::max(512, int(std::bit_ceil(unsigned(frame_size))));
}

}  // namespace

Fft::Fft(int size) : size_(size), real_(bin_count()), imaginary_(bin_count()) {
  for (int k = 0; k < size / 2; ++k) {
    const double inner = -4 * kPi * (k / kernels::kLanes) * (k % kernels::kLanes) / size;
    const double outer = -2 * kPi * k / size;
    inner_cos_.push_back(float(std::cos(inner)));
    inner_sin_.push_back(float(std::sin(inner)));
    outer_cos_.push_back(float(std::cos(outer)));
    outer_sin_.push_back(float(std::sin(outer)));
  }
}

kernels::FftPlan Fft::get_plan() const {
  return {size_, inner_cos_.data(), inner_sin_.data(), outer_cos_.data(), outer_sin_.data()};
}

void Fft::transform(const float* signal) {
  kernels::active().real_fft(get_plan(), signal, real_.data(), imaginary_.data());
}

Spectrum::Spectrum(int frame_size, Window window, float preemphasis)
    : fft_(choose_fft_size(frame_size)),
      preemphasis_(preemphasis),
      window_(frame_size),
      windowed_(fft_.size()),
      power_(bin_count() + kernels::kLanes) {
  const double alpha = window == Window::kHamming ? 0.54 : 0.5;
  for (int index = 0; index < frame_size; ++index) {
    window_[index] = float(alpha - (1 - alpha) * std::cos(2 * kPi * index / (frame_size - 1)));
  }
}

void Spectrum::compute(const float* frame) {
  const kernels::Table& kernel = kernels::active();
  const float variance =
      kernel.window(frame, window_.data(), int(window_.size()), preemphasis_, windowed_.data());
  log_energy_ = std::log(std::max(variance, kPowerFloor));
  fft_.transform(windowed_.data());
  kernel.power(fft_.real(), fft_.imaginary(), bin_count(), power_.data());
}

}  // namespace yeanay::signal

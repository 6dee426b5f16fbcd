// The blocks of samples and of bins that the echo canceller's parts exchange.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>

#include "kernels/kernels.hpp"
#include "signal/spectrum.hpp"

namespace yeanay::echo {

using kernels::Bins;
using kernels::kBinCount;

/// A block is 16 ms. A frame is two consecutive blocks.
inline constexpr int kBlockSize = kBinCount, kFrameSize = 2 * kBlockSize;
/// The filter's length in blocks.
inline constexpr int kPartitionCount = 24;
/// Statistics are pooled over bands of 500 Hz.
inline constexpr int kBandWidth = 16, kBandCount = kBinCount / kBandWidth;
/// A power per bin that is negligible: that of noise at -120 dBFS.
inline constexpr float kMinPower = 1e-12f * kBlockSize;
/// All signals pass through 1 - kPreemphasis / z. A flatter spectrum leaks less between bins.
inline constexpr float kPreemphasis = 0.9f;

using Block = std::array<float, kBlockSize>;
using Frame = std::array<float, kFrameSize>;
using Powers = std::array<float, kBinCount>;
using BandValues = std::array<float, kBandCount>;

/// A block of the microphone's signal, pre-emphasised.
struct MicrophoneBlock {
  Block samples;
  Block mask;  // 1 for each valid sample, and 0 for a lost one
  bool is_complete;
};

/// The latest kSize values of a sequence, by their index in it.
template <class Value, int kSize>
class Ring {
  static_assert((kSize & (kSize - 1)) == 0);

 public:
  Value& operator[](std::int64_t index) { return values_[index & (kSize - 1)]; }
  const Value& operator[](std::int64_t index) const { return values_[index & (kSize - 1)]; }

  void read(std::int64_t first, std::span<Value> out) const {
    const std::size_t offset = first & (kSize - 1), count = std::min(out.size(), kSize - offset);
    std::copy_n(values_.begin() + offset, count, out.begin());
    std::copy_n(values_.begin(), out.size() - count, out.begin() + count);
  }

  void clear() { values_.fill({}); }

 private:
  alignas(64) std::array<Value, kSize> values_{};
};

inline constexpr int kPlaybackRingSize = 32768;
using PlaybackRing = Ring<float, kPlaybackRingSize>;

/// The Fourier transform of a frame.
class FrameTransform {
 public:
  FrameTransform();

  void forward(const Frame& frame, Bins& bins) const;
  void inverse(const Bins& bins, Frame& frame) const;
  /// The square root of a periodic Hann window.
  const Frame& get_window() const { return window_; }

 private:
  signal::Fft fft_{kFrameSize};
  Frame window_;
};

/// Drops the frame's first block, and appends `block`.
inline void shift_in(const Block& block, Frame& frame) {
  std::copy_n(frame.begin() + kBlockSize, kBlockSize, frame.begin());
  std::ranges::copy(block, frame.begin() + kBlockSize);
}

Powers compute_powers(const Bins& bins);
/// Averages each bin with its two neighbours.
Powers smooth_bins(const Powers& powers);
BandValues sum_bands(const Powers& powers);
float sum_bins(const Powers& powers);
/// Whether `values` exceeds `ratio` times `expected` in more than one band.
bool has_outliers(const BandValues& values, const BandValues& expected, float ratio);
/// Returns the sum of squares of `count` values; `count` is a multiple of kernels::kLanes.
float compute_energy(const float* values, int count = kBlockSize);

template <std::size_t kSize>
float sum(const std::array<float, kSize>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0f);
}

}  // namespace yeanay::echo

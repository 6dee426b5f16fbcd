// A real FFT whose every step is an operation on whole lanes. The half-size complex transform is
// a matrix of kLanes columns: transform the columns, twiddle, transpose, and transform again.
#pragma once

#include "kernels/lane.hpp"

namespace yeanay::kernels {
namespace {

struct Complex {
  Lane real, imaginary;
};

template <class Factor>
inline Complex rotated(const Complex& z, const Factor& cos, const Factor& sin) {
  return {z.real * cos - z.imaginary * sin, z.real * sin + z.imaginary * cos};
}

/// (even, odd) = (even + z, even - z). z comes as expressions, never as a Lane to be copied whole:
/// for AVX2, GCC moves such a copy through memory in halves, and reading it back stalls.
template <class Real, class Imaginary>
inline void butterfly(Complex& even, Complex& odd, const Real& z_real,
                      const Imaginary& z_imaginary) {
  const Lane real = z_real, imaginary = z_imaginary;
  odd.real = even.real - real;
  odd.imaginary = even.imaginary - imaginary;
  even.real += real;
  even.imaginary += imaginary;
}

inline void twiddled_butterfly(const FftPlan& plan, int pair, Complex& even, Complex& odd) {
  const Complex z = rotated(odd, plan.outer_cos[pair], plan.outer_sin[pair]);
  butterfly(even, odd, lane(z.real.data()), lane(z.imaginary.data()));
}

/// Transforms kSize lanes that lie kStride apart, into consecutive ones.
template <int kSize, int kStride>
inline void transform_columns(const FftPlan& plan, const float* real, const float* imaginary,
                              Complex* out) {
  if constexpr (kSize == 1) {
    out->real = lane(real);
    out->imaginary = lane(imaginary);
  } else {
    constexpr int kHalf = kSize / 2;
    transform_columns<kHalf, 2 * kStride>(plan, real, imaginary, out);
    transform_columns<kHalf, 2 * kStride>(plan, real + kStride, imaginary + kStride, out + kHalf);
    YEANAY_UNROLL
    for (int k = 0; k < kHalf; ++k) {
      const int pair = k * (plan.size / kSize);
      Complex &even = out[k], &odd = out[k + kHalf];
      if (k == 0) {
        butterfly(even, odd, lane(odd.real.data()), lane(odd.imaginary.data()));
      } else if (2 * k == kHalf) {
        butterfly(even, odd, lane(odd.imaginary.data()), -odd.real);
      } else {
        twiddled_butterfly(plan, pair, even, odd);
      }
    }
  }
}

/// Out of line, because it is long and runs twice.
YEANAY_OUTLINED_KERNEL void transform_16(const FftPlan& plan, const float* real,
                                         const float* imaginary, Complex* out) {
  transform_columns<16, kLanes>(plan, real, imaginary, out);
}

using Square = Eigen::Matrix<float, kLanes, kLanes>;

/// In tiles of one register's width, the only size that Eigen transposes with shuffles.
inline void transpose(Square& square) {
  constexpr int kSide = Eigen::internal::packet_traits<float>::size;
  if constexpr (kSide == kLanes) return square.transposeInPlace();
  const Square source = square;
  for (int row = 0; row < kLanes; row += kSide) {
    for (int column = 0; column < kLanes; column += kSide) {
      Eigen::Matrix<float, kSide, kSide> tile = source.block<kSide, kSide>(row, column);
      tile.transposeInPlace();
      square.block<kSide, kSide>(column, row) = tile;
    }
  }
}

inline void join_halves(const FftPlan& plan, int size, Complex* rows) {
  for (int k = 0, half = size / 2; k < half; ++k) {
    twiddled_butterfly(plan, k * (plan.size / size), rows[k], rows[k + half]);
  }
}

YEANAY_OUTLINED_KERNEL void real_fft(const FftPlan& plan, const float* signal, float* real,
                                     float* imaginary) {
  constexpr int kMaxGroups = 4;
  const int half = plan.size / 2, rows = half / kLanes, groups = rows / kLanes;
  Square block_real, block_imaginary;
  Complex columns[kMaxGroups * kLanes], bins[kLanes];
  alignas(64) float z_real[kMaxGroups * 256 + 1], z_imaginary[kMaxGroups * 256 + 1];

  for (int group = 0; group < groups; ++group) {
    const int first_row = groups == 4 ? (group >> 1 | (group & 1) << 1) : group;  // bit-reversed
    for (int row = 0; row < kLanes; ++row) {
      const float* pairs = signal + 2 * kLanes * (first_row + row * groups);
      for (int column = 0; column < kLanes; ++column) {
        block_real(column, row) = pairs[2 * column];
        block_imaginary(column, row) = pairs[2 * column + 1];
      }
    }
    transform_16(plan, block_real.data(), block_imaginary.data(), columns + group * kLanes);
  }
  for (int size = 2 * kLanes; size <= rows; size *= 2) {
    for (int first = 0; first < rows; first += size) join_halves(plan, size, columns + first);
  }

  for (int first = 0; first < rows; first += kLanes) {
    for (int row = 0; row < kLanes; ++row) {
      const int offset = (first + row) * kLanes;
      const Complex z = rotated(columns[first + row], lane(plan.inner_cos + offset),
                                lane(plan.inner_sin + offset));
      block_real.col(row) = z.real;
      block_imaginary.col(row) = z.imaginary;
    }
    transpose(block_real);
    transpose(block_imaginary);
    transform_16(plan, block_real.data(), block_imaginary.data(), bins);
    for (int column = 0; column < kLanes; ++column) {
      lane(z_real + first + column * rows) = bins[column].real;
      lane(z_imaginary + first + column * rows) = bins[column].imaginary;
    }
  }

  // The even samples were the real parts and the odd ones the imaginary: separate and join them.
  z_real[half] = z_real[0];
  z_imaginary[half] = z_imaginary[0];
  for (int k = 0; k < half; k += kLanes) {
    const Complex z{lane(z_real + k), lane(z_imaginary + k)};
    const int back = half - k - (kLanes - 1);
    const Complex mirror{lane(z_real + back).reverse(), lane(z_imaginary + back).reverse()};
    const Complex odd = rotated({z.imaginary + mirror.imaginary, mirror.real - z.real},
                                lane(plan.outer_cos + k), lane(plan.outer_sin + k));
    lane(real + k) = 0.5f * (z.real + mirror.real + odd.real);
    lane(imaginary + k) = 0.5f * (z.imaginary - mirror.imaginary + odd.imaginary);
  }
  real[half] = z_real[0] - z_imaginary[0];
  imaginary[half] = 0;
}

/// Writes the Hartley transform that corresponds to a real signal's Fourier transform, but for the
/// value at kBinCount. `out` has room for one value more than the transform.
inline void convert_to_hartley(const float* real, const float* imaginary, float scale, float* out) {
  for (int k = 0; k < kBinCount; k += kLanes) {
    lane(out + k) = scale * (lane(real + k) - lane(imaginary + k));
    const Lane mirrored = scale * (lane(real + k) + lane(imaginary + k));
    lane(out + 2 * kBinCount - k - (kLanes - 1)) = mirrored.reverse();
  }
}

/// The Hartley transform is its own inverse, so the forward transform does the work.
YEANAY_KERNEL void inverse_real_fft(const FftPlan& plan, const Bins& bins, float* signal) {
  alignas(64) float values[2 * kBinCount + 1], real[kBinCount + 1], imaginary[kBinCount + 1];
  convert_to_hartley(bins.real, bins.imaginary, 0.5f / kBinCount, values);
  values[kBinCount] = 0;
  real_fft(plan, values, real, imaginary);
  convert_to_hartley(real, imaginary, 1, values);
  values[kBinCount] = real[kBinCount];
  for (int k = 0; k < 2 * kBinCount; k += kLanes) lane(signal + k) = lane(values + k);
}

}  // namespace
}  // namespace yeanay::kernels

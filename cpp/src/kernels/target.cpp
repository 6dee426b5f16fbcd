// Compiled once for each instruction set, which YEANAY_TARGET names. Nothing here but the table
// may have external linkage, and no standard container may appear: the linker could otherwise
// hand an old CPU the AVX-512 copy.
#include "kernels/adaptive_filter.hpp"
#include "kernels/byte_products.hpp"
#include "kernels/exponentials.hpp"
#include "kernels/fft.hpp"
#include "kernels/lane.hpp"
#include "kernels/products.hpp"
#include "kernels/transformer.hpp"
#include "kernels/two_bit_products.hpp"

namespace yeanay::kernels {
namespace {

YEANAY_KERNEL void leaky_tanh(const float* drive, const float* leak, int count, float* state) {
  for (int offset = 0; offset < count; offset += kLanes) {
    const Lane rate = lane(leak + offset);
    lane(state + offset) =
        (1.0f - rate) * lane(state + offset) + rate * lane(drive + offset).tanh();
  }
}

YEANAY_KERNEL void rectify(float* values, int count) {
  Values out(values, count);
  out = out.max(0.0f);
}

YEANAY_KERNEL void normalise(float* values, int width, int rows) {
  for (float* const end = values + rows * width; values < end; values += width) {
    const auto [mean, scale] = measure_row(values, width);
    for (int offset = 0; offset < width; offset += kLanes) {
      lane(values + offset) = (lane(values + offset) - mean) * scale;
    }
  }
}

template <int kRows>
inline void depthwise_rows(Depthwise filter, const float* in, float* out) {
  const std::ptrdiff_t width = filter.width;
  for (int offset = 0; offset < width; offset += kLanes) {
    Lane sums[kRows];
    YEANAY_UNROLL
    for (int row = 0; row < kRows; ++row) sums[row] = lane(filter.bias + offset);
    for (int tap = 0; tap < filter.taps; ++tap) {
      const Lane weights = lane(filter.weights + tap * width + offset);
      YEANAY_UNROLL
      for (int row = 0; row < kRows; ++row) {
        sums[row] += weights * lane(in + (row + tap * filter.dilation) * width + offset);
      }
    }
    YEANAY_UNROLL
    for (int row = 0; row < kRows; ++row) lane(out + row * width + offset) = sums[row];
  }
}

YEANAY_KERNEL void depthwise(const Depthwise& filter, const float* in, int rows, float* out) {
  constexpr int kRows = std::min(kLiveLanes, 4);
  int offset = 0;
  for (; rows >= kRows; rows -= kRows, offset += kRows * filter.width) {
    depthwise_rows<kRows>(filter, in + offset, out + offset);
  }
  for (; rows > 0; --rows, offset += filter.width)
    depthwise_rows<1>(filter, in + offset, out + offset);
}

YEANAY_KERNEL void relative_levels(const float* values, int count, float reference, float floor,
                                   float scale, float* out) {
  for (int offset = 0; offset < count; offset += kLanes) {
    lane(out + offset) = (lane(values + offset) - reference).max(floor) * scale + 1.0f;
  }
}

// Plain loops that end in a scalar tail, rather than Eigen's, which peel by the address.
void add_scaled(float scale, const float* __restrict x, int count, float* __restrict y) {
  for (int offset = 0; offset < count; ++offset) y[offset] += scale * x[offset];
}

void add_moments(const float* __restrict values, int count, float* __restrict sums,
                 float* __restrict squares) {
  for (int offset = 0; offset < count; ++offset) {
    sums[offset] += values[offset];
    squares[offset] += values[offset] * values[offset];
  }
}

void power(const float* real, const float* imaginary, int count, float* __restrict out) {
  for (int offset = 0; offset < count; ++offset)
    out[offset] = real[offset] * real[offset] + imaginary[offset] * imaginary[offset];
}

YEANAY_KERNEL void log(float* values, int count, float floor) {
  for (int offset = 0; offset < count; offset += kLanes)
    lane(values + offset) = lane(values + offset).max(floor).log();
}

YEANAY_KERNEL float window(const float* frame, const float* window, int count, float preemphasis,
                           float* __restrict out) {
  // Sums are of differences from one sample, so that a constant frame gives exactly zero.
  const ConstValues samples(frame, count);
  const float mean = frame[0] + (samples - frame[0]).sum() / count;
  out[0] = window[0] * (1 - preemphasis) * (frame[0] - mean);
  for (int offset = 1; offset < count; ++offset) {
    out[offset] =
        window[offset] * ((frame[offset] - mean) - preemphasis * (frame[offset - 1] - mean));
  }
  return (samples - mean).square().sum() / count;
}

YEANAY_KERNEL void correlate(const float* reference, const float* past, int length, int count,
                             float* products, float* energies) {
  constexpr int kChains = kLiveLanes >= 8 ? 4 : 2;  // independent sums hide the adder's latency
  for (int offset = 0; offset < count; offset += kLanes) {
    Lane product[kChains], energy[kChains];
    YEANAY_UNROLL
    for (int chain = 0; chain < kChains; ++chain) {
      product[chain].setZero();
      energy[chain].setZero();
    }
    for (int index = 0; index < length; index += kChains) {
      YEANAY_UNROLL
      for (int chain = 0; chain < kChains; ++chain) {
        const Lane shifted = lane(past + offset + index + chain);
        product[chain] += shifted * reference[index + chain];
        energy[chain] += shifted * shifted;
      }
    }
    YEANAY_UNROLL
    for (int chain = 1; chain < kChains; ++chain) {
      product[0] += product[chain];
      energy[0] += energy[chain];
    }
    lane(products + offset) = product[0];
    lane(energies + offset) = energy[0];
  }
}

bool bounded(const float* values, std::size_t count, float limit) {
  int is_out_of_range = 0;
  for (std::size_t offset = 0; offset < count; ++offset)
    is_out_of_range |= !(fabsf(values[offset]) <= limit);
  return !is_out_of_range;
}

}  // namespace

#define YEANAY_QUOTE(name) #name
#define YEANAY_NAME(name) YEANAY_QUOTE(name)

extern const Table YEANAY_TARGET;
const Table YEANAY_TARGET = {YEANAY_NAME(YEANAY_TARGET),
                             dots,
                             multiply_add,
                             quantize_rows,
                             multiply_add_bytes,
                             rotate_and_quantize_rows,
                             multiply_two_bit,
                             attend,
                             layer_norm,
                             gelu,
                             dot_bytes,
                             block_maxima,
                             depthwise,
                             sparse_product,
                             leaky_tanh,
                             rectify,
                             normalise,
                             relative_levels,
                             add_scaled,
                             add_moments,
                             log,
                             log_sum_exp,
                             window,
                             real_fft,
                             inverse_real_fft,
                             multiply_add_bins,
                             correlate_bins,
                             multiply_add_powers,
                             update_partition,
                             power,
                             correlate,
                             bounded};

}  // namespace yeanay::kernels

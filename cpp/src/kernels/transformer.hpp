// The operations of a transformer layer, other than its matrix products.
#pragma once

#include "kernels/byte_products.hpp"

namespace yeanay::kernels {
namespace {

/// The butterflies of a Walsh-Hadamard transform between values kDistance apart.
template <int kDistance>
inline void apply_butterflies(const float* __restrict in, float* __restrict out) {
  YEANAY_UNROLL
  for (int i = 0; i < kLanes; ++i)
    out[i] = (i & kDistance ? -1.0f : 1.0f) * in[i] + in[i ^ kDistance];
}

YEANAY_KERNEL void rotate_and_quantize_rows(const float* in, int in_stride, int width, int rows,
                                            QuantizedRow* out) {
  static_assert(kHadamardSize == 4 * kLanes);
  alignas(64) float rotated[kMaxByteInputs], scratch[kMaxByteInputs];
  for (int row = 0; row < rows; ++row, in += in_stride) {
    for (int offset = 0; offset < width; offset += kHadamardSize) {
      const float* const block = in + offset;
      const Lane sum0 = lane(block) + lane(block + 16), sum1 = lane(block + 32) + lane(block + 48);
      const Lane difference0 = lane(block) - lane(block + 16);
      const Lane difference1 = lane(block + 32) - lane(block + 48);
      lane(rotated + offset) = sum0 + sum1;
      lane(rotated + offset + 16) = difference0 + difference1;
      lane(rotated + offset + 32) = sum0 - sum1;
      lane(rotated + offset + 48) = difference0 - difference1;
    }
    for (int offset = 0; offset < width; offset += kLanes)
      apply_butterflies<8>(rotated + offset, scratch + offset);
    for (int offset = 0; offset < width; offset += kLanes)
      apply_butterflies<4>(scratch + offset, rotated + offset);
    for (int offset = 0; offset < width; offset += kLanes)
      apply_butterflies<2>(rotated + offset, scratch + offset);
    for (int offset = 0; offset < width; offset += kLanes)
      apply_butterflies<1>(scratch + offset, rotated + offset);
    quantize_rows(rotated, width, 1, out + row);
  }
}

/// (value - mean) * scale has a mean of 0 and a variance of 1.
struct Standardization {
  float mean, scale;
};

inline Standardization measure_row(const float* values, int width) {
  Lane sums = Lane::Zero(), squares = Lane::Zero();
  for (int offset = 0; offset < width; offset += kLanes) sums += lane(values + offset);
  const float mean = sums.sum() / width;
  for (int offset = 0; offset < width; offset += kLanes)
    squares += (lane(values + offset) - mean).square();
  return {mean, 1 / sqrtf(squares.sum() / width + 1e-5f)};
}

YEANAY_KERNEL void layer_norm(const float* in, const float* gain, const float* bias, int width,
                              int rows, float* out) {
  for (int row = 0; row < rows; ++row, in += width, out += width) {
    const Standardization moments = measure_row(in, width);
    for (int offset = 0; offset < width; offset += kLanes) {
      lane(out + offset) =
          (lane(in + offset) - moments.mean) * moments.scale * lane(gain + offset) +
          lane(bias + offset);
    }
  }
}

YEANAY_KERNEL void gelu(float* values, int count) {
  for (int offset = 0; offset < count; offset += kLanes) {
    const Lane x = lane(values + offset), half = 0.5f * x;
    lane(values + offset) = half + half * (x * (0.7978846f + 0.0356774f * x * x)).tanh();
  }
}

YEANAY_KERNEL float dot_bytes(const float* values, const std::int8_t* bytes, int count) {
  alignas(64) float converted[kMaxByteInputs];
  for (int offset = 0; offset < count; ++offset) converted[offset] = bytes[offset];
  Lane sums = Lane::Zero();
  for (int offset = 0; offset < count; offset += kLanes)
    sums += lane(values + offset) * lane(converted + offset);
  return sums.sum();
}

YEANAY_KERNEL void block_maxima(const float* values, int block_count, float* out) {
  for (int block = 0; block < block_count; ++block) {
    out[block] = find_max(lane(values + block * kLanes));
  }
}

/// Replaces logits by exp(logit - maximum), and returns their sum.
YEANAY_OUTLINED_KERNEL float exponentiate_logits(float* logits, int count) {
  constexpr float kMinExponent = -60;  // keeps exp() clear of denormal numbers
  Lane maxima = lane(logits), sums = Lane::Zero();
  for (int offset = kLanes; offset < count; offset += kLanes)
    maxima = maxima.max(lane(logits + offset));
  const float maximum = find_max(maxima);
  for (int offset = 0; offset < count; offset += kLanes) {
    const Lane weights = (lane(logits + offset) - maximum).max(kMinExponent).exp();
    lane(logits + offset) = weights;
    sums += weights;
  }
  return sums.sum();
}

void attend(const Queries& queries, const KeyValues* segments, int segment_count) {
  // A head's outputs are four panels, which one tile covers where the registers allow it.
  constexpr bool kIsWide = kLiveLanes >= 24;
  using ValueTile = FloatTile<kHeadDim, kIsWide ? 6 : kTileRows, kIsWide ? 4 : kTilePanels>;
  constexpr float kMasked = -1e30f;
  const KeyValues* const end = segments + segment_count;
  const auto get_start = [](const KeyValues* segment) { return segment->first / kLanes * kLanes; };
  const auto get_width = [&](const KeyValues* segment) {
    return (segment->last + kLanes - 1) / kLanes * kLanes - get_start(segment);
  };
  int width = 0;
  for (auto* segment = segments; segment != end; ++segment) width += get_width(segment);

  for (int first_row = 0; first_row < queries.count; first_row += kQueryBlock) {
    const int rows =
        queries.count - first_row < kQueryBlock ? queries.count - first_row : kQueryBlock;
    float* logits = queries.scratch;
    for (auto* segment = segments; segment != end; logits += get_width(segment++)) {
      const int start = get_start(segment), count = get_width(segment);
      for (int row = 0; row < rows; ++row) {
        if (segment->logit_bias) {
          memcpy(logits + row * width, segment->logit_bias + start, count * sizeof(float));
        } else {
          memset(logits + row * width, 0, count * sizeof(float));
        }
      }
      multiply_add({segment->keys + start * kHeadDim, kHeadDim, count},
                   queries.values + first_row * queries.stride, queries.stride, rows, logits,
                   width);
      for (int row = 0; row < rows; ++row) {
        float* const row_logits = logits + row * width;
        for (int offset = 0; offset < segment->first - start; ++offset)
          row_logits[offset] = kMasked;
        for (int offset = segment->last - start; offset < count; ++offset)
          row_logits[offset] = kMasked;
      }
    }
    float sums[kQueryBlock];
    alignas(64) float weighted[kQueryBlock * kHeadDim];
    memset(weighted, 0, rows * kHeadDim * sizeof(float));
    for (int row = 0; row < rows; ++row) {
      sums[row] = exponentiate_logits(queries.scratch + row * width, width);
    }
    const float* weights = queries.scratch;
    for (auto* segment = segments; segment != end; weights += get_width(segment++)) {
      multiply_panels(
          ValueTile{segment->values + segment->first * kHeadDim, segment->last - segment->first,
                    weights + segment->first - get_start(segment), width, weighted, kHeadDim},
          rows, kHeadDim / kLanes);
    }
    for (int row = 0; row < rows; ++row) {
      float* __restrict const out = queries.out + (first_row + row) * queries.out_stride;
      const float scale = 1 / sums[row];
      for (int offset = 0; offset < kHeadDim; ++offset)
        out[offset] = weighted[row * kHeadDim + offset] * scale;
    }
  }
}

}  // namespace
}  // namespace yeanay::kernels

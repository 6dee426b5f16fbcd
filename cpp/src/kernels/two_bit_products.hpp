// A vector-matrix product with 2-bit weights. It ranks a large vocabulary with a quarter of the
// memory traffic of 8-bit weights.
#pragma once

#include "kernels/byte_vectors.hpp"
#include "kernels/lane.hpp"

namespace yeanay::kernels {
namespace {

YEANAY_KERNEL void multiply_two_bit(const TwoBitPanels& matrix, const QuantizedRow& in,
                                    float* out) {
  constexpr int kBlockBytes = 4 * kLanes, kVectors = kBlockBytes / sizeof(bytes::Vector);
  constexpr int kPrefetchBytes = 4096;  // the hardware stops prefetching at each page boundary
  constexpr int kChains = 2;            // independent sums hide the latency of the products
  constexpr int kBlocksPerPartial = kHadamardSize / kByteBlock;
  int input_total = 0;
  for (int input = 0; input < matrix.inputs; ++input) input_total += in.bytes[input];
  const float step = in.step, minimum = in.minimum;
  const float center = 1.5f * (step * input_total + minimum * matrix.inputs);
  const std::int8_t* weights = matrix.weights;
  for (int output = 0; output < matrix.outputs; output += kLanes) {
    bytes::Sums sums[kChains][kVectors] = {};
    for (int first = 0; first < matrix.inputs; first += kHadamardSize) {
      YEANAY_UNROLL
      for (int i = 0; i < kBlocksPerPartial; ++i)
        YEANAY_PREFETCH(weights + kPrefetchBytes + i * kBlockBytes);
      bytes::Partial partials[kChains][kVectors];
      YEANAY_UNROLL
      for (int i = 0; i < kChains * kVectors; ++i) {
        partials[i / kVectors][i % kVectors] = bytes::begin(sums[i / kVectors][i % kVectors]);
      }
      YEANAY_UNROLL
      for (int quad = 0; quad < 4 * kBlocksPerPartial; ++quad) {
        const bytes::Vector inputs = bytes::broadcast(in.bytes + first + 4 * quad);
        YEANAY_UNROLL
        for (int i = 0; i < kVectors; ++i) {
          const bytes::Vector packed =
              bytes::load(weights + quad / 4 * kBlockBytes + i * sizeof(bytes::Vector));
          bytes::Partial& partial = partials[quad % kChains][i];
          partial =
              bytes::add_products(partial, inputs, bytes::extract_two_bits(packed, quad % 4 * 2));
          YEANAY_KEEP_ORDER(partial);
        }
      }
      YEANAY_UNROLL
      for (int i = 0; i < kChains * kVectors; ++i) {
        bytes::Sums& sum = sums[i / kVectors][i % kVectors];
        sum = bytes::end(sum, partials[i / kVectors][i % kVectors]);
      }
      weights += kBlocksPerPartial * kBlockBytes;
    }
    alignas(64) std::int32_t exact[kChains][kLanes];
    alignas(64) float products[kLanes];
    memcpy(exact, sums, sizeof exact);
    for (int i = 0; i < kLanes; ++i) products[i] = float(exact[0][i] + exact[1][i]);
    lane(out + output) =
        lane(matrix.bias + output) +
        lane(matrix.scales + output) *
            (lane(products) * step + lane(matrix.totals + output) * minimum - center);
  }
}

}  // namespace
}  // namespace yeanay::kernels

// Matrix products in integers. Each row of inputs is quantised separately, and the integers' sums
// are exact, so results do not depend on how audio was cut into chunks.
#pragma once

#include "kernels/byte_vectors.hpp"
#include "kernels/products.hpp"

namespace yeanay::kernels {
namespace {

/// Eigen's maxCoeff() goes through memory.
inline float find_max(const Lane& values) {
  using Half = Eigen::Array<float, 8, 1>;
  const Half half = Half::Map(values.data()).max(Half::Map(values.data() + 8));
  const Eigen::Array4f quarter =
      Eigen::Array4f::Map(half.data()).max(Eigen::Array4f::Map(half.data() + 4));
  const Eigen::Array4f pairs = quarter.max(quarter.reverse());
  return pairs[0] > pairs[1] ? pairs[0] : pairs[1];
}

// Each loop over the rows ends before the next begins, so that the rows' latencies overlap.
YEANAY_KERNEL void quantize_rows(const float* in, int width, int rows, QuantizedRow* out) {
  for (int row = 0; row < rows; ++row) {
    const float* const values = in + row * width;
    Lane minima = lane(values), maxima = lane(values);
    for (int offset = kLanes; offset < width; offset += kLanes) {
      minima = minima.min(lane(values + offset));
      maxima = maxima.max(lane(values + offset));
    }
    out[row].minimum = -find_max(-minima);
    out[row].step = (find_max(maxima) - out[row].minimum) / kMaxInputLevel + 1e-30f;
  }
  for (int row = 0; row < rows; ++row) {
    const float* __restrict const values = in + row * width;
    std::int8_t* __restrict const bytes = out[row].bytes;
    const float minimum = out[row].minimum, scale = 1 / out[row].step;
    for (int offset = 0; offset < width; ++offset) {
      bytes[offset] = std::int8_t(int((values[offset] - minimum) * scale + 0.5f));
    }
  }
}

/// If `kIsStreamed`, the matrix is not in the cache, so each tile prefetches the next one's
/// weights. So does a tile of several panels, which outruns the hardware's prefetcher.
template <bool kIsStreamed>
struct ByteTile {
  static constexpr int kFullRows = kIsStreamed ? std::min(bytes::kTileRows, 4) : bytes::kTileRows;
  static constexpr int kFullPanels = kIsStreamed && bytes::kTilePanels > 1 ? 4 : bytes::kTilePanels;

  template <int kRows, int kPanels>
  YEANAY_OUTLINED_KERNEL void multiply() const {
    constexpr int kQuadSize = 4 * kLanes, kInPanel = kQuadSize / sizeof(bytes::Vector);
    constexpr int kVectors = kPanels * kInPanel;
    const std::ptrdiff_t panel_size = std::ptrdiff_t(matrix.inputs) * kLanes;
    bytes::Sums sums[kRows * kVectors] = {};
    for (std::ptrdiff_t block = 0; block < matrix.inputs; block += kByteBlock) {
      bytes::Partial partials[kRows * kVectors];
      YEANAY_UNROLL
      for (int i = 0; i < kRows * kVectors; ++i) partials[i] = bytes::begin(sums[i]);
      YEANAY_UNROLL
      for (int quad = 0; quad < kByteBlock; quad += 4) {
        if constexpr (kIsStreamed || bytes::kTilePanels > 1) {
          YEANAY_UNROLL
          for (int panel = 0; panel < kPanels; ++panel) {
            YEANAY_PREFETCH(matrix.weights + (kPanels + panel) * panel_size +
                            (block + quad) * kLanes);
          }
        }
        bytes::Vector weights[kVectors];
        YEANAY_UNROLL
        for (int i = 0; i < kVectors; ++i) {
          weights[i] = bytes::load(matrix.weights + i / kInPanel * panel_size +
                                   (block + quad) * kLanes + i % kInPanel * sizeof(bytes::Vector));
        }
        YEANAY_UNROLL
        for (int row = 0; row < kRows; ++row) {
          const bytes::Vector inputs = bytes::broadcast(in[row].bytes + block + quad);
          YEANAY_UNROLL
          for (int i = 0; i < kVectors; ++i) {
            bytes::Partial& partial = partials[row * kVectors + i];
            partial = bytes::add_products(partial, inputs, weights[i]);
            YEANAY_KEEP_ORDER(partial);
          }
        }
      }
      YEANAY_UNROLL
      for (int i = 0; i < kRows * kVectors; ++i) sums[i] = bytes::end(sums[i], partials[i]);
    }
    alignas(64) std::int32_t exact[kRows * kPanels * kLanes];
    alignas(64) float products[kRows * kPanels * kLanes];
    memcpy(exact, sums, sizeof exact);
    for (int offset = 0; offset < kRows * kPanels * kLanes; ++offset)
      products[offset] = float(exact[offset]);
    const ByteTile tile = *this;  // which vector stores cannot alias
    YEANAY_UNROLL
    for (int i = 0; i < kRows * kPanels; ++i) {
      const int row = i / kPanels, offset = i % kPanels * kLanes;
      const float minimum = tile.in[row].minimum, step = tile.in[row].step;
      lane(tile.out + row * tile.matrix.outputs + offset) +=
          lane(tile.matrix.scales + offset) *
          (lane(products + i * kLanes) * step + lane(tile.matrix.totals + offset) * minimum);
    }
  }

  void skip_rows(int rows) {
    in += rows;
    out += rows * matrix.outputs;
  }

  void skip_panels(int panels) {
    matrix.weights += std::ptrdiff_t(panels) * matrix.inputs * kLanes;
    matrix.scales += panels * kLanes;
    matrix.totals += panels * kLanes;
    out += panels * kLanes;
  }

  BytePanels matrix;
  const QuantizedRow* in;
  float* out;
};

void multiply_add_bytes(const BytePanels& matrix, const QuantizedRow* in, int rows, float* out) {
  constexpr int kMinStreamedBytes = 128 << 10;
  if (rows <= 4 && matrix.inputs * matrix.outputs >= kMinStreamedBytes) {
    multiply_panels(ByteTile<true>{matrix, in, out}, rows, matrix.outputs / kLanes);
  } else {
    multiply_panels(ByteTile<false>{matrix, in, out}, rows, matrix.outputs / kLanes);
  }
}

}  // namespace
}  // namespace yeanay::kernels

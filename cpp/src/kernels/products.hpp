// Dense and sparse matrix products. A row's sums are made in the same order however many rows
// come with it, so results do not depend on how audio was cut into chunks.
#pragma once

#include "kernels/lane.hpp"

namespace yeanay::kernels {
namespace {

/// A product with a matrix in which consecutive inputs lie kInputStride floats apart: kLanes for
/// Panels, or the width of a row-major matrix.
template <int kInputStride = kLanes, int kMaxRows = kTileRows, int kMaxPanels = kTilePanels>
struct FloatTile {
  static constexpr int kFullRows = kMaxRows, kFullPanels = kMaxPanels;

  std::ptrdiff_t get_panel_stride() const {
    return kInputStride == kLanes ? std::ptrdiff_t(inputs) * kLanes : kLanes;
  }

  template <int kRows, int kPanels>
  YEANAY_OUTLINED_KERNEL void multiply() const {
    const std::ptrdiff_t panel_size = get_panel_stride();
    Lane sums[kRows][kPanels];
    YEANAY_UNROLL
    for (int i = 0; i < kRows * kPanels; ++i) {
      sums[i / kPanels][i % kPanels] = lane(out + i / kPanels * out_stride + i % kPanels * kLanes);
    }
    for (std::ptrdiff_t input = 0; input < inputs; ++input) {
      Lane row_of_weights[kPanels];
      YEANAY_UNROLL
      for (int panel = 0; panel < kPanels; ++panel) {
        row_of_weights[panel] = lane(weights + panel * panel_size + input * kInputStride);
      }
      YEANAY_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const float value = in[row * in_stride + input];
        YEANAY_UNROLL
        for (int panel = 0; panel < kPanels; ++panel) {
          sums[row][panel] += row_of_weights[panel] * value;
        }
      }
    }
    float* const first = out;  // as vector stores may alias this tile
    const std::ptrdiff_t stride = out_stride;
    YEANAY_UNROLL
    for (int i = 0; i < kRows * kPanels; ++i) {
      lane(first + i / kPanels * stride + i % kPanels * kLanes) = sums[i / kPanels][i % kPanels];
    }
  }

  void skip_rows(int rows) {
    in += rows * in_stride;
    out += rows * out_stride;
  }

  void skip_panels(int panels) {
    weights += panels * get_panel_stride();
    out += panels * kLanes;
  }

  const float* weights;
  int inputs;
  const float* in;
  std::ptrdiff_t in_stride;
  float* out;
  std::ptrdiff_t out_stride;
};

template <int kRows, int kPanels, class Tile>
void multiply_rows(Tile tile, int rows) {
  for (; rows >= kRows; rows -= kRows, tile.skip_rows(kRows)) {
    tile.template multiply<kRows, kPanels>();
  }
  if constexpr (kRows > 1) {
    if (rows > 0) multiply_rows<kRows - 1, kPanels>(tile, rows);
  }
}

/// Covers a product with the largest tiles that fit. Few rows leave registers for wider ones.
template <int kPanels = 4, class Tile>
void multiply_panels(Tile tile, int rows, int panels) {
  constexpr int kRows = std::min(Tile::kFullRows, Tile::kFullRows * Tile::kFullPanels / kPanels);
  if constexpr (kRows > 0) {
    const bool is_suitable = rows <= kRows || kPanels <= Tile::kFullPanels;
    for (; is_suitable && panels >= kPanels; panels -= kPanels, tile.skip_panels(kPanels)) {
      multiply_rows<kRows, kPanels>(tile, rows);
    }
  }
  if constexpr (kPanels > 1) multiply_panels<kPanels - 1>(tile, rows, panels);
}

void multiply_add(Panels matrix, const float* in, int in_stride, int rows, float* out,
                  int out_stride) {
  multiply_panels(FloatTile<>{matrix.weights, matrix.inputs, in, in_stride, out, out_stride}, rows,
                  matrix.outputs / kLanes);
}

/// kBlocks blocks from `first` that have the same offsets, and so load their sources once.
template <int kBlocks>
inline void sparse_blocks(BlockSparseMatrix matrix, int first, const float* sources,
                          const float* bias, float* out) {
  // Independent sums hide the adder's latency.
  constexpr int kChains = std::max(std::min(4, kLiveLanes / kBlocks), 1);
  const std::ptrdiff_t block_size = std::ptrdiff_t(matrix.runs) * kLanes;
  const float* weights = matrix.weights + first * block_size;
  const std::int32_t* offsets = matrix.offsets + std::ptrdiff_t(first) * matrix.runs;
  Lane sums[kChains][kBlocks];
  YEANAY_UNROLL
  for (int block = 0; block < kBlocks; ++block) {
    sums[0][block] = lane(bias + (first + block) * kLanes);
    YEANAY_UNROLL
    for (int chain = 1; chain < kChains; ++chain) sums[chain][block].setZero();
  }
  const auto add_run = [&](Lane* sum) {
    const Lane source = lane(sources + *offsets++);
    YEANAY_UNROLL
    for (int block = 0; block < kBlocks; ++block)
      sum[block] += lane(weights + block * block_size) * source;
    weights += kLanes;
  };
  int remaining = matrix.runs;
  for (; remaining >= kChains; remaining -= kChains) {
    YEANAY_UNROLL
    for (int chain = 0; chain < kChains; ++chain) add_run(sums[chain]);
  }
  for (; remaining > 0; --remaining) add_run(sums[0]);
  YEANAY_UNROLL
  for (int block = 0; block < kBlocks; ++block) {
    YEANAY_UNROLL
    for (int chain = 1; chain < kChains; ++chain) sums[0][block] += sums[chain][block];
    lane(out + (first + block) * kLanes) = sums[0][block];
  }
}

YEANAY_KERNEL void sparse_product(BlockSparseMatrix matrix, const float* sources, const float* bias,
                                  float* out) {
  const int pairs = matrix.paired ? matrix.blocks / 2 : 0;
  for (int pair = 0; pair < pairs; ++pair) {
    sparse_blocks<2>(matrix, 2 * (matrix.backwards ? pairs - 1 - pair : pair), sources, bias, out);
  }
  for (int block = 2 * pairs; block < matrix.blocks; ++block)
    sparse_blocks<1>(matrix, block, sources, bias, out);
}

YEANAY_KERNEL void dots(const float* signal, const float* taps, const Dot* dots, int count,
                        float* out) {
  for (int index = 0; index < count; ++index) {
    const Dot dot = dots[index];
    const float *x = signal + dot.signal, *y = taps + dot.taps;
    Lane sum = lane(x) * lane(y);
    for (int offset = kLanes; offset < dot.length; offset += kLanes)
      sum += lane(x + offset) * lane(y + offset);
    out[index] = sum.sum();
  }
}

}  // namespace
}  // namespace yeanay::kernels

#pragma once

#include <algorithm>

#include "base/make_error.hpp"
#include "kernels/floats.hpp"
#include "kernels/kernels.hpp"

namespace yeanay::kernels {

/// A matrix of bytes with a scale for each output, packed for Table::multiply_add_bytes.
class ByteMatrix {
 public:
  /// `weights` is (inputs, outputs). Throws an Error if they violate the bounds of BytePanels.
  ByteMatrix(int inputs, const std::int8_t* weights, const std::vector<float>& scales)
      : inputs_(inputs),
        outputs_(int(scales.size())),
        weights_(std::size_t(inputs) * outputs_),
        scales_(scales.begin(), scales.end()),
        totals_(outputs_) {
    bool is_valid = inputs % kByteBlock == 0 && inputs <= kMaxByteInputs && outputs_ % kLanes == 0;
    for (int block = 0; is_valid && block < inputs; block += kByteBlock) {
      for (int first = 0; first < outputs_; first += kLanes) {
        int positive[2][kLanes] = {}, negative[2][kLanes] = {};
        for (int input = block; input < block + kByteBlock; ++input) {
          std::int8_t* const quads = &weights_[first * inputs + input / 4 * 4 * kLanes + input % 4];
          for (int lane = 0; lane < kLanes; ++lane) {
            const int weight = quads[4 * lane] = weights[input * outputs_ + first + lane];
            positive[input / 2 % 2][lane] += std::max(weight, 0);
            negative[input / 2 % 2][lane] += std::max(-weight, 0);
          }
        }
        for (int half = 0; half < 2; ++half) {
          for (int lane = 0; lane < kLanes; ++lane) {
            is_valid &= std::max(positive[half][lane], negative[half][lane]) <= kMaxHalfBlockSum;
            totals_[first + lane] += float(positive[half][lane] - negative[half][lane]);
          }
        }
      }
    }
    if (!is_valid) {
      throw make_error("a layer's weights cannot be multiplied as integers: its inputs (", inputs,
                       ") must be a multiple of ", kByteBlock, " up to ", kMaxByteInputs,
                       ", its outputs (", outputs_, ") a multiple of ", kLanes,
                       ", and each half block's sum at most ", kMaxHalfBlockSum);
    }
  }

  /// out[row] += in[row] * matrix.
  void multiply_add(const QuantizedRow* in, int rows, float* out) const {
    active().multiply_add_bytes(
        {weights_.data(), scales_.data(), totals_.data(), inputs_, outputs_}, in, rows, out);
  }

 private:
  int inputs_, outputs_;
  std::vector<std::int8_t, CacheLineAllocator<std::int8_t>> weights_;
  Floats scales_, totals_;
};

}  // namespace yeanay::kernels

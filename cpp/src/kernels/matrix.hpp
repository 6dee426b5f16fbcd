#pragma once

#include "kernels/floats.hpp"
#include "kernels/kernels.hpp"

namespace yeanay::kernels {

/// A dense matrix, packed for Table::multiply_add. Its outputs are padded to lanes with zeros.
class Matrix {
 public:
  Matrix() = default;

  /// `weight(input, output)` gives each entry.
  template <class Weight>
  Matrix(int inputs, int outputs, Weight weight)
      : inputs_(inputs),
        outputs_(round_up_to_lanes(outputs)),
        weights_(std::size_t(inputs) * outputs_) {
    for (int first = 0; first < outputs; first += kLanes) {
      float* panel = &weights_[std::size_t(first) * inputs];
      for (int input = 0; input < inputs; ++input) {
        for (int lane = 0; lane < kLanes && first + lane < outputs; ++lane) {
          panel[input * kLanes + lane] = static_cast<float>(weight(input, first + lane));
        }
      }
    }
  }

  int inputs() const { return inputs_; }
  int padded_outputs() const { return outputs_; }

  /// out[row] += in[row] * matrix. A row of `out` holds padded_outputs() values.
  void multiply_add(const float* in, int in_stride, int rows, float* out) const {
    active().multiply_add({weights_.data(), inputs_, outputs_}, in, in_stride, rows, out, outputs_);
  }

 private:
  int inputs_ = 0, outputs_ = 0;
  Floats weights_;
};

}  // namespace yeanay::kernels

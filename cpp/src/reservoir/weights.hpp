#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

#include "kernels/floats.hpp"
#include "kernels/kernels.hpp"
#include "yeanay/reservoir.hpp"

namespace yeanay::reservoir {

/// The recurrent, input and feedback matrices as one block-sparse matrix
/// (kernels::BlockSparseMatrix). It multiplies the source vector [state, inputs, fed-back outputs].
/// Each segment of that vector is padded circularly, so that runs wrap around and every source is
/// equally likely to be connected.
struct Weights {
  static constexpr int kMaxSize = 20000;  // of inputs, neurons and outputs

  /// Generates random weights. Throws an Error if a size or an option is out of range.
  static Weights generate(int inputs, int neurons, int outputs, const ReservoirOptions& options);

  /// Throws an Error if a size, an offset or a leak rate is out of range.
  void validate() const;

  DenseWeights to_dense() const;

  static int get_segment_size(int count) {
    return count ? kernels::round_up_to_lanes(count) + kernels::kLanes : 0;
  }
  int input_offset() const { return get_segment_size(neurons); }
  int feedback_offset() const { return input_offset() + get_segment_size(inputs); }
  int source_count() const { return feedback_offset() + get_segment_size(outputs); }
  int padded_neuron_count() const { return kernels::round_up_to_lanes(neurons); }
  int block_count() const { return padded_neuron_count() / kernels::kLanes; }
  int runs_per_block() const { return static_cast<int>(offsets.size()) / block_count(); }
  kernels::BlockSparseMatrix runs() const {
    return {values.data(), offsets.data(), block_count(), runs_per_block(), paired};
  }

  int inputs = 0, neurons = 0, outputs = 0;
  kernels::Floats values;
  std::vector<std::int32_t> offsets;
  kernels::Floats bias, leak;  // padded_neuron_count() values each
  bool paired = false;         // see kernels::BlockSparseMatrix
};

/// Appends kernels::kLanes values to the `count` values of `segment` by repeating it.
inline void pad_circularly(float* segment, int count) {
  if (count >= kernels::kLanes) {
    std::memcpy(segment + count, segment, kernels::kLanes * sizeof(float));
  } else {
    for (int index = 0; count > 0 && index < kernels::kLanes; ++index)
      segment[count + index] = segment[index];
  }
}

}  // namespace yeanay::reservoir

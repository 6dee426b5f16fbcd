#pragma once

#include <algorithm>
#include <memory>

#include "reservoir/weights.hpp"

namespace yeanay::reservoir {

/// The state of a reservoir whose weights are shared. Only the constructor allocates.
class Dynamics {
 public:
  explicit Dynamics(std::shared_ptr<const Weights> weights)
      : weights_(std::move(weights)),
        sources_(weights_->source_count()),
        preactivations_(weights_->padded_neuron_count()),
        state_(preactivations_.size()) {}

  const Weights& weights() const { return *weights_; }

  /// Advances one time step and returns state().
  const float* step(const float* input) {
    const kernels::Table& kernel = kernels::active();
    const Weights& weights = *weights_;
    set_sources(weights.input_offset(), input, weights.inputs);
    kernels::BlockSparseMatrix runs = weights.runs();
    // Alternate the direction, to start with the weights that are still in the CPU cache.
    runs.backwards = backwards_ = !backwards_;
    kernel.sparse_product(runs, sources_.data(), weights.bias.data(), preactivations_.data());
    kernel.leaky_tanh(preactivations_.data(), weights.leak.data(), weights.padded_neuron_count(),
                      state_.data());
    set_sources(0, state_.data(), weights.neurons);
    return state_.data();
  }

  /// Zero-padded to a multiple of kernels::kLanes.
  const float* state() const { return state_.data(); }
  void set_state(const float* state) {
    std::copy_n(state, weights_->neurons, state_.begin());
    set_sources(0, state, weights_->neurons);
  }

  /// Sets the outputs that are fed back in the next step.
  void set_feedback(const float* outputs) {
    set_sources(weights_->feedback_offset(), outputs, weights_->outputs);
  }
  const float* feedback() const { return sources_.data() + weights_->feedback_offset(); }

  void reset() {
    std::fill(sources_.begin(), sources_.end(), 0.0f);
    std::fill(state_.begin(), state_.end(), 0.0f);
  }

 private:
  void set_sources(int offset, const float* values, int count) {
    std::copy_n(values, count, sources_.data() + offset);
    pad_circularly(sources_.data() + offset, count);
  }

  std::shared_ptr<const Weights> weights_;
  kernels::Floats sources_, preactivations_, state_;
  bool backwards_ = false;
};

}  // namespace yeanay::reservoir

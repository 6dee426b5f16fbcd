#include "reservoir/readout.hpp"

#include <algorithm>

namespace yeanay::reservoir {

Readout::Readout(int outputs, int neurons, const float* weights) : neurons_(neurons) {
  const int padded_length = kernels::round_up_to_lanes(neurons);
  weights_.resize(std::size_t(outputs) * padded_length);
  for (int output = 0; output < outputs; ++output) {
    rows_.push_back({0, output * padded_length, padded_length});
    if (weights) {
      std::copy_n(weights + output * neurons, neurons, &weights_[output * padded_length]);
    }
  }
}

std::vector<float> Readout::weights() const {
  std::vector<float> unpadded;
  for (const kernels::Dot& row : rows_) {
    std::copy_n(&weights_[row.taps], neurons_, std::back_inserter(unpadded));
  }
  return unpadded;
}

void Readout::add_outer_product(float gain, const float* errors, const float* state) {
  const auto add_scaled = kernels::active().add_scaled;
  for (const kernels::Dot& row : rows_) {
    add_scaled(gain * *errors++, state, row.length, &weights_[row.taps]);
  }
}

MomentumRule::MomentumRule(const Readout& readout)
    : previous_state(kernels::round_up_to_lanes(readout.neuron_count())),
      previous_errors(readout.output_count()) {}

void MomentumRule::update(Readout& readout, const float* state, const float* outputs,
                          const float* target, float gain, float momentum) {
  if (momentum != 0)
    readout.add_outer_product(momentum, previous_errors.data(), previous_state.data());
  for (int output = 0; output < readout.output_count(); ++output) {
    previous_errors[output] = target[output] - outputs[output];
  }
  readout.add_outer_product(gain, previous_errors.data(), state);
  std::copy_n(state, previous_state.size(), previous_state.begin());
}

void MomentumRule::reset() { std::fill(previous_errors.begin(), previous_errors.end(), 0.0f); }

}  // namespace yeanay::reservoir

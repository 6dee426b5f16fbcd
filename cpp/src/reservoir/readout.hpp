#pragma once

#include <vector>

#include "kernels/floats.hpp"
#include "kernels/kernels.hpp"

namespace yeanay::reservoir {

/// A linear readout. States must be zero-padded to a multiple of kernels::kLanes.
class Readout {
 public:
  /// `weights` is (outputs, neurons), or null for zeros.
  Readout(int outputs, int neurons, const float* weights = nullptr);

  int output_count() const { return static_cast<int>(rows_.size()); }
  int neuron_count() const { return neurons_; }
  std::vector<float> weights() const;

  void compute(const float* state, float* outputs) const {
    kernels::active().dots(state, weights_.data(), rows_.data(), output_count(), outputs);
  }

  /// weights += gain * outer_product(errors, state).
  void add_outer_product(float gain, const float* errors, const float* state);

  /// Returns whether any weight is NaN or exceeds 1e6 in magnitude.
  bool has_diverged() const {
    return !kernels::active().bounded(weights_.data(), weights_.size(), 1e6f);
  }

 private:
  int neurons_;
  std::vector<kernels::Dot> rows_;
  kernels::Floats weights_;
};

/// The online learning rule of Dai et al., as given by Philippsen et al.: each update adds the
/// current step's gradient times `gain` and the previous step's times `momentum`.
class MomentumRule {
 public:
  explicit MomentumRule(const Readout& readout);

  /// `outputs` is the result of readout.compute() for `state`.
  void update(Readout& readout, const float* state, const float* outputs, const float* target,
              float gain, float momentum);
  void reset();

  /// The state and errors of the previous update. The rule has no other state.
  kernels::Floats previous_state;
  std::vector<float> previous_errors;
};

}  // namespace yeanay::reservoir

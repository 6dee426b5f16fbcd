#pragma once

#include "reservoir/dynamics.hpp"
#include "reservoir/readout.hpp"

namespace yeanay::reservoir {

/// The echo state network of Philippsen et al.: a reservoir, and a readout that is fed back into it
/// and trained online.
class OnlineEsn {
 public:
  OnlineEsn(std::shared_ptr<const Weights> weights, Readout initial_readout)
      : dynamics(std::move(weights)),
        readout(std::move(initial_readout)),
        rule_(readout),
        outputs_(readout.output_count()) {}

  /// Advances one time step and returns the outputs.
  const float* step(const float* input) {
    readout.compute(dynamics.step(input), outputs_.data());
    dynamics.set_feedback(outputs_.data());
    return outputs_.data();
  }

  /// Advances one time step and updates the readout. Returns the outputs from before the update.
  const float* learn(const float* input, const float* target, const TrainOptions& options) {
    step(input);
    rule_.update(readout, dynamics.state(), outputs_.data(), target, options.gain,
                 options.momentum);
    if (options.teacher_forcing) dynamics.set_feedback(target);
    return outputs_.data();
  }

  void reset() {
    dynamics.reset();
    rule_.reset();
  }

  Dynamics dynamics;
  Readout readout;

 private:
  MomentumRule rule_;
  std::vector<float> outputs_;
};

}  // namespace yeanay::reservoir

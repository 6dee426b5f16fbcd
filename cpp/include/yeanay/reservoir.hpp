/// @file
/// Echo state networks for any time series. All matrices are row-major.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "yeanay/error.hpp"

namespace yeanay {

namespace reservoir {
class Dynamics;
class OnlineEsn;
}  // namespace reservoir

/// Controls the random generation of a reservoir's fixed weights.
struct ReservoirOptions {
  double connectivity = 0.1;  ///< Fraction of non-zero weights in each matrix, in (0, 1].
  /// Fraction of non-zero input weights, in [0, 1]; 0 means `connectivity`.
  double input_connectivity = 0;
  double spectral_radius = 0.9;   ///< Spectral radius of the recurrent matrix, in [0, 100].
  double input_scaling = 1;       ///< Limit of the uniform input weights, in [0, 1e6].
  double feedback_scaling = 0.1;  ///< Limit of the uniform feedback weights, in [0, 1e6].
  double bias_scaling = 0;        ///< Limit of the uniform biases, in [0, 1e6].
  /// Leak rate, in (0, 1]: the fraction of the state that each step replaces. 1 disables leaky
  /// integration.
  double leak = 1;
  std::uint64_t seed = 0;  ///< Seed of the weight generator.
};

/// A reservoir's fixed weights as dense matrices.
struct DenseWeights {
  std::vector<float> input;      ///< W_in, with shape (neurons, inputs).
  std::vector<float> recurrent;  ///< W, with shape (neurons, neurons).
  std::vector<float> feedback;   ///< W_fb, with shape (neurons, outputs); empty for a Reservoir.
  std::vector<float> bias;       ///< One value per neuron.
};

/// A recurrent network with fixed, sparse, random weights. For the input u, each step updates the
/// state x to `(1 - leak) x + leak tanh(W_in u + W x + bias)`.
///
/// The state persists between calls, so a sequence may be passed in chunks. A value is invalid if
/// it is NaN or exceeds 1e20 in magnitude; a call that rejects one leaves the state unchanged.
class YEANAY_API Reservoir {
 public:
  /// Generates the weights. The state starts at zero.
  /// @param inputs Number of input values per step, in [1, 20000].
  /// @param neurons Number of neurons, in [1, 20000].
  /// @param options Distribution of the weights.
  /// @throws Error if an argument is out of range, or the network would have more than 50 million
  ///   non-zero weights.
  Reservoir(int inputs, int neurons, const ReservoirOptions& options = {});
  /// The source may then only be destroyed or assigned to.
  Reservoir(Reservoir&&) noexcept;
  /// The source may then only be destroyed or assigned to.
  Reservoir& operator=(Reservoir&&) noexcept;
  ~Reservoir();

  int inputs() const;            ///< Returns the number of inputs.
  int neurons() const;           ///< Returns the number of neurons.
  DenseWeights weights() const;  ///< Returns a dense copy of the fixed weights.

  /// Advances one time step, without allocating.
  /// @param input inputs() values.
  /// @return state().
  /// @throws Error if `input` contains an invalid value.
  const float* step(const float* input);
  /// Advances `step_count` time steps.
  /// @param input Matrix with shape (step_count, inputs()).
  /// @param step_count Number of time steps.
  /// @param[out] states Receives the state after each step, with shape (step_count, neurons()).
  /// @throws Error if `input` contains an invalid value.
  void run(const float* input, std::size_t step_count, float* states);

  /// Returns the current state: neurons() values, which the next step overwrites.
  const float* state() const;
  /// Replaces the state.
  /// @param state neurons() values.
  /// @throws Error if `state` contains an invalid value.
  void set_state(const float* state);
  /// Sets the state to zero.
  void reset();

 private:
  std::unique_ptr<reservoir::Dynamics> dynamics_;
};

/// Parameters of Esn::train.
struct TrainOptions {
  float gain = 1e-3f;  ///< Learning rate for the current step's error; at least 0.
  float momentum = 0;  ///< Learning rate for the previous step's error; at least 0.
  /// If true, the target is fed back instead of the network's output.
  bool teacher_forcing = true;
};

/// An echo state network: a reservoir with a trainable linear readout `y = W_out x` that is fed
/// back. Each step updates the state x to `(1 - leak) x + leak tanh(W_in u + W x + W_fb y + bias)`.
///
/// As for Reservoir, the state persists between calls, and a value is invalid if it is NaN or
/// exceeds 1e20 in magnitude.
class YEANAY_API Esn {
 public:
  /// Generates the fixed weights. The state and the readout start at zero.
  /// @param inputs Number of input values per step, in [1, 20000].
  /// @param neurons Number of neurons, in [1, 20000].
  /// @param outputs Number of output values per step, in [1, 20000].
  /// @param options Distribution of the fixed weights.
  /// @throws Error if an argument is out of range, or the network would have more than 50 million
  ///   non-zero weights.
  Esn(int inputs, int neurons, int outputs, const ReservoirOptions& options = {});
  /// The source may then only be destroyed or assigned to.
  Esn(Esn&&) noexcept;
  /// The source may then only be destroyed or assigned to.
  Esn& operator=(Esn&&) noexcept;
  ~Esn();

  int inputs() const;            ///< Returns the number of inputs.
  int neurons() const;           ///< Returns the number of neurons.
  int outputs() const;           ///< Returns the number of outputs.
  DenseWeights weights() const;  ///< Returns a dense copy of the fixed weights.

  /// Advances one time step, without training.
  /// @param input inputs() values.
  /// @return outputs() values, valid until the next call.
  /// @throws Error if `input` contains an invalid value.
  const float* step(const float* input);
  /// Advances `step_count` time steps, without training.
  /// @param input Matrix with shape (step_count, inputs()).
  /// @param step_count Number of time steps.
  /// @param[out] output Receives each step's outputs, with shape (step_count, outputs()).
  /// @throws Error if `input` contains an invalid value.
  void run(const float* input, std::size_t step_count, float* output);

  /// Trains the readout online. With the error `e = target - y`, step t adds `gain e[t] x[t]' +
  /// momentum e[t-1] x[t-1]'` to W_out.
  /// @param input Matrix with shape (step_count, inputs()).
  /// @param target Matrix with shape (step_count, outputs()).
  /// @param step_count Number of time steps.
  /// @param options Learning rates and teacher forcing.
  /// @param[out] output Receives the outputs before each update, with the shape of `target`.
  /// @throws Error if `input` or `target` contains an invalid value, a learning rate is negative,
  ///   or the readout diverges. After divergence, the readout is restored to its value before the
  ///   call and the network is reset().
  void train(const float* input, const float* target, std::size_t step_count,
             const TrainOptions& options, float* output);

  /// Computes the states under teacher forcing, for fitting a readout externally (for example by
  /// ridge regression).
  /// @param input Matrix with shape (step_count, inputs()).
  /// @param target The outputs to feed back, with shape (step_count, outputs()).
  /// @param step_count Number of time steps.
  /// @param[out] states Receives the state after each step, with shape (step_count, neurons()).
  /// @throws Error if `input` or `target` contains an invalid value.
  void forced_states(const float* input, const float* target, std::size_t step_count,
                     float* states);

  /// Returns a copy of the readout weights, with shape (outputs(), neurons()).
  std::vector<float> readout() const;
  /// Replaces the readout weights.
  /// @param weights Matrix with shape (outputs(), neurons()).
  /// @throws Error if `weights` contains an invalid value.
  void set_readout(const float* weights);
  /// Returns the current state: neurons() values, which the next step overwrites.
  const float* state() const;
  /// Replaces the state and the outputs that the next step feeds back.
  /// @param state neurons() values.
  /// @param fed_back outputs() values.
  /// @throws Error if either contains an invalid value.
  void set_state(const float* state, const float* fed_back);
  /// Returns the outputs() values that the next step feeds back.
  const float* fed_back() const;
  /// Sets the state, the fed-back outputs and the momentum term to zero. The readout is unchanged.
  void reset();

 private:
  std::unique_ptr<reservoir::OnlineEsn> esn_;
};

}  // namespace yeanay

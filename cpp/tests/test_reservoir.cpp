#include <doctest/doctest.h>

#include <cmath>

#include "probe.hpp"
#include "yeanay/reservoir.hpp"

namespace yeanay::testing::reservoirs {

using Vector = std::vector<float>;

/// y += matrix * x.
void add_product(const Vector& matrix, const Vector& x, Vector& y) {
  for (std::size_t index = 0; index < matrix.size(); ++index) {
    y[index / x.size()] += matrix[index] * x[index % x.size()];
  }
}

void step_reference(const DenseWeights& weights, float leak, const Vector& input,
                    const Vector& fed_back, Vector& state) {
  Vector preactivations = weights.bias;
  add_product(weights.input, input, preactivations);
  add_product(weights.recurrent, state, preactivations);
  add_product(weights.feedback, fed_back, preactivations);
  for (std::size_t index = 0; index < state.size(); ++index) {
    state[index] += leak * (std::tanh(preactivations[index]) - state[index]);
  }
}

void check_near(const float* values, const Vector& expected) {
  for (const float expected_value : expected) CHECK_LT(std::abs(*values++ - expected_value), 1e-4);
}

Vector make_input(int step) { return {std::sin(0.3f * step), std::cos(0.7f * step), 0.5f}; }

TEST_CASE("a reservoir matches a dense reference implementation, without allocating") {
  ReservoirOptions options;
  options.leak = 0.4;
  options.bias_scaling = 0.2;
  for (const int neurons : {5, 16, 37}) {
    Reservoir reservoir(3, neurons, options);
    const DenseWeights weights = reservoir.weights();
    Vector state(neurons);
    for (int step = 0; step < 20; ++step) {
      const Vector input = make_input(step);
      step_reference(weights, 0.4f, input, {}, state);
      CHECK_EQ(calls_during([&] { reservoir.step(input.data()); }).allocations, 0);
    }
    const float invalid_input[] = {0, NAN, 0};
    CHECK_THROWS_AS(reservoir.step(invalid_input), Error);
    check_near(reservoir.state(), state);
  }
}

TEST_CASE("an echo state network learns by the momentum rule") {
  const int neurons = 21, outputs = 2;
  for (const bool teacher_forcing : {false, true}) {
    const TrainOptions options{0.02f, 0.01f, teacher_forcing};
    Esn esn(3, neurons, outputs);
    const DenseWeights weights = esn.weights();
    Vector state(neurons), readout(outputs * neurons), previous_gradient = readout,
                                                       fed_back(outputs);
    for (int step = 0; step < 30; ++step) {
      const Vector input = make_input(step), target{input[0], -input[1]};
      Vector actual_output(outputs), output(outputs);
      esn.train(input.data(), target.data(), 1, options, actual_output.data());
      step_reference(weights, 1, input, fed_back, state);
      add_product(readout, state, output);
      check_near(actual_output.data(), output);
      for (int index = 0; index < outputs * neurons; ++index) {
        const float gradient =
            (target[index / neurons] - output[index / neurons]) * state[index % neurons];
        readout[index] += options.gain * gradient + options.momentum * previous_gradient[index];
        previous_gradient[index] = gradient;
      }
      fed_back = teacher_forcing ? target : output;
    }
    check_near(esn.readout().data(), readout);
  }
}

TEST_CASE("divergent training throws and restores the readout") {
  Esn esn(1, 50, 1);
  Vector ones(200, 1), output(200);
  CHECK_THROWS_AS(esn.train(ones.data(), ones.data(), 200, {10, 0, true}, output.data()), Error);
  check_near(esn.readout().data(), Vector(50));
  CHECK_THROWS_AS(Esn(1, 0, 1), Error);
}

}  // namespace yeanay::testing::reservoirs

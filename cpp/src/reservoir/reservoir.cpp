#include "yeanay/reservoir.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/check_range.hpp"
#include "reservoir/online_esn.hpp"

namespace yeanay {
namespace {

using reservoir::Weights;

void check_finite(const char* name, std::span<const float> values) {
  constexpr float kLimit = 1e20f;
  if (kernels::active().bounded(values.data(), values.size(), kLimit)) return;
  const auto invalid =
      std::ranges::find_if_not(values, [](float value) { return std::abs(value) <= kLimit; });
  throw make_error(name, " must not contain NaN or values outside [", -kLimit, ", ", kLimit,
                   "], got ", *invalid, " at index ", invalid - values.begin());
}

/// Calls step(index) for each time step, and copies `width` values of its result to that row of
/// `output`.
template <class Step>
void run_steps(std::size_t step_count, int width, float* output, Step&& step) {
  const kernels::FlushDenormals flush;
  for (std::size_t index = 0; index < step_count; ++index) {
    std::copy_n(step(index), width, output + index * width);
  }
}

}  // namespace

Reservoir::Reservoir(int inputs, int neurons, const ReservoirOptions& options)
    : dynamics_(std::make_unique<reservoir::Dynamics>(
          std::make_shared<Weights>(Weights::generate(inputs, neurons, 0, options)))) {}
Reservoir::Reservoir(Reservoir&&) noexcept = default;
Reservoir& Reservoir::operator=(Reservoir&&) noexcept = default;
Reservoir::~Reservoir() = default;

int Reservoir::inputs() const { return dynamics_->weights().inputs; }
int Reservoir::neurons() const { return dynamics_->weights().neurons; }
DenseWeights Reservoir::weights() const { return dynamics_->weights().to_dense(); }
const float* Reservoir::state() const { return dynamics_->state(); }
void Reservoir::reset() { dynamics_->reset(); }

void Reservoir::set_state(const float* state) {
  check_finite("state", {state, std::size_t(neurons())});
  dynamics_->set_state(state);
}

const float* Reservoir::step(const float* input) {
  check_finite("input", {input, std::size_t(inputs())});
  const kernels::FlushDenormals flush;
  return dynamics_->step(input);
}

void Reservoir::run(const float* input, std::size_t step_count, float* states) {
  check_finite("input", {input, step_count * inputs()});
  run_steps(step_count, neurons(), states,
            [&](auto index) { return dynamics_->step(input + index * inputs()); });
}

Esn::Esn(int inputs, int neurons, int outputs, const ReservoirOptions& options) {
  check_range("outputs", outputs, 1, Weights::kMaxSize);
  auto weights = std::make_shared<Weights>(Weights::generate(inputs, neurons, outputs, options));
  esn_ = std::make_unique<reservoir::OnlineEsn>(weights, reservoir::Readout(outputs, neurons));
}
Esn::Esn(Esn&&) noexcept = default;
Esn& Esn::operator=(Esn&&) noexcept = default;
Esn::~Esn() = default;

int Esn::inputs() const { return esn_->dynamics.weights().inputs; }
int Esn::neurons() const { return esn_->readout.neuron_count(); }
int Esn::outputs() const { return esn_->readout.output_count(); }
DenseWeights Esn::weights() const { return esn_->dynamics.weights().to_dense(); }
std::vector<float> Esn::readout() const { return esn_->readout.weights(); }
const float* Esn::state() const { return esn_->dynamics.state(); }
const float* Esn::fed_back() const { return esn_->dynamics.feedback(); }
void Esn::reset() { esn_->reset(); }

void Esn::set_readout(const float* weights) {
  check_finite("readout", {weights, std::size_t(outputs()) * neurons()});
  esn_->readout = reservoir::Readout(outputs(), neurons(), weights);
}

void Esn::set_state(const float* state, const float* fed_back) {
  check_finite("state", {state, std::size_t(neurons())});
  check_finite("fed_back", {fed_back, std::size_t(outputs())});
  esn_->dynamics.set_state(state);
  esn_->dynamics.set_feedback(fed_back);
}

const float* Esn::step(const float* input) {
  check_finite("input", {input, std::size_t(inputs())});
  const kernels::FlushDenormals flush;
  return esn_->step(input);
}

void Esn::run(const float* input, std::size_t step_count, float* output) {
  check_finite("input", {input, step_count * inputs()});
  run_steps(step_count, outputs(), output,
            [&](auto index) { return esn_->step(input + index * inputs()); });
}

void Esn::train(const float* input, const float* target, std::size_t step_count,
                const TrainOptions& options, float* output) {
  check_finite("input", {input, step_count * inputs()});
  check_finite("target", {target, step_count * outputs()});
  if (!(options.gain >= 0 && options.momentum >= 0)) {
    throw make_error("gain and momentum must be non-negative, got gain = ", options.gain,
                     " and momentum = ", options.momentum);
  }
  reservoir::Readout previous_readout = esn_->readout;
  run_steps(step_count, outputs(), output, [&](auto index) {
    return esn_->learn(input + index * inputs(), target + index * outputs(), options);
  });
  if (esn_->readout.has_diverged()) {
    esn_->readout = std::move(previous_readout);
    reset();
    throw make_error("learning diverged at gain ", options.gain, " and momentum ", options.momentum,
                     "; gain + momentum below ", 2.0 / neurons(), " is stable for ", neurons(),
                     " neurons");
  }
}

void Esn::forced_states(const float* input, const float* target, std::size_t step_count,
                        float* states) {
  check_finite("input", {input, step_count * inputs()});
  check_finite("target", {target, step_count * outputs()});
  run_steps(step_count, neurons(), states, [&](auto index) {
    esn_->dynamics.step(input + index * inputs());
    esn_->dynamics.set_feedback(target + index * outputs());
    return state();
  });
}

}  // namespace yeanay

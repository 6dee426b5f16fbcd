#include "yeanay/reservoir.hpp"

#include "arrays.hpp"
#include "reservoir/weights.hpp"

namespace yeanay::bindings {
namespace {

FloatArray copy_to_array(const float* values, int count) { return FloatArray(count, values); }

/// Returns an array with shape (step_count, width) that `fill` writes with the GIL released.
template <class Fill>
FloatArray make_filled_array(py::ssize_t step_count, py::ssize_t width, Fill&& fill) {
  FloatArray output({step_count, width});
  float* const values = output.mutable_data();
  without_gil([&] { fill(values); });
  return output;
}

/// Binds the methods common to Reservoir and Esn.
template <class Network>
py::class_<Network> bind_common(py::module_& module, const char* name) {
  return py::class_<Network>(module, name)
      .def_property_readonly("inputs", &Network::inputs)
      .def_property_readonly("neurons", &Network::neurons)
      .def("reset", &Network::reset)
      .def("state", [](const Network& self) { return copy_to_array(self.state(), self.neurons()); })
      .def("weights", [](const Network& self) {
        DenseWeights dense = self.weights();
        return py::make_tuple(to_array(std::move(dense.input)),
                              to_array(std::move(dense.recurrent)),
                              to_array(std::move(dense.feedback)), to_array(std::move(dense.bias)));
      });
}

}  // namespace

void bind_reservoir(py::module_& module) {
  py::class_<ReservoirOptions>(module, "ReservoirOptions")
      .def(py::init<double, double, double, double, double, double, double, std::uint64_t>());

  bind_common<Reservoir>(module, "Reservoir")
      .def(py::init<int, int, const ReservoirOptions&>())
      .def("set_state",
           [](Reservoir& self, const FloatArray& state) { self.set_state(state.data()); })
      .def("run", [](Reservoir& self, const FloatArray& input) {
        const auto step_count = input.shape(0);
        return make_filled_array(step_count, self.neurons(), [&](float* output) {
          self.run(input.data(), step_count, output);
        });
      });

  bind_common<Esn>(module, "Esn")
      .def(py::init<int, int, int, const ReservoirOptions&>())
      .def_property_readonly("outputs", &Esn::outputs)
      .def("readout", [](const Esn& self) { return to_rows(self.readout(), self.neurons()); })
      .def("set_readout", [](Esn& self, const FloatArray& rows) { self.set_readout(rows.data()); })
      .def("fed_back",
           [](const Esn& self) { return copy_to_array(self.fed_back(), self.outputs()); })
      .def("set_state",
           [](Esn& self, const FloatArray& state, const FloatArray& fed_back) {
             self.set_state(state.data(), fed_back.data());
           })
      .def("run",
           [](Esn& self, const FloatArray& input) {
             const auto step_count = input.shape(0);
             return make_filled_array(step_count, self.outputs(), [&](float* output) {
               self.run(input.data(), step_count, output);
             });
           })
      .def("train",
           [](Esn& self, const FloatArray& input, const FloatArray& target, float gain,
              float momentum, bool teacher_forcing) {
             const auto step_count = input.shape(0);
             return make_filled_array(step_count, self.outputs(), [&](float* output) {
               self.train(input.data(), target.data(), step_count,
                          {gain, momentum, teacher_forcing}, output);
             });
           })
      .def("forced_states", [](Esn& self, const FloatArray& input, const FloatArray& target) {
        const auto step_count = input.shape(0);
        return make_filled_array(step_count, self.neurons(), [&](float* output) {
          self.forced_states(input.data(), target.data(), step_count, output);
        });
      });

  // Returns (values, offsets, bias, leak) in the layout of a model file.
  module.def(
      "draw_reservoir", [](int inputs, int neurons, int outputs, const ReservoirOptions& options) {
        auto weights = reservoir::Weights::generate(inputs, neurons, outputs, options);
        const py::ssize_t blocks = weights.block_count(), runs = weights.runs_per_block();
        return py::make_tuple(to_array(std::move(weights.values), {blocks, runs, kernels::kLanes}),
                              to_array(std::move(weights.offsets), {blocks, runs}),
                              copy_to_array(weights.bias.data(), neurons),
                              copy_to_array(weights.leak.data(), neurons));
      });
}

}  // namespace yeanay::bindings

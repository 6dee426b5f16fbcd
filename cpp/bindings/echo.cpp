// The echo canceller alone, for tests and benchmarks. Users reach it through Stream.
#include "arrays.hpp"
#include "echo/echo_canceller.hpp"
#include "signal/samples.hpp"

namespace yeanay::bindings {
namespace {

using echo::EchoCanceller;

/// Calls `function` with a sink, and returns what the sink received.
template <class Function>
FloatArray collect_output(Function&& function) {
  const kernels::FlushDenormals flush;
  std::vector<float> output;
  function([&](std::span<const float> chunk) {
    output.insert(output.end(), chunk.begin(), chunk.end());
  });
  return to_array(std::move(output));
}

std::span<const float> validate_samples(const FloatArray& samples, std::size_t expected_count) {
  if (std::size_t(samples.size()) != expected_count) {
    throw make_error("playback must have ", expected_count, " samples, got ", samples.size());
  }
  if (!signal::are_samples_valid(as_span(samples))) throw Error(signal::kInvalidSamplesMessage);
  return as_span(samples);
}

}  // namespace

void bind_echo(py::module_& module) {
  py::class_<EchoCanceller>(module, "EchoCanceller")
      .def(py::init())
      .def("push",
           [](EchoCanceller& canceller, const FloatArray& microphone, const FloatArray& playback) {
             const std::size_t count = microphone.size();
             return collect_output([&](auto sink) {
               canceller.push(validate_samples(microphone, count),
                              validate_samples(playback, count), sink);
             });
           })
      .def("push_gap",
           [](EchoCanceller& canceller, std::size_t count, const FloatArray& playback) {
             return collect_output([&](auto sink) {
               canceller.push_gap(count, validate_samples(playback, playback.size() ? count : 0),
                                  sink);
             });
           })
      .def("flush",
           [](EchoCanceller& canceller) {
             return collect_output([&](auto sink) { canceller.flush(sink); });
           })
      .def("skip", &EchoCanceller::skip)
      .def("estimate_echo_fraction", &EchoCanceller::estimate_echo_fraction);
}

}  // namespace yeanay::bindings

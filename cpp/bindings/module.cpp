#include "arrays.hpp"
#include "kernels/kernels.hpp"
#include "yeanay/error.hpp"

namespace yeanay::bindings {

void bind_asr(py::module_& module);
void bind_learning(py::module_& module);
void bind_echo(py::module_& module);
void bind_signal(py::module_& module);
void bind_listening(py::module_& module);
void bind_neural(py::module_& module);
void bind_reservoir(py::module_& module);
void bind_storage(py::module_& module);
void bind_whisper(py::module_& module);
void bind_teaching(py::module_& module);
void bind_text(py::module_& module);

PYBIND11_MODULE(_core, module) {
  static const py::handle error = py::exception<Error>(module, "Error", PyExc_ValueError).release();
  // A message may name a file whose name is not UTF-8.
  py::register_local_exception_translator([](std::exception_ptr exception) {
    try {
      if (exception) std::rethrow_exception(exception);
    } catch (const Error& caught) {
      py::set_error(error, py::bytes(caught.what()).attr("decode")("utf-8", "backslashreplace"));
    }
  });
  error.attr("__module__") = "yeanay";
  error.attr("__doc__") = "The base class of all errors that invalid input causes.";
  module.def("kernels", [] { return kernels::active().name; });
  bind_signal(module);
  bind_echo(module);
  bind_listening(module);
  bind_learning(module);
  bind_neural(module);
  bind_reservoir(module);
  bind_storage(module);
  bind_teaching(module);
  bind_text(module);
  bind_asr(module);
  bind_whisper(module);
}

}  // namespace yeanay::bindings

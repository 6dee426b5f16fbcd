#include "kws/g2p.hpp"
#include "tensors.hpp"

namespace yeanay::bindings {

void bind_neural(py::module_& module) {
  py::class_<neural::Network>(module, "Layers")
      .def(py::init([](const Tensors& tensors, const std::string& name, int input_width) {
        return neural::Network(to_archive(tensors), name, input_width);
      }))
      .def("run", [](const neural::Network& self, const FloatArray& rows,
                     const std::vector<int>& layer_indices) {
        count_rows("rows", rows, self.layers[0].input_width);
        return to_rows(without_gil([&] { return self.run(as_span(rows), layer_indices); }),
                       self.width(layer_indices));
      });
  py::class_<kws::G2p>(module, "Speller")
      .def(py::init([](const Tensors& tensors, int phone_count) {
        return kws::G2p(to_archive(tensors), phone_count);
      }))
      .def("say", &kws::G2p::predict_phones);
}

}  // namespace yeanay::bindings

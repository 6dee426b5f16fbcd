#include "arrays.hpp"
#include "yeanay/credit_assigner.hpp"

namespace yeanay::bindings {

void bind_learning(py::module_& module) {
  py::class_<CreditAssigner>(module, "CreditAssigner")
      .def(py::init<double, double, std::size_t>())
      .def("add_action", &CreditAssigner::add_action)
      .def("end_action", &CreditAssigner::end_action)
      .def("clear", &CreditAssigner::clear)
      .def("assign_credit",
           [](const CreditAssigner& assigner, double feedback_time) {
             py::list credits;
             for (const auto [action_id, weight] : assigner.assign_credit(feedback_time)) {
               credits.append(py::make_tuple(action_id, weight));
             }
             return credits;
           })
      .def_property_readonly("min_delay", &CreditAssigner::min_delay)
      .def_property_readonly("max_delay", &CreditAssigner::max_delay)
      .def_property_readonly("capacity", &CreditAssigner::capacity);
}

}  // namespace yeanay::bindings

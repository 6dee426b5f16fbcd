// Conversions to and from NumPy arrays, shared by the binding files.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <span>
#include <utility>
#include <vector>

#include "base/make_error.hpp"

namespace yeanay::bindings {

namespace py = pybind11;
using namespace py::literals;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;
using FloatArray = Array<float>;

/// Converts like an argument of type FloatArray, whose caster allocates even for a matching array.
inline FloatArray to_float_array(const py::object& object) {
  return FloatArray::check_(object) ? py::reinterpret_borrow<FloatArray>(object)
                                    : FloatArray(object);
}

/// Views a C-contiguous array as a flat span. Does not need the GIL.
template <class T, int kFlags>
std::span<const T> as_span(const py::array_t<T, kFlags>& array) {
  return {array.data(), std::size_t(array.size())};
}

/// Returns the row count of `matrix`. Throws an Error unless its shape is (rows, width).
inline int count_rows(const char* name, const py::array& matrix, py::ssize_t width) {
  if (matrix.ndim() != 2 || matrix.shape(1) != width) {
    throw make_error(name, " must have shape (rows, ", width, "), got ",
                     std::string(py::str(matrix.attr("shape"))));
  }
  return int(matrix.shape(0));
}

/// Moves `values` into a NumPy array without copying them.
template <class Vector>
auto to_array(Vector values, std::vector<py::ssize_t> shape) {
  auto* owned = new Vector(std::move(values));
  py::capsule owner(owned, [](void* vector) { delete static_cast<Vector*>(vector); });
  return Array<typename Vector::value_type>(shape, owned->data(), owner);
}

template <class Vector>
auto to_array(Vector values) {
  const auto size = py::ssize_t(values.size());
  return to_array(std::move(values), {size});
}

template <class Vector>
auto to_rows(Vector values, py::ssize_t width) {
  const auto row_count = py::ssize_t(values.size()) / width;
  return to_array(std::move(values), {row_count, width});
}

/// Calls `function` with the GIL released. It must not use the Python API.
template <class Function>
auto without_gil(Function&& function) {
  const py::gil_scoped_release release;
  return function();
}

}  // namespace yeanay::bindings

// Conversions between storage::Tensor and NumPy arrays.
#pragma once

#include "arrays.hpp"
#include "base/make_error.hpp"
#include "storage/archive.hpp"

namespace yeanay::bindings {

using Tensors = std::map<std::string, py::array>;

inline constexpr std::pair<storage::Dtype, const char*> kNumpyNames[] = {
    {storage::Dtype::kF64, "float64"},
    {storage::Dtype::kF32, "float32"},
    {storage::Dtype::kF16, "float16"},
    {storage::Dtype::kI32, "int32"},
    {storage::Dtype::kI8, "int8"}};

inline storage::Tensor to_tensor(const py::array& array) {
  for (const auto& [dtype, name] : kNumpyNames) {
    if (array.dtype().equal(py::dtype(name))) {
      return {dtype, storage::Shape(array.shape(), array.shape() + array.ndim()),
              array.attr("tobytes")().cast<std::string>()};
    }
  }
  throw make_error("a tensor's dtype must be float64, float32, float16, int32 or int8, got ",
                   std::string(py::str(array.dtype())));
}

inline storage::Archive to_archive(const Tensors& tensors) {
  storage::Archive archive;
  for (const auto& [name, array] : tensors) archive.put(name, to_tensor(array));
  return archive;
}

inline py::array to_numpy(const storage::Tensor& tensor) {
  return py::array(py::dtype(kNumpyNames[int(tensor.dtype())].second), tensor.shape(),
                   tensor.bytes().data());
}

}  // namespace yeanay::bindings

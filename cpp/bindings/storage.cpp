#include <pybind11/stl/filesystem.h>

#include "storage/file.hpp"
#include "tensors.hpp"

namespace yeanay::bindings {

using namespace storage;

void bind_storage(py::module_& module) {
  module.def("read_file",
             [](const std::filesystem::path& path) { return py::bytes(read_file(path)); });
  module.def(
      "replace_file",
      [](const std::filesystem::path& path, std::string_view bytes, bool owner_only) {
        replace_file(path, bytes, owner_only ? Access::kOwnerOnly : Access::kUnchanged);
      },
      py::arg("path"), py::arg("contents"), py::arg("owner_only") = false);
  module.def(
      "serialise",
      [](std::string kind, std::string settings, const Tensors& tensors, int version) {
        return py::bytes(serialize({kind, settings, to_archive(tensors).tensors, version}));
      },
      "kind"_a, "settings"_a, "tensors"_a, "version"_a = kLatestVersion);
  module.def("parse", [](std::string_view bytes, std::string_view kind) {
    const Archive archive = parse(bytes, kind);
    py::dict tensors;
    for (const auto& [name, tensor] : archive.tensors) tensors[py::str(name)] = to_numpy(tensor);
    return py::make_tuple(archive.settings, tensors);
  });
}

}  // namespace yeanay::bindings

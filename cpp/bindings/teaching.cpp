// Speaker adaptation without a model, for points from any feature extractor.
#include "arrays.hpp"
#include "base/make_error.hpp"
#include "listening/migration.hpp"
#include "tone/speaker_adaptation.hpp"

namespace yeanay::bindings {
namespace {

/// Returns SpeakerAdaptationStats::solve_readout() for the labelled points. `population` holds a
/// model's "population." tensors.
auto solve_adapted_readout(const std::map<std::string, Array<double>>& population,
                           const FloatArray& points, const Array<int>& labels, int label_count) {
  if (points.ndim() != 2) throw make_error("points must have 2 dimensions, got ", points.ndim());
  if (labels.size() != points.shape(0)) {
    throw make_error("labels must have one entry per point (", points.shape(0), "), got ",
                     labels.size());
  }
  if (label_count < 1) throw make_error("label_count must be at least 1, got ", label_count);
  storage::Archive archive;
  for (const auto& [name, values] : population) {
    const storage::Shape shape(values.shape(), values.shape() + values.ndim());
    archive.put(name, {shape, values.data()});
  }
  const int dimensions = int(points.shape(1));
  tone::SpeakerAdaptationStats stats(archive, label_count, dimensions);
  for (py::ssize_t index = 0; index < labels.size(); ++index) {
    const int label = labels.data()[index];
    if (label < 0 || label >= label_count) {
      throw make_error("labels[", index, "] must be from 0 to ", label_count - 1, ", got ", label);
    }
    stats.add_example({points.data(index), std::size_t(dimensions)}, label);
  }
  const auto weights = without_gil(
      [&] { return stats.solve_readout({listening::migrate_tensors(archive), dimensions}); });
  return Array<double>({weights.rows(), weights.cols()}, weights.data());
}

}  // namespace

void bind_teaching(py::module_& module) { module.def("taught_readout", &solve_adapted_readout); }

}  // namespace yeanay::bindings

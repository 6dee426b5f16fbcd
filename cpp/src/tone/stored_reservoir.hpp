#pragma once

#include <memory>

#include "reservoir/weights.hpp"
#include "storage/archive.hpp"

namespace yeanay::tone {

/// Reads and validates a model's "reservoir." tensors.
inline std::shared_ptr<const reservoir::Weights> load_reservoir(const storage::Archive& archive,
                                                                int input_count, int output_count) {
  const storage::Tensor& bias = archive.get("reservoir.bias", {storage::kAnySize});
  reservoir::Weights weights{input_count, bias.dim(0), output_count, {}, {}, {}, {}};
  const auto& offsets =
      archive.get("reservoir.offsets", {weights.block_count(), storage::kAnySize});
  const auto read_padded = [](const storage::Tensor& tensor) {
    const auto values = tensor.values<float>();
    kernels::Floats padded(values.begin(), values.end());
    padded.resize(kernels::round_up_to_lanes(static_cast<int>(values.size())));
    return padded;
  };
  weights.offsets = offsets.values<std::int32_t>();
  weights.values = read_padded(
      archive.get("reservoir.weights", {weights.block_count(), offsets.dim(1), kernels::kLanes}));
  weights.bias = read_padded(bias);
  weights.leak = read_padded(archive.get("reservoir.leak", {weights.neurons}));
  weights.validate();
  return std::make_shared<const reservoir::Weights>(std::move(weights));
}

}  // namespace yeanay::tone

// Converts between ModelData and the bytes of a model file, which docs/formats.md describes.
#pragma once

#include "listening/model_data.hpp"

namespace yeanay::listening {

/// Throws an Error if `bytes` is not a valid model.
std::shared_ptr<ModelData> deserialize_model(std::string_view bytes);

std::string serialize_model(const ModelData& data);

}  // namespace yeanay::listening

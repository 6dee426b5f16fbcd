// Generates small random models, and corrupts them while keeping the checksum valid.
#pragma once

#include <random>

#include "storage/archive.hpp"

namespace yeanay::testing {

/// Returns a valid model of either preset, whose VAD detects speech in any audio.
storage::Archive make_small_model(std::mt19937& random);

/// Changes one tensor's values, type or shape, drops it, or changes the settings.
void mutate(storage::Archive& archive, std::mt19937& random);

/// Returns `file` with its checksum recomputed.
std::string with_valid_checksum(std::string file);

/// Loads a model, pushes audio, teaches and saves. Returns false if a step threw an Error; any
/// other failure is a bug.
bool exercise_model(std::string_view file);

}  // namespace yeanay::testing

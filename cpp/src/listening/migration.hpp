// Upgrades a model to the current format when it is loaded, so that no other code has fallbacks.
//
// Each function adds the entries that format 1 lacks, with values that preserve its behaviour.
// Newly trained tone-only models omit some of them too, so the format version is not consulted.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "storage/archive.hpp"

namespace yeanay::listening {

storage::Archive migrate_tensors(storage::Archive archive);
nlohmann::json migrate_settings(nlohmann::json settings);

}  // namespace yeanay::listening

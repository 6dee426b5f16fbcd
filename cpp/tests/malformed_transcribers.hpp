// Corrupts the settings and tensors of the transcriber that fixtures.py wrote.
#pragma once

#include <random>

#include "storage/archive.hpp"

namespace yeanay::testing {

struct TranscriberArchives {
  storage::Archive weights, padding;
};

/// Each tensor has its own allocation, so that AddressSanitizer detects a read past its end.
const TranscriberArchives& get_valid_transcriber();

/// Returns the JSON `settings` with one number replaced by a boundary value or another type.
std::string mutate_settings(std::string settings, std::mt19937& random);

/// Changes one tensor's values, dtype or shape, or removes it.
void mutate_tensor(TranscriberArchives& archives, std::mt19937& random);

/// Builds the network and transcribes a short clip. Returns false if a step threw an Error; any
/// other failure is a bug.
bool exercise_transcriber(const TranscriberArchives& archives);

}  // namespace yeanay::testing

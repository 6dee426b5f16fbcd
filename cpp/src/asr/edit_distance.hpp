#pragma once

#include <cstdint>
#include <span>

namespace yeanay::asr {

struct EditCounts {
  int substitutions = 0, deletions = 0, insertions = 0;
};

/// Counts the minimum-cost edits from `reference` to `hypothesis`, with the costs and tie-breaking
/// of NIST sclite.
EditCounts count_edits(std::span<const std::int32_t> reference,
                       std::span<const std::int32_t> hypothesis);

}  // namespace yeanay::asr

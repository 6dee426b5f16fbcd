// Whisper was trained on clips padded to 30 s, and repeats itself without the padding. The keys
// and values of the padding hardly depend on the speech before it, so they are computed once for a
// checkpoint, and only the utterance's own positions are encoded.
#pragma once

#include <array>

#include "whisper/config.hpp"
#include "whisper/layers.hpp"

namespace yeanay::whisper {

/// Attention blocks are indexed as the encoder's layers, then the decoder's cross-attentions.
class PaddingCache {
 public:
  /// `archive` must outlive this.
  PaddingCache(const storage::Archive& archive, const Config& config);

  /// The three tables that a block attends to: the utterance's own, the cached positions from its
  /// end to the next tier's start, and that tier's clusters.
  std::array<KeyValueTable, 3> extend(int block, const KeyValueTable& utterance) const;

 private:
  /// Clusters that stand for all positions from `start` on, each weighted by its size.
  struct Tier {
    int start;
    std::vector<KeyValueTable> blocks;
  };

  std::vector<KeyValueTable> positions_;
  std::vector<Tier> tiers_;
};

}  // namespace yeanay::whisper

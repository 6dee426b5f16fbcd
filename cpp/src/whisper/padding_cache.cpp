#include "whisper/padding_cache.hpp"

#include "yeanay/error.hpp"

namespace yeanay::whisper {
namespace {

using kernels::kHeadDim;
using kernels::kLanes;

std::vector<KeyValueTable> view_tables(const storage::Archive& archive, const Config& config,
                                       const std::string& name, int capacity, int size) {
  const int block_count = config.encoder_layers + config.decoder_layers;
  const int head_count = config.dim / kHeadDim;
  KeyValueTable table{
      archive.view<float>(name + ".keys",
                          {block_count, head_count, capacity / kLanes, kHeadDim, kLanes}),
      archive.view<float>(name + ".values", {block_count, head_count, capacity, kHeadDim}),
      archive.view<float>(name + ".log_counts", {block_count, head_count, capacity}),
      capacity,
      0,
      size};
  std::vector<KeyValueTable> tables;
  for (int block = 0; block < block_count; ++block) {
    tables.push_back(table);
    table.keys += capacity * config.dim;
    table.values += capacity * config.dim;
    table.logit_bias += capacity * head_count;
  }
  return tables;
}

}  // namespace

PaddingCache::PaddingCache(const storage::Archive& archive, const Config& config)
    : positions_(view_tables(archive, config, "positions",
                             kernels::round_up_to_lanes(kMaxPositions), kMaxPositions)) {
  for (int start = 0; start < kMaxPositions; start += kLanes) {
    const std::string name = "tiers." + std::to_string(start);
    if (!archive.has(name + ".log_counts")) continue;
    using storage::kAnySize;
    const int count = archive.get(name + ".log_counts", {kAnySize, kAnySize, kAnySize}).dim(2);
    if (count % kLanes != 0 || count > kMaxPositions) {
      throw Error(name + " must have a multiple of 16 clusters below 1500, got " +
                  std::to_string(count));
    }
    tiers_.push_back({start, view_tables(archive, config, name, count, count)});
  }
}

std::array<KeyValueTable, 3> PaddingCache::extend(int block, const KeyValueTable& utterance) const {
  std::array tables{utterance, positions_[block], KeyValueTable{}};
  tables[1].first = utterance.last;
  for (const Tier& tier : tiers_) {
    if (tier.start < utterance.last) continue;
    tables[1].last = tier.start;
    tables[2] = tier.blocks[block];
    break;
  }
  return tables;
}

}  // namespace yeanay::whisper

#include "asr/edit_distance.hpp"

#include <vector>

namespace yeanay::asr {
namespace {

int compute_cost(const EditCounts& edits) {
  return 4 * edits.substitutions + 3 * (edits.deletions + edits.insertions);
}

}  // namespace

EditCounts count_edits(std::span<const std::int32_t> reference,
                       std::span<const std::int32_t> hypothesis) {
  std::vector<EditCounts> row(hypothesis.size() + 1);
  for (std::size_t index = 0; index < row.size(); ++index) row[index].insertions = int(index);
  for (const std::int32_t word : reference) {
    EditCounts diagonal = row[0];
    ++row[0].deletions;
    for (std::size_t index = 1; index < row.size(); ++index) {
      EditCounts best = diagonal, inserted = row[index - 1], deleted = diagonal = row[index];
      best.substitutions += word != hypothesis[index - 1];
      ++inserted.insertions;
      ++deleted.deletions;
      if (compute_cost(inserted) < compute_cost(best)) best = inserted;
      if (compute_cost(deleted) < compute_cost(best)) best = deleted;
      row[index] = best;
    }
  }
  return row.back();
}

}  // namespace yeanay::asr

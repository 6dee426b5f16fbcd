// The lattice of all word ends that the search reached: word confidences, and N-best lists.
#pragma once

#include <cstdint>
#include <vector>

namespace yeanay::asr {

struct TimedWord {
  std::int32_t word, start, end;  // frames, half-open
  float posterior;                // the word's frame posterior, averaged over its frames
};

/// A word or silence, with its contribution to the log probability of its path.
struct WordArc {
  std::int32_t word, start, end;
  float score;
};

using WordSequence = std::vector<TimedWord>;

/// Any arc may follow any arc that ends at its start frame. An arc's score includes the language
/// model's for its best predecessor, so the scores of other paths are approximate.
class Lattice {
 public:
  /// `arcs` must be sorted by end frame. A negative word is silence.
  explicit Lattice(std::vector<WordArc> arcs);

  /// Sets the posteriors of a path's `words` by forward-backward.
  void add_posteriors(WordSequence& words) const;

  /// Returns at most `max_count` paths with distinct words, best first, with their posteriors.
  /// Their scores are within `beam` of the best.
  std::vector<WordSequence> find_best_paths(int max_count, float beam) const;

 private:
  struct ArcPosterior {
    WordArc arc;
    float posterior;
  };

  std::vector<WordArc> arcs_;
  std::vector<ArcPosterior> posteriors_;  // of the arcs that are not negligible
};

}  // namespace yeanay::asr

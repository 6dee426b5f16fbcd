#pragma once

#include <span>

#include "asr/decoding_graph.hpp"
#include "asr/lattice.hpp"

namespace yeanay::asr {

struct SearchOptions {
  float lm_weight;  // scales the language model and pronunciation log probabilities
  float penalty;    // word insertion penalty, before scaling by lm_weight
  float beam;       // pruning beam, before scaling by lm_weight
  int max_active;   // approximate limit on the number of active phone HMMs
  int max_alternative_count = 0;
};

struct Hypothesis {
  WordSequence words;
  double score;  // -infinity if the audio ends inside a word; that word is omitted
  /// The best paths of the lattice, which may include `words`.
  std::vector<WordSequence> alternatives = {};
};

/// Viterbi beam search.
class Decoder {
 public:
  Decoder(const Hmms& hmms, const std::vector<Pronunciations>& words, const Bigram& bigram)
      : graph_(hmms.tying, words, bigram), transitions_(hmms.transitions) {}

  int state_count() const { return int(transitions_.size()); }

  /// `scores` holds the tied states' log likelihoods, [frames][state_count()].
  Hypothesis decode(std::span<const float> scores, const SearchOptions& options) const;

 private:
  DecodingGraph graph_;
  Transitions transitions_;
};

}  // namespace yeanay::asr

#pragma once

#include "asr/tying.hpp"

namespace yeanay::asr {

/// A back-off bigram language model, in natural logarithms. The index after the last word means <s>
/// as a history and </s> as a successor, so `unigrams` and `backoffs` have word_count + 1 entries.
struct Bigram {
  std::vector<float> unigrams, backoffs;
  std::vector<std::int32_t> histories, successors;  // the word indices of each explicit bigram
  std::vector<float> pairs;                         // the log probability of each explicit bigram
};

/// The search graph: phone HMMs with cross-word contexts.
///
/// Back-off transitions enter one lexical prefix tree, whose unigram weights are pushed towards the
/// root. A word that is the successor in an explicit bigram also has a linear chain, which is
/// entered with the bigram's probability. Both lead to the word's last phone, which is replicated
/// for its right contexts, and then to a per-word optional silence, so that a pause preserves the
/// language model history.
struct DecodingGraph {
  struct Range {
    std::int32_t first = 0, last = 0;  // half-open
  };

  struct Arc {
    Range nodes;
    float log_weight;
  };

  struct Node {
    Hmm hmm;
    std::int32_t branch;            // index in `branches`, or -1 for a word end or silence, with:
    std::int32_t word = 0;          // the word that ends here, or that this silence follows,
    std::int32_t left = 0;          // the left context that it gives the next word,
    ContextSet right_contexts = 0;  // and the contexts with which the next word may start
  };

  /// The entry to a word or subtree. After left context c, its first nodes are
  /// `entry_nodes[entry_offset + c]`.
  struct Entry {
    std::int32_t entry_offset, context;
    float log_weight;
  };

  struct History {
    std::vector<Entry> successors;  // by descending log_weight
    float backoff, final_log_weight;
    std::int32_t silence;  // a node
  };

  DecodingGraph(const Tying& tying, const std::vector<Pronunciations>& words, const Bigram& bigram);

  int context_count;
  std::vector<Node> nodes;
  std::vector<std::vector<Arc>> branches;  // each by descending log_weight
  std::vector<Range> entry_nodes;
  std::vector<std::vector<Entry>> roots;  // prefix tree roots per context, by descending log_weight
  std::vector<History> histories;         // one per word, then one for <s>
};

}  // namespace yeanay::asr

// A lexicon and an n-gram language model, compiled into one graph over phones by recipe/word_graph.
//
// Each n-gram context is a state, from which a prefix tree of its successors leads to other
// contexts. Probabilities are pushed towards the roots, so a search can prune inside a word. A
// context also backs off to a shorter one. The two kinds of path are added, which interpolates the
// orders. A loop over all phones stands for any word that the lexicon lacks.
#pragma once

#include "kws/phone_set.hpp"
#include "storage/archive.hpp"

namespace yeanay::kws {

struct WordGraph {
  /// The empty context, to which all others back off, and the start of an utterance.
  static constexpr int kRootState = 0, kStartState = 1;

  struct Arc {
    float probability;
    std::uint32_t target : 24, phone : 8;
  };

  struct State {
    std::uint32_t first_arc, last_arc;  // in order of falling probability
    std::int32_t context = -1;          // -1 inside a word
  };

  struct Context {
    int word, backoff_state;  // a path that enters this state has just completed `word`
    float backoff_probability, end_probability;
  };

  struct Word {
    /// The text classifier's tokens, separated by spaces. Empty for the unknown word.
    std::string tokens;
    /// The log ratio of its frequencies in feedback and in other text.
    float feedback_log_odds;
  };

  /// Reads the tensors whose names start with `prefix`. Throws an Error if they are invalid.
  WordGraph(const storage::Archive& archive, const std::string& prefix, int phone_count);

  /// Adds each entry as one word that can occur anywhere, but most probably alone.
  void add_phrases(std::span<const LexiconEntry> entries);

  std::vector<Arc> arcs;
  std::vector<State> states;
  std::vector<Context> contexts;
  std::vector<Word> words;
};

}  // namespace yeanay::kws

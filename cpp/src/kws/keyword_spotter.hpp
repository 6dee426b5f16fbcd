// Keyword spotting: detects one of a model's phrases in an utterance's phone posteriors.
#pragma once

#include <memory>

#include "kws/ctc_alignment.hpp"
#include "kws/word_graph.hpp"

namespace yeanay::kws {

inline constexpr std::size_t kMaxPhrases = 256;

struct Phrase : LexiconEntry {
  std::string label;
  float boost = 0;           // added to the detection margin
  bool is_built_in = false;  // in its language's list, under this label
  std::string search_key{};  // text::make_search_key() of its text
};

/// Scoring parameters from a model's "match." tensors, which are tuned for its acoustic model.
struct KeywordSpotterConfig {
  explicit KeywordSpotterConfig(const storage::Archive& archive);

  // margin = score + score_bias + score_bias_per_phone * phone count
  float score_bias, score_bias_per_phone;
  float best_path_weight;
  float prefix_score;         // added to a path that starts with a prefix
  float partial_bias_weight;  // scales the bias of a word that other words follow
  int pause_frames;           // blank frames after which any speech may follow
  float competitor_margin;    // favours a phrase over a competitor; may be negative
  // Phrase::boost for a phrase that is not built in, and so was not trained on, and for the first
  // phrase of a built-in list ("yes", "no"), which is far more frequent than the others.
  float custom_keyword_boost, primary_keyword_boost;
  float max_template_distance;  // the DTW distance below which a keyword template matches

  float compute_bias(const Phones& phones) const {
    return score_bias + score_bias_per_phone * phones.size();
  }
  float compute_partial_bias(const Phones& phones) const {
    return partial_bias_weight * compute_bias(phones);
  }
};

struct KeywordMatch {
  /// Positive if the phrase fits the phones, and fits them better than its competitors.
  float get_margin() const { return std::min(raw_margin, competitor_lead); }

  const Phrase* phrase = nullptr;  // null if no phrase comes close
  float raw_margin = kLogZero;     // the score plus bias and boost
  float competitor_lead = -kLogZero;
  bool ends_utterance = false;
};

struct KeywordMatches {
  KeywordMatch best, correction;
};

struct KeywordSpotter {
  /// Returns the best-scoring phrase under this grammar:
  ///
  ///   [prefix] phrase [phrase of the same label]... (end | pause anything | suffix anything)
  ///
  /// The correction is the best match of another label that starts after such phrases. Does not
  /// allocate.
  KeywordMatches detect(const PhonePosteriors& posteriors,
                        const KeywordSpotterConfig& config) const;

  std::vector<Phrase>
      phrases;  // grouped by label; one without a pronunciation matches only as text
  bool has_all_built_in_phrases = false;
  /// The words that compete with the phrases, and that may surround them. A model has either
  /// graphs, or the four lists below, as those of release 0.2.0 do.
  std::shared_ptr<const WordGraph> graph;
  std::vector<Phones> prefixes, suffixes;
  // Competing hypotheses: a negator followed by the phrase, and common words that sound similar.
  std::vector<Phones> negators, confusables;
};

}  // namespace yeanay::kws

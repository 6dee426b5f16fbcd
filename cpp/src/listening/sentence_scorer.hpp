// Finds feedback in an utterance's phones, without a transcriber. It spots the model's phrases, and
// decodes word sequences, which it scores as text.
#pragma once

#include "listening/text_scores.hpp"

namespace yeanay::listening {

struct SentenceMatch {
  /// With a word graph, a keyword's competitors are the word sequences that lack its label.
  kws::KeywordMatches keywords;
  std::optional<decision::DecodedScores> decoded{};  // absent without a word graph
  /// For each label, the phrase in its likeliest word sequence with one.
  std::array<const kws::Phrase*, kMaxLabels> phrases{};
};

/// Only the constructor allocates, and the time for an utterance is bounded.
class SentenceScorer {
 public:
  /// `data` must have an acoustic component, and outlive this object.
  explicit SentenceScorer(const ModelData& data);

  SentenceMatch score(const kws::PhonePosteriors& posteriors, bool is_response);

 private:
  void score_sequences(const kws::WordHypotheses& hypotheses, bool is_response,
                       SentenceMatch& match);
  /// Fills `tokens_`. Returns false if the sequence cannot be feedback, or is too long.
  bool collect_tokens(const kws::WordSequence& sequence);

  const ModelData& data_;
  std::optional<kws::WordDecoder> decoder_;
  std::optional<TextScorer> text_scorer_;
  std::vector<std::string_view> tokens_;
};

}  // namespace yeanay::listening

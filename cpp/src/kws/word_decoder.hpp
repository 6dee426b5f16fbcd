// CTC prefix beam search over a WordGraph: the likeliest word sequences of a short utterance.
#pragma once

#include "kws/ctc_alignment.hpp"
#include "kws/word_graph.hpp"

namespace yeanay::kws {

/// A model's "graph." scalars, which are tuned for its acoustic model.
struct WordDecoderConfig {
  explicit WordDecoderConfig(const storage::Archive& archive);

  float acoustic_scale;  // multiplies the log posteriors
  float phone_bonus;     // added to a path's log probability for each of its phones
};

struct WordSequence {
  static constexpr int kMaxLength = 18;

  std::array<std::uint16_t, kMaxLength> words;  // indices into WordGraph::words
  std::uint32_t pause_mask = 0;                 // bit i is set if a pause follows word i
  std::uint32_t hash = 0;                       // of the words
  std::uint8_t length = 0, phone_count = 0;
};

struct WordHypothesis {
  WordSequence sequence;
  float probability;  // the posterior among all hypotheses
};

struct WordHypotheses {
  std::span<const WordHypothesis> list;  // in order of falling probability
  /// Of all hypotheses together, language model included, relative to the best unconstrained path.
  float log_likelihood = kLogZero;
};

/// Only the constructor allocates, and the work for each frame is bounded.
class WordDecoder {
 public:
  /// `graph` must outlive this object.
  WordDecoder(const WordGraph& graph, const WordDecoderConfig& config);

  /// The result is valid until the next call. It is empty if the utterance is too long, or fits no
  /// word sequence.
  WordHypotheses decode(const PhonePosteriors& posteriors);

 private:
  /// All paths that have the same words, state and last phone.
  struct Token {
    float get_probability() const { return blank_probability + phone_probability; }

    float blank_probability, phone_probability;  // of the paths that end in each
    std::uint32_t state;
    std::uint8_t phone;
    WordSequence sequence;
  };

  static constexpr int kMaxCandidates = 192, kSlotCount = 256;

  /// Returns the factor by which the tokens' probabilities were divided.
  float advance(const PhonePosteriors& posteriors, int frame);
  void expand_token(const Token& token, float probability, bool may_merge_phone);
  Token follow_arc(const Token& token, const WordGraph::Arc& arc, float probability) const;
  /// Adds `token` to the candidates, or to the one with the same key.
  void merge_candidate(const Token& token);
  float prune_candidates();
  WordHypotheses collect_hypotheses(float log_scale);

  const WordGraph& graph_;
  WordDecoderConfig config_;
  std::vector<Token> tokens_, candidates_;
  std::vector<WordHypothesis> hypotheses_;
  std::array<std::uint16_t, kSlotCount> slots_{};  // a hash table of 1 + an index into candidates_

  // Of the current frame.
  std::array<float, kMaxPhones> entry_probabilities_{};
  float max_entry_probability_ = 0, min_probability_ = 0;
  bool is_before_pause_ = false;
};

}  // namespace yeanay::kws

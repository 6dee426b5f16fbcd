// The decision: a pure function from an utterance's scores and context to label probabilities.
//
// A softmax gives the probability W(k) that the words are feedback of label k, against the
// alternative that they are none. Each logit is a linear function of that label's features, plus
// one layer of sigmoid units. A logistic regression gives the probability g that the tone is then
// meant as feedback. With the tone classifier's probabilities T,
//
//   P(k) = W(k) + W(none) * (g * T(k) + (1 - g) * [k is neutral]).
//
// recipe/decision fits the weights of both.
#pragma once

#include <array>
#include <optional>

#include "storage/archive.hpp"
#include "yeanay/event.hpp"

namespace yeanay::decision {

using LabelValues = std::array<float, kMaxLabels>;

/// Returns the log odds of `probability`, which are finite even for 0 and 1.
float to_logit(float probability);

/// The acoustic evidence for one label's phrase or own word.
struct KeywordScore {
  std::size_t label;
  float margin;                // positive if the keyword fits the phones
  float competitor_lead;       // over other words and the negated phrase
  bool ends_utterance = true;  // false if other speech follows it
};

/// The evidence of a transcript.
struct TextScores {
  LabelValues probabilities{};  // that the text is feedback of each label
  float token_log_probability = 0, no_speech_probability = 0;
  /// The transcriber's total probability of the texts that `probabilities` is averaged over.
  float coverage = 1;
  std::size_t byte_count = 0;  // of the transcript
};

/// The evidence of the word sequences that the acoustic model's phones decode to.
struct DecodedScores {
  LabelValues probabilities{};  // that the words are feedback of each label
  float log_likelihood = -100;  // relative to the best unconstrained phone sequence
  float phone_count = 0;        // of the likeliest sequence
};

struct Scores {
  std::size_t label_count = 0, neutral_label = 0;  // label_count if there is no neutral label
  LabelValues tone{};
  /// The best keyword, and a later one of another label, as in "yes... no".
  std::optional<KeywordScore> keyword, correction;
  std::optional<DecodedScores> decoded;
  std::optional<TextScores> text;
  /// A single word from a speaker whose feedback is certain other words. Its tone means nothing.
  bool is_other_word = false;
  float seconds = 1;
  float speech_logit = 0;    // from the VAD and the acoustic model
  float adapted_weight = 0;  // 1 if the tone classifier is adapted to this speaker
};

struct Context {
  bool is_clip = false;          // the caller cut it out, and so vouches that it is one utterance
  bool is_response = false;      // it starts in a response window
  bool is_continuation = false;  // it starts shortly after speech that was not feedback
};

inline constexpr int kWordFeatureCount = 41, kToneFeatureCount = 11, kHiddenUnitCount = 8;
using WordFeatures = std::array<float, kWordFeatureCount>;
using ToneFeatures = std::array<float, kToneFeatureCount>;

/// A model's "decision." tensors. Row 0 applies without a transcript, and row 1 with one.
struct Weights {
  Weights() = default;
  explicit Weights(const storage::Archive& archive);

  std::array<WordFeatures, 2> words{};
  /// The hidden units let one kind of evidence count for more when another is present or absent.
  std::array<std::array<WordFeatures, kHiddenUnitCount>, 2> hidden{};
  std::array<std::array<float, kHiddenUnitCount>, 2> hidden_outputs{};
  std::array<ToneFeatures, 2> tone{};
};

/// Returns the regressors of W(label), or nullopt if nothing in the words suggests that label.
std::optional<WordFeatures> compute_word_features(const Scores& scores, const Context& context,
                                                  std::size_t label);
/// Returns the regressors of g.
ToneFeatures compute_tone_features(const Scores& scores, const Context& context);

struct Result {
  LabelValues probabilities;       // P
  LabelValues word_probabilities;  // W
};

/// Does not allocate.
Result decide(const Weights& weights, const Scores& scores, const Context& context);

}  // namespace yeanay::decision

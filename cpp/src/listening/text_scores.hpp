#pragma once

#include "decision/decision.hpp"
#include "listening/model_data.hpp"
#include "text/classifier.hpp"
#include "text/phrase_search.hpp"

namespace yeanay::listening {

struct TextMatch {
  /// That the text is feedback of each of the model's labels. The remainder is "not feedback".
  decision::LabelValues probabilities{};
  const kws::Phrase* phrase = nullptr;  // the last of the model's phrases that counts in the text
  float coverage = 1;                   // the total probability of the hypotheses, at most 1
};

/// True if the model has all built-in phrases of a language that the text classifier supports.
/// Requires data.acoustic.
bool uses_text_classifier(const ModelData& data);

/// A user's phrase is doubted inside a clause of written text. Decoded words lack most clause
/// boundaries, which are inaudible, so there the phrase is certain if it counts at all.
enum class TextSource { kWritten, kDecoded };

/// Scores texts with the model's phrases and, while the model has all built-in phrases of its
/// language, with the text classifier. A user's phrase wins over the classifier. Only the
/// constructor allocates, for up to Classifier::kMaxStackTokens tokens of up to kMaxLabelBytes.
class TextScorer {
 public:
  /// `data` must have an acoustic component, and outlive this object.
  TextScorer(const ModelData& data, TextSource source);

  /// A bare acknowledgement such as "okay" is positive only if `is_response`.
  TextMatch score(std::span<const std::string_view> tokens, bool is_response);

 private:
  const ModelData& data_;
  TextSource source_;
  text::PhraseSearch search_;
  const text::Classifier* classifier_;  // null if it is off
};

/// Returns TextScorer::score() of the tokens of `text`.
TextMatch score_text(const ModelData& data, std::string_view text, bool is_response);

/// Returns score_text() averaged over the description's hypotheses, each weighted by its
/// probability. The phrase is that of the likeliest hypothesis with one.
TextMatch score_hypotheses(const ModelData& data, const Description& description, bool is_response);

/// Returns the text that biases the transcriber towards feedback and the user's phrases.
std::string build_transcriber_context(const ModelData& data);

}  // namespace yeanay::listening

#include "decision/decision.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace yeanay::decision {
namespace {

constexpr float kMinTextProbability = 0.02f, kMaxLogit = 30;

template <class Features>
float compute_logit(const Features& weights, const Features& features) {
  return std::clamp(std::inner_product(weights.begin(), weights.end(), features.begin(), 0.0f),
                    -kMaxLogit, kMaxLogit);
}

float compute_sigmoid(float logit) { return 1 / (1 + std::exp(-logit)); }

/// Copies `tensor` into nested arrays of the same shape.
template <class Arrays>
void copy_tensor(const storage::Tensor& tensor, Arrays& arrays) {
  std::memcpy(&arrays, tensor.values<float>().data(), sizeof(arrays));
}

/// `row` is 1 with a transcript.
float compute_word_logit(const Weights& weights, std::size_t row, const WordFeatures& features) {
  std::array<float, kHiddenUnitCount> activations;
  std::ranges::transform(weights.hidden[row], activations.begin(), [&](const WordFeatures& unit) {
    return compute_sigmoid(compute_logit(unit, features));
  });
  return compute_logit(weights.words[row], features) +
         compute_logit(weights.hidden_outputs[row], activations);
}

/// The part of `value` that lies in [low, high], scaled to [0, 1]. Several of these make a
/// regression piecewise linear in `value`, and bound its effect.
float ramp(float value, float low, float high) {
  return std::clamp((value - low) / (high - low), 0.0f, 1.0f);
}

float compute_no_speech_evidence(const TextScores& text) {
  return ramp(std::log(text.no_speech_probability), -4, -1.5f);
}

/// Returns the highest of the `values` of the labels that are neither `label` nor neutral.
float find_other_maximum(const LabelValues& values, const Scores& scores, std::size_t label) {
  float strongest = 0;
  for (std::size_t other = 0; other < scores.label_count; ++other) {
    if (other != label && other != scores.neutral_label) {
      strongest = std::max(strongest, values[other]);
    }
  }
  return strongest;
}

}  // namespace

float to_logit(float probability) {
  return std::log(std::max(probability, 1e-6f) / std::max(1 - probability, 1e-6f));
}

Weights::Weights(const storage::Archive& archive) {
  copy_tensor(archive.get("decision.words", {2, kWordFeatureCount}), words);
  copy_tensor(archive.get("decision.hidden", {2, kHiddenUnitCount, kWordFeatureCount}), hidden);
  copy_tensor(archive.get("decision.hidden_outputs", {2, kHiddenUnitCount}), hidden_outputs);
  copy_tensor(archive.get("decision.tone", {2, kToneFeatureCount}), tone);
}

// Each feature is oriented so that it favours the label, and the recipe keeps its weight
// non-negative. More evidence therefore never lowers a probability.
std::optional<WordFeatures> compute_word_features(const Scores& scores, const Context& context,
                                                  std::size_t label) {
  const bool is_correction = scores.correction && scores.correction->label == label;
  const std::optional<KeywordScore>& candidate = is_correction ? scores.correction : scores.keyword;
  // A keyword that does not quite fit needs the support of a response window or a transcript.
  const bool has_keyword = candidate && candidate->label == label &&
                           (candidate->margin > 0 || context.is_response || scores.text);
  const TextScores text = scores.text.value_or(TextScores{});
  const float text_probability = text.probabilities[label];
  const DecodedScores decoded = scores.decoded.value_or(DecodedScores{});
  const float decoded_probability = decoded.probabilities[label];
  const float max_probability = std::max(text_probability, decoded_probability);
  if (!has_keyword && !(max_probability >= kMinTextProbability)) return std::nullopt;

  const KeywordScore keyword = has_keyword ? *candidate : KeywordScore{label, -9, -9, false};
  const float margin = std::min(keyword.margin, keyword.competitor_lead);
  const float correction_margin =
      scores.correction && !is_correction ? scores.correction->margin : -9;
  const float text_confidence = ramp(text.token_log_probability, -0.9f, -0.15f);
  const float text_logit = to_logit(text_probability);
  const float decoded_logit = to_logit(decoded_probability);
  const float decoded_support = ramp(decoded_logit, -3, 0);
  const float fit_per_phone = decoded.log_likelihood / (decoded.phone_count + 2);
  const float log_joint_probability = std::log(text_probability * text.coverage);
  // Tone has a say only while the words are doubtful.
  const float doubt = (1 - ramp(margin, 0, 1)) * (1 - ramp(max_probability, 0.7f, 0.9f));
  return WordFeatures{
      1,
      ramp(keyword.margin, -2, 0),
      ramp(keyword.margin, 0, 2),
      ramp(keyword.margin, 2, 6),
      float(margin > 0),
      ramp(margin, 0, 2),
      ramp(margin, 2, 6),
      float(keyword.ends_utterance),
      float(is_correction),
      -ramp(correction_margin, -2, 2),
      -ramp(scores.seconds, 1.5f, 4) * (1 - ramp(to_logit(max_probability), 1, 4)),
      -ramp(scores.seconds, 3, 6),
      -doubt * ramp(find_other_maximum(scores.tone, scores, label), 0.35f, 0.7f),
      float(context.is_response || context.is_clip),
      -float(context.is_continuation),
      ramp(scores.speech_logit, -3, 3),
      ramp(scores.speech_logit, 3, 9),
      ramp(log_joint_probability, -6, -2),
      ramp(log_joint_probability, -2, -0.7f),
      ramp(log_joint_probability, -0.7f, 0),
      ramp(text_logit, -1, 3),
      ramp(text_logit, 3, 5),
      // Noise and other words are often misheard as one word of feedback, but rarely as several.
      text_probability * ramp(float(text.byte_count), 5, 12) * ramp(scores.speech_logit, 6, 10),
      ramp(std::reduce(text.probabilities.begin(), text.probabilities.end()), 0.5f, 1),
      -compute_no_speech_evidence(text),
      // A confident transcript of other words speaks against the keyword.
      -(1 - text_probability) * text_confidence * bool(scores.text),
      ramp(decoded_logit, -4, -1),
      ramp(decoded_logit, -1, 1.5f),
      ramp(decoded_logit, 1.5f, 5),
      // The search also forces other speech into its words, but those then fit the phones poorly.
      decoded_support * ramp(fit_per_phone, -1.2f, -0.4f),
      decoded_support * ramp(fit_per_phone, -0.4f, 0.4f),
      decoded_support * ramp(decoded.log_likelihood, -8, 0),
      decoded_probability * ramp(decoded.phone_count, 2, 6),
      -ramp(decoded.phone_count, 10, 25),
      // Other words that fit the phones well speak against the transcript. Unclear phones do not.
      -(1 - decoded_support) * ramp(decoded.log_likelihood, -6, 0),
      -ramp(find_other_maximum(decoded.probabilities, scores, label), 0.1f, 0.7f),
      -ramp(find_other_maximum(text.probabilities, scores, label), 0.05f, 0.5f),
      ramp(text_logit, -4, -1),
      text_probability * text_confidence,
      // Whisper gives a short, familiar phrase for longer speech that it cannot understand.
      -ramp(scores.seconds / float(text.byte_count + 8), 0.05f, 0.12f) * bool(scores.text),
      ramp(scores.speech_logit, 2, 5),
  };
}

ToneFeatures compute_tone_features(const Scores& scores, const Context& context) {
  const TextScores text = scores.text.value_or(TextScores{});
  const float strength = find_other_maximum(scores.tone, scores, scores.neutral_label);
  const float shortness = 1 - ramp(scores.seconds, 0.6f, 1.4f);
  return {
      1,
      float(context.is_response),
      -float(context.is_continuation),
      scores.adapted_weight,
      -shortness * (1 - scores.adapted_weight),
      ramp(strength, 0.4f, 0.7f),
      ramp(strength, 0.7f, 1),
      ramp(scores.speech_logit, -3, 3),
      ramp(scores.speech_logit, 3, 6),
      ramp(scores.speech_logit, 6, 9),
      -compute_no_speech_evidence(text),
  };
}

Result decide(const Weights& weights, const Scores& scores, const Context& context) {
  const std::size_t row = scores.text.has_value();
  Result result{};
  float total = 1;  // of the odds against "none"
  for (std::size_t label = 0; label < scores.label_count; ++label) {
    if (const auto features = compute_word_features(scores, context, label)) {
      total += result.word_probabilities[label] =
          std::exp(compute_word_logit(weights, row, *features));
    }
  }
  const float tone_logit = compute_logit(weights.tone[row], compute_tone_features(scores, context));
  const float tone_weight = scores.is_other_word ? 0
                            : context.is_clip    ? 1
                                                 : compute_sigmoid(tone_logit);
  for (std::size_t label = 0; label < scores.label_count; ++label) {
    const float by_tone =
        tone_weight * scores.tone[label] + (1 - tone_weight) * (label == scores.neutral_label);
    result.word_probabilities[label] /= total;
    result.probabilities[label] = result.word_probabilities[label] + by_tone / total;
  }
  return result;
}

}  // namespace yeanay::decision

#include "listening/classifier.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "text/utf8.hpp"

namespace yeanay::listening {
namespace {

using decision::LabelValues;

// The acoustic model's frame shift, and the total context around the speech in its input.
constexpr float kFrameSeconds = 0.04f, kContextSeconds = 0.48f;
// Event::phrase names a phrase whose label the words have with at least this probability.
constexpr float kMinPhraseProbability = 0.5f;
// A speaker's own word has been compared with its competitors already.
constexpr float kOwnWordLead = 6;
// It also takes the place of the decoded words, as one that fits the phones like a typical "yes".
constexpr float kOwnWordLogit = 1, kOwnWordLogLikelihood = 0, kOwnWordPhoneCount = 3;

/// Requires data.has_acoustic_features(description).
float compute_speech_seconds(const ModelData& data, const Description& description) {
  return description.phones.size() / data.acoustic->vocabulary->weights.phone_count *
             kFrameSeconds -
         kContextSeconds;
}

/// The default profile has no channel references, so it is compared by the plain cosine.
float compute_default_speaker_margin(const ModelData& data, const Description& description) {
  return data.acoustic->speaker_id.compute_margin(
      data.default_profile.centroid.compute_similarity(description.voice),
      compute_speech_seconds(data, description));
}

/// Returns the weight of the default profile against the unadapted model: from 1 for the speaker
/// to whom it was adapted, to 0 for a dissimilar speaker.
float compute_adapted_weight(const ModelData& data, const Description& description) {
  const Profile& profile = data.default_profile;
  if (!profile.centroid.has_examples() || !data.has_acoustic_features(description)) return 1;
  const auto& config = data.acoustic->speaker_id;
  const float shortfall =
      -compute_default_speaker_margin(data, description) - config.adapted_margin;
  return 1 - std::clamp(shortfall / (config.unadapted_margin - config.adapted_margin), 0.0f, 1.0f);
}

float compute_polarity(const LabelValues& values, const Labels& labels) {
  const std::size_t positive = find_label_index(labels, "positive"),
                    negative = find_label_index(labels, "negative");
  if (std::max(positive, negative) == labels.size()) return std::nanf("");
  return values[positive] - values[negative];
}

std::size_t find_top_label(const LabelValues& probabilities, const Labels& labels) {
  return std::max_element(probabilities.begin(), probabilities.begin() + labels.size()) -
         probabilities.begin();
}

/// Sets the event's probabilities, score, leaning, confidence, label and reward.
void apply_threshold(const tone::Scores& scores, const Labels& labels, float threshold,
                     Event& event) {
  const std::size_t top_label = find_top_label(scores.probabilities, labels);
  event.probabilities.assign(labels, scores.probabilities.data());
  event.score = compute_polarity(scores.activations, labels);
  event.leaning = labels[top_label];
  event.confidence = scores.activations[top_label];
  event.label = event.confidence >= threshold ? event.leaning.c_str() : "unsure";
  event.reward = (event.label == "positive") - (event.label == "negative");
}

void classify_silence(const Labels& labels, Event& event) {
  tone::Scores uniform{};
  uniform.probabilities.fill(1.0f / labels.size());
  apply_threshold(uniform, labels, 1, event);
  event.tone = event.score;
  event.label = event.leaning = "silence";
}

}  // namespace

SpeakerIndex identify_speaker(const ModelData& data, const Description& description) {
  if (!data.has_acoustic_features(description)) return std::nullopt;
  const std::size_t speaker_count = data.enrolled_profiles.size();
  SpeakerIndex speaker;
  float best_similarity = 0, similarity_sum = 0;
  for (std::size_t index = 0; index < speaker_count; ++index) {
    const Profile& profile = data.enrolled_profiles[index];
    const float similarity = data.acoustic->channel_model->compute_similarity(
        profile.centroid, profile.channel_references, description.voice);
    similarity_sum += similarity;
    if (!speaker || similarity > best_similarity) {
      speaker = index;
      best_similarity = similarity;
    }
  }
  if (!speaker) return speaker;
  const float margin = data.acoustic->speaker_id.compute_margin(
      best_similarity, compute_speech_seconds(data, description), speaker_count,
      similarity_sum - best_similarity);
  return margin > 0 ? speaker : std::nullopt;
}

Classifier::Classifier(const ModelData& data)
    : data_(data), default_scorer_(data.default_profile.tone->make_scorer()) {
  if (data.acoustic) base_scorer_ = data.acoustic->base_tone->make_scorer();
  if (data.has_phrases()) sentence_scorer_.emplace(data);
  for (const Profile& profile : data.enrolled_profiles) {
    enrolled_scorers_.push_back(profile.tone->make_scorer());
  }
}

/// Returns scores indexed by ModelData::labels, interpolated between the speaker's profile and the
/// unadapted model.
tone::Scores Classifier::score_tone(SpeakerIndex speaker, float adapted_weight,
                                    const Description& description) {
  const Profile& profile = data_.get_profile(speaker);
  tone::Scorer& scorer = speaker ? *enrolled_scorers_[*speaker] : *default_scorer_;
  tone::Scores scores{};
  const auto add_scores = [&](const tone::Scores& other, float weight) {
    for (std::size_t index = 0; index < profile.labels.size(); ++index) {
      const std::size_t label = find_label_index(data_.labels, profile.labels[index]);
      scores.probabilities[label] += weight * other.probabilities[index];
      scores.activations[label] += weight * other.activations[index];
    }
  };
  add_scores(scorer.score(description.values), adapted_weight);
  if (adapted_weight < 1) add_scores(base_scorer_->score(description.values), 1 - adapted_weight);
  return scores;
}

bool Classifier::score_keywords(const Description& description, bool is_response,
                                Evidence& evidence) {
  const kws::Vocabulary& vocabulary = *data_.acoustic->vocabulary;
  const kws::PhonePosteriors posteriors = vocabulary.wrap_posteriors(description.phones);
  const SentenceMatch sentence = sentence_scorer_->score(posteriors, is_response);
  const auto& [best, correction] = sentence.keywords;
  const bool is_same_voice =
      evidence.speaker || compute_default_speaker_margin(data_, description) > 0;
  const kws::TemplateMatch own_word =
      data_.get_profile(evidence.speaker)
          .keyword_templates.match(posteriors, best, is_same_voice, vocabulary.config);
  decision::Scores& scores = evidence.scores;
  scores.is_other_word = own_word.is_other_word;
  if (own_word.entry) {
    const std::size_t label = find_label_index(data_.labels, own_word.entry->label);
    scores.keyword = {label, own_word.margin, kOwnWordLead};
    if (sentence.decoded) {
      scores.decoded = {{}, kOwnWordLogLikelihood, kOwnWordPhoneCount};
      scores.decoded->probabilities[label] = 1 / (1 + std::exp(-kOwnWordLogit - own_word.margin));
    }
    evidence.phrases[label] = &own_word.entry->text;
  }
  if (own_word.entry || own_word.is_ambiguous) return true;
  const auto to_score = [&](const kws::KeywordMatch& match) {
    std::optional<decision::KeywordScore> score;
    if (!match.phrase) return score;
    const std::size_t label = find_label_index(data_.labels, match.phrase->label);
    if (!sentence.decoded || match.raw_margin > 0) evidence.phrases[label] = &match.phrase->text;
    return score = {label, match.raw_margin, match.competitor_lead, match.ends_utterance};
  };
  scores.keyword = to_score(best);
  scores.correction = to_score(correction);
  scores.decoded = sentence.decoded;
  for (std::size_t label = 0; label < data_.labels.size(); ++label) {
    if (sentence.phrases[label]) evidence.phrases[label] = &sentence.phrases[label]->text;
  }
  return false;
}

Classifier::Evidence Classifier::collect_evidence(const Event& event,
                                                  const decision::Context& context) {
  const Description& description = event.description;
  Evidence evidence{};
  evidence.speaker = identify_speaker(data_, description);
  const float adapted_weight = evidence.speaker ? 1 : compute_adapted_weight(data_, description);
  evidence.tone = score_tone(evidence.speaker, adapted_weight, description);

  decision::Scores& scores = evidence.scores;
  scores.label_count = data_.labels.size();
  scores.neutral_label = find_label_index(data_.labels, "neutral");
  scores.tone = evidence.tone.probabilities;
  scores.speech_logit = description.speech_logit;
  const bool has_lessons = data_.get_profile(evidence.speaker).example_count > 0;
  scores.adapted_weight = has_lessons ? adapted_weight : 0;
  if (!data_.has_phrases() || !data_.has_acoustic_features(description)) return evidence;
  scores.seconds = compute_speech_seconds(data_, description);
  const bool is_own_word = score_keywords(description, context.is_response, evidence);
  if (is_own_word || !description.has_transcript) return evidence;
  const TextMatch match = score_hypotheses(data_, description, context.is_response);
  scores.text = {match.probabilities, description.token_log_probability,
                 description.no_speech_probability, match.coverage, event.transcript.size()};
  if (match.phrase)
    evidence.phrases[find_label_index(data_.labels, match.phrase->label)] = &match.phrase->text;
  return evidence;
}

bool Classifier::classify(const decision::Context& context, std::optional<float> threshold,
                          Event& event) {
  const Labels& labels = data_.labels;
  event.phrase.clear();
  event.speaker.clear();
  event.answer = false;
  if (event.description.values.empty()) {
    classify_silence(labels, event);
    return false;
  }

  const Evidence evidence = collect_evidence(event, context);
  tone::Scores scores = evidence.tone;
  event.tone = compute_polarity(scores.activations, labels);
  bool is_by_words = false;
  if (data_.has_phrases()) {
    const decision::Result result =
        decision::decide(data_.acoustic->decision_weights, evidence.scores, context);
    scores = {result.probabilities, result.probabilities};
    const std::size_t label = find_top_label(result.word_probabilities, labels);
    is_by_words = result.word_probabilities[label] >= kMinPhraseProbability;
    if (is_by_words && evidence.phrases[label]) event.phrase = *evidence.phrases[label];
  }

  // Feedback by tone alone that nobody asked for must also reach the unprompted threshold.
  const std::size_t top_label = find_top_label(scores.probabilities, labels);
  const bool is_unprompted_tone =
      !is_by_words && !context.is_clip && !context.is_response && labels[top_label] != "neutral";
  const bool is_too_weak = is_unprompted_tone && data_.unprompted_threshold > data_.threshold &&
                           evidence.tone.activations[top_label] < data_.unprompted_threshold;
  apply_threshold(scores, labels, is_too_weak ? HUGE_VALF : threshold.value_or(data_.threshold),
                  event);
  event.speaker = data_.get_profile(evidence.speaker).name;
  if (!evidence.speaker && data_.has_enrolled_speakers()) event.reward = 0;
  return is_by_words;
}

Event classify_text(const ModelData& data, std::string_view text, std::optional<float> threshold) {
  Event event;
  event.transcript = text::clean(text);
  event.description.has_transcript = true;
  const TextMatch match = score_text(data, event.transcript, false);
  LabelValues probabilities = match.probabilities;
  if (const std::size_t neutral = find_label_index(data.labels, "neutral");
      neutral < data.labels.size()) {
    probabilities[neutral] +=
        std::max(1 - std::reduce(probabilities.begin(), probabilities.end()), 0.0f);
  }
  apply_threshold({probabilities, probabilities}, data.labels, threshold.value_or(data.threshold),
                  event);
  if (match.phrase && match.phrase->label == event.leaning) event.phrase = match.phrase->text;
  return event;
}

}  // namespace yeanay::listening

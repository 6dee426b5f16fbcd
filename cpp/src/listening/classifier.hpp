// Collects an utterance's tone, keyword, text and speaker scores, and turns the decision on them
// into an Event.
#pragma once

#include "decision/decision.hpp"
#include "listening/sentence_scorer.hpp"

namespace yeanay::listening {

/// Returns the best-matching enrolled speaker, or nullopt if none exceeds the speaker threshold.
SpeakerIndex identify_speaker(const ModelData& data, const Description& description);

/// Classifies utterances. Apart from the constructor, it allocates only to score a transcript.
class Classifier {
 public:
  /// The scores of one utterance, with what the Event reports about their origin.
  struct Evidence {
    decision::Scores scores;
    tone::Scores tone;
    SpeakerIndex speaker;
    std::array<const std::string*, kMaxLabels> phrases{};  // the detected text for each label
  };

  /// `data` must outlive this object.
  explicit Classifier(const ModelData& data);

  /// Uses the event's description and transcript, which must not be those of silence.
  Evidence collect_evidence(const Event& event, const decision::Context& context);

  /// Sets every field of `event` except its times, description and transcript. An empty
  /// `description.values` is classified as "silence". Returns true if the words are feedback.
  bool classify(const decision::Context& context, std::optional<float> threshold, Event& event);

 private:
  tone::Scores score_tone(SpeakerIndex speaker, float adapted_weight,
                          const Description& description);
  /// Returns true if one of the speaker's own words decides, so that the transcript must not.
  bool score_keywords(const Description& description, bool is_response, Evidence& evidence);

  const ModelData& data_;
  std::unique_ptr<tone::Scorer> default_scorer_;
  std::unique_ptr<tone::Scorer> base_scorer_;  // null for a tone-only model
  std::vector<std::unique_ptr<tone::Scorer>> enrolled_scorers_;
  std::optional<SentenceScorer> sentence_scorer_;  // absent if the model has no phrases
};

/// Returns the event for a text alone, which has no times, tone or speaker.
Event classify_text(const ModelData& data, std::string_view text, std::optional<float> threshold);

}  // namespace yeanay::listening

/// @file
/// The feedback model: loading, classification and teaching.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "yeanay/error.hpp"
#include "yeanay/event.hpp"
#include "yeanay/transcriber.hpp"

namespace yeanay {

namespace listening {
struct ModelData;
}

/// The adaptation rule of the default preset. The paper preset always uses the momentum rule.
enum class Rule {
  /// Regularised linear discriminant analysis over the lessons' statistics.
  kRidge,
  /// One gradient step with momentum per lesson.
  kMomentum,
};

/// One labelled utterance for speaker adaptation or enrollment.
struct Lesson {
  /// The utterance's features: Event::description.
  Description description;
  /// The correct label.
  std::string label;
  /// The speaker who was identified at the time: Event::speaker.
  std::string speaker{};
};

/// Maps each label to its phrases. A phrase is English text, or any text followed by its IPA
/// between slashes, as in "nein /naɪn/".
using Phrases = std::map<std::string, std::vector<std::string>>;

/// The maximum number of enrolled speakers in a model.
inline constexpr std::size_t kMaxSpeakers = 16;

/// Classifies spoken feedback by its words, its tone (prosody) and its speaker.
///
/// A model is immutable: copies share their weights, and any number of threads may use one. Samples
/// are mono floats with full scale at 1.
class YEANAY_API Model {
 public:
  /// Loads a model file.
  /// @param path The file to read.
  /// @return The model.
  /// @throws Error If the file cannot be read, or is not a valid model.
  static Model load(const std::filesystem::path& path);
  /// Loads a model from memory.
  /// @param bytes The contents of a model file. They are copied.
  /// @return The model.
  /// @throws Error If `bytes` is not a valid model.
  static Model from_bytes(std::string_view bytes);
  /// Saves the model atomically: on failure, an existing file is unchanged. A model that holds
  /// speaker embeddings is personal data, so its file is readable by its owner only. Temporary
  /// files that a killed save left in the directory are deleted.
  /// @param path The file to write.
  /// @throws Error If the file cannot be written.
  void save(const std::filesystem::path& path) const;
  /// Returns the bytes that save() writes.
  std::string to_bytes() const;

  /// Returns the name of the tone classifier: "default" or "paper".
  const std::string& preset() const;
  /// Returns all labels, including those added by lessons and phrases.
  const std::vector<std::string>& labels() const;
  /// Returns the default confidence threshold, below which the label is "unsure".
  float threshold() const;
  /// Returns the confidence threshold for feedback by tone alone outside a response window. It
  /// applies to listen() and streams.
  float overheard_threshold() const;
  /// Returns the number of lessons taught, summed over all speakers.
  std::uint64_t lessons() const;

  /// Returns the text of the phrases that the model detects, by label.
  Phrases phrases() const;
  /// Replaces the phrases.
  /// @param phrases At most 256 phrases. With none, the model classifies by tone alone, and lessons
  /// teach it no words.
  /// @return A new model.
  /// @throws Error If a label or phrase is invalid, or if phrases are given to a tone-only model.
  Model with_phrases(const Phrases& phrases) const;
  /// Replaces the phrases with a built-in list.
  /// @param language "en", "de" or "ja".
  /// @return A new model.
  /// @throws Error If the language is unknown, or the model is tone-only.
  Model with_language(const std::string& language) const;
  /// Returns the code of the model's language, or an empty string for a tone-only model.
  std::string language() const;

  /// Returns a model that also transcribes each utterance, and classifies its text. It is not
  /// saved with the model. With a transcriber, with_language() accepts any of its languages, and
  /// with_phrases() accepts any text without IPA.
  /// @param transcriber The transcriber, or no value for a model without one.
  /// @throws Error If the model is tone-only, or the transcriber lacks the model's language.
  Model with_transcriber(std::optional<Transcriber> transcriber) const;
  /// Returns the model's transcriber, or null if it has none.
  const Transcriber* transcriber() const;

  /// Classifies words from another speech recogniser. It needs no transcriber.
  /// @param text UTF-8 of at most kMaxTranscriptBytes, in the model's language.
  /// @param threshold Overrides threshold().
  /// @return An event without times, tone or speaker. Its reward ignores who is enrolled.
  /// @throws Error If the text is too long, or the model has no phrases.
  Event classify_text(std::string_view text, std::optional<float> threshold = {}) const;

  /// Returns the names of the enrolled speakers. Speaker identification is not secure enough for
  /// authentication.
  std::vector<std::string> speakers() const;
  /// Removes an enrolled speaker with all of their data. If lessons taught without a name may
  /// include this voice, they are all removed too.
  /// @param speaker The speaker's name, in any letter case.
  /// @return A new model.
  /// @throws Error If no speaker of that name is enrolled.
  Model forget(std::string_view speaker) const;

  /// Finds and classifies the utterances in a recording of any length.
  /// @param samples Mono samples.
  /// @param count The number of samples.
  /// @param rate The sample rate in Hz, from 8000 to 192000.
  /// @param threshold The confidence, from 0 to 1, below which the label is "unsure". By default
  /// the model's thresholds apply.
  /// @return One event per utterance, in time order.
  /// @throws Error If an argument is out of range, or a sample is not finite.
  std::vector<Event> listen(const float* samples, std::size_t count, int rate,
                            std::optional<float> threshold = {}) const;
  /// Like the other overload, and cancels the echo of the robot's loudspeaker.
  /// @param samples Mono samples from the microphone.
  /// @param playback The mono samples that the loudspeaker was sent at the same times, or null.
  /// @param count The number of samples of each.
  /// @param rate The sample rate of both in Hz, from 8000 to 192000.
  /// @param threshold As in the other overload.
  /// @return One event per utterance, in time order.
  /// @throws Error If an argument is out of range, or a sample is not finite.
  std::vector<Event> listen(const float* samples, const float* playback, std::size_t count,
                            int rate, std::optional<float> threshold = {}) const;

  /// Classifies a clip as a single utterance.
  /// @param samples Mono samples.
  /// @param count The number of samples.
  /// @param rate The sample rate in Hz, from 8000 to 192000.
  /// @param threshold The confidence, from 0 to 1, below which the label is "unsure". By default
  /// the model's thresholds apply.
  /// @return The event. Its label is "silence" if the clip has no speech.
  /// @throws Error If an argument is out of range, a sample is not finite, or the clip is longer
  /// than kMaxClipSeconds.
  Event classify(const float* samples, std::size_t count, int rate,
                 std::optional<float> threshold = {}) const;
  /// The maximum duration of a clip for classify().
  static constexpr int kMaxClipSeconds = 600;

  /// Classifies an event again from its stored features.
  /// @param event An event from a model with the same fixed weights.
  /// @param threshold The confidence, from 0 to 1, below which the label is "unsure". By default
  /// the model's thresholds apply.
  /// @return A new event with the same times and description.
  /// @throws Error If the event's description is incompatible, or `threshold` is out of range.
  Event classify(const Event& event, std::optional<float> threshold = {}) const;

  /// Adapts the model to labelled utterances.
  /// @param lessons The lessons, which are applied in order. A new label is added to the model.
  /// Labels and speaker names match regardless of letter case, white space and Unicode form.
  /// @param rule The adaptation rule.
  /// @param speaker The speaker of all lessons, who is enrolled if new. If it is empty and nobody
  /// is enrolled, the lessons apply to everyone. If it is empty and speakers are enrolled, each
  /// lesson applies to its identified speaker.
  /// @return A new model.
  /// @throws Error If a lesson has no speech, an invalid label, an incompatible description or an
  /// unidentified speaker, if a new label is one typing error away from an existing one, or if
  /// kMaxLabels or kMaxSpeakers would be exceeded.
  Model teach(const std::vector<Lesson>& lessons, Rule rule = Rule::kRidge,
              std::string_view speaker = {}) const;
  /// Adapts the model to one utterance, like the overload for several lessons.
  /// @param event The utterance. An early stop teaches nothing.
  /// @param label Its correct label.
  /// @param rule The adaptation rule.
  /// @param speaker The speaker, who is enrolled if new, or empty.
  /// @return A new model.
  /// @throws Error As the overload for several lessons.
  Model teach(const Event& event, std::string_view label, Rule rule = Rule::kRidge,
              std::string_view speaker = {}) const;

  /// Returns a message for each contradiction between the lessons of the latest teach() and a
  /// phrase or an earlier lesson. Such lessons are still applied. The messages are not saved.
  const std::vector<std::string>& conflicts() const;

  /// Returns the internal representation. It is not part of the stable interface.
  const listening::ModelData& data() const { return *data_; }

 private:
  explicit Model(std::shared_ptr<const listening::ModelData> data) : data_(std::move(data)) {}

  std::shared_ptr<const listening::ModelData> data_;
};

}  // namespace yeanay

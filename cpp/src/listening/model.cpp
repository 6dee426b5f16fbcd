#include "yeanay/model.hpp"

#include <algorithm>
#include <cmath>

#include "base/make_error.hpp"
#include "listening/classifier.hpp"
#include "listening/clips.hpp"
#include "listening/model_file.hpp"
#include "listening/names.hpp"
#include "listening/stops.hpp"
#include "listening/validation.hpp"
#include "storage/file.hpp"
#include "whisper/network.hpp"
#include "yeanay/stream.hpp"

namespace yeanay {
namespace {

using listening::ModelData;
using listening::Profile;
using listening::SpeakerIndex;

void validate_description(const ModelData& data, const Description& description) {
  constexpr float kMaxMagnitude = 1e10f;
  const tone::Preset& preset = *data.default_profile.tone;
  if (description.source != preset.source() ||
      !preset.is_valid_embedding_size(description.values.size())) {
    throw make_error("the event is from a model with another preset or seed (description.source ",
                     description.source, " with ", description.values.size(),
                     " values, expected source ", preset.source(), "); pass its audio instead");
  }
  for (const auto& [name, values] :
       {std::pair{"values", &description.values},
        {"phones", &description.phones},
        {"voice", &description.voice},
        {"hypothesis_log_probabilities", &description.hypothesis_log_probabilities}}) {
    if (!kernels::active().bounded(values->data(), values->size(), kMaxMagnitude)) {
      throw make_error("description.", name, " must be finite and at most ", kMaxMagnitude,
                       " in magnitude");
    }
  }
  for (const float score : {description.speech_logit, description.token_log_probability,
                            description.no_speech_probability}) {
    if (!std::isfinite(score)) throw make_error("description's scores must be finite, got ", score);
  }
  if (!data.has_acoustic_features(description)) return;
  const kws::AcousticModelWeights& weights = data.acoustic->vocabulary->weights;
  if (description.voice.size() != std::size_t(weights.embedding_dim())) {
    throw make_error("description.voice must have ", weights.embedding_dim(), " values, got ",
                     description.voice.size());
  }
  if (const std::size_t max_size = kws::kMaxFrames * weights.phone_count;
      description.phones.size() > max_size) {
    throw make_error("description.phones must have at most ", max_size, " values, got ",
                     description.phones.size());
  }
}

listening::AcousticComponent& require_acoustic_component(ModelData& data) {
  if (data.acoustic) return *data.acoustic;
  throw Error(
      "this model classifies by tone alone; phrases, speakers and transcribers require the bundled "
      "model, or one "
      "derived from it");
}

kws::Vocabulary::TextOnly get_text_only_policy(const listening::AcousticComponent& acoustic) {
  using enum kws::Vocabulary::TextOnly;
  return acoustic.transcriber ? kAllowed : kRejected;
}

/// Throws an Error unless the transcriber, or else the built-in lists, have the language.
void validate_language(const listening::AcousticComponent& acoustic) {
  if (!acoustic.transcriber) return acoustic.vocabulary->require_language(acoustic.language);
  acoustic.transcriber->network().get_prompt(acoustic.language);
}

/// Returns the speaker whose profile `lesson` adapts. Enrolls `speaker` if the name is new.
SpeakerIndex resolve_speaker(ModelData& data, const Lesson& lesson, std::string_view speaker) {
  if (speaker.empty() && !data.has_enrolled_speakers()) return std::nullopt;
  const std::uint64_t checksum = require_acoustic_component(data).vocabulary->weights.checksum;
  if (!data.has_acoustic_features(lesson.description)) {
    throw make_error(
        "the event has no speaker embedding from this model (description.words_source ",
        lesson.description.words_source, ", expected ", checksum, "); pass its audio instead");
  }
  if (!speaker.empty()) listening::validate_speaker_name(speaker);
  const std::string name =
      listening::resolve_name(speaker.empty() ? lesson.speaker : speaker, data.get_speaker_names());
  if (const auto index = data.find_speaker(name)) return index;
  if (!speaker.empty()) return data.enroll_speaker(name);
  if (const auto index = identify_speaker(data, lesson.description)) return index;
  throw make_error("the utterance matches no enrolled speaker (", data.enrolled_profiles.size(),
                   " enrolled); name the speaker");
}

/// Merges the lists of equivalent labels, under the spelling that a profile has for them.
Phrases resolve_phrase_labels(const ModelData& data, const Phrases& phrases) {
  listening::Labels profile_labels = data.default_profile.labels;
  for (const Profile& profile : data.enrolled_profiles) {
    profile_labels.insert(profile_labels.end(), profile.labels.begin(), profile.labels.end());
  }
  listening::Labels labels = profile_labels;
  Phrases resolved;
  for (const auto& [spelling, entries] : phrases) {
    const std::string label = listening::resolve_label(spelling, labels);
    listening::reject_near_miss(label, profile_labels);
    labels.push_back(label);
    resolved[label].insert(resolved[label].end(), entries.begin(), entries.end());
  }
  return resolved;
}

void add_voice(ModelData& data, SpeakerIndex speaker, std::span<const float> embedding) {
  Profile& profile = data.get_profile(speaker);
  profile.centroid.add_example(embedding);
  if (speaker) {
    profile.channel_references = data.acoustic->channel_model->predict_references(profile.centroid);
  } else {
    profile.voice_clusters.add_example(embedding, data.acoustic->speaker_id.threshold);
  }
}

/// True if the lessons without a name may include the voice of the enrolled `profile`.
bool has_unnamed_lessons(const ModelData& data, const Profile& profile) {
  const auto matches = [&](const std::vector<float>& embedding) {
    const float similarity = data.acoustic->channel_model->compute_similarity(
        profile.centroid, profile.channel_references, embedding);
    return std::max(similarity, profile.centroid.compute_similarity(embedding)) >
           data.acoustic->speaker_id.get_removal_threshold();
  };
  return std::ranges::any_of(data.default_profile.voice_clusters.compute_embeddings(), matches);
}

std::string describe_conflict(const kws::LabelConflict& conflict, const std::string& label) {
  const std::string start = "'" + conflict.text + "' was taught as " + label + ", but ";
  if (conflict.is_with_phrase) {
    return start + "is a phrase of " + conflict.other_label +
           "; a phrase changes only after repeated lessons, and only for their speaker.";
  }
  return start + "earlier as " + conflict.other_label + "; if that is intended, its tone decides.";
}

}  // namespace

Model Model::from_bytes(std::string_view bytes) {
  return Model(listening::deserialize_model(bytes));
}

Model Model::load(const std::filesystem::path& path) {
  const std::string bytes = storage::read_file(path);
  try {
    return from_bytes(bytes);
  } catch (const Error& error) {
    throw make_error(reinterpret_cast<const char*>(path.u8string().c_str()), ": ", error.what());
  }
}

std::string Model::to_bytes() const { return listening::serialize_model(*data_); }

void Model::save(const std::filesystem::path& path) const {
  const bool has_personal_data =
      data_->has_enrolled_speakers() || data_->default_profile.centroid.has_examples();
  storage::replace_file(
      path, to_bytes(),
      has_personal_data ? storage::Access::kOwnerOnly : storage::Access::kUnchanged);
  storage::remove_stale_temporary_files(path);
}

const std::string& Model::preset() const { return data_->preset_name; }
const std::vector<std::string>& Model::labels() const { return data_->labels; }
float Model::threshold() const { return data_->threshold; }
float Model::overheard_threshold() const { return data_->unprompted_threshold; }

std::uint64_t Model::lessons() const {
  std::uint64_t count = data_->default_profile.example_count;
  for (const Profile& profile : data_->enrolled_profiles) count += profile.example_count;
  return count;
}

Phrases Model::phrases() const {
  Phrases phrases;
  for (const kws::Phrase& phrase : data_->get_phrases()) {
    phrases[phrase.label].push_back(phrase.text);
  }
  return phrases;
}

Model Model::with_phrases(const Phrases& phrases) const {
  listening::validate_phrases(phrases);
  if (phrases.empty() && !data_->acoustic) return *this;
  auto updated = std::make_shared<ModelData>(*data_);
  auto& acoustic = require_acoustic_component(*updated);
  acoustic.spotter =
      acoustic.vocabulary->build_spotter(resolve_phrase_labels(*data_, phrases), acoustic.language,
                                         get_text_only_policy(acoustic), acoustic.spotter);
  updated->update_labels();
  return Model(std::move(updated));
}

Model Model::with_language(const std::string& language) const {
  auto updated = std::make_shared<ModelData>(*data_);
  auto& acoustic = require_acoustic_component(*updated);
  const kws::Vocabulary& vocabulary = *acoustic.vocabulary;
  acoustic.language = language;
  validate_language(acoustic);
  acoustic.spotter = vocabulary.build_spotter(vocabulary.get_language(language).phrases, language,
                                              get_text_only_policy(acoustic));
  updated->update_labels();
  return Model(std::move(updated));
}

std::string Model::language() const { return data_->acoustic ? data_->acoustic->language : ""; }

Model Model::with_transcriber(std::optional<Transcriber> transcriber) const {
  if (!transcriber && !data_->acoustic) return *this;
  auto updated = std::make_shared<ModelData>(*data_);
  auto& acoustic = require_acoustic_component(*updated);
  acoustic.transcriber = std::move(transcriber);
  if (acoustic.transcriber) validate_language(acoustic);
  return Model(std::move(updated));
}

const Transcriber* Model::transcriber() const { return data_->get_transcriber(); }

std::vector<std::string> Model::speakers() const { return data_->get_speaker_names(); }

Model Model::forget(std::string_view speaker) const {
  listening::validate_speaker_name(speaker);
  auto updated = std::make_shared<ModelData>(*data_);
  updated->enrolled_profiles.clear();
  updated->conflicts.clear();
  for (const Profile& profile : data_->enrolled_profiles) {
    if (!listening::are_names_equivalent(profile.name, speaker)) {
      updated->enrolled_profiles.push_back(profile);
    } else if (has_unnamed_lessons(*data_, profile)) {
      // One voice cannot be subtracted from the adaptation statistics.
      updated->default_profile = data_->make_unadapted_profile();
    }
  }
  if (updated->enrolled_profiles.size() == data_->enrolled_profiles.size()) {
    throw make_error("unknown speaker: nobody called '", speaker, "' is enrolled");
  }
  updated->update_labels();
  return Model(std::move(updated));
}

std::vector<Event> Model::listen(const float* samples, std::size_t count, int rate,
                                 std::optional<float> threshold) const {
  return listen(samples, nullptr, count, rate, threshold);
}

std::vector<Event> Model::listen(const float* samples, const float* playback, std::size_t count,
                                 int rate, std::optional<float> threshold) const {
  Stream stream(*this, rate, 1, StreamMode::kBlocking);
  stream.set_early_stop(false);
  stream.set_threshold(threshold);
  std::vector<Event> events;
  const auto append_events = [&](Events ended) {
    events.insert(events.end(), ended.begin(), ended.end());
  };
  for (std::size_t offset = 0; offset < count; offset += rate) {
    append_events(stream.push(samples + offset, playback ? playback + offset : nullptr,
                              std::min<std::size_t>(rate, count - offset)));
  }
  append_events(stream.finish());
  return events;
}

Event Model::classify(const float* samples, std::size_t count, int rate,
                      std::optional<float> threshold) const {
  listening::validate_sample_pointer(samples, count);
  return classify(listening::extract_clip_features(*data_, {samples, count}, rate), threshold);
}

Event Model::classify(const Event& event, std::optional<float> threshold) const {
  listening::validate_threshold(threshold);
  if (!event.is_final) return event;
  if (!event.description.values.empty()) validate_description(*data_, event.description);
  const kernels::FlushDenormals flush;
  Event classified = event;
  if (!transcriber()) {
    classified.transcript.clear();
    classified.description.has_transcript = false;
  }
  listening::Classifier(*data_).classify({.is_clip = true}, threshold, classified);
  if (!data_->has_phrases()) classified.stop_probability = 0;
  classified.is_stop = classified.stop_probability > listening::kDefaultStopThreshold;
  return classified;
}

Event Model::classify_text(std::string_view text, std::optional<float> threshold) const {
  listening::validate_threshold(threshold);
  if (text.size() > kMaxTranscriptBytes) {
    throw make_error("text must be at most ", kMaxTranscriptBytes, " bytes long, got ",
                     text.size());
  }
  if (!data_->has_phrases()) {
    throw Error(
        "classify_text requires a model with phrases, but this one classifies by tone alone");
  }
  Event event = listening::classify_text(*data_, text, threshold);
  event.stop_probability = listening::score_stop_text(*data_, event.transcript);
  event.is_stop = event.stop_probability > listening::kDefaultStopThreshold;
  return event;
}

Model Model::teach(const std::vector<Lesson>& lessons, Rule rule, std::string_view speaker) const {
  const kernels::FlushDenormals flush;
  auto updated = std::make_shared<ModelData>(*data_);
  std::map<SpeakerIndex, std::vector<tone::AdaptationExample>> examples_by_speaker;
  listening::Labels labels = data_->labels;
  updated->conflicts.clear();
  std::optional<listening::SentenceScorer> scorer;
  if (data_->has_phrases()) scorer.emplace(*data_);
  for (const Lesson& lesson : lessons) {
    const Description& description = lesson.description;
    if (description.values.empty()) {
      throw Error("cannot teach a clip without speech: description.values is empty");
    }
    validate_description(*updated, description);
    const std::string label = listening::resolve_label(lesson.label, labels);
    listening::reject_near_miss(label, data_->labels);
    listening::find_or_add_label(labels, label);
    const SpeakerIndex index = resolve_speaker(*updated, lesson, speaker);
    Profile& profile = updated->get_profile(index);
    examples_by_speaker[index].push_back(
        {description.values, listening::find_or_add_label(profile.labels, label)});
    ++profile.example_count;
    if (!updated->has_acoustic_features(description)) continue;
    add_voice(*updated, index, description.voice);
    if (!scorer) continue;
    const kws::Vocabulary& vocabulary = *updated->acoustic->vocabulary;
    const kws::PhonePosteriors posteriors = vocabulary.wrap_posteriors(description.phones);
    const auto conflict = profile.keyword_templates.add_example(
        posteriors, label, scorer->score(posteriors, false).keywords.best, vocabulary.phone_set,
        vocabulary.config);
    if (!conflict) continue;
    const std::string message = describe_conflict(*conflict, label);
    if (std::ranges::count(updated->conflicts, message) == 0) updated->conflicts.push_back(message);
  }
  updated->update_labels();
  for (const auto& [index, examples] : examples_by_speaker) {
    Profile& profile = updated->get_profile(index);
    profile.tone = profile.tone->adapt(examples, rule);
  }
  return Model(std::move(updated));
}

Model Model::teach(const Event& event, std::string_view label, Rule rule,
                   std::string_view speaker) const {
  if (!event.is_final) return *this;
  return teach({{event.description, std::string(label), event.speaker}}, rule, speaker);
}

const std::vector<std::string>& Model::conflicts() const { return data_->conflicts; }

}  // namespace yeanay

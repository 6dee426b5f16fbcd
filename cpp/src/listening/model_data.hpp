#pragma once

#include <optional>
#include <span>

#include "decision/decision.hpp"
#include "kws/keyword_templates.hpp"
#include "kws/vocabulary.hpp"
#include "speakers/channel_model.hpp"
#include "tone/preset.hpp"
#include "vad/vad.hpp"
#include "yeanay/transcriber.hpp"

namespace yeanay::listening {

using tone::Labels;

/// Returns labels.size() if `label` is absent.
std::size_t find_label_index(const Labels& labels, std::string_view label);

/// Returns the index of `label`, after appending it if it is new. Throws an Error if it is invalid,
/// or would exceed kMaxLabels.
int find_or_add_label(Labels& labels, const std::string& label);

/// The adaptation state of one speaker.
struct Profile {
  std::string name;  // empty in the default profile
  Labels labels;     // the labels of `tone`
  std::uint64_t example_count = 0;
  std::shared_ptr<const tone::Preset> tone;
  kws::KeywordTemplates keyword_templates;
  speakers::SpeakerCentroid centroid;
  speakers::ChannelReferences channel_references;  // of an enrolled speaker's `centroid`
  speakers::VoiceClusters voice_clusters;          // only in the default profile
};

/// Keyword spotting and speaker identification, which share the acoustic model.
struct AcousticComponent {
  std::shared_ptr<const kws::Vocabulary> vocabulary;
  std::string language;
  kws::KeywordSpotter spotter;
  speakers::SpeakerIdConfig speaker_id;
  std::shared_ptr<const speakers::ChannelModel> channel_model;
  std::shared_ptr<const tone::Preset> base_tone;  // unadapted; for new and unknown speakers
  decision::Weights decision_weights;
  std::optional<Transcriber> transcriber{};  // not stored in the model file
};

/// An index into ModelData::enrolled_profiles, or nullopt for a speaker who is not enrolled.
using SpeakerIndex = std::optional<std::size_t>;

/// The contents of a Model. Models that derive from one another share their fixed weights.
struct ModelData {
  bool has_enrolled_speakers() const { return !enrolled_profiles.empty(); }
  std::vector<std::string> get_speaker_names() const;
  /// Matches the exact spelling, since a stored model may have several equivalent names.
  SpeakerIndex find_speaker(std::string_view name) const;
  /// Returns the default profile if `speaker` is nullopt.
  const Profile& get_profile(SpeakerIndex speaker) const {
    return speaker ? enrolled_profiles[*speaker] : default_profile;
  }
  Profile& get_profile(SpeakerIndex speaker) {
    return speaker ? enrolled_profiles[*speaker] : default_profile;
  }
  /// Requires `acoustic`.
  Profile make_unadapted_profile() const;
  /// Appends an unadapted profile, and returns its index. Requires `acoustic`. Throws an Error if
  /// `name` is invalid, or if kMaxSpeakers are already enrolled.
  std::size_t enroll_speaker(std::string_view name);

  /// Null if the model has none.
  const Transcriber* get_transcriber() const {
    return acoustic && acoustic->transcriber ? &*acoustic->transcriber : nullptr;
  }
  /// Empty for a tone-only model.
  std::span<const kws::Phrase> get_phrases() const;
  bool has_phrases() const { return !get_phrases().empty(); }
  /// True if `description` has phone posteriors and a speaker embedding from this acoustic model.
  bool has_acoustic_features(const Description& description) const;

  /// Recomputes `labels`. Throws an Error if there are more than kMaxLabels.
  void update_labels();

  // The file as loaded, without the phrases and the profiles' personal data.
  std::shared_ptr<const storage::Archive> archive;
  std::shared_ptr<const vad::VadWeights> vad;
  std::string preset_name;
  std::map<std::string, std::vector<std::string>> trained_on;
  float threshold = 0, unprompted_threshold = 0;

  std::optional<AcousticComponent> acoustic;  // absent in a tone-only model
  // Adapted while no speaker is enrolled, and used for every speaker who is not identified.
  Profile default_profile;
  std::vector<Profile> enrolled_profiles;
  Labels labels;  // the union over the profiles and the phrases, the default profile's first
  std::vector<std::string> conflicts;  // of the latest Model::teach(); not stored
};

}  // namespace yeanay::listening

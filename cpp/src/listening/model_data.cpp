#include "listening/model_data.hpp"

#include <algorithm>

#include "base/make_error.hpp"
#include "listening/validation.hpp"

namespace yeanay::listening {

std::vector<std::string> ModelData::get_speaker_names() const {
  std::vector<std::string> names;
  for (const Profile& profile : enrolled_profiles) names.push_back(profile.name);
  return names;
}

SpeakerIndex ModelData::find_speaker(std::string_view name) const {
  for (std::size_t index = 0; index < enrolled_profiles.size(); ++index) {
    if (enrolled_profiles[index].name == name) return index;
  }
  return std::nullopt;
}

Profile ModelData::make_unadapted_profile() const {
  Profile profile;
  profile.tone = acoustic->base_tone;
  profile.labels = default_profile.labels;
  profile.labels.resize(profile.tone->base_label_count());
  return profile;
}

std::size_t ModelData::enroll_speaker(std::string_view name) {
  validate_speaker_name(name);
  if (enrolled_profiles.size() == kMaxSpeakers) {
    throw make_error("cannot enroll speaker '", name, "': a model can have at most ", kMaxSpeakers,
                     " people");
  }
  enrolled_profiles.emplace_back(make_unadapted_profile()).name = name;
  return enrolled_profiles.size() - 1;
}

std::span<const kws::Phrase> ModelData::get_phrases() const {
  if (!acoustic) return {};
  return acoustic->spotter.phrases;
}

bool ModelData::has_acoustic_features(const Description& description) const {
  return acoustic && description.words_source == acoustic->vocabulary->weights.checksum &&
         !description.voice.empty();
}

void ModelData::update_labels() {
  labels = default_profile.labels;
  for (const Profile& profile : enrolled_profiles) {
    for (const std::string& label : profile.labels) find_or_add_label(labels, label);
  }
  for (const kws::Phrase& phrase : get_phrases()) find_or_add_label(labels, phrase.label);
}

std::size_t find_label_index(const Labels& labels, std::string_view label) {
  return std::find(labels.begin(), labels.end(), label) - labels.begin();
}

int find_or_add_label(Labels& labels, const std::string& label) {
  const std::size_t index = find_label_index(labels, label);
  if (index == labels.size()) {
    validate_label(label);
    if (index == kMaxLabels) {
      throw make_error("cannot add label '", label, "': a model can have at most ", kMaxLabels,
                       " labels");
    }
    labels.push_back(label);
  }
  return static_cast<int>(index);
}

}  // namespace yeanay::listening

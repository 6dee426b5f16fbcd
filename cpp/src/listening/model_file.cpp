#include "listening/model_file.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "base/make_error.hpp"
#include "listening/migration.hpp"
#include "listening/validation.hpp"

namespace yeanay::listening {
namespace {

using Json = nlohmann::json;
using storage::Archive;

constexpr char kKind[] = "feedback";
constexpr std::size_t kMaxSettingsBytes = 1 << 19;
constexpr int kMaxSettingsDepth = 8;

/// Returns a JSON value as short, printable ASCII for an error message.
std::string format_value(const Json& value) {
  constexpr std::size_t kMaxLength = 64;
  return value.dump(-1, ' ', /*ensure_ascii=*/true).substr(0, kMaxLength);
}

Json parse_settings(const std::string& text) {
  if (text.size() > kMaxSettingsBytes) {
    throw make_error("invalid model: settings must be at most ", kMaxSettingsBytes,
                     " bytes long, got ", text.size());
  }
  return Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
    if (depth > kMaxSettingsDepth) {
      throw make_error("invalid model: settings are nested more than ", kMaxSettingsDepth,
                       " levels deep");
    }
    return true;
  });
}

Labels read_labels(const Json& settings) {
  const auto labels = settings.at("labels").get<Labels>();
  const std::set<std::string> distinct(labels.begin(), labels.end());
  if (distinct.size() < 2 || distinct.size() != labels.size() || distinct.size() > kMaxLabels) {
    throw make_error("a model needs 2 to ", kMaxLabels,
                     " different labels without duplicates, got ", labels.size(), " with ",
                     distinct.size(), " different");
  }
  for (const std::string& label : labels) validate_label(label);
  return labels;
}

float read_threshold(const Json& settings, const char* key) {
  const auto threshold = settings.at(key).get<double>();
  if (!(threshold >= 0 && threshold <= 1)) {
    throw make_error("invalid model: ", key, " must be from 0 to 1, got ", threshold);
  }
  return float(threshold);
}

/// Returns the length of a keyword template's rows.
int get_template_width(const AcousticComponent& acoustic) {
  return kernels::round_up_to_lanes(acoustic.vocabulary->weights.phone_count);
}

kws::KeywordTemplates read_keyword_templates(const Json& settings, const Archive& tensors,
                                             const Labels& labels, int width) {
  kws::KeywordTemplates templates;
  if (!settings.contains("own_words")) return templates;
  const Json& entries = settings.at("own_words");
  if (entries.size() > templates.kMaxTemplates) {
    throw make_error("invalid model: own_words must have at most ", templates.kMaxTemplates,
                     " entries, got ", entries.size());
  }
  const auto values = tensors.get("own_words.shapes", {storage::kAnySize, width}).values<float>();
  std::span<const float> remaining = values;
  for (const Json& entry : entries) {
    kws::KeywordTemplate keyword{
        entry.at("label"), entry.at("text"), {}, entry.at("dispute"), entry.at("repeat")};
    validate_text(keyword.text, "own_words.text");
    if (find_label_index(labels, keyword.label) == labels.size()) {
      throw make_error("invalid model: own_words.label must be one of the speaker's labels, got ",
                       format_value(entry.at("label")));
    }
    const Json& frame_count = entry.at("steps");
    const auto max_frames =
        std::min<std::size_t>(kws::kMaxTemplateFrames, remaining.size() / width);
    if (!frame_count.is_number_unsigned() || frame_count < 1 ||
        frame_count.get<std::uint64_t>() > max_frames) {
      throw make_error("invalid model: own_words.steps must be an integer from 1 to ", max_frames,
                       ", got ", format_value(frame_count));
    }
    const auto rows = remaining.first(frame_count.get<std::size_t>() * width);
    keyword.rows.assign(rows.begin(), rows.end());
    remaining = remaining.subspan(rows.size());
    templates.entries.push_back(std::move(keyword));
  }
  return templates;
}

void write_keyword_templates(const kws::KeywordTemplates& templates, int width, Json& settings,
                             Archive& tensors) {
  if (templates.entries.empty()) return;
  std::vector<float> values;
  for (const kws::KeywordTemplate& keyword : templates.entries) {
    settings["own_words"].push_back({{"label", keyword.label},
                                     {"text", keyword.text},
                                     {"dispute", keyword.conflict_id},
                                     {"repeat", keyword.is_repeat},
                                     {"steps", keyword.rows.size() / width}});
    values.insert(values.end(), keyword.rows.begin(), keyword.rows.end());
  }
  tensors.put("own_words.shapes", {{std::int64_t(values.size()) / width, width}, values.data()});
}

/// Reads the labels and the example count.
void read_profile_settings(const Json& settings, Profile& profile) {
  profile.labels = read_labels(settings);
  const Json& example_count = settings.at("lessons");
  if (!example_count.is_number_unsigned()) {
    throw make_error("invalid model: lessons must be a non-negative integer, got ",
                     format_value(example_count));
  }
  example_count.get_to(profile.example_count);
}

/// Reads the keyword templates and the speaker model.
void read_acoustic_adaptation(const Json& settings, const Archive& tensors,
                              const AcousticComponent& acoustic, Profile& profile) {
  profile.keyword_templates =
      read_keyword_templates(settings, tensors, profile.labels, get_template_width(acoustic));
  const int embedding_dim = acoustic.vocabulary->weights.embedding_dim();
  profile.centroid = {tensors, embedding_dim};
  if (profile.name.empty()) profile.voice_clusters = {tensors, profile.centroid};
}

/// Writes the profile's tensors to `archive`, with `prefix` before their names.
void write_profile(const Profile& profile, const ModelData& data, const std::string& prefix,
                   Json& settings, Archive& archive) {
  settings["labels"] = profile.labels;
  settings["lessons"] = profile.example_count;
  Archive tensors;
  profile.tone->store(tensors);
  if (data.acoustic) {
    profile.centroid.store(tensors);
    profile.voice_clusters.store(tensors);
    write_keyword_templates(profile.keyword_templates, get_template_width(*data.acoustic), settings,
                            tensors);
  }
  for (const auto& [name, tensor] : tensors.tensors) archive.put(prefix + name, tensor);
}

std::shared_ptr<const tone::Preset> read_tone_preset(const std::string& name,
                                                     const Archive& tensors, int label_count) {
  if (name == "default") return tone::load_default_preset(tensors, label_count);
  if (name == "paper") return tone::load_paper_preset(tensors, label_count);
  throw make_error("invalid model: preset must be \"default\" or \"paper\", got ",
                   format_value(name));
}

std::shared_ptr<const kws::Vocabulary> read_vocabulary(const Json& settings,
                                                       std::shared_ptr<const Archive> tensors) {
  kws::PhoneSet phone_set;
  settings.at("phones").get_to(phone_set.phone_names);
  settings.at("signs").get_to(phone_set.ipa_symbols);
  std::map<std::string, kws::Language> languages;
  for (const auto& [name, lists] : settings.at("languages").items()) {
    validate_text(name, "language name");
    kws::Language& language = languages[name];
    lists.at("phrases").get_to(language.phrases);
    lists.at("openers").get_to(language.prefixes);
    lists.at("sequels").get_to(language.suffixes);
    lists.at("negators").get_to(language.negators);
    lists.at("decoys").get_to(language.confusables);
    validate_phrases(language.phrases);
  }
  return std::make_shared<kws::Vocabulary>(std::move(tensors), phone_set, languages);
}

AcousticComponent read_acoustic_component(const Json& settings,
                                          const std::shared_ptr<const Archive>& tensors,
                                          const Profile& default_profile) {
  const int base_label_count = default_profile.tone->base_label_count();
  if (base_label_count < 2 || base_label_count > int(default_profile.labels.size())) {
    throw make_error("invalid model: population.means must have 2 to ",
                     default_profile.labels.size(), " rows, got ", base_label_count);
  }
  const auto vocabulary = read_vocabulary(settings.at("vocabulary"), tensors);
  const auto language = settings.at("language").get<std::string>();
  validate_text(language, "language name");
  const auto phrases = settings.at("phrases").get<Phrases>();
  validate_phrases(phrases);
  return {
      .vocabulary = vocabulary,
      .language = language,
      .spotter = vocabulary->build_spotter(phrases, language, kws::Vocabulary::TextOnly::kAllowed),
      .speaker_id = speakers::SpeakerIdConfig(*tensors),
      .channel_model =
          std::make_shared<speakers::ChannelModel>(*tensors, vocabulary->weights.embedding_dim()),
      .base_tone = default_profile.tone->restore({}, base_label_count),
      .decision_weights = decision::Weights(*tensors)};
}

void read_enrolled_profiles(const Json& settings, Archive& speaker_tensors, ModelData& data) {
  for (const Json& speaker : settings.value("speakers", Json::array())) {
    const auto name = speaker.at("name").get<std::string>();
    if (data.find_speaker(name)) {
      throw make_error("invalid model: speakers has the name '", name, "' twice");
    }
    const std::size_t index = data.enroll_speaker(name);
    const Archive tensors = speaker_tensors.extract_prefix(std::to_string(index) + ".");
    Profile& profile = data.enrolled_profiles[index];
    read_profile_settings(speaker, profile);
    read_acoustic_adaptation(speaker, tensors, *data.acoustic, profile);
    if (!profile.centroid.has_examples()) {
      throw make_error("invalid model: tensor 'speakers.", index, ".voice.mean' is missing");
    }
    profile.channel_references = data.acoustic->channel_model->predict_references(profile.centroid);
    profile.tone = data.acoustic->base_tone->restore(tensors, int(profile.labels.size()));
  }
}

void read_model(const Json& settings, const std::shared_ptr<const Archive>& tensors,
                Archive& speaker_tensors, ModelData& data) {
  settings.at("preset").get_to(data.preset_name);
  data.threshold = read_threshold(settings, "threshold");
  data.unprompted_threshold = read_threshold(settings, "overheard_threshold");
  settings.at("trained_on").get_to(data.trained_on);
  data.vad = std::make_shared<vad::VadWeights>(*tensors);

  Profile& profile = data.default_profile;
  read_profile_settings(settings, profile);
  profile.tone = read_tone_preset(data.preset_name, *tensors, int(profile.labels.size()));
  if (settings.contains("vocabulary")) {
    data.acoustic = read_acoustic_component(settings, tensors, profile);
    read_acoustic_adaptation(settings, *tensors, *data.acoustic, profile);
    read_enrolled_profiles(settings, speaker_tensors, data);
  }
  data.update_labels();
}

}  // namespace

std::shared_ptr<ModelData> deserialize_model(std::string_view bytes) {
  Archive archive = storage::parse(bytes, kKind);
  // Only the profiles keep speaker data, so that removing a profile removes all of it.
  Archive speaker_tensors = archive.extract_prefix("speakers.");
  auto data = std::make_shared<ModelData>();
  try {
    Json settings = parse_settings(std::exchange(archive.settings, {}));
    // Only copies are migrated, so saving writes the fixed weights as they were loaded.
    read_model(migrate_settings(settings), std::make_shared<Archive>(migrate_tensors(archive)),
               speaker_tensors, *data);
    for (const char* key : {"speakers", "own_words", "phrases"}) settings.erase(key);
    archive.settings = settings.dump();
    if (data->acoustic) {
      for (const char* prefix : {"voice.", "own_words.", "person."}) archive.extract_prefix(prefix);
    }
  } catch (const Json::parse_error& error) {  // its message quotes the input, which may be binary
    throw make_error("invalid model: settings are not valid JSON at byte ", error.byte);
  } catch (const Json::exception& error) {
    throw make_error("invalid model: malformed settings: ", error.what());
  }
  data->archive = std::make_shared<Archive>(std::move(archive));
  return data;
}

std::string serialize_model(const ModelData& data) {
  Archive archive = *data.archive;
  archive.version = storage::kLatestVersion;
  Json settings = Json::parse(archive.settings);
  write_profile(data.default_profile, data, "", settings, archive);
  for (std::size_t index = 0; index < data.enrolled_profiles.size(); ++index) {
    const Profile& profile = data.enrolled_profiles[index];
    write_profile(profile, data, "speakers." + std::to_string(index) + ".",
                  settings["speakers"].emplace_back(Json{{"name", profile.name}}), archive);
  }
  if (data.acoustic) {
    settings["language"] = data.acoustic->language;
    Json& phrases = settings["phrases"] = Json::object();
    for (const kws::Phrase& phrase : data.get_phrases()) {
      phrases[phrase.label].push_back(format_entry(phrase, data.acoustic->vocabulary->phone_set));
    }
  }
  archive.settings = settings.dump();
  return storage::serialize(archive);
}

}  // namespace yeanay::listening

#include "whisper/config.hpp"

#include <nlohmann/json.hpp>

#include "kernels/kernels.hpp"
#include "yeanay/error.hpp"

namespace yeanay::whisper {
namespace {

using Json = nlohmann::json;

constexpr int kMaxPromptTokens = 4, kMaxLanguages = 256;
constexpr const char* kInvalidJsonMessage =
    "the settings are not valid JSON, or lack a required key";

int read_integer(const Json& value, const std::string& key, int minimum, int maximum,
                 int multiple = 1) {
  const auto number = value.is_number_integer() ? value.get<std::int64_t>() : -1;
  if (number < minimum || number > maximum || number % multiple != 0) {
    throw Error(key + " must be a multiple of " + std::to_string(multiple) + " in [" +
                std::to_string(minimum) + ", " + std::to_string(maximum) + "], got " +
                (value.is_number() ? value.dump() : value.type_name()));
  }
  return int(number);
}

std::vector<int> read_tokens(const Json& values, const std::string& key, std::size_t min_count,
                             std::size_t max_count, int vocabulary_size) {
  if (!values.is_array() || values.size() < min_count || values.size() > max_count) {
    throw Error(key + " must be a list of " + std::to_string(min_count) + " to " +
                std::to_string(max_count) + " tokens");
  }
  std::vector<int> tokens;
  for (const Json& value : values)
    tokens.push_back(read_integer(value, key, 0, vocabulary_size - 1));
  return tokens;
}

Json parse_settings(const std::string& settings) {
  return Json::parse(settings, [](int depth, Json::parse_event_t, Json&) {
    if (depth > 3) throw Error("the settings are nested more than 3 levels deep");
    return true;
  });
}

auto make_integer_reader(const Json& json) {
  return [&json](const char* key, int minimum, int maximum, int multiple = 1) {
    return read_integer(json.at(key), key, minimum, maximum, multiple);
  };
}

}  // namespace

EncoderConfig::EncoderConfig(const std::string& settings) try {
  const Json json = parse_settings(settings);
  const auto read = make_integer_reader(json);
  name = json.at("name").get<std::string>();
  checksum = json.value("checksum", "");
  mel_bands = read("mel_bands", kernels::kLanes, 128, kernels::kLanes);
  dim = read("dim", kernels::kHeadDim, kMaxDim, kernels::kHeadDim);
  hidden_dim = read("hidden_dim", kernels::kHadamardSize, 4 * kMaxDim, kernels::kHadamardSize);
  encoder_layers = read("encoder_layers", 1, 32);
} catch (const Json::exception&) {
  throw Error(kInvalidJsonMessage);
}

Config::Config(const std::string& settings) try : EncoderConfig(settings) {
  const Json json = parse_settings(settings);
  const auto read = make_integer_reader(json);
  decoder_layers = read("decoder_layers", 1, 32);
  vocabulary_size = read("vocabulary_size", kernels::kLanes, 1 << 17, kernels::kLanes);
  max_tokens = read("max_tokens", 2 * kMaxPromptTokens, 448);
  end_token = read("end_token", 0, vocabulary_size - 1);
  no_speech_token = read("no_speech_token", 1, vocabulary_size - 1);
  for (const auto& [language, prompt] : json.at("prompts").items()) {
    prompts[language] = read_tokens(prompt, "prompts", 1, kMaxPromptTokens, vocabulary_size);
  }
  second_tokens =
      read_tokens(json.at("second_tokens"), "second_tokens", 1, kMaxLanguages, vocabulary_size);
  suppressed_first_tokens = read_tokens(json.at("suppressed_first_tokens"),
                                        "suppressed_first_tokens", 0, 16, vocabulary_size);
} catch (const Json::exception&) {
  throw Error(kInvalidJsonMessage);
}

}  // namespace yeanay::whisper

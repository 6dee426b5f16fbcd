#include "whisper/network.hpp"

#include <algorithm>
#include <cmath>

#include "base/make_error.hpp"
#include "text/utf8.hpp"
#include "whisper/text_scoring.hpp"

namespace yeanay::whisper {
namespace {

// The convolutions reach this far past the last sample, so those positions are not yet padding.
constexpr int kContextPositions = 2;
// Before this position, the padding cache holds the speech of its calibration clips.
constexpr int kMinPositions = 48;
constexpr float kMinSamplePeak = 1e-6f;

}  // namespace

float Hypothesis::get_mean_log_probability() const {
  float total = 0;
  for (const ScoredToken& token : tokens) total += token.log_probability;
  return tokens.empty() ? 0 : total / tokens.size();
}

// The constants separate single words in rooms from noises, on the recipe's training data.
bool Hypothesis::is_hallucination() const {
  const float log_probability = get_mean_log_probability();
  const bool is_sustained = (tokens.size() > 10 || is_truncated) && log_probability > -0.6f;
  return !is_sustained && no_speech_probability - 0.3f * log_probability > 0.7f;
}

Network::Network(storage::Archive weights, storage::Archive padding)
    : weights_(std::move(weights)),
      padding_archive_(std::move(padding)),
      config_(weights_.settings),
      encoder_(weights_, config_),
      decoder_(weights_, config_),
      padding_(padding_archive_, config_) {
  if (weights_.settings != padding_archive_.settings) {
    throw Error("the weights and the padding cache come from different checkpoints");
  }
}

std::span<const int> Network::get_prompt(std::string_view language) const {
  const auto entry = config_.prompts.find(language);
  if (entry != config_.prompts.end()) return entry->second;
  std::string codes;
  for (const auto& [code, prompt] : config_.prompts) codes += (codes.empty() ? "" : ", ") + code;
  throw Error("language must be one of the transcriber's codes (" + codes + "), got '" +
              text::clean(language, 32) + "'");
}

float Network::compute_no_speech_probability(const float* state) const {
  const Vocabulary& vocabulary = decoder_.vocabulary();
  const float no_speech_logit = vocabulary.compute_logit(state, config_.no_speech_token);
  float total = 1;
  for (const int token : config_.second_tokens) {
    total += std::exp(vocabulary.compute_logit(state, token) - no_speech_logit);
  }
  return 1 / total;
}

EncodingOptions Network::make_encoding_options(std::size_t sample_count) const {
  const int covered_count = int((sample_count + kPositionSamples - 1) / kPositionSamples);
  return {std::clamp(covered_count + kContextPositions, kMinPositions, kMaxPositions),
          Level::kNormalized, &padding_};
}

std::vector<int> Network::make_full_prompt(const DecodingOptions& options) const {
  const std::span<const int> task = get_prompt(options.language);
  std::vector<int> prompt = decoder_.vocabulary().tokenize(options.context);
  const std::ptrdiff_t max_size = std::min(kMaxContextTokens, config_.max_tokens / 4);
  prompt.erase(prompt.begin(), prompt.end() - std::min(max_size, std::ssize(prompt)));
  if (!prompt.empty()) prompt.insert(prompt.begin(), config_.get_context_token());
  prompt.insert(prompt.end(), task.begin(), task.end());
  return prompt;
}

Hypothesis Network::transcribe(std::span<const float> samples, const DecodingOptions& options,
                               Workspace& workspace) const {
  const std::vector<int> prompt = make_full_prompt(options);
  const kernels::FlushDenormals flush;
  if (kernels::active().bounded(samples.data(), samples.size(), kMinSamplePeak)) return {{}, 1, {}};
  const EncodingOptions encoding = make_encoding_options(samples.size());
  decoder_.accept_audio(encoder_.encode(samples, encoding, workspace.encoder, workspace.scratch),
                        encoding.position_count, workspace.decoder, workspace.scratch);

  Search search(config_, decoder_, padding_, int(samples.size()), workspace.decoder,
                workspace.scratch);
  const std::size_t task_start = prompt.size() - get_prompt(options.language).size();
  const float no_speech_probability =
      compute_no_speech_probability(search.accept_prompt(prompt) + task_start * config_.dim);
  return {search.decode_greedily(), no_speech_probability,
          search.decode_alternatives(options.max_alternative_count)};
}

std::vector<float> Network::extract_states(std::span<const float> samples,
                                           std::span<const int> layers) const {
  return encoder_.extract_states(samples, make_encoding_options(samples.size()), layers);
}

std::vector<float> Network::score_texts(std::span<const float> encoded,
                                        std::span<const std::string> texts,
                                        std::string_view language) const {
  const std::size_t position_count = encoded.size() / config_.dim;
  if (position_count < 1 || position_count > kMaxPositions) {
    throw make_error("encoded must have 1 to ", kMaxPositions, " positions, got ", position_count);
  }
  const kernels::FlushDenormals flush;
  Decoder::State state;
  Scratch scratch;
  decoder_.accept_audio(encoded.data(), int(position_count), state, scratch);
  return whisper::score_texts(config_, decoder_, padding_, get_prompt(language), texts, state,
                              scratch);
}

}  // namespace yeanay::whisper

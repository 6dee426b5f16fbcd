// A converted Whisper checkpoint, and transcription with it.
#pragma once

#include <filesystem>

#include "whisper/encoder.hpp"
#include "whisper/search.hpp"

namespace yeanay::whisper {

/// The greedy transcript, with the evidence for and against it.
struct Hypothesis : Transcript {
  float no_speech_probability = 0;
  std::vector<Transcript> alternatives;

  float get_mean_log_probability() const;
  /// Whether the text is likely to be invented, as Whisper does on noise.
  bool is_hallucination() const;
};

struct DecodingOptions {
  std::string_view language;
  /// Text that the decoder takes to precede the audio, which biases it towards similar words. Only
  /// its last kMaxContextTokens tokens are used.
  std::string_view context{};
  int max_alternative_count = 0;
};

inline constexpr int kMaxContextTokens = 96;

/// Working memory for one transcription at a time. It grows to fit the longest utterance.
struct Workspace {
  Scratch scratch;
  Encoder::State encoder;
  Decoder::State decoder;
};

/// Immutable, so that any number of threads may share one.
class Network {
 public:
  static constexpr const char *kWeightsKind = "whisper", *kPaddingKind = "whisper-padding";

  /// Throws an Error if the archives are invalid, or come from different conversions.
  Network(storage::Archive weights, storage::Archive padding);

  const Config& config() const { return config_; }
  const Vocabulary& vocabulary() const { return decoder_.vocabulary(); }

  /// The decoder's prompt for a language code. Throws an Error that lists the valid codes.
  std::span<const int> get_prompt(std::string_view language) const;

  /// Transcribes at most kMaxSamples at 16 kHz.
  Hypothesis transcribe(std::span<const float> samples, const DecodingOptions& options,
                        Workspace& workspace) const;

  /// Encodes at most kMaxSamples at 16 kHz with the padding cache, and returns the states of
  /// `layers` as Encoder::extract_states does. They may extend past the end of the samples.
  std::vector<float> extract_states(std::span<const float> samples,
                                    std::span<const int> layers) const;

  /// Returns the log probability of each text, as whisper::score_texts does. `encoded` holds the
  /// last layer's states from extract_states; the mean and the scale of each row have no effect.
  std::vector<float> score_texts(std::span<const float> encoded, std::span<const std::string> texts,
                                 std::string_view language) const;

 private:
  EncodingOptions make_encoding_options(std::size_t sample_count) const;
  /// The tokens of the context, and then those of get_prompt().
  std::vector<int> make_full_prompt(const DecodingOptions& options) const;
  float compute_no_speech_probability(const float* state) const;

  storage::Archive weights_, padding_archive_;
  Config config_;
  Encoder encoder_;
  Decoder decoder_;
  PaddingCache padding_;
};

}  // namespace yeanay::whisper

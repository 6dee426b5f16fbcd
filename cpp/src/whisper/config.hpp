#pragma once

#include <map>
#include <string>
#include <vector>

namespace yeanay::whisper {

/// Whisper's fixed framing: 30 s of 16 kHz audio are 1,500 encoder positions of two mel frames.
inline constexpr int kHopSamples = 160, kWindowSamples = 400, kPositionSamples = 2 * kHopSamples;
inline constexpr int kMaxPositions = 1500, kMaxSamples = kMaxPositions * kPositionSamples;

inline constexpr int kMaxDim = 1280;

/// The identity of a converted checkpoint, and the sizes of its encoder.
struct EncoderConfig {
  /// Parses the JSON settings of its archive. Throws an Error for a value out of range.
  explicit EncoderConfig(const std::string& settings);

  std::string name;
  std::string checksum;  // of the tensors before conversion; empty if the archive has none
  int mel_bands, dim, hidden_dim, encoder_layers;
};

/// Adds the sizes and special tokens of the decoder.
struct Config : EncoderConfig {
  explicit Config(const std::string& settings);

  int decoder_layers;
  int vocabulary_size;  // a multiple of kLanes
  int max_tokens;       // of the prompt and the transcript together
  int end_token, no_speech_token;
  /// Whisper's <|startofprev|>, which opens the text that precedes the audio.
  int get_context_token() const { return no_speech_token - 1; }
  /// The decoder's prompt for each language code.
  std::map<std::string, std::vector<int>, std::less<>> prompts;
  /// The tokens that can follow the first of a prompt, other than `no_speech_token`.
  std::vector<int> second_tokens;
  /// The tokens that a transcript may not start with.
  std::vector<int> suppressed_first_tokens;
};

}  // namespace yeanay::whisper

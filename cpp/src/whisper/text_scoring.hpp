// The decoder's probabilities of given texts, by teacher forcing.
#pragma once

#include <string>

#include "whisper/decoder.hpp"

namespace yeanay::whisper {

/// Returns the log probability that each of `texts`, and then the end token, follow `prompt` for
/// the utterance that `state` has accepted. A token's probability includes that of its variants. A
/// text that does not fit in Config::max_tokens gets -infinity. Shared prefixes are decoded once.
std::vector<float> score_texts(const Config& config, const Decoder& decoder,
                               const PaddingCache& padding, std::span<const int> prompt,
                               std::span<const std::string> texts, Decoder::State& state,
                               Scratch& scratch);

}  // namespace yeanay::whisper

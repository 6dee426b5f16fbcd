#include "whisper/search.hpp"

#include <algorithm>
#include <cmath>

#include "signal/constants.hpp"
#include "text/utf8.hpp"

namespace yeanay::whisper {
namespace {

// Decoding ends after this many tokens. Scripts that Whisper spells in bytes need the high rate.
constexpr int kMinTokenLimit = 16, kMaxTokensPerSecond = 30;
// A transcript is in a loop once its end repeats this often, over at least this many tokens.
// People repeat themselves too, so it must also have more tokens than they could have said.
constexpr int kLoopRepeats = 3, kLoopTokens = 16, kLoopTokensPerSecond = 8;
// The search for alternatives takes at most this many decoder steps. It drops a transcript whose
// log probability falls kBeamWidth below the best one's.
constexpr int kMaxAlternativeSteps = 60;
constexpr float kBeamWidth = 4.5f;

/// The length of the cycle in which `tokens` end, or 0 if they end in none.
int find_loop_period(std::span<const ScoredToken> tokens) {
  const int size = int(tokens.size());
  for (int period = 1; period * kLoopRepeats <= size; ++period) {
    const int length = std::max(period * kLoopRepeats, kLoopTokens);
    if (length <= size && std::ranges::equal(tokens.last(length - period),
                                             tokens.subspan(size - length, length - period), {},
                                             &ScoredToken::token, &ScoredToken::token)) {
      return period;
    }
  }
  return 0;
}

}  // namespace

Search::Search(const Config& config, const Decoder& decoder, const PaddingCache& padding,
               int sample_count, Decoder::State& state, Scratch& scratch)
    : config_(config),
      decoder_(decoder),
      padding_(padding),
      sample_count_(sample_count),
      state_(state),
      scratch_(scratch) {}

const float* Search::accept_prompt(std::span<const int> prompt) {
  prompt_size_ = int(prompt.size());
  token_limit_ =
      std::min(config_.max_tokens - prompt_size_,
               kMinTokenLimit + sample_count_ * kMaxTokensPerSecond / signal::kSampleRate);
  decoder_.reset(prompt_size_ + token_limit_, state_);
  const float* const states =
      decoder_.advance(assign_positions(prompt, 0), padding_, state_, scratch_);
  first_state_ = states + (prompt_size_ - 1) * config_.dim;
  return states;
}

Transcript Search::decode_greedily() {
  Transcript transcript;
  append_token(transcript, first_state_);
  complete(transcript, -HUGE_VALF);
  best_log_probability_ = transcript.log_probability;
  return transcript;
}

std::vector<Transcript> Search::decode_alternatives(int max_count) {
  std::vector<Transcript> alternatives;
  const int step_limit = step_count_ + kMaxAlternativeSteps;
  while (std::ssize(alternatives) < max_count && step_count_ < step_limit && !queue_.empty()) {
    const auto likeliest = std::ranges::max_element(queue_, {}, &Transcript::log_probability);
    Transcript transcript = std::move(*likeliest);
    queue_.erase(likeliest);
    if (!complete(transcript, best_log_probability_ - kBeamWidth)) continue;
    best_log_probability_ = std::max(best_log_probability_, transcript.log_probability);
    alternatives.push_back(std::move(transcript));
  }
  return alternatives;
}

bool Search::complete(Transcript& prefix, float min_log_probability) {
  std::vector<ScoredToken>& tokens = prefix.tokens;
  while (tokens.back().token != config_.end_token) {
    if (prefix.log_probability < min_log_probability) return false;
    const bool is_too_fast = std::ssize(tokens) * signal::kSampleRate >
                             std::int64_t(sample_count_) * kLoopTokensPerSecond;
    const int period = is_too_fast ? find_loop_period(tokens) : 0;
    prefix.is_truncated = period > 0 || std::ssize(tokens) == token_limit_;
    // Two cycles stay, since people do say "no, no".
    while (period > 0 && std::ssize(tokens) > 2 * period &&
           tokens.end()[-1 - 2 * period].token == tokens.back().token) {
      tokens.pop_back();
    }
    if (prefix.is_truncated) break;
    append_token(prefix, advance_to(tokens));
  }
  std::string bytes;
  for (const ScoredToken& scored : tokens) bytes += decoder_.vocabulary().get_text(scored.token);
  prefix.text = text::clean(bytes);
  return true;
}

void Search::append_token(Transcript& prefix, const float* state) {
  const Vocabulary& vocabulary = decoder_.vocabulary();
  const std::span<const int> excluded =
      prefix.tokens.empty() ? config_.suppressed_first_tokens : std::span<const int>();
  struct Word {
    ScoredToken likeliest_variant;
    float probability;
  };
  std::vector<Word> words;
  for (const ScoredToken& scored : vocabulary.find_likeliest(state, excluded, scratch_)) {
    auto word = std::ranges::find_if(words, [&](const Word& other) {
      return is_variant(vocabulary.get_text(scored.token),
                        vocabulary.get_text(other.likeliest_variant.token));
    });
    if (word == words.end()) word = words.insert(word, {scored, 0});
    word->probability += std::exp(scored.log_probability);
  }
  const auto append = [](Transcript& transcript, const Word& word) {
    transcript.tokens.push_back(word.likeliest_variant);
    transcript.log_probability += std::log(word.probability);
  };
  for (const Word& word : std::span(words).subspan(1)) {
    if (word.probability > words[0].probability * std::exp(-kBeamWidth)) {
      append(queue_.emplace_back(prefix), word);
    }
  }
  append(prefix, words[0]);
}

const float* Search::advance_to(std::span<const ScoredToken> tokens) {
  // The last token is always decoded again, because only keys and values are cached.
  const auto [cached_end, first_new] = std::ranges::mismatch(
      cached_tokens_, tokens.first(tokens.size() - 1), {}, {}, &ScoredToken::token);
  const std::size_t cached_count = cached_end - cached_tokens_.begin();
  cached_tokens_.resize(cached_count);
  for (const ScoredToken& scored : tokens.subspan(cached_count)) {
    cached_tokens_.push_back(scored.token);
  }
  const auto new_tokens = assign_positions(std::span(cached_tokens_).subspan(cached_count),
                                           prompt_size_ + int(cached_count));
  ++step_count_;
  return decoder_.advance(new_tokens, padding_, state_, scratch_) +
         (new_tokens.size() - 1) * config_.dim;
}

}  // namespace yeanay::whisper

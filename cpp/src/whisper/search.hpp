// Decoding: the greedy transcript, and a best-first search for the likeliest other ones.
#pragma once

#include <string>

#include "whisper/decoder.hpp"

namespace yeanay::whisper {

struct Transcript {
  std::string text;                 // valid UTF-8 without control characters or surrounding spaces
  std::vector<ScoredToken> tokens;  // including the end token, if it was reached
  /// Of the words, summed over the variants of each token in letter case and final punctuation.
  float log_probability = 0;
  /// Decoding was stopped, because it repeated itself or had more tokens than speech can hold.
  bool is_truncated = false;
};

/// Decodes the utterance that `state` has accepted. Every argument of the constructor must outlive
/// it.
class Search {
 public:
  Search(const Config& config, const Decoder& decoder, const PaddingCache& padding,
         int sample_count, Decoder::State& state, Scratch& scratch);

  /// Call this first. Returns the decoder's state after each token of `prompt`.
  const float* accept_prompt(std::span<const int> prompt);
  /// Call this second.
  Transcript decode_greedily();
  /// Returns at most `max_count` transcripts that leave an earlier one at its likeliest other token
  /// and then continue greedily. The number of decoder steps is bounded.
  std::vector<Transcript> decode_alternatives(int max_count);

 private:
  /// Decodes the rest of `prefix`. Returns false if it gave up because the result is too unlikely.
  bool complete(Transcript& prefix, float min_log_probability);
  /// Appends the likeliest token to `prefix`, and queues a copy of it for each other word.
  void append_token(Transcript& prefix, const float* state);
  /// Returns the decoder's state after `tokens`, and reuses the cached states of their start.
  const float* advance_to(std::span<const ScoredToken> tokens);

  const Config& config_;
  const Decoder& decoder_;
  const PaddingCache& padding_;
  const int sample_count_;
  Decoder::State& state_;
  Scratch& scratch_;

  int prompt_size_ = 0, token_limit_ = 0, step_count_ = 0;
  const float* first_state_ = nullptr;  // in scratch_, until the next decoder step
  float best_log_probability_ = 0;
  std::vector<int> cached_tokens_;  // those in state_, after the prompt
  std::vector<Transcript> queue_;
};

}  // namespace yeanay::whisper

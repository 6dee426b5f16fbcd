#pragma once

#include <string_view>

#include "whisper/config.hpp"
#include "whisper/layers.hpp"

namespace yeanay::whisper {

struct ScoredToken {
  int token;
  float log_probability;
};

/// Whether two tokens' texts differ only in letter case, or in how they end a statement.
bool is_variant(std::string_view first, std::string_view second);

/// Whisper's tokens: their text, their embeddings, and the output layer that is tied to those.
class Vocabulary {
 public:
  /// `archive` must outlive this.
  Vocabulary(const storage::Archive& archive, const Config& config);

  /// The token's bytes, which may be a part of a UTF-8 character. A special token has none.
  std::string_view get_text(int token) const;
  /// Splits `text` into the longest tokens from left to right, which for common words is what
  /// Whisper's tokenizer does. Bytes that no token starts with are skipped.
  std::vector<int> tokenize(std::string_view text) const;
  /// Writes the token's `dim` embedding values.
  void embed(int token, float* out) const;
  /// The token's logit for a normalised decoder state.
  float compute_logit(const float* state, int token) const;

  /// The most probable tokens, best first, other than those that are `excluded` or suppressed by
  /// the checkpoint. There is at least one.
  /// All tokens are ranked with 2-bit weights, and only the best are scored with 8-bit weights.
  std::vector<ScoredToken> find_likeliest(const float* state, std::span<const int> excluded,
                                          Scratch& scratch) const;

 private:
  /// The index in tokens_by_text_ of the first token with `text`, or else of an empty slot.
  std::size_t find_slot(std::string_view text) const;

  int dim_, size_;
  const std::int8_t* embeddings_;
  const float *scales_, *mean_, *state_mean_, *state_scales_;
  std::vector<kernels::TwoBitPanels> ranking_parts_;  // of at most kMaxByteInputs inputs each
  std::string_view text_;
  const std::int32_t* text_offsets_;
  std::vector<int> tokens_by_text_;  // a hash table with linear probing; -1 is an empty slot
};

}  // namespace yeanay::whisper

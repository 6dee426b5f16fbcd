#include "whisper/vocabulary.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "yeanay/error.hpp"

namespace yeanay::whisper {
namespace {

using kernels::kLanes;
using kernels::kMaxByteInputs;

// Tokens are rescored if their approximate logit is within this of the best approximate one.
// The typical error is 1, but it reaches 15 for tokens along the embeddings' main direction.
constexpr float kRescoringMargin = 24;
// The margin shrinks where more blocks of kLanes tokens than this would pass it.
constexpr int kMaxRescoredBlocks = 128;
constexpr std::size_t kMaxLikeliestTokens = 24, kMaxTokenBytes = 24;
constexpr float kSuppressed = -1e30f;

}  // namespace

bool is_variant(std::string_view first, std::string_view second) {
  const auto is_statement_end = [](std::string_view text) {
    return text.find_first_not_of(".!") == text.npos || text == "\xe3\x80\x82";  // U+3002
  };
  const auto to_lower = [](char byte) { return byte >= 'A' && byte <= 'Z' ? byte + 32 : byte; };
  return (is_statement_end(first) && is_statement_end(second)) ||
         std::ranges::equal(first, second, {}, to_lower, to_lower);
}

Vocabulary::Vocabulary(const storage::Archive& archive, const Config& config)
    : dim_(config.dim),
      size_(config.vocabulary_size),
      embeddings_(archive.view<std::int8_t>("vocabulary.embeddings", {size_, dim_})),
      scales_(archive.view<float>("vocabulary.scales", {size_})),
      mean_(archive.view<float>("vocabulary.mean", {dim_})),
      state_mean_(archive.view<float>("ranking.state_mean", {dim_})),
      state_scales_(archive.view<float>("ranking.state_scales", {dim_})),
      text_(archive.get("vocabulary.text", {storage::kAnySize}).bytes()),
      text_offsets_(archive.view<std::int32_t>("vocabulary.text_offsets", {size_ + kLanes})) {
  for (int first = 0; first < dim_; first += kMaxByteInputs) {
    const std::string name = first == 0 ? "ranking" : "ranking." + std::to_string(first);
    const int count = std::min(dim_ - first, kMaxByteInputs);
    ranking_parts_.push_back(
        {archive.view<std::int8_t>(name + ".weights", {size_ / kLanes, count / 16, kLanes, 4}),
         archive.view<float>(name + ".scales", {size_}),
         archive.view<float>(name + ".totals", {size_}),
         archive.view<float>("ranking.bias", {size_}), count, size_});
  }
  const std::int32_t* const last = text_offsets_ + size_;
  if (text_offsets_[0] < 0 || !std::is_sorted(text_offsets_, last + 1) ||
      *last > std::ssize(text_)) {
    throw Error("vocabulary.text_offsets must ascend within the " + std::to_string(text_.size()) +
                " bytes of vocabulary.text");
  }
  tokens_by_text_.assign(2 * size_ + 1, -1);
  for (int token = size_ - 1; token >= 0; --token) {
    if (get_text(token).size() > kMaxTokenBytes) continue;
    tokens_by_text_[find_slot(get_text(token))] = token;
  }
}

std::size_t Vocabulary::find_slot(std::string_view text) const {
  std::size_t slot = std::hash<std::string_view>()(text) % tokens_by_text_.size();
  while (tokens_by_text_[slot] >= 0 && get_text(tokens_by_text_[slot]) != text) {
    slot = (slot + 1) % tokens_by_text_.size();
  }
  return slot;
}

std::vector<int> Vocabulary::tokenize(std::string_view text) const {
  std::vector<int> tokens;
  while (!text.empty()) {
    std::string_view prefix = text.substr(0, kMaxTokenBytes);
    while (prefix.size() > 1 && tokens_by_text_[find_slot(prefix)] < 0) prefix.remove_suffix(1);
    if (const int token = tokens_by_text_[find_slot(prefix)]; token >= 0) tokens.push_back(token);
    text.remove_prefix(prefix.size());
  }
  return tokens;
}

std::string_view Vocabulary::get_text(int token) const {
  return text_.substr(text_offsets_[token], text_offsets_[token + 1] - text_offsets_[token]);
}

void Vocabulary::embed(int token, float* out) const {
  const std::int8_t* const row = embeddings_ + std::ptrdiff_t(token) * dim_;
  for (int index = 0; index < dim_; ++index)
    out[index] = mean_[index] + scales_[token] * row[index];
}

// The mean embedding adds the same to every logit, so it is omitted.
float Vocabulary::compute_logit(const float* state, int token) const {
  const std::int8_t* const row = embeddings_ + std::ptrdiff_t(token) * dim_;
  float product = 0;
  for (int first = 0; first < dim_; first += kMaxByteInputs) {
    product += kernels::active().dot_bytes(state + first, row + first,
                                           std::min(dim_ - first, kMaxByteInputs));
  }
  return scales_[token] * product;
}

std::vector<ScoredToken> Vocabulary::find_likeliest(const float* state,
                                                    std::span<const int> excluded,
                                                    Scratch& scratch) const {
  const kernels::Table& kernel = kernels::active();
  const int block_count = size_ / kLanes;
  float* const logits = ensure_size(scratch.logits, size_ + 2 * block_count);
  float *const maxima = logits + size_, *const passing = maxima + block_count;

  float standardized[kMaxDim];
  for (int index = 0; index < dim_; ++index) {
    standardized[index] = (state[index] - state_mean_[index]) * state_scales_[index];
  }
  for (int first = 0; kernels::TwoBitPanels part : ranking_parts_) {
    if (first > 0) part.bias = logits;  // accumulates the parts' products
    kernels::QuantizedRow quantized;
    kernel.rotate_and_quantize_rows(standardized + first, dim_, part.inputs, 1, &quantized);
    kernel.multiply_two_bit(part, quantized, logits);
    first += part.inputs;
  }
  for (const int token : excluded) logits[token] = kSuppressed;
  kernel.block_maxima(logits, block_count, maxima);

  float cutoff = *std::max_element(maxima, maxima + block_count) - kRescoringMargin;
  float* const passing_end = std::copy_if(maxima, maxima + block_count, passing,
                                          [&](float maximum) { return maximum >= cutoff; });
  if (passing_end - passing > kMaxRescoredBlocks) {
    std::nth_element(passing, passing + kMaxRescoredBlocks, passing_end, std::greater());
    cutoff = passing[kMaxRescoredBlocks];
  }

  std::vector<ScoredToken> tokens;  // with logits, until they are normalised
  for (int block = 0; block < block_count; ++block) {
    if (!(maxima[block] >= cutoff)) continue;
    for (int token = block * kLanes; token < (block + 1) * kLanes; ++token) {
      if (!(logits[token] >= cutoff)) continue;
      // Corrupt weights can give NaN, which must not reach the sort.
      const float logit = compute_logit(state, token);
      if (std::abs(logit) < -kSuppressed) tokens.push_back({token, logit});
    }
  }
  if (tokens.empty()) return {{0, 0}};
  const auto kept_end = tokens.begin() + std::min(kMaxLikeliestTokens, tokens.size());
  std::ranges::partial_sort(tokens, kept_end, std::greater(), &ScoredToken::log_probability);
  const float best_logit = tokens[0].log_probability;
  float total = 0;
  for (const ScoredToken& scored : tokens) total += std::exp(scored.log_probability - best_logit);
  tokens.erase(kept_end, tokens.end());
  for (ScoredToken& scored : tokens) scored.log_probability -= best_logit + std::log(total);
  return tokens;
}

}  // namespace yeanay::whisper

#include "whisper/text_scoring.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace yeanay::whisper {
namespace {

/// The distribution of the token that follows one decoder state.
class NextTokenDistribution {
 public:
  NextTokenDistribution(const Vocabulary& vocabulary, const float* state, Scratch& scratch)
      : vocabulary_(vocabulary),
        state_(state),
        likeliest_(vocabulary.find_likeliest(state, {}, scratch)),
        log_normalizer_(vocabulary.compute_logit(state, likeliest_[0].token) -
                        likeliest_[0].log_probability) {}

  /// Includes the token's variants.
  float compute_log_probability(int token) const {
    double probability =
        std::exp(double(vocabulary_.compute_logit(state_, token)) - log_normalizer_);
    for (const ScoredToken& other : likeliest_) {
      if (other.token != token &&
          is_variant(vocabulary_.get_text(token), vocabulary_.get_text(other.token))) {
        probability += std::exp(other.log_probability);
      }
    }
    // The normaliser omits the tokens that the checkpoint suppresses.
    return float(std::log(std::min(probability, 1.0)));
  }

 private:
  const Vocabulary& vocabulary_;
  const float* state_;
  std::vector<ScoredToken> likeliest_;
  float log_normalizer_;
};

}  // namespace

std::vector<float> score_texts(const Config& config, const Decoder& decoder,
                               const PaddingCache& padding, std::span<const int> prompt,
                               std::span<const std::string> texts, Decoder::State& state,
                               Scratch& scratch) {
  const Vocabulary& vocabulary = decoder.vocabulary();
  // In lexicographic order, the texts traverse their prefix tree depth first.
  std::multimap<std::vector<int>, std::size_t> sorted_texts;
  for (std::size_t index = 0; index < texts.size(); ++index) {
    std::vector<int> tokens = vocabulary.tokenize(texts[index]);
    if (std::ssize(prompt) + std::ssize(tokens) <= config.max_tokens) {
      sorted_texts.emplace(std::move(tokens), index);
    }
  }

  struct Continuation {
    std::size_t text_index;
    int token;
  };
  std::vector<PositionedToken> nodes = assign_positions(prompt, 0);
  std::map<std::size_t, std::vector<Continuation>> continuations;  // by node index
  std::vector<std::size_t> path{nodes.size() - 1};  // of the previous text, from the prompt's end
  std::size_t max_length = 0;
  for (const auto& [tokens, text_index] : sorted_texts) {
    for (std::size_t depth = 0; depth < tokens.size(); ++depth) {
      continuations[path[depth]].push_back({text_index, tokens[depth]});
      if (depth + 1 < path.size() && nodes[path[depth + 1]].token == tokens[depth]) continue;
      path.resize(depth + 1);
      path.push_back(nodes.size());
      nodes.push_back({tokens[depth], int(prompt.size() + depth)});
    }
    continuations[path[tokens.size()]].push_back({text_index, config.end_token});
    max_length = std::max(max_length, tokens.size());
  }

  decoder.reset(int(prompt.size() + max_length), state);
  const float* const states = decoder.advance(nodes, padding, state, scratch);
  std::vector<float> scores(texts.size(), -HUGE_VALF);
  for (const auto& [tokens, text_index] : sorted_texts) scores[text_index] = 0;
  for (const auto& [node_index, node_continuations] : continuations) {
    const NextTokenDistribution distribution(vocabulary, states + node_index * config.dim, scratch);
    for (const auto& [text_index, token] : node_continuations) {
      scores[text_index] += distribution.compute_log_probability(token);
    }
  }
  return scores;
}

}  // namespace yeanay::whisper

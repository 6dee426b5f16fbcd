#include "kws/word_decoder.hpp"

#include <cmath>

namespace yeanay::kws {
namespace {

// A token is pruned unless it is among the kMaxTokens best, and within this factor of the best.
constexpr std::size_t kMaxTokens = 16;
constexpr float kBeam = 2e-3f;
// The search gives up below this log likelihood, which most other talk soon reaches.
constexpr float kMinLogLikelihood = -9;
// A word is followed by a pause if the blank dominates this many frames, from the second after it.
constexpr int kPauseFrameCount = 5;
constexpr int kMaxBackoffCount = 3;

}  // namespace

WordDecoderConfig::WordDecoderConfig(const storage::Archive& archive)
    : acoustic_scale(float(std::clamp(archive.scalar("graph.acoustic_scale"), 0.1, 4.0))),
      phone_bonus(float(std::clamp(archive.scalar("graph.phone_bonus"), -8.0, 8.0))) {}

WordDecoder::WordDecoder(const WordGraph& graph, const WordDecoderConfig& config)
    : graph_(graph), config_(config) {
  tokens_.reserve(kMaxTokens);
  candidates_.reserve(kMaxCandidates);
  hypotheses_.reserve(kMaxTokens);
}

WordHypotheses WordDecoder::decode(const PhonePosteriors& posteriors) {
  if (posteriors.frame_count() >= kMaxFrames) return {};  // its end is missing
  tokens_.assign({{1, 0, WordGraph::kStartState, 0, {}}});
  float log_scale = 0;
  for (int frame = 0; frame < posteriors.frame_count(); ++frame) {
    log_scale += std::log(advance(posteriors, frame));
    if (!(log_scale > kMinLogLikelihood)) return {};
  }
  return collect_hypotheses(log_scale);
}

float WordDecoder::advance(const PhonePosteriors& posteriors, int frame) {
  const int phone_count = posteriors.phone_count();
  const auto row = Eigen::ArrayXf::Map(posteriors.row(frame), phone_count);
  Eigen::Array<float, Eigen::Dynamic, 1, 0, kMaxPhones> probabilities =
      (config_.acoustic_scale * (row - row.maxCoeff())).max(kPruneThreshold).exp();
  auto entries = Eigen::ArrayXf::Map(entry_probabilities_.data(), phone_count);
  entries = std::exp(config_.phone_bonus) * probabilities;
  max_entry_probability_ = entries.tail(phone_count - 1).maxCoeff();
  is_before_pause_ = frame + 2 + kPauseFrameCount <= posteriors.frame_count();
  for (int offset = 0; offset < kPauseFrameCount && is_before_pause_; ++offset) {
    is_before_pause_ = posteriors.row(frame + 2 + offset)[0] > std::log(0.5f);
  }

  candidates_.clear();
  slots_.fill(0);
  min_probability_ = 0;
  for (Token token : tokens_) {
    token.blank_probability = token.get_probability() * probabilities[0];
    token.phone_probability *= probabilities[token.phone];
    merge_candidate(token);
  }
  for (const Token& token : tokens_) expand_token(token, token.get_probability(), true);
  return prune_candidates();
}

// The acoustic model emits equal adjacent phones as one, so a word whose first phone ends the
// previous word takes its first arc without a frame.
void WordDecoder::expand_token(const Token& token, float probability, bool may_merge_phone) {
  std::uint32_t state_index = token.state;
  for (int backoff_count = 0; backoff_count <= kMaxBackoffCount; ++backoff_count) {
    const WordGraph::State& state = graph_.states[state_index];
    if (state.context >= 0 && token.sequence.length == WordSequence::kMaxLength) return;
    for (std::uint32_t index = state.first_arc; index < state.last_arc; ++index) {
      const WordGraph::Arc& arc = graph_.arcs[index];
      const float path_probability = probability * arc.probability;
      if (path_probability * max_entry_probability_ <= min_probability_) break;
      if (arc.phone == token.phone) {
        if (may_merge_phone) expand_token(follow_arc(token, arc, 0), path_probability, false);
      } else if (const float total = path_probability * entry_probabilities_[arc.phone];
                 total > min_probability_) {
        merge_candidate(follow_arc(token, arc, total));
      }
    }
    if (state.context < 0 || state_index == WordGraph::kRootState) return;
    probability *= graph_.contexts[state.context].backoff_probability;
    state_index = graph_.contexts[state.context].backoff_state;
  }
}

WordDecoder::Token WordDecoder::follow_arc(const Token& token, const WordGraph::Arc& arc,
                                           float probability) const {
  Token next{0, probability, arc.target, std::uint8_t(arc.phone), token.sequence};
  WordSequence& sequence = next.sequence;
  ++sequence.phone_count;
  const int context = graph_.states[arc.target].context;
  if (context >= 0 && sequence.length < WordSequence::kMaxLength) {
    const int word = graph_.contexts[context].word;
    sequence.pause_mask |= std::uint32_t(is_before_pause_) << sequence.length;
    sequence.words[sequence.length++] = std::uint16_t(word);
    sequence.hash = (sequence.hash + word + 1) * 2654435761u;
  }
  return next;
}

void WordDecoder::merge_candidate(const Token& token) {
  min_probability_ = std::max(min_probability_, kBeam * token.get_probability());
  const std::uint32_t hash = (token.sequence.hash + (token.state << 6) + token.phone) * 2246822519u;
  for (std::uint32_t index = hash >> 16;; ++index) {
    std::uint16_t& slot = slots_[index % kSlotCount];
    if (slot == 0) {
      if (candidates_.size() == kMaxCandidates) return;
      candidates_.push_back(token);
      slot = std::uint16_t(candidates_.size());
      return;
    }
    Token& other = candidates_[slot - 1];
    if (other.sequence.hash == token.sequence.hash && other.state == token.state &&
        other.phone == token.phone) {
      if (token.phone_probability > other.get_probability()) other.sequence = token.sequence;
      other.phone_probability += token.phone_probability;
      return;
    }
  }
}

float WordDecoder::prune_candidates() {
  std::array<std::pair<float, int>, kMaxCandidates> ranking;
  auto last = ranking.begin();
  for (int index = 0; index < std::ssize(candidates_); ++index) {
    const float probability = candidates_[index].get_probability();
    if (probability > min_probability_) *last++ = {-probability, index};
  }
  const auto kept = ranking.begin() + std::min<std::size_t>(last - ranking.begin(), kMaxTokens);
  std::nth_element(ranking.begin(), kept, last);
  std::sort(ranking.begin(), kept);
  tokens_.clear();
  if (kept == ranking.begin()) return 0;
  const float best_probability = -ranking[0].first;
  for (const auto& [rank, index] : std::span(ranking.begin(), kept)) {
    Token& token = tokens_.emplace_back(candidates_[index]);
    token.blank_probability /= best_probability;
    token.phone_probability /= best_probability;
  }
  return best_probability;
}

WordHypotheses WordDecoder::collect_hypotheses(float log_scale) {
  hypotheses_.clear();
  float total = 0;
  for (const Token& token : tokens_) {
    const int context = graph_.states[token.state].context;
    if (context < 0) continue;
    const float probability = token.get_probability() * graph_.contexts[context].end_probability;
    total += probability;
    const auto same = std::ranges::find(hypotheses_, token.sequence.hash,
                                        [](auto& hypothesis) { return hypothesis.sequence.hash; });
    if (same == hypotheses_.end()) {
      hypotheses_.push_back({token.sequence, probability});
    } else {
      same->probability += probability;
    }
  }
  const float log_likelihood = log_scale + std::log(total);
  if (!(log_likelihood > kMinLogLikelihood)) return {};
  for (WordHypothesis& hypothesis : hypotheses_) hypothesis.probability /= total;
  std::ranges::sort(hypotheses_, std::greater(), [](const WordHypothesis& hypothesis) {
    return std::pair(hypothesis.probability, hypothesis.sequence.hash);
  });
  return {hypotheses_, log_likelihood};
}

}  // namespace yeanay::kws

#include "asr/decoder.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace yeanay::asr {
namespace {

constexpr float kUnreachableScore = -std::numeric_limits<float>::infinity();
constexpr int kNone = -1;

/// The best path to a point in the graph: its score, and the index of its last Trace.
struct Token {
  float score = kUnreachableScore;
  std::int32_t trace = kNone;
};

Token select_best(Token a, Token b) {
  const bool is_second_better = b.score > a.score;
  return {is_second_better ? b.score : a.score, is_second_better ? b.trace : a.trace};
}

Token operator+(Token token, float score) { return {token.score + score, token.trace}; }

class Search {
 public:
  Search(const DecodingGraph& graph, const Transitions& transitions, const SearchOptions& options)
      : graph_(graph),
        transitions_(transitions),
        options_(options),
        active_indices_(graph.nodes.size(), kNone),
        backoff_tokens_(graph.context_count * kMaxContexts),
        backoff_contexts_(graph.context_count) {}

  Hypothesis run(const float* scores, int frame_count) {
    const int start = graph_.histories.back().silence;
    enter({start, start + 1}, {0, kNone});
    start_words(graph_.nodes[start], {0, kNone});
    expand_backoffs();
    for (int frame = 0; frame < frame_count; ++frame, scores += transitions_.size()) {
      advance(scores);
      if (frame + 1 == frame_count) return finish(frame_count);
      prune();
      propagate_exits(frame + 1);
    }
    return {{}, kUnreachableScore};
  }

 private:
  /// A phone HMM that is within the beam.
  struct ActiveHmm {
    Token entry, states[kStatesPerPhone];
    Hmm hmm;
    std::int32_t node;
    float best;
  };

  /// A backpointer record for a completed word or silence.
  struct Trace {
    std::int32_t word, end, previous;  // `word` is kNone for silence
    double score;                      // cumulative score of the path
  };

  Token get_exit_token(const ActiveHmm& active) const {
    return active.states[kStatesPerPhone - 1] +
           transitions_[active.hmm[kStatesPerPhone - 1]].forward;
  }

  /// Consumes one frame. For precision, scores are relative to the previous frame's best score.
  void advance(const float* scores) {
    const float shift = best_score_;
    float best = kUnreachableScore;
    for (ActiveHmm& active : active_) {
      Token incoming = active.entry;
      float hmm_best = kUnreachableScore;
      for (int position = 0; position < kStatesPerPhone; ++position) {
        const int state = active.hmm[position];
        const Token current = active.states[position];
        const Token next = select_best(current + transitions_[state].self_loop, incoming);
        active.states[position] = next + (scores[state] - shift);
        hmm_best = std::max(hmm_best, active.states[position].score);
        incoming = current + transitions_[state].forward;
      }
      active.entry = {};
      best = std::max(best, active.best = hmm_best);
    }
    score_offset_ += shift;
    best_score_ = best;
  }

  /// Histogram pruning: narrows the beam so that about `max_active` HMMs survive.
  float compute_beam() const {
    constexpr int kBinCount = 128;
    const float max_beam = options_.beam * options_.lm_weight;
    if (int(active_.size()) <= options_.max_active) return max_beam;
    int histogram[kBinCount + 1] = {};
    for (const ActiveHmm& active : active_) {
      ++histogram[int(
          std::min(float(kBinCount), (best_score_ - active.best) * (kBinCount / max_beam)))];
    }
    int bin_count = 0;
    for (int retained_count = 0; bin_count < kBinCount && retained_count < options_.max_active;
         ++bin_count) {
      retained_count += histogram[bin_count];
    }
    return max_beam * bin_count / kBinCount;
  }

  void prune() {
    cutoff_ = best_score_ - compute_beam();
    for (std::size_t active_index = 0; active_index < active_.size();) {
      if (active_[active_index].best >= cutoff_) {
        ++active_index;
        continue;
      }
      active_indices_[active_.back().node] = int(active_index);
      active_indices_[active_[active_index].node] = kNone;
      active_[active_index] = active_.back();
      active_.pop_back();
    }
  }

  /// Offers `token` to the entry of each node. Returns false if it is outside the beam.
  bool enter(DecodingGraph::Range nodes, Token token) {
    if (token.score < cutoff_) return false;
    for (int node = nodes.first; node < nodes.last; ++node) {
      if (active_indices_[node] == kNone) {
        active_indices_[node] = int(active_.size());
        active_.push_back({token, {}, graph_.nodes[node].hmm, node, kUnreachableScore});
      } else {
        Token& entry = active_[active_indices_[node]].entry;
        entry = select_best(entry, token);
      }
    }
    return true;
  }

  Token add_trace(Token token, const DecodingGraph::Node& node, int end) {
    traces_.push_back(
        {node.left == kSilence ? kNone : node.word, end, token.trace, score_offset_ + token.score});
    return {token.score, int(traces_.size()) - 1};
  }

  /// Propagates the tokens that exit a phone to its successors.
  void propagate_exits(int end) {
    for (std::size_t active_index = 0, count = active_.size(); active_index < count;
         ++active_index) {
      Token token = get_exit_token(active_[active_index]);
      if (token.score < cutoff_ || token.score == kUnreachableScore) continue;
      const DecodingGraph::Node& node = graph_.nodes[active_[active_index].node];
      if (node.branch >= 0) {
        for (const DecodingGraph::Arc& arc : graph_.branches[node.branch]) {
          if (!enter(arc.nodes, token + options_.lm_weight * arc.log_weight)) break;
        }
        continue;
      }
      token = add_trace(token, node, end);
      if (contains(node.right_contexts, kSilence)) {
        const int silence = graph_.histories[node.word].silence;
        enter({silence, silence + 1}, token);
      }
      start_words(node, token);
    }
    expand_backoffs();
  }

  void start_words(const DecodingGraph::Node& node, Token token) {
    const DecodingGraph::History& history = graph_.histories[node.word];
    token = token + -options_.lm_weight * options_.penalty;
    for (const DecodingGraph::Entry& entry : history.successors) {
      const Token next = token + options_.lm_weight * entry.log_weight;
      if (next.score < cutoff_) break;
      if (contains(node.right_contexts, entry.context)) {
        enter(graph_.entry_nodes[entry.entry_offset + node.left], next);
      }
    }
    token = token + options_.lm_weight * history.backoff;
    if (token.score < cutoff_) return;
    backoff_contexts_[node.left] |= node.right_contexts;
    for (ContextSet right_contexts = node.right_contexts; right_contexts;
         right_contexts &= right_contexts - 1) {
      Token& best = backoff_tokens_[node.left * kMaxContexts + std::countr_zero(right_contexts)];
      best = select_best(best, token);
    }
  }

  /// Enters the unigram prefix tree with the best token for each pair of left and right contexts.
  void expand_backoffs() {
    for (int left = 0; left < graph_.context_count; ++left) {
      for (ContextSet& right_contexts = backoff_contexts_[left]; right_contexts;
           right_contexts &= right_contexts - 1) {
        const int right = std::countr_zero(right_contexts);
        Token& token = backoff_tokens_[left * kMaxContexts + right];
        for (const DecodingGraph::Entry& root : graph_.roots[right]) {
          const Token next = token + options_.lm_weight * root.log_weight;
          if (!enter(graph_.entry_nodes[root.entry_offset + left], next)) break;
        }
        token = {};
      }
    }
  }

  Hypothesis finish(int frame_count) {
    Token best_final, best_partial;
    for (const ActiveHmm& active : active_) {
      for (const Token& token : active.states) best_partial = select_best(best_partial, token);
      const DecodingGraph::Node& node = graph_.nodes[active.node];
      if (node.branch >= 0 || (node.left != kSilence && !contains(node.right_contexts, kSilence))) {
        continue;
      }
      const float final_log_weight =
          options_.lm_weight * graph_.histories[node.word].final_log_weight;
      const Token token = get_exit_token(active) + final_log_weight;
      if (token.score > kUnreachableScore) {
        best_final = select_best(best_final, add_trace(token, node, frame_count));
      }
    }
    Hypothesis hypothesis{{}, score_offset_ + best_final.score};
    for (int index = (best_final.score > kUnreachableScore ? best_final : best_partial).trace;
         index != kNone;) {
      const WordArc arc = to_word_arc(traces_[index]);
      if (arc.word != kNone) hypothesis.words.push_back({arc.word, arc.start, arc.end, 0});
      index = traces_[index].previous;
    }
    std::reverse(hypothesis.words.begin(), hypothesis.words.end());
    std::vector<WordArc> arcs(traces_.size());
    std::transform(traces_.begin(), traces_.end(), arcs.begin(),
                   [&](const Trace& trace) { return to_word_arc(trace); });
    const Lattice lattice(std::move(arcs));
    lattice.add_posteriors(hypothesis.words);
    hypothesis.alternatives =
        lattice.find_best_paths(options_.max_alternative_count, options_.beam);
    return hypothesis;
  }

  /// The arc's score is divided by lm_weight, which makes it approximately a log probability.
  WordArc to_word_arc(const Trace& trace) const {
    const Trace previous =
        trace.previous == kNone ? Trace{kNone, 0, kNone, 0} : traces_[trace.previous];
    return {trace.word, previous.end, trace.end,
            float((trace.score - previous.score) / options_.lm_weight)};
  }

  const DecodingGraph& graph_;
  const Transitions& transitions_;
  const SearchOptions options_;
  std::vector<ActiveHmm> active_;
  std::vector<std::int32_t> active_indices_;  // each node's index in active_, or kNone
  std::vector<Trace> traces_;
  std::vector<Token> backoff_tokens_;  // [left][right]
  // For each left context, the right contexts that have a back-off token.
  std::vector<ContextSet> backoff_contexts_;
  float best_score_ = 0, cutoff_ = kUnreachableScore;
  double score_offset_ = 0;
};

}  // namespace

Hypothesis Decoder::decode(std::span<const float> scores, const SearchOptions& options) const {
  return Search(graph_, transitions_, options)
      .run(scores.data(), int(scores.size() / transitions_.size()));
}

}  // namespace yeanay::asr

#include "asr/forward_backward.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace yeanay::asr {
namespace {

constexpr double kMinLogRatio = -16;
constexpr double kMinOccupancy = 1e-5;
constexpr std::size_t kMaxCells = std::size_t(1) << 25;

/// Combines two log probabilities: their log-sum for Paths::kAll, their maximum for Paths::kBest.
template <Paths kPaths>
double combine_scores(double a, double b) {
  const double maximum = std::max(a, b);
  if constexpr (kPaths == Paths::kAll) {
    const double log_ratio = std::min(a, b) - maximum;  // NaN if both are kLogZero
    if (log_ratio > kMinLogRatio) return maximum + std::log(1 + std::exp(float(log_ratio)));
  }
  return maximum;
}

/// Stores the forward scores of a contiguous band of unpruned nodes for each frame.
template <Paths kPaths>
class Trellis {
 public:
  Trellis(const Graph& graph, const Transitions& transitions, std::span<const float> scores)
      : graph_(graph),
        scores_(scores.data()),
        frame_count_(int(scores.size() / graph.states.size())) {
    for (const Graph::Node& node : graph.nodes) {
      node_transitions_.push_back(transitions[graph.states[node.column]]);
    }
  }

  Alignment run(double beam) {
    for (;; beam *= 4) {
      if (!run_forward(beam)) return {kLogZero, {}};
      double total = kLogZero;
      for (const int node : graph_.final_nodes) {
        total = combine_scores<kPaths>(total, get_final_score(node));
      }
      if (total > kLogZero) return {total, run_backward(total)};
      if (!pruned_) return {kLogZero, {}};
    }
  }

 private:
  struct Band {
    int first, last;  // half-open
    std::ptrdiff_t origin;
  };

  double get_score(const Band& band, int node) const {
    return node >= band.first && node < band.last ? cells_[band.origin + node] : kLogZero;
  }
  double get_final_score(int node) const {
    return get_score(bands_.back(), node) + node_transitions_[node].forward;
  }

  /// Calls callback(source, score) for each transition into `node`, including its self-loop.
  /// `previous_band` is the band of the previous frame.
  template <class Callback>
  void iterate_incoming(int node, const Band& previous_band, Callback callback) const {
    callback(node, get_score(previous_band, node) + node_transitions_[node].self_loop);
    for (int index = graph_.nodes[node].first_arc; index < graph_.nodes[node].last_arc; ++index) {
      const auto [from, log_weight] = graph_.arcs[index];
      if (from != Graph::kStart) {
        callback(from,
                 get_score(previous_band, from) + node_transitions_[from].forward + log_weight);
      }
    }
  }

  double get_initial_score(int node) const {
    for (int index = graph_.nodes[node].first_arc; index < graph_.nodes[node].last_arc; ++index) {
      if (graph_.arcs[index].from == Graph::kStart) return graph_.arcs[index].log_weight;
    }
    return kLogZero;
  }

  /// Returns false if no path survives or the trellis exceeds kMaxCells.
  bool run_forward(double beam) {
    bands_.clear();
    cells_.clear();
    pruned_ = false;
    std::vector<double> row(graph_.nodes.size());
    Band previous_band{0, 0, 0};
    for (int frame = 0; frame < frame_count_; ++frame) {
      const float* scores = scores_ + std::size_t(frame) * graph_.states.size();
      int first = previous_band.first;
      int last =
          1 + (frame ? graph_.nodes[previous_band.last - 1].max_successor : graph_.max_start_node);
      double best = kLogZero;
      for (int node = first; node < last; ++node) {
        double sum = frame ? kLogZero : get_initial_score(node);
        iterate_incoming(node, previous_band, [&](int, double path_score) {
          sum = combine_scores<kPaths>(sum, path_score);
        });
        best = std::max(best, row[node] = sum + scores[graph_.nodes[node].column]);
      }
      if (!std::isfinite(best) || cells_.size() > kMaxCells) return false;
      const auto should_prune = [&](int node) {
        if (row[node] >= best - beam && row[node] > kLogZero) return false;
        pruned_ |= row[node] > kLogZero;
        return true;
      };
      while (should_prune(first)) ++first;
      while (should_prune(last - 1)) --last;
      bands_.push_back(previous_band = {first, last, std::ptrdiff_t(cells_.size()) - first});
      cells_.insert(cells_.end(), row.begin() + first, row.begin() + last);
    }
    return frame_count_ > 0;
  }

  /// Propagates each node's posterior to its predecessors. This evaluates far fewer nodes than a
  /// full backward pass.
  std::vector<StateOccupancy> run_backward(double total) const {
    std::vector<StateOccupancy> occupancies, pending;
    const auto add_occupancy = [&](int frame, int node, double weight, bool is_self_loop) {
      if (weight < kMinOccupancy) return;
      auto entry = std::find_if(pending.begin(), pending.end(),
                                [node](const StateOccupancy& other) { return other.node == node; });
      if (entry == pending.end()) {
        const int state = graph_.states[graph_.nodes[node].column];
        entry = pending.insert(entry, {frame, node, state, 0, 0});
      }
      entry->weight += float(weight);
      entry->self_loop_posterior += is_self_loop ? float(weight) : 0;
    };
    // Viterbi breaks ties in favour of the first transition.
    const auto compute_fraction = [&](double path_score, double sum) {
      if constexpr (kPaths == Paths::kBest) return double(pending.empty() && path_score == sum);
      return path_score - sum > kMinLogRatio ? double(std::exp(float(path_score - sum))) : 0.0;
    };
    for (const int node : graph_.final_nodes) {
      add_occupancy(frame_count_ - 1, node, compute_fraction(get_final_score(node), total), false);
    }
    for (int frame = frame_count_ - 2;; --frame) {
      const std::size_t first = occupancies.size();
      occupancies.insert(occupancies.end(), pending.begin(), pending.end());
      pending.clear();
      if (frame < 0) break;
      for (std::size_t index = first; index < occupancies.size(); ++index) {
        const StateOccupancy& successor = occupancies[index];
        double sum = kLogZero;
        iterate_incoming(successor.node, bands_[frame], [&](int, double path_score) {
          sum = combine_scores<kPaths>(sum, path_score);
        });
        iterate_incoming(successor.node, bands_[frame], [&](int from, double path_score) {
          add_occupancy(frame, from, successor.weight * compute_fraction(path_score, sum),
                        from == successor.node);
        });
      }
    }
    std::reverse(occupancies.begin(), occupancies.end());
    return occupancies;
  }

  const Graph& graph_;
  const float* scores_;
  int frame_count_;
  Transitions node_transitions_;  // per node
  std::vector<Band> bands_;
  std::vector<double> cells_;
  bool pruned_ = false;
};

}  // namespace

Alignment align(const Graph& graph, const Transitions& transitions, std::span<const float> scores,
                Paths paths, double beam) {
  if (paths == Paths::kAll) return Trellis<Paths::kAll>(graph, transitions, scores).run(beam);
  return Trellis<Paths::kBest>(graph, transitions, scores).run(beam);
}

}  // namespace yeanay::asr

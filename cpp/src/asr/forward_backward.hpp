// Forward-backward and Viterbi over a transcript's graph.
#pragma once

#include <limits>
#include <span>

#include "asr/graph.hpp"

namespace yeanay::asr {

constexpr double kLogZero = -std::numeric_limits<double>::infinity();

/// `weight` is the posterior of being in `node` at `frame` (gamma). `self_loop_posterior` is the
/// posterior of being there at both this frame and the next.
struct StateOccupancy {
  std::int32_t frame, node, state;
  float weight, self_loop_posterior;
};

struct Alignment {
  double log_likelihood;  // -infinity, with no occupancies, if no path has this frame count
  std::vector<StateOccupancy> occupancies;  // sorted by frame
};

/// kAll selects forward-backward, and kBest selects Viterbi.
enum class Paths { kAll, kBest };

/// Aligns `scores`, the log likelihoods [frames][graph.states.size()], with `graph`. Prunes nodes
/// more than `beam` below each frame's best, and retries with a wider beam if no path reaches a
/// final node.
Alignment align(const Graph& graph, const Transitions& transitions, std::span<const float> scores,
                Paths paths, double beam);

}  // namespace yeanay::asr

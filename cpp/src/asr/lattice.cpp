#include "asr/lattice.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <queue>
#include <set>
#include <tuple>

#include "asr/forward_backward.hpp"

namespace yeanay::asr {
namespace {

constexpr double kMinArcLogRatio = -12;
constexpr std::size_t kMaxPartialPaths = 200'000;  // bounds the N-best search on long audio

void add_log_probability(double& sum, double term) {
  if (term > sum) std::swap(sum, term);
  // The difference is NaN if both are kLogZero.
  if (term - sum > kMinArcLogRatio) sum += std::log1p(std::exp(term - sum));
}

/// The search yields one arc per right context. Retains the best arc for each (word, start, end).
void deduplicate_arcs(std::vector<WordArc>& arcs) {
  const auto get_key = [](const WordArc& arc) { return std::tuple(arc.end, arc.word, arc.start); };
  for (auto first = arcs.begin(), last = first; first != arcs.end(); first = last) {
    last = std::find_if(first, arcs.end(), [&](auto& arc) { return arc.end != first->end; });
    std::sort(first, last, [&](auto& one, auto& other) {
      return std::pair(get_key(one), -one.score) < std::pair(get_key(other), -other.score);
    });
  }
  const auto has_same_key = [&](auto& one, auto& other) { return get_key(one) == get_key(other); };
  arcs.erase(std::unique(arcs.begin(), arcs.end(), has_same_key), arcs.end());
}

}  // namespace

Lattice::Lattice(std::vector<WordArc> arcs) : arcs_(std::move(arcs)) {
  deduplicate_arcs(arcs_);
  if (arcs_.empty()) return;
  const int last = arcs_.back().end;
  std::vector<double> forward(last + 1, kLogZero), backward(last + 1, kLogZero);
  forward[0] = backward[last] = 0;
  for (const WordArc& arc : arcs_) {
    add_log_probability(forward[arc.end], forward[arc.start] + arc.score);
  }
  for (auto arc = arcs_.rbegin(); arc != arcs_.rend(); ++arc) {
    const double suffix_score = arc->score + backward[arc->end];
    add_log_probability(backward[arc->start], suffix_score);
    const double log_posterior = forward[arc->start] + suffix_score - forward[last];
    if (log_posterior > kMinArcLogRatio) {
      posteriors_.push_back({*arc, float(std::exp(log_posterior))});
    }
  }
}

void Lattice::add_posteriors(WordSequence& words) const {
  for (const ArcPosterior& scored : posteriors_) {
    const WordArc& arc = scored.arc;
    const auto ends_before = [&](const TimedWord& word) { return word.end <= arc.start; };
    auto word = std::partition_point(words.begin(), words.end(), ends_before);
    for (; word != words.end() && word->start < arc.end; ++word) {
      if (word->word != arc.word) continue;
      const int overlap = std::min(word->end, arc.end) - std::max(word->start, arc.start);
      word->posterior += scored.posterior * overlap / (word->end - word->start);
    }
  }
}

// A* search from the last frame to the first, with the Viterbi forward scores as an exact
// heuristic.
std::vector<WordSequence> Lattice::find_best_paths(int max_count, float beam) const {
  std::vector<WordSequence> paths;
  if (arcs_.empty() || max_count <= 0) return paths;
  const int last = arcs_.back().end;
  std::vector<double> forward(last + 1, kLogZero);
  forward[0] = 0;
  for (const WordArc& arc : arcs_) {
    forward[arc.end] = std::max(forward[arc.end], forward[arc.start] + arc.score);
  }

  struct PartialPath {
    WordArc first_arc;
    int rest;    // the index of the partial path that follows `first_arc`
    int suffix;  // identifies the words of `rest`
    double score;
  };
  std::vector<PartialPath> partial_paths{{{-1, last, last, 0}, -1, 0, 0}};
  std::priority_queue<std::pair<double, int>> queue;  // the best total score, and the index
  queue.emplace(forward[last], 0);
  std::map<std::pair<int, int>, int> suffixes;  // by the first word, and the suffix after it
  std::set<std::pair<int, int>> expanded;       // the start frames and suffixes
  while (!queue.empty() && std::ssize(paths) < max_count &&
         partial_paths.size() < kMaxPartialPaths) {
    const int index = queue.top().second;
    queue.pop();
    const PartialPath path = partial_paths[index];
    int suffix = path.suffix;
    if (path.first_arc.word >= 0) {
      suffix = suffixes.try_emplace({path.first_arc.word, suffix}, int(suffixes.size()) + 1)
                   .first->second;
    }
    const int frame = path.first_arc.start;
    if (!expanded.emplace(frame, suffix).second) continue;
    if (frame == 0) {
      WordSequence& words = paths.emplace_back();
      for (int link = index; link >= 0; link = partial_paths[link].rest) {
        const WordArc& arc = partial_paths[link].first_arc;
        if (arc.word >= 0) words.push_back({arc.word, arc.start, arc.end, 0});
      }
      add_posteriors(words);
    }
    for (const WordArc& arc : std::ranges::equal_range(arcs_, frame, {}, &WordArc::end)) {
      const double score = path.score + arc.score, total = forward[arc.start] + score;
      if (!(total >= forward[last] - beam)) continue;
      queue.emplace(total, int(partial_paths.size()));
      partial_paths.push_back({arc, index, suffix, score});
    }
  }
  return paths;
}

}  // namespace yeanay::asr

#pragma once

#include "asr/tying.hpp"

namespace yeanay::asr {

/// The alignment graph of a transcript: every pronunciation of each word, with optional silence
/// between words and cross-word contexts. Nodes are HMM states in topological order.
struct Graph {
  static constexpr int kStart = -1;

  struct Arc {
    int from;  // a node, or kStart
    float log_weight;
  };

  struct Node {
    Triphone triphone;
    std::int32_t position;             // the state's index within its phone
    std::int32_t word, variant;        // word and pronunciation indices; -1 for silence
    std::int32_t column;               // the index of its tied state in `states`
    std::int32_t first_arc, last_arc;  // incoming arcs, half-open, without the self-loop
    std::int32_t max_successor;  // the highest node that an arc from this or an earlier node enters
  };

  Graph(const Tying& tying, const std::vector<Pronunciations>& words);

  std::vector<Node> nodes;
  std::vector<Arc> arcs;
  std::vector<int> final_nodes;
  std::vector<std::int32_t> states;  // the distinct tied states
  int max_start_node = 0;
  int model_state_count;  // the number of tied states in the model
};

}  // namespace yeanay::asr

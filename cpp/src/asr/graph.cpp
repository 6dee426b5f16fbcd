#include "asr/graph.hpp"

#include <algorithm>
#include <set>

namespace yeanay::asr {
namespace {

/// A phone of the transcript, before its expansion into triphones.
struct TranscriptPhone {
  int phone, word_position, word, variant;
  float log_weight;
  std::vector<int> predecessors;  // indices of TranscriptPhones, or Graph::kStart
  std::set<int> right_contexts = {};
  bool is_final = false;
};

std::vector<TranscriptPhone> expand_transcript(const Tying& tying,
                                               const std::vector<Pronunciations>& words) {
  std::vector<TranscriptPhone> transcript;
  std::vector<int> ends = {Graph::kStart};
  const auto add_optional_silence = [&] {
    transcript.push_back({kSilence, 0, -1, -1, 0, ends});
    ends.push_back(int(transcript.size()) - 1);
  };
  add_optional_silence();
  for (int word = 0; word < int(words.size()); ++word) {
    tying.validate_pronunciations(words[word]);
    std::vector<int> word_ends;
    for (int variant = 0; variant < int(words[word].size()); ++variant) {
      const auto& [phones, log_weight] = words[word][variant];
      for (std::size_t index = 0; index < phones.size(); ++index) {
        transcript.push_back({phones[index], get_word_position(index, phones.size()), word, variant,
                              index ? 0 : log_weight,
                              index ? std::vector{int(transcript.size()) - 1} : ends});
      }
      word_ends.push_back(int(transcript.size()) - 1);
    }
    ends = word_ends;
    add_optional_silence();
  }
  for (const TranscriptPhone& transcript_phone : transcript) {
    for (const int predecessor : transcript_phone.predecessors) {
      if (predecessor != Graph::kStart) {
        transcript[predecessor].right_contexts.insert(tying.context(transcript_phone.phone));
      }
    }
  }
  for (const int end : ends) {
    if (end == Graph::kStart) continue;
    transcript[end].right_contexts.insert(kSilence);
    transcript[end].is_final = true;
  }
  for (TranscriptPhone& transcript_phone : transcript) {
    if (transcript_phone.phone == kSilence) transcript_phone.right_contexts = {kSilence};
  }
  return transcript;
}

void assign_columns(Graph& graph, int state_count) {
  std::vector<int> columns(state_count, -1);
  for (Graph::Node& node : graph.nodes) {
    int& column = columns[node.column];
    if (column < 0) {
      column = int(graph.states.size());
      graph.states.push_back(node.column);
    }
    node.column = column;
  }
}

void compute_max_successors(Graph& graph) {
  for (int index = 0; index < int(graph.nodes.size()); ++index) {
    graph.nodes[index].max_successor = index;
    for (int arc = graph.nodes[index].first_arc; arc < graph.nodes[index].last_arc; ++arc) {
      const int from = graph.arcs[arc].from;
      (from == Graph::kStart ? graph.max_start_node : graph.nodes[from].max_successor) = index;
    }
  }
  int max_successor = 0;
  for (Graph::Node& node : graph.nodes) {
    node.max_successor = max_successor = std::max(max_successor, node.max_successor);
  }
}

}  // namespace

Graph::Graph(const Tying& tying, const std::vector<Pronunciations>& words)
    : model_state_count(tying.state_count()) {
  const std::vector<TranscriptPhone> transcript = expand_transcript(tying, words);
  // The last node of each triphone of a phone.
  std::vector<std::vector<int>> exits(transcript.size());
  for (std::size_t index = 0; index < transcript.size(); ++index) {
    const TranscriptPhone& transcript_phone = transcript[index];
    std::vector<int> sources[kMaxContexts];  // by left context
    for (const int predecessor : transcript_phone.predecessors) {
      if (predecessor == kStart) {
        sources[kSilence].push_back(kStart);
        continue;
      }
      for (const int exit : exits[predecessor]) {
        const Triphone& previous = nodes[exit].triphone;
        if (previous.phone != kSilence && previous.right != tying.context(transcript_phone.phone)) {
          continue;
        }
        sources[transcript_phone.phone == kSilence ? kSilence : tying.context(previous.phone)]
            .push_back(exit);
      }
    }
    for (int left = 0; left < tying.context_count(); ++left) {
      if (sources[left].empty()) continue;
      for (const int right : transcript_phone.right_contexts) {
        const Triphone triphone{left, transcript_phone.phone, right,
                                transcript_phone.word_position};
        const Hmm hmm = tying.hmm(triphone);
        for (int position = 0; position < kStatesPerPhone; ++position) {
          const int first_arc = int(arcs.size());
          if (position > 0) {
            arcs.push_back({int(nodes.size()) - 1, 0});
          } else {
            for (const int source : sources[left]) {
              arcs.push_back({source, transcript_phone.log_weight});
            }
          }
          nodes.push_back({triphone, position, transcript_phone.word, transcript_phone.variant,
                           hmm[position], first_arc, int(arcs.size()), 0});
        }
        exits[index].push_back(int(nodes.size()) - 1);
        if (transcript_phone.is_final && right == kSilence) {
          final_nodes.push_back(exits[index].back());
        }
      }
    }
  }
  assign_columns(*this, tying.state_count());
  compute_max_successors(*this);
}

}  // namespace yeanay::asr

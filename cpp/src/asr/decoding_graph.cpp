#include "asr/decoding_graph.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/check_range.hpp"

namespace yeanay::asr {
namespace {

using Range = DecodingGraph::Range;

void validate_bigram(const Bigram& bigram, std::size_t word_count) {
  const auto check_size = [](const char* name, std::size_t size, std::size_t expected) {
    if (size != expected) {
      throw make_error("invalid language model: ", name, " has ", size, " entries, expected ",
                       expected);
    }
  };
  check_size("unigrams", bigram.unigrams.size(), word_count + 1);
  check_size("backoffs", bigram.backoffs.size(), word_count + 1);
  check_size("histories", bigram.histories.size(), bigram.pairs.size());
  check_size("successors", bigram.successors.size(), bigram.pairs.size());
  for (const auto* indices : {&bigram.histories, &bigram.successors}) {
    for (const std::int32_t index : *indices) {
      check_range("invalid language model: a word index", index, 0, int(word_count));
    }
  }
}

class Builder {
 public:
  Builder(const Tying& tying, DecodingGraph& graph) : tying_(tying), graph_(graph) {}

  /// Pronunciations must be added in order of descending `log_weight`. If `has_bigram`, returns the
  /// entry offset of the word's linear chain.
  int add_pronunciation(int word, const Phones& phones, float log_weight, bool has_bigram) {
    if (phones.size() == 1) {
      const int entry_offset =
          add_entry([&](int left) { return get_final_hmms({left, phones[0], 0, 3}); },
                    [&](const FinalHmms& ends) { return add_final_nodes(ends, word, phones[0]); });
      add_root(entry_offset, phones, log_weight);
      return entry_offset;
    }
    const int left = tying_.context(phones[phones.size() - 2]);
    const Range ends =
        add_final_nodes(get_final_hmms({left, phones.back(), 0, 2}), word, phones.back());
    add_to_tree(phones, log_weight, ends);
    return has_bigram ? add_chain(phones, ends) : -1;
  }

 private:
  using FinalHmms = std::map<Hmm, ContextSet>;

  struct Prefix {
    int branch;
    float log_weight;  // the maximum over the words with this prefix
  };

  int node_count() const { return int(graph_.nodes.size()); }

  int add_branch() {
    graph_.branches.emplace_back();
    return int(graph_.branches.size()) - 1;
  }

  Range add_node(const Hmm& hmm, int branch) {
    graph_.nodes.push_back({hmm, branch});
    return {node_count() - 1, node_count()};
  }

  /// Returns the distinct HMMs of a word's last phone, each with its set of right contexts.
  const FinalHmms& get_final_hmms(Triphone triphone) {
    FinalHmms& ends = final_hmms_[{triphone.left, triphone.phone, triphone.word_position}];
    if (!ends.empty()) return ends;
    for (triphone.right = 0; triphone.right < graph_.context_count; ++triphone.right) {
      ends[tying_.hmm(triphone)] |= ContextSet(1) << triphone.right;
    }
    return ends;
  }

  Range add_final_nodes(const FinalHmms& ends, int word, int phone) {
    for (const auto& [hmm, right_contexts] : ends) {
      graph_.nodes.push_back({hmm, -1, word, tying_.context(phone), right_contexts});
    }
    return {node_count() - int(ends.size()), node_count()};
  }

  /// Appends a node range per left context to `entry_nodes`, and returns the offset of the first.
  /// Contexts with equal get_hmms(left) share the nodes that add_nodes creates.
  template <class GetHmms, class AddNodes>
  int add_entry(GetHmms get_hmms, AddNodes add_nodes) {
    const int entry_offset = int(graph_.entry_nodes.size());
    std::map<decltype(get_hmms(0)), Range> nodes_by_hmms;
    for (int left = 0; left < graph_.context_count; ++left) {
      const auto [iterator, is_new] = nodes_by_hmms.try_emplace(get_hmms(left));
      if (is_new) iterator->second = add_nodes(iterator->first);
      graph_.entry_nodes.push_back(iterator->second);
    }
    return entry_offset;
  }

  int add_first_phone(const Phones& phones, int branch) {
    const int right = tying_.context(phones[1]);
    return add_entry([&](int left) { return tying_.hmm({left, phones[0], right, 1}); },
                     [&](const Hmm& hmm) { return add_node(hmm, branch); });
  }

  /// Adds a word-internal phone after the branch `from`, and returns the new node's branch.
  int add_inner_phone(const Phones& phones, std::size_t index, int from, float log_weight) {
    const int left = tying_.context(phones[index - 1]), right = tying_.context(phones[index + 1]);
    const int branch = add_branch();
    const Range node = add_node(tying_.hmm({left, phones[index], right, 0}), branch);
    graph_.branches[from].push_back({node, log_weight});
    return branch;
  }

  void add_root(int entry_offset, const Phones& phones, float log_weight) {
    const int context = tying_.context(phones[0]);
    graph_.roots[context].push_back({entry_offset, context, log_weight});
  }

  void add_to_tree(const Phones& phones, float log_weight, Range ends) {
    Prefix prefix{~phones[0], 0};  // a first phone has no branch until its successor is known
    for (std::size_t index = 0; index + 1 < phones.size(); ++index) {
      const auto key = std::int64_t(prefix.branch) * (std::int64_t(1) << 32) + phones[index + 1];
      const auto [iterator, is_new] = prefixes_.try_emplace(key, Prefix{0, log_weight});
      int& branch = iterator->second.branch;
      if (is_new && index == 0) {
        branch = add_branch();
        add_root(add_first_phone(phones, branch), phones, log_weight);
      } else if (is_new) {
        branch = add_inner_phone(phones, index, prefix.branch, log_weight - prefix.log_weight);
      }
      prefix = iterator->second;
    }
    graph_.branches[prefix.branch].push_back({ends, log_weight - prefix.log_weight});
  }

  int add_chain(const Phones& phones, Range ends) {
    int branch = add_branch();
    const int entry_offset = add_first_phone(phones, branch);
    for (std::size_t index = 1; index + 1 < phones.size(); ++index) {
      branch = add_inner_phone(phones, index, branch, 0);
    }
    graph_.branches[branch].push_back({ends, 0});
    return entry_offset;
  }

  const Tying& tying_;
  DecodingGraph& graph_;
  std::map<std::array<int, 3>, FinalHmms> final_hmms_;
  std::unordered_map<std::int64_t, Prefix> prefixes_;
};

template <class Item>
void sort_by_descending_weight(std::vector<Item>& items) {
  std::stable_sort(items.begin(), items.end(),
                   [](const Item& a, const Item& b) { return a.log_weight > b.log_weight; });
}

}  // namespace

DecodingGraph::DecodingGraph(const Tying& tying, const std::vector<Pronunciations>& words,
                             const Bigram& bigram)
    : context_count(tying.context_count()), roots(context_count) {
  validate_bigram(bigram, words.size());
  const int sentence_boundary = int(words.size());
  std::vector<bool> has_bigram(sentence_boundary + 1);
  for (const int word : bigram.successors) has_bigram[word] = true;

  struct LexiconEntry {
    int word;
    const Pronunciation* variant;
    float log_weight;
  };
  std::vector<LexiconEntry> lexicon;
  for (int word = 0; word < sentence_boundary; ++word) {
    tying.validate_pronunciations(words[word]);
    for (const Pronunciation& variant : words[word]) {
      lexicon.push_back({word, &variant, bigram.unigrams[word] + variant.log_weight});
    }
  }
  sort_by_descending_weight(lexicon);
  Builder builder(tying, *this);
  std::vector<std::vector<Entry>> chains(sentence_boundary);
  for (const auto& [word, variant, log_weight] : lexicon) {
    const int entry_offset =
        builder.add_pronunciation(word, variant->phones, log_weight, has_bigram[word]);
    if (!has_bigram[word]) continue;
    chains[word].push_back({entry_offset, tying.context(variant->phones[0]), variant->log_weight});
  }

  const ContextSet speech_contexts =
      (~ContextSet(0) >> (kMaxContexts - context_count)) & ~ContextSet(1);
  for (int word = 0; word <= sentence_boundary; ++word) {
    const float backoff = bigram.backoffs[word];
    histories.push_back(
        {{}, backoff, backoff + bigram.unigrams[sentence_boundary], int(nodes.size())});
    nodes.push_back({tying.silence(), -1, word, kSilence, speech_contexts});
  }
  for (std::size_t pair = 0; pair < bigram.pairs.size(); ++pair) {
    History& history = histories[bigram.histories[pair]];
    if (bigram.successors[pair] == sentence_boundary) {
      history.final_log_weight = bigram.pairs[pair];
      continue;
    }
    for (Entry entry : chains[bigram.successors[pair]]) {
      entry.log_weight += bigram.pairs[pair];
      history.successors.push_back(entry);
    }
  }
  for (History& history : histories) sort_by_descending_weight(history.successors);
}

}  // namespace yeanay::asr

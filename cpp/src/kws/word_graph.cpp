#include "kws/word_graph.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/make_error.hpp"
#include "text/normalization.hpp"

namespace yeanay::kws {
namespace {

// A stored cost is a negative log probability, in these units.
constexpr float kCostUnit = 0.125f;
constexpr int kMaxStoredCost = 127, kMaxStateCount = 1 << 22, kMaxWordCount = 1 << 14;
constexpr std::size_t kMaxWordBytes = 63;
// The probability of each added phrase at the start of an utterance and after a backoff, and that
// of the end of the utterance after it.
constexpr float kPhraseStartProbability = 0.4f, kPhraseRootProbability = 0.2f,
                kPhraseEndProbability = 0.8f;
// A factor for each phone after the first. Without it, a long phrase would be so much likelier than
// its negation that it won despite several missing phones.
constexpr float kPhrasePhoneProbability = 0.65f;

/// Returns the values of an integer tensor. Throws an Error unless each is from `min` to `max`.
std::vector<std::int32_t> read_integers(const storage::Archive& archive, const std::string& name,
                                        std::int64_t size, std::int64_t min, std::int64_t max) {
  auto values = archive.get(name, {size}).values<std::int32_t>();
  if (const auto [low, high] = std::ranges::minmax(values); low < min || high > max) {
    throw make_error("invalid model: the values of ", name, " must be from ", min, " to ", max,
                     ", got ", low < min ? low : high);
  }
  return values;
}

std::vector<float> read_probabilities(const storage::Archive& archive, const std::string& name,
                                      std::int64_t size) {
  std::array<float, kMaxStoredCost + 1> table;
  for (int cost = 0; cost <= kMaxStoredCost; ++cost) table[cost] = std::exp(-kCostUnit * cost);
  const auto costs = read_integers(archive, name, size, 0, kMaxStoredCost);
  std::vector<float> probabilities(costs.size());
  std::ranges::transform(costs, probabilities.begin(), [&](int cost) { return table[cost]; });
  return probabilities;
}

std::vector<WordGraph::Word> read_words(const storage::Archive& archive,
                                        const std::string& prefix) {
  std::string_view lines = archive.get(prefix + "words", {storage::kAnySize}).bytes();
  std::vector<WordGraph::Word> words;
  for (const float log_odds :
       archive.get(prefix + "word_log_odds", {storage::kAnySize}).values<float>()) {
    const std::size_t length = lines.find('\n');
    if (length > kMaxWordBytes || words.size() == kMaxWordCount) {
      throw make_error("invalid model: ", prefix, "words must have a line of at most ",
                       kMaxWordBytes, " bytes for each of up to ", kMaxWordCount,
                       " words, but lacks line ", words.size() + 1);
    }
    words.push_back({std::string(lines.substr(0, length)), log_odds});
    lines.remove_prefix(length + 1);
  }
  return words;
}

struct PhraseSuffix {
  std::span<const std::uint8_t> phones;
  std::uint32_t final_state;
};

/// Adds a prefix tree of `suffixes` to `graph`, and returns the arcs from its root.
std::vector<WordGraph::Arc> add_prefix_tree(std::span<const PhraseSuffix> suffixes,
                                            WordGraph& graph) {
  std::vector<WordGraph::Arc> root_arcs;
  std::map<std::uint8_t, std::vector<PhraseSuffix>> subtrees;
  for (const auto& [phones, final_state] : suffixes) {
    if (phones.size() == 1) root_arcs.push_back({kPhrasePhoneProbability, final_state, phones[0]});
    if (phones.size() > 1) subtrees[phones[0]].push_back({phones.subspan(1), final_state});
  }
  for (const auto& [phone, subtree] : subtrees) {
    const auto child_arcs = add_prefix_tree(subtree, graph);
    root_arcs.push_back({kPhrasePhoneProbability, std::uint32_t(graph.states.size()), phone});
    const auto first_arc = std::uint32_t(graph.arcs.size());
    graph.arcs.insert(graph.arcs.end(), child_arcs.begin(), child_arcs.end());
    graph.states.push_back({first_arc, std::uint32_t(graph.arcs.size())});
  }
  return root_arcs;
}

}  // namespace

WordGraph::WordGraph(const storage::Archive& archive, const std::string& prefix, int phone_count)
    : words(read_words(archive, prefix)) {
  const auto phones =
      read_integers(archive, prefix + "arc_phones", storage::kAnySize, 1, phone_count - 1);
  const auto arc_ends =
      read_integers(archive, prefix + "arc_ends", storage::kAnySize, 0, std::ssize(phones));
  const auto context_words =
      read_integers(archive, prefix + "context_words", storage::kAnySize, 0, std::ssize(words) - 1);
  const std::int64_t context_count = std::ssize(context_words), state_count = std::ssize(arc_ends);
  if (context_count <= kStartState || state_count < context_count || state_count > kMaxStateCount ||
      !std::ranges::is_sorted(arc_ends)) {
    throw make_error("invalid model: ", prefix, "arc_ends must be sorted, and have from ",
                     std::max<std::int64_t>(context_count, 2), " to ", kMaxStateCount,
                     " values, of which at least 2 are for contexts, got ", state_count);
  }

  const auto targets =
      read_integers(archive, prefix + "arc_targets", std::ssize(phones), 0, state_count - 1);
  const auto probabilities = read_probabilities(archive, prefix + "arc_costs", std::ssize(phones));
  arcs.reserve(phones.size());
  for (std::size_t arc = 0; arc < phones.size(); ++arc) {
    arcs.push_back({probabilities[arc], std::uint32_t(targets[arc]), std::uint8_t(phones[arc])});
  }
  states.reserve(state_count);
  for (int state = 0; state < state_count; ++state) {
    states.push_back({std::uint32_t(state > 0 ? arc_ends[state - 1] : 0),
                      std::uint32_t(arc_ends[state]), state < context_count ? state : -1});
  }

  const auto backoff_states =
      read_integers(archive, prefix + "backoff_states", context_count, 0, context_count - 1);
  const auto backoffs = read_probabilities(archive, prefix + "backoff_costs", context_count);
  const auto ends = read_probabilities(archive, prefix + "end_costs", context_count);
  for (int state = 0; state < context_count; ++state) {
    contexts.push_back({context_words[state], backoff_states[state], backoffs[state], ends[state]});
  }
}

void WordGraph::add_phrases(std::span<const LexiconEntry> entries) {
  std::vector<PhraseSuffix> pronunciations;
  for (const LexiconEntry& entry : entries) {
    for (const Phones& phones : entry.pronunciations) {
      pronunciations.push_back({phones, std::uint32_t(states.size())});
    }
    states.push_back({0, 0, std::int32_t(contexts.size())});
    contexts.push_back({int(words.size()), kRootState, 1, kPhraseEndProbability});
    std::string tokens;
    for (const std::string& token : text::tokenize(entry.text)) {
      tokens += (tokens.empty() ? "" : " ") + token;
    }
    words.push_back({tokens, 0});
  }
  // A phrase can also be decoded word by word, so no word speaks against feedback any longer.
  if (!entries.empty()) {
    for (Word& word : words) word.feedback_log_odds = 0;
  }
  const std::vector<Arc> phrase_arcs = add_prefix_tree(pronunciations, *this);
  for (const auto& [index, probability] :
       {std::pair{kStartState, kPhraseStartProbability}, {kRootState, kPhraseRootProbability}}) {
    State& state = states[index];
    std::vector merged(arcs.begin() + state.first_arc, arcs.begin() + state.last_arc);
    for (const Arc& arc : phrase_arcs) merged.push_back({probability, arc.target, arc.phone});
    std::ranges::stable_sort(merged, std::greater(), &Arc::probability);
    state.first_arc = std::uint32_t(arcs.size());
    arcs.insert(arcs.end(), merged.begin(), merged.end());
    state.last_arc = std::uint32_t(arcs.size());
  }
}

}  // namespace yeanay::kws

#include "listening/text_scores.hpp"

#include <algorithm>
#include <cmath>

#include "text/normalization.hpp"

namespace yeanay::listening {
namespace {

/// Adds the text classifier's probabilities for the labels "positive" and "negative".
void add_intents(const ModelData& data, const text::IntentProbabilities& intents, bool is_response,
                 decision::LabelValues& probabilities) {
  using text::Intent;
  const auto add = [&](Intent intent, const char* label) {
    const std::size_t index = find_label_index(data.labels, label);
    if (index < data.labels.size()) probabilities[index] += intents[std::size_t(intent)];
  };
  add(Intent::kPositive, "positive");
  add(Intent::kNegative, "negative");
  add(Intent::kStop, "negative");
  if (is_response) add(Intent::kAcknowledgement, "positive");
}

}  // namespace

bool uses_text_classifier(const ModelData& data) {
  return data.acoustic->spotter.has_all_built_in_phrases &&
         text::Classifier::get_builtin().supports(data.acoustic->language);
}

TextScorer::TextScorer(const ModelData& data, TextSource source)
    : data_(data),
      source_(source),
      search_(text::Classifier::kMaxStackTokens, kMaxLabelBytes),
      classifier_(uses_text_classifier(data) ? &text::Classifier::get_builtin() : nullptr) {}

TextMatch TextScorer::score(std::span<const std::string_view> tokens, bool is_response) {
  TextMatch match;
  if (classifier_) {
    add_intents(data_, classifier_->classify(tokens, data_.acoustic->language), is_response,
                match.probabilities);
  }

  search_.set_tokens(tokens);
  const auto find_best = [&](auto is_candidate) {
    std::pair<const kws::Phrase*, text::Occurrence> best{};
    for (const kws::Phrase& phrase : data_.get_phrases()) {
      const text::Occurrence occurrence = search_.find(phrase.search_key);
      if (occurrence.is_better_than(best.second) && is_candidate(phrase, occurrence))
        best = {&phrase, occurrence};
    }
    return best;
  };
  const auto get_probability = [&](const kws::Phrase& phrase) -> float& {
    return match.probabilities[find_label_index(data_.labels, phrase.label)];
  };
  const auto [phrase, occurrence] =
      find_best([&](const kws::Phrase& candidate, const text::Occurrence& candidate_occurrence) {
        // The classifier judges a built-in phrase among other words. Alone, the phrase is certain.
        return !classifier_ || !candidate.is_built_in ||
               candidate_occurrence.length == search_.word_count();
      });
  if (phrase) {
    for (float& probability : match.probabilities) probability *= 1 - occurrence.probability;
    get_probability(*phrase) += occurrence.probability;
  }
  match.phrase = find_best([&](const kws::Phrase& candidate, const text::Occurrence&) {
                   return get_probability(candidate) > 0.5f;
                 }).first;
  if (source_ == TextSource::kDecoded && match.phrase && !match.phrase->is_built_in) {
    match.probabilities = {};
    get_probability(*match.phrase) = 1;
  }
  return match;
}

TextMatch score_text(const ModelData& data, std::string_view text, bool is_response) {
  return TextScorer(data, TextSource::kWritten)
      .score(text::TokenViews(text).get_views(), is_response);
}

TextMatch score_hypotheses(const ModelData& data, const Description& description,
                           bool is_response) {
  const std::vector<float>& log_probabilities = description.hypothesis_log_probabilities;
  TextMatch mean;
  if (log_probabilities.empty()) return mean;
  const float max_log_probability = std::ranges::max(log_probabilities);
  float total_weight = 0, phrase_weight = 0;
  std::string_view remainder = description.hypotheses;
  for (const float log_probability : log_probabilities) {
    const std::string_view line = remainder.substr(0, remainder.find('\n'));
    remainder.remove_prefix(std::min(line.size() + 1, remainder.size()));
    const float weight = std::exp(log_probability - max_log_probability);
    const TextMatch match = score_text(data, line, is_response);
    for (std::size_t label = 0; label < data.labels.size(); ++label) {
      mean.probabilities[label] += weight * match.probabilities[label];
    }
    total_weight += weight;
    if (match.phrase && weight > phrase_weight) {
      mean.phrase = match.phrase;
      phrase_weight = weight;
    }
  }
  for (float& probability : mean.probabilities) probability /= total_weight;
  mean.coverage = std::min(total_weight * std::exp(max_log_probability), 1.0f);
  return mean;
}

// The transcriber keeps the end of a long context, so the user's phrases come last.
std::string build_transcriber_context(const ModelData& data) {
  const bool uses_classifier = uses_text_classifier(data);
  std::string context;
  if (uses_classifier) {
    context = text::Classifier::get_builtin().get_example_text(data.acoustic->language);
  }
  for (const kws::Phrase& phrase : data.acoustic->spotter.phrases) {
    if (!uses_classifier || !phrase.is_built_in) context += " " + phrase.text + ".";
  }
  return context;
}

}  // namespace yeanay::listening

#include "kws/keyword_templates.hpp"

#include <cmath>
#include <functional>
#include <utility>

namespace yeanay::kws {
namespace {

// Converts a DTW distance to the scale of KeywordMatch::margin.
constexpr float kMarginPerDistance = 25;
// Two templates are the same word above kConflictMargin if their labels differ, and above
// kRepeatMargin if they agree. The best template must exceed those of other labels by
// kMinCompetitorGap. Above kPlausiblePhraseMargin, the decision may still accept a phrase.
constexpr float kConflictMargin = 2, kRepeatMargin = -1, kMinCompetitorGap = 0.5f,
                kPlausiblePhraseMargin = -2;
constexpr int kMinVotes = 2;       // templates of one word and label that count as repeated
constexpr int kMajorityRatio = 4;  // templates of one label needed per conflicting template

using Margins = std::array<float, KeywordTemplates::kMaxTemplates>;

Margins compute_margins(const std::vector<KeywordTemplate>& entries,
                        const Posteriorgram& posteriorgram, const KeywordSpotterConfig& config) {
  Margins margins;
  margins.fill(kLogZero);
  for (std::size_t index = 0; index < entries.size(); ++index) {
    margins[index] = kMarginPerDistance * (config.max_template_distance -
                                           posteriorgram.compute_dtw_distance(entries[index].rows));
  }
  return margins;
}

/// True if the spotter detected a phrase in the template.
bool is_phrase(const KeywordTemplate& entry) { return !entry.text.starts_with('/'); }

/// The spotter's verdict takes precedence over `conflict_id`, which in a stored model may join a
/// phrase with a similar word.
bool is_same_word(const KeywordTemplate& entry, const KeywordTemplate& other) {
  if (is_phrase(entry) || is_phrase(other)) return entry.text == other.text;
  return &entry == &other || (entry.conflict_id != 0 && entry.conflict_id == other.conflict_id);
}

/// Returns the most probable phone of each frame whose blank posterior is below 0.6.
Phones greedy_decode(const PhonePosteriors& posteriors) {
  Phones phones;
  for (int frame = 0; frame < posteriors.frame_count(); ++frame) {
    const float* const row = posteriors.row(frame);
    const auto phone =
        std::uint8_t(std::max_element(row + 1, row + posteriors.phone_count()) - row);
    if (row[0] < std::log(0.6f) && (phones.empty() || phones.back() != phone)) {
      phones.push_back(phone);
    }
  }
  return phones;
}

}  // namespace

std::optional<LabelConflict> KeywordTemplates::add_example(const PhonePosteriors& posteriors,
                                                           const std::string& label,
                                                           const KeywordMatch& phrase_match,
                                                           const PhoneSet& phone_set,
                                                           const KeywordSpotterConfig& config) {
  const Posteriorgram posteriorgram(posteriors);
  const Phones phones = greedy_decode(posteriors);
  const Phrase* const phrase = phrase_match.get_margin() > 0 ? phrase_match.phrase : nullptr;
  std::optional<LabelConflict> conflict;
  if (phrase && phrase->label != label) conflict = {phrase->text, phrase->label, true};
  const bool is_sentence =
      phones.size() > kMaxTemplatePhones && !(phrase && phrase_match.ends_utterance);
  if (posteriorgram.frame_count == 0 || is_sentence) return conflict;
  KeywordTemplate entry{
      label,
      phrase ? phrase->text : phone_set.format_ipa(phones),
      {posteriorgram.rows.begin(),
       posteriorgram.rows.begin() + posteriorgram.frame_count * posteriorgram.width}};
  const Margins margins = compute_margins(entries, posteriorgram, config);
  for (std::size_t index = 0; index < entries.size(); ++index) {
    KeywordTemplate& other = entries[index];
    const bool is_match =
        (phrase && other.text == entry.text) ||
        (!is_phrase(entry) && !is_phrase(other) && margins[index] > kConflictMargin);
    if (is_match && other.label != label) {
      merge_conflicts(entry, other);
      if (!conflict) conflict = {entry.text, other.label, false};
    }
    entry.is_repeat |= other.label == label && label != "neutral" && margins[index] > kRepeatMargin;
  }
  if (entries.size() == kMaxTemplates) {
    const auto count_same_label = [&](const KeywordTemplate& entry) {
      return std::count_if(entries.begin(), entries.end(), [&](const KeywordTemplate& other) {
        return other.label == entry.label;
      });
    };
    entries.erase(std::max_element(entries.begin(), entries.end(), [&](auto& entry, auto& other) {
      return count_same_label(entry) < count_same_label(other);
    }));
  }
  entries.push_back(std::move(entry));
  return conflict;
}

void KeywordTemplates::merge_conflicts(KeywordTemplate& new_entry, KeywordTemplate& other) {
  for (int id = 1; new_entry.conflict_id == 0; ++id) {
    const auto has_id = [&](const KeywordTemplate& member) { return member.conflict_id == id; };
    if (std::none_of(entries.begin(), entries.end(), has_id)) new_entry.conflict_id = id;
  }
  const int previous_id = std::exchange(other.conflict_id, new_entry.conflict_id);
  for (KeywordTemplate& member : entries) {
    if (previous_id != 0 && member.conflict_id == previous_id) {
      member.conflict_id = new_entry.conflict_id;
    }
  }
}

int KeywordTemplates::count_votes(const KeywordTemplate& entry) const {
  return int(std::ranges::count_if(entries, [&](const KeywordTemplate& other) {
    return is_same_word(entry, other) && other.label == entry.label;
  }));
}

bool KeywordTemplates::is_tone_word(const KeywordTemplate& entry) const {
  const std::string* repeated_label = nullptr;
  for (const KeywordTemplate& other : entries) {
    if (!is_same_word(entry, other) || count_votes(other) < kMinVotes) continue;
    if (repeated_label && *repeated_label != other.label) return true;
    repeated_label = &other.label;
  }
  return false;
}

bool KeywordTemplates::has_majority(const KeywordTemplate& entry) const {
  int vote_balance = 0;
  for (const KeywordTemplate& other : entries) {
    if (is_same_word(entry, other))
      vote_balance += other.label == entry.label ? 1 : -kMajorityRatio;
  }
  return vote_balance >= 0;
}

bool KeywordTemplates::is_minority(const KeywordTemplate& entry) const {
  return std::ranges::any_of(entries, [&](const KeywordTemplate& other) {
    return other.label != entry.label && is_same_word(entry, other) && has_majority(other);
  });
}

bool KeywordTemplates::has_distinct_keywords() const {
  return std::any_of(entries.begin(), entries.end(), std::mem_fn(&KeywordTemplate::is_repeat)) &&
         std::none_of(entries.begin(), entries.end(),
                      [&](auto& member) { return is_ambiguous(member); });
}

TemplateMatch KeywordTemplates::match_phrase(const Phrase& phrase) const {
  TemplateMatch verdict;
  for (const KeywordTemplate& entry : entries) {
    if (entry.text != phrase.text || entry.label == phrase.label) continue;
    const auto agrees = [&](const KeywordTemplate& other) {
      return other.text == entry.text && other.label == entry.label;
    };
    if (std::ranges::count_if(entries, agrees) < kMinVotes || is_minority(entry)) continue;
    if (has_majority(entry)) return {&entry};
    verdict.is_ambiguous = true;
  }
  return verdict;
}

TemplateMatch KeywordTemplates::match(const PhonePosteriors& posteriors,
                                      const KeywordMatch& phrase_match, bool is_same_voice,
                                      const KeywordSpotterConfig& config) const {
  const bool is_phrase_plausible = phrase_match.get_margin() > kPlausiblePhraseMargin;
  if (entries.empty() || (is_phrase_plausible && !is_same_voice)) return {};
  const Posteriorgram posteriorgram(posteriors);
  Margins margins = compute_margins(entries, posteriorgram, config);
  for (std::size_t index = 0; index < entries.size(); ++index) {
    if (is_minority(entries[index])) margins[index] = kLogZero;
  }
  const std::size_t best_index = std::max_element(margins.begin(), margins.end()) - margins.begin();
  const KeywordTemplate& nearest = entries[best_index];
  // The spotter takes some, but not all, repetitions of a word like "na" for a phrase.
  const bool is_ambiguous_word = margins[best_index] > 0 && is_ambiguous(nearest);
  if (is_ambiguous_word && is_same_voice && !is_phrase(nearest) && is_tone_word(nearest) &&
      margins[best_index] > phrase_match.get_margin()) {
    return {.is_ambiguous = true};
  }
  if (phrase_match.get_margin() > 0) {
    TemplateMatch verdict = match_phrase(*phrase_match.phrase);
    verdict.margin = std::max(phrase_match.get_margin(), margins[best_index]);
    return verdict;
  }

  const TemplateMatch no_match{.is_other_word =
                                   posteriorgram.frame_count > 0 && has_distinct_keywords()};
  if (margins[best_index] <= 0) return no_match;
  if (is_phrase(nearest) && (!is_same_voice || count_votes(nearest) < kMinVotes)) return no_match;
  if (is_ambiguous_word) return {.is_ambiguous = !is_phrase_plausible || is_tone_word(nearest)};
  float second_margin = kLogZero, competitor_margin = kLogZero;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    float& group_margin = entries[index].label == nearest.label ? second_margin : competitor_margin;
    if (index != best_index) group_margin = std::max(group_margin, margins[index]);
  }
  if (competitor_margin > margins[best_index] - kMinCompetitorGap) return no_match;
  const float margin = (margins[best_index] + second_margin) / 2;
  return margin > 0 ? TemplateMatch{&nearest, margin} : no_match;
}

}  // namespace yeanay::kws

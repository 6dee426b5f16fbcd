// Speaker-dependent keyword spotting in any language, by DTW against a speaker's own examples.
#pragma once

#include <optional>

#include "kws/dtw.hpp"
#include "kws/keyword_spotter.hpp"

namespace yeanay::kws {

/// A labelled example of a short word.
struct KeywordTemplate {
  std::string label;
  std::string text;         // the phrase that it matched, or else its decoded phones in IPA
  std::vector<float> rows;  // Posteriorgram::rows
  int conflict_id = 0;      // shared by templates of one word with different labels; 0 if none
  bool is_repeat = false;   // an earlier template has the same word and label
};

/// What a speaker's templates say about one utterance.
struct TemplateMatch {
  const KeywordTemplate* entry = nullptr;  // the own word, if one overrides the phrases
  float margin = 0;
  bool is_ambiguous = false;  // the word was taught under several labels, so only tone decides
  /// True if the utterance is at most 2 s long, the speaker has distinct keyword templates, and
  /// neither they nor a phrase match.
  bool is_other_word = false;
};

/// An example whose label differs from that of the same word elsewhere.
struct LabelConflict {
  std::string text, other_label;
  bool is_with_phrase;  // false if it is with an earlier example
};

class KeywordTemplates {
 public:
  /// At kMaxTemplates, the oldest template of the most frequent label is evicted. An example with
  /// more than kMaxTemplatePhones phones adds no template, unless it is one phrase.
  static constexpr std::size_t kMaxTemplates = 24, kMaxTemplatePhones = 10;

  std::optional<LabelConflict> add_example(const PhonePosteriors& posteriors,
                                           const std::string& label,
                                           const KeywordMatch& phrase_match,
                                           const PhoneSet& phone_set,
                                           const KeywordSpotterConfig& config);

  /// Compares the templates with `phrase_match`. Does not allocate.
  ///
  /// A word is detected once it has two templates with one label. If its templates have different
  /// labels, it is ambiguous unless one label has four templates for each of the others.
  ///
  /// A detected phrase gives way only if `is_same_voice`, and only to two templates of one other
  /// label in which that phrase was detected too. Similar words ("go" for "no") never count.
  TemplateMatch match(const PhonePosteriors& posteriors, const KeywordMatch& phrase_match,
                      bool is_same_voice, const KeywordSpotterConfig& config) const;

  std::vector<KeywordTemplate> entries;

 private:
  /// Returns the templates' verdict on a phrase, which is empty if the phrase stands.
  TemplateMatch match_phrase(const Phrase& phrase) const;
  /// Counts the templates with the word and label of `entry`, including itself.
  int count_votes(const KeywordTemplate& entry) const;
  /// True if two labels each have repeated templates of this word, as the paper's "na" has.
  bool is_tone_word(const KeywordTemplate& entry) const;
  /// True if at least four fifths of the templates of this word have its label.
  bool has_majority(const KeywordTemplate& entry) const;
  /// True if another label has the majority, so that this template is presumably mislabelled.
  bool is_minority(const KeywordTemplate& entry) const;
  bool is_ambiguous(const KeywordTemplate& entry) const {
    return !has_majority(entry) && !is_minority(entry);
  }
  void merge_conflicts(KeywordTemplate& new_entry, KeywordTemplate& other);

  /// True if the templates separate the labels by their words. Tone is then weak evidence.
  bool has_distinct_keywords() const;
};

}  // namespace yeanay::kws

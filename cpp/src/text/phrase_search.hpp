// Finds a user's phrases in a transcript, in any language.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace yeanay::text {

struct Occurrence {
  /// Orders occurrences that count by their end, so that a correction wins, and then by length.
  bool is_better_than(const Occurrence& other) const;

  float probability = 0;  // that the phrase was said and meant; 0 if it is absent or negated
  std::size_t end = 0, length = 0;  // in tokens
};

/// Returns what PhraseSearch::find() takes for `phrase`: its words, without letter case,
/// punctuation or spaces.
std::string make_search_key(std::string_view phrase);

class PhraseSearch {
 public:
  /// set_tokens() does not allocate for up to `max_token_count` tokens of `max_token_bytes` each.
  explicit PhraseSearch(std::size_t max_token_count = 0, std::size_t max_token_bytes = 0);

  /// Replaces the text with the results of tokenize(). An empty token is an unknown word, which may
  /// be a name.
  void set_tokens(std::span<const std::string_view> tokens);

  /// Returns the best occurrence. A long phrase may be misspelt slightly. Does not allocate.
  Occurrence find(std::string_view search_key) const;

  std::size_t word_count() const { return words_.size(); }

 private:
  struct Word {
    std::size_t first_byte, last_byte;     // in `letters_`
    std::size_t clause_start, clause_end;  // word indices
  };

  /// Returns the words [start, end), without spaces.
  std::string_view get_letters(std::size_t start, std::size_t end) const;
  float score_context(std::size_t start, std::size_t end) const;

  std::string letters_;
  std::vector<Word> words_;
};

}  // namespace yeanay::text

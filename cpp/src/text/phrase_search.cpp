#include "text/phrase_search.hpp"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "text/normalization.hpp"

namespace yeanay::text {
namespace {

// The probability of an occurrence that fills its clause, of several words inside a longer clause,
// and of one word inside a longer clause, as in "turn right" for "right".
constexpr float kWholeClause = 0.99f, kPartOfClause = 0.9f, kWordInClause = 0.3f;
constexpr float kMisspelt = 0.85f;  // a factor
// A phrase this long may differ by one letter. Two would make "incorrect" match "correct".
constexpr std::size_t kMinMisspeltBytes = 8;

constexpr std::string_view kNegators[] = {"not",   "never", "dont",  "didnt", "doesnt",   "isnt",
                                          "wasnt", "arent", "cant",  "wont",  "shouldnt", "no",
                                          "nicht", "kein",  "keine", "nie",   "pas",      "jamais",
                                          "nunca", "不",    "别",    "別",    "没",       "沒"};
constexpr std::string_view kUnknownWord = "?";
constexpr std::string_view kFillers[] = {kUnknownWord, "please", "oh",  "um", "uh",    "hey",
                                         "now",        "okay",   "and", "so", "robot", "bitte"};

bool contains(const auto& words, std::string_view word) {
  return std::ranges::find(words, word) != std::end(words);
}

/// Appends `token` without what transcripts of one word differ in.
void append_canonical(std::string_view token, std::string& letters) {
  if (token == "ok") token = "okay";
  std::ranges::remove_copy(token, std::back_inserter(letters), '\'');
}

bool is_within_one_edit(std::string_view left, std::string_view right) {
  const std::size_t prefix = std::ranges::mismatch(left, right).in1 - left.begin();
  const std::size_t suffix =
      std::mismatch(left.rbegin(), left.rend() - prefix, right.rbegin(), right.rend() - prefix)
          .first -
      left.rbegin();
  return prefix + suffix + 1 >= std::max(left.size(), right.size());
}

}  // namespace

bool Occurrence::is_better_than(const Occurrence& other) const {
  const auto get_rank = [](const Occurrence& occurrence) {
    return std::tuple(occurrence.probability > 0.5f, occurrence.end, occurrence.length,
                      occurrence.probability);
  };
  return probability > 0 && get_rank(*this) > get_rank(other);
}

std::string make_search_key(std::string_view phrase) {
  std::string key;
  for (const std::string& token : tokenize(phrase)) {
    if (!is_punctuation(token)) append_canonical(token, key);
  }
  return key;
}

PhraseSearch::PhraseSearch(std::size_t max_token_count, std::size_t max_token_bytes) {
  letters_.reserve(max_token_count * max_token_bytes);
  words_.reserve(max_token_count);
}

void PhraseSearch::set_tokens(std::span<const std::string_view> tokens) {
  letters_.clear();
  words_.clear();
  std::size_t clause_start = 0;
  const auto end_clause = [&] {
    for (; clause_start < words_.size(); ++clause_start) {
      words_[clause_start].clause_end = words_.size();
    }
  };
  for (const std::string_view token : tokens) {
    if (!is_punctuation(token)) {
      const std::size_t first_byte = letters_.size();
      append_canonical(token.empty() ? kUnknownWord : token, letters_);
      words_.push_back({first_byte, letters_.size(), clause_start, 0});
    } else if (token != "-") {
      end_clause();
    }
  }
  end_clause();
}

std::string_view PhraseSearch::get_letters(std::size_t start, std::size_t end) const {
  return std::string_view(letters_)
      .substr(0, words_[end - 1].last_byte)
      .substr(words_[start].first_byte);
}

float PhraseSearch::score_context(std::size_t start, std::size_t end) const {
  // Only the nearest words matter, which also keeps the search linear in the length of the text.
  constexpr std::size_t kReach = 6;
  const std::size_t first = std::max(words_[start].clause_start, std::max(start, kReach) - kReach);
  const std::size_t last = std::min(words_[end - 1].clause_end, end + kReach);
  bool has_other_words = false;
  for (std::size_t index = first; index < last; ++index) {
    const std::string_view word = get_letters(index, index + 1);
    bool is_repeat = false;
    for (std::size_t own = start; own < end; ++own) is_repeat |= get_letters(own, own + 1) == word;
    if (is_repeat) continue;
    if (index < start && contains(kNegators, word)) return 0;
    has_other_words |= !contains(kFillers, word);
  }
  return !has_other_words ? kWholeClause : end - start > 1 ? kPartOfClause : kWordInClause;
}

Occurrence PhraseSearch::find(std::string_view search_key) const {
  Occurrence best;
  for (std::size_t start = 0; start < words_.size() && !search_key.empty(); ++start) {
    if (letters_[words_[start].first_byte] != search_key[0]) continue;
    // One byte of a multi-byte character makes another character, so only ASCII may be misspelt.
    const bool may_be_misspelt =
        search_key.size() >= kMinMisspeltBytes &&
        std::ranges::all_of(search_key, [](unsigned char byte) { return byte < 0x80; });
    for (std::size_t end = start + 1; end <= words_.size(); ++end) {
      const std::string_view candidate = get_letters(start, end);
      if (candidate.size() > search_key.size() + 1) break;
      const bool is_exact = candidate == search_key;
      if (!is_exact && !(may_be_misspelt && is_within_one_edit(candidate, search_key))) continue;
      const Occurrence occurrence{score_context(start, end) * (is_exact ? 1 : kMisspelt), end,
                                  end - start};
      if (occurrence.is_better_than(best)) best = occurrence;
    }
  }
  return best;
}

}  // namespace yeanay::text

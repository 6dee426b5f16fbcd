// Splits a transcript into normalized tokens, so that spelling variants compare equal.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace yeanay::text {

/// Returns the tokens of `utf8`, each valid UTF-8 and not empty. Invalid bytes act as spaces.
///
/// Latin, Greek and Cyrillic letters are case-folded, full-width and half-width forms are unified,
/// and katakana become hiragana. Each kana, Han character and punctuation mark (hyphens too) is one
/// token; other scripts are split at spaces. An apostrophe inside a word stays in it, as U+0027.
std::vector<std::string> tokenize(std::string_view utf8);

/// The result of tokenize(), as the views that the classifier and the phrase search take.
class TokenViews {
 public:
  explicit TokenViews(std::string_view utf8)
      : tokens_(tokenize(utf8)), views_(tokens_.begin(), tokens_.end()) {}
  TokenViews(const TokenViews&) = delete;

  std::span<const std::string_view> get_views() const { return views_; }

 private:
  std::vector<std::string> tokens_;
  std::vector<std::string_view> views_;
};

/// Whether `token`, a result of tokenize, is a punctuation mark or a symbol.
bool is_punctuation(std::string_view token);

}  // namespace yeanay::text

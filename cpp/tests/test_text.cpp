#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "text/classifier.hpp"
#include "text/normalization.hpp"
#include "text/utf8.hpp"
#include "yeanay/error.hpp"

namespace yeanay::testing::text_classifier {

using text::Classifier, text::Intent;

std::string join_tokens(std::string_view utf8) {
  std::string joined;
  for (const std::string& token : text::tokenize(utf8)) joined += token + "|";
  return joined;
}

Intent predict_intent(std::string_view utf8, std::string_view language) {
  const auto probabilities = Classifier::get_builtin().classify(utf8, language);
  return Intent(std::ranges::max_element(probabilities) - probabilities.begin());
}

TEST_CASE("tokenize separates punctuation, and keeps only apostrophes inside words") {
  CHECK(join_tokens(" No,\tthat’s  'it'… ") == "no|,|that's|'|it|'|.|");
  CHECK(join_tokens("¿Mm-hm?") == "¿|mm|-|hm|?|");
  CHECK(join_tokens("a\xFFz") == "a|z|");
  CHECK(join_tokens(" \n").empty());
}

TEST_CASE("tokenize folds case, width and katakana") {
  CHECK(join_tokens("ARRÊTE Œuf Groß ŽÁDNÝ") == "arrête|œuf|gross|žádný|");
  CHECK(join_tokens("ΌΧΙ ΚΑΛΌΣ καλός НЕТ Ёж") == "όχι|καλόσ|καλόσ|нет|ёж|");
  CHECK(join_tokens("ＯＫ！") == "ok|!|");
  CHECK(join_tokens("ダメ、ﾀﾞﾒ。ﾍﾟ") == "だ|め|,|だ|め|.|ぺ|");
}

TEST_CASE("tokenize splits Han text at each character, and other scripts at spaces") {
  CHECK(join_tokens("Nao不對𠮷") == "nao|不|對|𠮷|");
  CHECK(join_tokens("아니 그거") == "아니|그거|");
}

TEST_CASE("is_punctuation is true only for a single mark") {
  for (const char* token : {",", "'", "¿", "「"}) CHECK(text::is_punctuation(token));
  for (const char* token : {"", "a", "7", "ー", "不", "that's", "\xFF"}) {
    CHECK_FALSE(text::is_punctuation(token));
  }
}

TEST_CASE("the built-in text classifier predicts each intent") {
  CHECK(predict_intent("Turn right.", "en") == Intent::kNone);
  CHECK(predict_intent("Well done!", "en") == Intent::kPositive);
  CHECK(predict_intent("Das ist falsch.", "de") == Intent::kNegative);
  CHECK(predict_intent("ストップ", "ja") == Intent::kStop);
  CHECK(predict_intent("D'accord.", "fr") == Intent::kAcknowledgement);
}

TEST_CASE("text without a word is not feedback") {
  for (const char* utf8 : {"", " ", "...!", "\xFF"}) {
    CHECK(Classifier::get_builtin().classify(utf8, "en")[int(Intent::kNone)] == 1);
  }
}

TEST_CASE("classify rejects an unsupported language") {
  CHECK(Classifier::get_builtin().supports("zh"));
  CHECK_FALSE(Classifier::get_builtin().supports("ko"));
  CHECK_THROWS_WITH_AS(
      Classifier::get_builtin().classify("yes", "ko"),
      "the text classifier does not support language 'ko'; expected one of: de en es fr ja zh",
      Error);
}

TEST_CASE("random bytes give valid tokens, and probabilities that sum to 1") {
  std::mt19937 generator(1);
  for (int byte_count = 0; byte_count < 200; byte_count += 5) {
    std::string bytes(byte_count, '\0');
    for (char& byte : bytes) byte = char(generator());
    for (const std::string& token : text::tokenize(bytes)) {
      CHECK_FALSE(token.empty());
      CHECK(text::clean(token) == token);
    }
    const auto probabilities = Classifier::get_builtin().classify(bytes, "en");
    CHECK(std::accumulate(probabilities.begin(), probabilities.end(), 0.0) == doctest::Approx(1));
  }
}

}  // namespace yeanay::testing::text_classifier

// The word decoder, against an enumeration of all CTC alignments.
#include <doctest/doctest.h>

#include <cmath>
#include <numeric>
#include <random>

#include "kws/word_decoder.hpp"

namespace yeanay::testing::word_decoder {

using namespace kws;

constexpr int kPhoneCount = 4;  // the blank, a, b and c

/// A unigram model of the words "ab" and "bc", each of which has the cost 1.
storage::Archive make_archive() {
  storage::Archive archive;
  const auto put = [&](const char* name, std::vector<std::int32_t> values) {
    archive.put(name, {{std::ssize(values)}, values.data()});
  };
  archive.put("words", {storage::Dtype::kI8, {6}, std::string("ab\nbc\n")});
  put("word_log_odds", {0, 0});
  // The states are the root, the start, the ends of the words, and the middles of the words.
  put("arc_ends", {2, 2, 2, 2, 3, 4});
  put("arc_phones", {1, 2, 2, 3});
  put("arc_targets", {4, 5, 2, 3});
  put("arc_costs", {8, 8, 0, 0});
  put("context_words", {0, 0, 0, 1});
  for (const char* name : {"backoff_states", "backoff_costs", "end_costs"}) put(name, {0, 0, 0, 0});
  archive.put_scalar("graph.acoustic_scale", 1);
  archive.put_scalar("graph.phone_bonus", 0);
  return archive;
}

/// Returns the total probability of the alignments whose phones are `expected`.
double sum_alignments(const PhonePosteriors& posteriors, const Phones& expected) {
  double total = 0;
  for (int code = 0; code < 1 << 2 * posteriors.frame_count(); ++code) {
    Phones phones;
    double log_probability = 0;
    for (int frame = 0, previous = 0; frame < posteriors.frame_count(); ++frame) {
      const int phone = code >> 2 * frame & 3;
      log_probability += posteriors.row(frame)[phone];
      if (phone != 0 && phone != previous) phones.push_back(std::uint8_t(phone));
      previous = phone;
    }
    if (phones == expected) total += std::exp(log_probability);
  }
  return total;
}

float find_probability(const WordHypotheses& hypotheses, const std::vector<int>& words) {
  for (const auto& [sequence, probability] : hypotheses.list) {
    if (std::ranges::equal(std::span(sequence.words).first(sequence.length), words)) {
      return probability;
    }
  }
  return 0;
}

TEST_CASE("a word sequence's posterior is the sum over its alignments, times its prior") {
  const storage::Archive archive = make_archive();
  const WordGraph graph(archive, "", kPhoneCount);
  WordDecoder decoder(graph, WordDecoderConfig(archive));
  std::mt19937 generator(0);
  for (int trial = 0; trial < 5; ++trial) {
    std::vector<float> values(4 * kPhoneCount);
    for (float& value : values) value = -float(generator() % 100) / 200;
    const PhonePosteriors posteriors(values, kPhoneCount, 1);
    const WordHypotheses hypotheses = decoder.decode(posteriors);
    const auto check_odds = [&](const std::vector<int>& words, const Phones& phones) {
      const double odds = sum_alignments(posteriors, phones) / sum_alignments(posteriors, {1, 2});
      CHECK_EQ(find_probability(hypotheses, words) / find_probability(hypotheses, {0}),
               doctest::Approx(odds * std::exp(1.0 - words.size())).epsilon(0.001));
    };
    check_odds({}, {});
    check_odds({1}, {2, 3});
    check_odds({0, 1}, {1, 2, 3});  // the words share their "b"
  }
}

TEST_CASE("an added phrase is decoded, and an utterance whose end is missing is not") {
  const storage::Archive archive = make_archive();
  WordGraph graph(archive, "", kPhoneCount);
  graph.add_phrases(std::vector<LexiconEntry>{{"C, a!", {{3, 1}}}});
  WordDecoder decoder(graph, WordDecoderConfig(archive));
  std::vector<float> values(kMaxFrames * kPhoneCount, -10);
  for (int frame = 0; frame < kMaxFrames; ++frame) {
    values[frame * kPhoneCount + (frame == 1 ? 3 : frame == 3 ? 1 : 0)] = 0;
  }
  const auto short_values = std::span(values).first(8 * kPhoneCount);
  CHECK_GT(find_probability(decoder.decode({short_values, kPhoneCount, 1}), {2}), 0.99f);
  CHECK_EQ(graph.words[2].tokens, "c , a !");
  CHECK(decoder.decode({values, kPhoneCount, 1}).list.empty());
}

}  // namespace yeanay::testing::word_decoder

// The decision function, with tables of scores instead of audio.
#include <doctest/doctest.h>

#include <cmath>

#include "decision/decision.hpp"
#include "fixtures.hpp"
#include "listening/model_data.hpp"

namespace yeanay::testing::decisions {

using namespace decision;

enum Label : std::size_t { kPositive, kNegative, kNeutral, kLabelCount };

constexpr Context kUnprompted{}, kResponse{.is_response = true}, kClip{.is_clip = true},
    kContinuation{.is_continuation = true};
constexpr KeywordScore kClearYes{kPositive, 6, 6}, kClearNo{kNegative, 6, 6};
constexpr LabelValues kMixedTone{0.2f, 0.6f, 0.2f}, kPositiveTone{0.99f, 0, 0.01f},
    kNegativeTone{0, 0.99f, 0.01f}, kNeutralTone{0, 0, 1};

/// Completes `scores` as those of half a second of clear speech, with three labels.
Scores complete_scores(Scores scores) {
  scores.label_count = kLabelCount;
  scores.neutral_label = kNeutral;
  scores.seconds = 0.5f;
  scores.speech_logit = 12;
  return scores;
}

Result decide_with_bundled_weights(const Scores& scores, const Context& context) {
  return decide(get_model("default").data().acoustic->decision_weights, complete_scores(scores),
                context);
}

TEST_CASE("the decision combines words and tone by its formula") {
  // With only the intercepts, a candidate label has odds of 3 and g is 0.5. With a transcript, the
  // odds are 1 and g is 0.25.
  Weights weights;
  weights.words[0][0] = std::log(3.0f);
  weights.tone[1][0] = -std::log(3.0f);
  const struct {
    std::string name;
    Scores scores;
    Context context;
    std::array<float, kLabelCount> expected;
  } cases[] = {
      {"tone alone", {.tone = kMixedTone}, kUnprompted, {0.1f, 0.3f, 0.6f}},
      {"a clip's tone", {.tone = kMixedTone}, kClip, {0.2f, 0.6f, 0.2f}},
      {"another word", {.tone = kMixedTone, .is_other_word = true}, kClip, {0, 0, 1}},
      {"a keyword",
       {.tone = kMixedTone, .keyword = kClearYes},
       kUnprompted,
       {0.775f, 0.075f, 0.15f}},
      {"two keywords",
       {.tone = kMixedTone, .keyword = kClearYes, .correction = kClearNo},
       kClip,
       {3.2f / 7, 3.6f / 7, 0.2f / 7}},
      {"text",
       {.tone = kMixedTone, .text = TextScores{{0.9f}}},
       kUnprompted,
       {0.525f, 0.075f, 0.4f}},
      {"improbable text",
       {.tone = kMixedTone, .text = TextScores{{0.01f}}},
       kUnprompted,
       {0.05f, 0.15f, 0.8f}},
  };
  for (const auto& row : cases) {
    INFO(row.name);
    const Result result = decide(weights, complete_scores(row.scores), row.context);
    for (std::size_t label = 0; label < kLabelCount; ++label) {
      CHECK_EQ(result.probabilities[label], doctest::Approx(row.expected[label]));
    }
  }
}

TEST_CASE("a hidden unit adds its sigmoid, times its output weight, to the logit") {
  Weights weights;
  weights.hidden[0][5][0] = std::log(3.0f);  // an activation of 0.75
  weights.hidden_outputs[0][5] = std::log(4.0f) / 0.75f;
  const Scores scores = complete_scores({.tone = kNeutralTone, .keyword = kClearYes});
  CHECK_EQ(decide(weights, scores, kUnprompted).probabilities[kPositive], doctest::Approx(0.8));
}

TEST_CASE("extreme weights give probabilities that sum to 1") {
  for (const float weight : {-1e30f, 1e30f}) {
    Weights weights;
    weights.words[0].fill(weight);
    weights.hidden[0].fill(weights.words[0]);
    weights.hidden_outputs[0].fill(weight);
    weights.tone[0].fill(weight);
    const Scores scores{.tone = kMixedTone, .keyword = kClearYes, .correction = kClearNo};
    const LabelValues values = decide(weights, complete_scores(scores), kResponse).probabilities;
    CHECK_EQ(values[kPositive] + values[kNegative] + values[kNeutral], doctest::Approx(1));
  }
}

TEST_CASE("the bundled weights decide the documented cases") {
  const TextScores negative_text{{0, 0.99f}, -0.2f}, other_text{{}, -0.2f};
  const struct {
    std::string name;
    Scores scores;
    Context context;
    Label expected;
  } cases[] = {
      {"a clear yes overrides the tone",
       {.tone = kNegativeTone, .keyword = kClearYes},
       kUnprompted,
       kPositive},
      {"a clear no overrides the tone",
       {.tone = kPositiveTone, .keyword = kClearNo},
       kResponse,
       kNegative},
      {"a correction overrides the first keyword",
       {.tone = kNeutralTone,
        .keyword = KeywordScore{kPositive, 6, 6, false},
        .correction = kClearNo},
       kResponse,
       kNegative},
      {"a weak keyword that continues other speech is ignored",
       {.tone = kNeutralTone, .keyword = KeywordScore{kPositive, -2, -2}},
       kContinuation,
       kNeutral},
      {"tone decides a clip without words", {.tone = kNegativeTone}, kClip, kNegative},
      {"clear text overrides the tone",
       {.tone = kPositiveTone, .text = negative_text},
       kResponse,
       kNegative},
      {"other text is not feedback",
       {.tone = kNeutralTone, .text = other_text},
       kResponse,
       kNeutral},
  };
  for (const auto& row : cases) {
    INFO(row.name);
    CHECK_GT(decide_with_bundled_weights(row.scores, row.context).probabilities[row.expected],
             0.5f);
  }
}

TEST_CASE("with the bundled weights, more evidence or a higher prior never lowers a probability") {
  const auto compute_probability = [](float margin, std::optional<TextScores> text,
                                      const Context& context) {
    const Scores scores{
        .tone = kNeutralTone, .keyword = KeywordScore{kPositive, margin, margin}, .text = text};
    return decide_with_bundled_weights(scores, context).probabilities[kPositive];
  };
  for (const std::optional<TextScores>& text :
       {std::optional<TextScores>(), std::optional(TextScores{{0.3f}, -0.8f})}) {
    CHECK_LT(compute_probability(-2, text, kUnprompted), compute_probability(6, text, kUnprompted));
    for (float margin = -3; margin < 7; margin += 0.5f) {
      const float probability = compute_probability(margin, text, kUnprompted);
      CHECK_LE(probability, compute_probability(margin + 0.5f, text, kUnprompted));
      CHECK_LE(probability, compute_probability(margin, text, kResponse));
      CHECK_GE(probability, compute_probability(margin, text, kContinuation));
    }
  }
}

}  // namespace yeanay::testing::decisions

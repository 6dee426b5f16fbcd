#include <doctest/doctest.h>

#include <cmath>

#include "fixtures.hpp"
#include "probe.hpp"
#include "yeanay/yeanay.h"

namespace yeanay::testing::c {

struct Handles {
  Handles() {
    const std::u8string path = get_fixture_path("default.yeanay").u8string();
    REQUIRE_EQ(yeanay_model_load(reinterpret_cast<const char*>(path.c_str()), &model), YEANAY_OK);
    REQUIRE_EQ(yeanay_stream_new(model, kRate, 1, &stream), YEANAY_OK);
    REQUIRE_EQ(yeanay_event_new(&event_copy), YEANAY_OK);
  }
  ~Handles() {
    yeanay_model_free(model);
    yeanay_model_free(derived_model);
    yeanay_stream_free(stream);
    yeanay_event_free(event_copy);
  }

  yeanay_model *model = nullptr, *derived_model = nullptr;
  yeanay_stream* stream = nullptr;
  yeanay_event* event_copy = nullptr;
  yeanay_events ended{};
};

void check_rejected(yeanay_status status, const char* expected_message) {
  CHECK_EQ(status, YEANAY_REFUSED);
  const std::string message = yeanay_last_error();
  CHECK_MESSAGE(message.find(expected_message) != message.npos, message);
}

void check_events_equal(const yeanay_event* actual, const Event& expected) {
  CHECK_EQ(yeanay_event_start(actual), expected.start);
  CHECK_EQ(yeanay_event_end(actual), expected.end);
  CHECK_EQ(yeanay_event_label(actual), expected.label);
  CHECK_EQ(yeanay_event_leaning(actual), expected.leaning);
  CHECK_EQ(yeanay_event_confidence(actual), expected.confidence);
  CHECK_EQ(yeanay_event_score(actual), expected.score);
  CHECK_EQ(yeanay_event_tone(actual), expected.tone);
  CHECK_EQ(yeanay_event_probability(actual, "neutral"), expected.probabilities["neutral"]);
}

TEST_CASE_FIXTURE(Handles, "the C API classifies, copies events and teaches like the C++ API") {
  const Samples samples = load_speech();
  const Model& reference = get_model("default");
  const auto expected = reference.listen(samples.data(), samples.size(), kRate, 0.99f);
  REQUIRE_EQ(yeanay_stream_set_threshold(stream, 0.99f), YEANAY_OK);
  REQUIRE_EQ(yeanay_stream_push_float(stream, samples.data(), samples.size(), &ended), YEANAY_OK);
  REQUIRE_EQ(ended.count, expected.size());
  for (std::size_t index = 0; index < ended.count; ++index) {
    check_events_equal(yeanay_events_at(ended, index), expected[index]);
  }
  CHECK_FALSE(yeanay_events_at(ended, ended.count));
  CHECK_EQ(calls_during([&] { yeanay_event_copy(ended.first, event_copy); }).allocations, 0);

  REQUIRE_EQ(yeanay_stream_teach(stream, event_copy, "puzzled"), YEANAY_OK);
  REQUIRE_EQ(yeanay_stream_model(stream, &derived_model), YEANAY_OK);
  REQUIRE_EQ(yeanay_model_label_count(derived_model), 4);
  CHECK_EQ(yeanay_model_label(derived_model, 3), std::string("puzzled"));
  CHECK_FALSE(yeanay_model_label(derived_model, 4));
  REQUIRE_EQ(yeanay_model_classify(derived_model, samples.data(), 2 * kRate, kRate, event_copy),
             YEANAY_OK);
  check_events_equal(
      event_copy,
      reference.teach(expected[0], "puzzled").classify(samples.data(), 2 * kRate, kRate));
}

TEST_CASE_FIXTURE(Handles, "the C API detects phrases and reports the response window outcome") {
  const Samples samples = load_phrases();
  int reward = 9;
  REQUIRE_EQ(yeanay_stream_expect(stream, 2), YEANAY_OK);
  CHECK_FALSE(yeanay_stream_outcome(stream, &reward));
  REQUIRE_EQ(yeanay_stream_push_float(stream, samples.data(), samples.size(), &ended), YEANAY_OK);
  REQUIRE_EQ(ended.count, 2);
  const yeanay_event *first = yeanay_events_at(ended, 0), *later = yeanay_events_at(ended, 1);
  REQUIRE(yeanay_event_phrase(first));
  CHECK_EQ(yeanay_event_phrase(first), std::string("good job"));
  CHECK_UNARY(yeanay_event_answer(first));
  CHECK_EQ(yeanay_event_reward(later), -1);
  CHECK_FALSE(yeanay_event_answer(later));
  CHECK_UNARY(yeanay_stream_outcome(stream, &reward));
  CHECK_EQ(reward, 1);
  check_rejected(yeanay_stream_expect(stream, NAN), "seconds");
  check_rejected(yeanay_stream_set_mute_tail(stream, -1), "seconds");

  const yeanay_phrase custom_phrases[] = {{"negative", "good job"}, {"positive", "nein /naɪn/"}};
  REQUIRE_EQ(yeanay_model_with_phrases(model, custom_phrases, 2, &derived_model), YEANAY_OK);
  REQUIRE_EQ(yeanay_model_phrase_count(derived_model), 2);
  CHECK_EQ(yeanay_model_phrase(derived_model, 1).text, std::string("nein"));
  CHECK_FALSE(yeanay_model_phrase(derived_model, 2).text);
  REQUIRE_EQ(yeanay_model_classify(derived_model, samples.data(), 2 * kRate, kRate, event_copy),
             YEANAY_OK);
  CHECK_EQ(yeanay_event_reward(event_copy), -1);
  yeanay_model* unused_model;
  check_rejected(yeanay_model_with_language(model, "xx", &unused_model), "de, en, es, fr, ja, zh");
}

TEST_CASE_FIXTURE(Handles, "the C API reports the outcome of each overlapping response window") {
  const Samples samples = load_phrases();
  const double first_end =
      get_model("default").listen(samples.data(), samples.size(), kRate).at(0).end;
  const std::size_t split = std::size_t(first_end * kRate) - kRate / 10;
  uint64_t first_id = 0, second_id = 0;
  int reward = 9;
  REQUIRE_EQ(yeanay_stream_expect_window(stream, 10, &first_id), YEANAY_OK);
  yeanay_stream_push_float(stream, samples.data(), split, &ended);
  REQUIRE_EQ(yeanay_stream_expect_window(stream, 10, &second_id), YEANAY_OK);
  CHECK_FALSE(yeanay_stream_window_outcome(stream, first_id, nullptr));
  yeanay_stream_push_float(stream, &samples[split], samples.size() - split, &ended);
  CHECK_UNARY(yeanay_stream_window_outcome(stream, first_id, &reward) && reward == 1);
  CHECK_UNARY(yeanay_stream_window_outcome(stream, second_id, &reward) && reward == -1);
  check_rejected(yeanay_stream_expect_window(stream, -1, &first_id), "seconds");
  CHECK_EQ(first_id, 0);
}

TEST_CASE_FIXTURE(Handles, "the C API classifies text") {
  const char* const text = "no, not that one";
  CHECK_FALSE(yeanay_event_transcript(event_copy));
  REQUIRE_EQ(yeanay_model_classify_text(model, text, event_copy), YEANAY_OK);
  CHECK_EQ(yeanay_event_reward(event_copy), -1);
  CHECK_EQ(yeanay_event_transcript(event_copy), std::string(text));
  check_rejected(yeanay_model_classify_text(model, nullptr, event_copy), "'text' is null");
  check_rejected(yeanay_model_classify_text(model, std::string(4096, 'a').c_str(), event_copy),
                 "4095");
}

TEST_CASE_FIXTURE(Handles, "the C API transcribes like the C++ API, in both stream modes") {
  const Samples samples = load_phrases();
  const Model& reference = get_transcribing_model();
  yeanay_transcriber* transcriber;
  check_rejected(yeanay_transcriber_load("absent", &transcriber), "absent");
  const std::string directory = storage::to_utf8(get_fixture_path("transcriber"));
  REQUIRE_EQ(yeanay_transcriber_load(directory.c_str(), &transcriber), YEANAY_OK);
  CHECK_EQ(yeanay_transcriber_name(transcriber), std::string("random"));
  REQUIRE_EQ(yeanay_transcriber_language_count(transcriber), 2);
  CHECK_EQ(yeanay_transcriber_language(transcriber, 0), std::string("de"));
  CHECK_FALSE(yeanay_transcriber_language(transcriber, 2));

  char* text;
  REQUIRE_EQ(
      yeanay_transcriber_transcribe(transcriber, samples.data(), 2 * kRate, kRate, "de", &text),
      YEANAY_OK);
  CHECK_NE(std::string(text), "");
  CHECK_EQ(text, reference.transcriber()->transcribe(samples.data(), 2 * kRate, kRate, "de"));
  yeanay_text_free(text);
  check_rejected(
      yeanay_transcriber_transcribe(transcriber, samples.data(), kRate, kRate, "fr", &text),
      "de, en");
  CHECK_FALSE(text);

  REQUIRE_EQ(yeanay_model_with_transcriber(model, transcriber, &derived_model), YEANAY_OK);
  yeanay_transcriber_free(transcriber);
  CHECK_UNARY(yeanay_model_has_transcriber(derived_model));
  CHECK_EQ(yeanay_model_language(derived_model), std::string("en"));
  const auto expected = reference.listen(samples.data(), samples.size(), kRate);
  for (const yeanay_stream_mode mode : {YEANAY_BLOCKING, YEANAY_REAL_TIME}) {
    yeanay_stream_free(stream);
    REQUIRE_EQ(yeanay_stream_new_with_mode(derived_model, kRate, 1, mode, &stream), YEANAY_OK);
    std::size_t event_count = 0;
    const auto check_ended = [&] {
      for (std::size_t index = 0; index < ended.count; ++index) {
        const yeanay_event* event = yeanay_events_at(ended, index);
        check_events_equal(event, expected.at(event_count));
        REQUIRE(yeanay_event_transcript(event));
        CHECK_EQ(yeanay_event_transcript(event), expected[event_count++].transcript);
      }
    };
    yeanay_stream_push_float(stream, samples.data(), samples.size(), &ended);
    check_ended();
    if (mode == YEANAY_BLOCKING) CHECK_EQ(event_count, 2);
    yeanay_stream_finish(stream, &ended);
    check_ended();
    CHECK_EQ(event_count, 2);
    CHECK_EQ(yeanay_stream_overload_count(stream), 0);
  }
  yeanay_model_free(model);
  REQUIRE_EQ(yeanay_model_with_transcriber(derived_model, nullptr, &model), YEANAY_OK);
  CHECK_FALSE(yeanay_model_has_transcriber(model));
}

TEST_CASE_FIXTURE(Handles, "the C API normalises names, and reports conflicts and near misses") {
  const Samples samples = load_phrases();
  REQUIRE_EQ(yeanay_model_classify(model, samples.data(), 2 * kRate, kRate, event_copy), YEANAY_OK);
  const auto enroll = [&](const char* label) {
    return yeanay_model_teach_speaker(model, event_copy, label, "Anna ", &derived_model);
  };
  check_rejected(enroll("negtive"), "nearly equals");
  CHECK_FALSE(yeanay_model_conflict(model));
  REQUIRE_EQ(enroll("Negative"), YEANAY_OK);
  CHECK_EQ(yeanay_model_speaker(derived_model, 0), std::string("Anna"));
  REQUIRE(yeanay_model_conflict(derived_model));
  CHECK(std::string(yeanay_model_conflict(derived_model))
            .starts_with("'good job' was taught as negative"));
}

TEST_CASE_FIXTURE(Handles, "the C API enrolls, identifies and removes a speaker") {
  const Samples samples = load_phrases();
  REQUIRE_EQ(yeanay_model_classify(model, samples.data(), 2 * kRate, kRate, event_copy), YEANAY_OK);
  CHECK_FALSE(yeanay_event_speaker(event_copy));
  check_rejected(yeanay_stream_teach_speaker(stream, event_copy, "positive", ""), "name");
  REQUIRE_EQ(yeanay_model_teach_speaker(model, event_copy, "positive", "anna", &derived_model),
             YEANAY_OK);
  CHECK_EQ(yeanay_model_speaker(derived_model, 0), std::string("anna"));
  CHECK_FALSE(yeanay_model_speaker(derived_model, 1));
  REQUIRE_EQ(yeanay_model_classify(derived_model, samples.data(), 2 * kRate, kRate, event_copy),
             YEANAY_OK);
  REQUIRE(yeanay_event_speaker(event_copy));
  CHECK_EQ(yeanay_event_speaker(event_copy), std::string("anna"));
  yeanay_model_free(model);
  REQUIRE_EQ(yeanay_model_forget(derived_model, "anna", &model), YEANAY_OK);
  CHECK_EQ(yeanay_model_speaker_count(model), 0);
}

TEST_CASE_FIXTURE(Handles, "the C API reports a stop early, or with its utterance") {
  const yeanay_phrase phrase{"stop", "good job"};
  REQUIRE_EQ(yeanay_model_with_phrases(model, &phrase, 1, &derived_model), YEANAY_OK);
  yeanay_stream_use(stream, derived_model);
  const Samples samples = load_phrases();
  yeanay_stream_push_float(stream, samples.data(), 2 * kRate, &ended);
  REQUIRE_EQ(ended.count, 2);
  CHECK_UNARY(yeanay_event_is_stop(ended.first) && !yeanay_event_is_final(ended.first));
  CHECK_GT(yeanay_event_stop_probability(ended.first), yeanay_stream_stop_threshold(stream));
  CHECK_FALSE(yeanay_event_is_stop(yeanay_events_at(ended, 1)));
  CHECK_EQ(yeanay_stream_teach(stream, ended.first, "negative"), YEANAY_OK);

  yeanay_stream_set_early_stop(stream, false);
  CHECK_FALSE(yeanay_stream_early_stop(stream));
  for (const float threshold : {NAN, 1.0f}) {
    yeanay_stream_set_stop_threshold(stream, threshold);
    yeanay_stream_push_float(stream, samples.data(), 2 * kRate, &ended);
    REQUIRE_EQ(ended.count, 1);
    CHECK_EQ(yeanay_event_is_stop(ended.first), threshold != 1);
  }
  check_rejected(yeanay_stream_set_stop_threshold(stream, -1), "stop_threshold");
}

TEST_CASE_FIXTURE(Handles, "the C API mutes, skips and swaps models") {
  const Samples samples = load_speech();
  yeanay_stream_set_muted(stream, true);
  CHECK_UNARY(yeanay_stream_muted(stream));
  yeanay_stream_push_float(stream, samples.data(), 3 * kRate, &ended);
  CHECK_EQ(ended.count, 0);
  yeanay_stream_set_muted(stream, false);
  yeanay_stream_skip(stream, kRate, &ended);
  CHECK_EQ(yeanay_stream_time(stream), 4);
  for (std::size_t index = 0; index < samples.size() && !yeanay_stream_speaking(stream);
       index += 160) {
    yeanay_stream_push_float(stream, &samples[index], 160, &ended);
  }
  yeanay_stream_finish(stream, &ended);
  REQUIRE_EQ(ended.count, 1);
  REQUIRE_EQ(yeanay_model_teach(model, ended.first, "negative", &derived_model), YEANAY_OK);
  CHECK_EQ(yeanay_stream_use(stream, derived_model), YEANAY_OK);
  yeanay_model_free(derived_model);
  yeanay_stream_model(stream, &derived_model);
  CHECK_EQ(yeanay_model_lessons(derived_model), yeanay_model_lessons(model) + 1);
}

TEST_CASE_FIXTURE(Handles, "the C API returns a status and a message instead of throwing") {
  derived_model = model;
  check_rejected(yeanay_model_load("absent.yeanay", &derived_model), "absent.yeanay");
  REQUIRE_FALSE(derived_model);
  check_rejected(yeanay_model_load(nullptr, &derived_model), "'path' is null");
  check_rejected(yeanay_model_from_bytes("text", 4, &derived_model), "not a yeanay model");
  check_rejected(yeanay_model_save(model, "absent/model.yeanay"), "cannot write");
  check_rejected(yeanay_stream_new(model, kRate, 1, nullptr), "is null");
  check_rejected(yeanay_stream_finish(nullptr, &ended), "'stream' is null");
  check_rejected(yeanay_stream_set_threshold(stream, 2), "threshold");
  check_rejected(yeanay_stream_teach(stream, event_copy, "positive"), "without speech");
  const float nan_sample = NAN;
  ended.count = 1;
  check_rejected(yeanay_stream_push_float(stream, &nan_sample, 1, &ended), "NaN");
  CHECK_EQ(ended.count, 0);
}

}  // namespace yeanay::testing::c

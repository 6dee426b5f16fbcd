#include <doctest/doctest.h>

#include <cmath>
#include <fstream>

#include "fixtures.hpp"

namespace yeanay::testing::streams {

void check_events_equal(const std::vector<Event>& actual, const std::vector<Event>& expected,
                        double delay = 0) {
  REQUIRE_GT(expected.size(), 0);
  REQUIRE_EQ(actual.size(), expected.size());
  for (std::size_t index = 0; index < actual.size(); ++index) {
    CHECK_LT(std::abs(actual[index].start - delay - expected[index].start), 1e-6);
    CHECK_LT(std::abs(actual[index].end - delay - expected[index].end), 1e-6);
    CHECK_EQ(actual[index].score, expected[index].score);
  }
}

Samples load_first_seconds(int rate = kRate) {
  Samples samples = load_speech(rate);
  samples.resize(3 * rate);
  return samples;
}

std::vector<Event> run_new_stream(const Model& model, const Samples& samples, int rate = kRate) {
  Stream stream(model, rate);
  return push_chunks(stream, samples, samples.size());
}

/// Pushes audio until the first utterance is in progress.
void start_speaking(Stream& stream) {
  const Samples samples = load_first_seconds();
  for (std::size_t index = 0; !stream.speaking(); index += 160) {
    REQUIRE_LT(index, samples.size());
    REQUIRE_UNARY(stream.push(&samples[index], 160).empty());
  }
}

TEST_CASE("both presets give the same events as in Python") {
  for (const std::string preset : kPresets) {
    std::ifstream expected(get_fixture_path(preset + ".events"));
    const Samples samples = load_speech();
    const auto events = get_model(preset).listen(samples.data(), samples.size(), kRate);
    REQUIRE_GE(events.size(), 4);
    double start, end, score, max_difference = 0;
    for (const Event& event : events) {
      REQUIRE_UNARY(bool(expected >> start >> end >> score));
      CHECK_LT(std::abs(event.start - start) + std::abs(event.end - end), 1e-9);
      // A difference in the last bit can change an input's quantisation, to which a weak keyword is
      // sensitive.
      CHECK_LT(std::abs(event.score - score), event.phrase.empty() ? 5e-3 : 0.1);
      max_difference = std::max(max_difference, std::abs(event.score - score));
    }
    CHECK_FALSE(bool(expected >> start));
    MESSAGE(preset, ": ", events.size(), " scores differ by at most ", max_difference);
  }
}

TEST_CASE("events do not depend on the chunk size") {
  for (const char* preset : kPresets) {
    for (const int rate : {16000, 44100}) {
      const Samples samples = load_first_seconds(rate);
      const auto expected = run_new_stream(get_model(preset), samples, rate);
      for (const std::size_t chunk : {7, 1001}) {
        Stream stream(get_model(preset), rate);
        check_events_equal(push_chunks(stream, samples, chunk), expected);
      }
    }
  }
}

TEST_CASE(
    "events do not depend on the chunk size at unusual rates, when the audio ends in speech") {
  const Model model = with_vad_always_on(get_model("default"));
  for (const int rate : {8000, 8001, 11025, 191999, 192000}) {
    Samples samples(rate / 4 + 3);
    for (std::size_t index = 0; index < samples.size(); ++index)
      samples[index] = 0.5f * std::sin(0.1f * index);
    Stream stream(model, rate);
    push_chunks(stream, samples, 333);
    const Events ended = stream.finish();
    check_events_equal({ended.begin(), ended.end()},
                       model.listen(samples.data(), samples.size(), rate));
  }
}

TEST_CASE("interleaved int16 is averaged over its channels") {
  Samples mean = load_first_seconds();
  std::vector<std::int16_t> stereo;
  for (float& sample : mean) {
    const auto left = std::int16_t(sample * 30000), right = std::int16_t(sample * -9000);
    stereo.insert(stereo.end(), {left, right});
    sample = (left + right) / 65536.0f;
  }
  Stream stream(get_model("default"), kRate, 2);
  const Events events = stream.push(stereo.data(), mean.size());
  check_events_equal({events.begin(), events.end()}, run_new_stream(get_model("default"), mean));
}

TEST_CASE("a label arrives within 450 ms of audio after its utterance") {
  Stream stream(get_model("default"), kRate);
  int events = 0;
  push_chunks(stream, load_speech(), 160, [&](const Event& event) {
    ++events;
    CHECK_LE(stream.time() - event.end, 0.45);
  });
  CHECK_GE(events, 4);
}

TEST_CASE("an interruption ends the utterance, and later times stay on the clock") {
  const Model& model = get_model("default");
  Stream stream(model, kRate);
  stream.set_mute_tail(0);
  start_speaking(stream);
  const double before = stream.time();
  std::uint64_t gap_frames = 1234;
  Samples chunk(gap_frames, 0.1f);
  Events ended(nullptr, 0);
  SUBCASE("a gap past 2^32 samples") { ended = stream.skip(gap_frames += std::uint64_t(1) << 33); }
  SUBCASE("finishing") {
    ended = stream.finish();
    gap_frames = 0;
  }
  SUBCASE("a mute") {
    stream.set_muted(true);
    CHECK_FALSE(stream.speaking());
    chunk = load_first_seconds();
    ended = stream.push(chunk.data(), gap_frames = chunk.size());
    stream.set_muted(false);
  }
  SUBCASE("a mute between two pushes") {
    stream.set_muted(true);
    stream.set_muted(false);
    ended = stream.push(chunk.data(), gap_frames = 0);
  }
  SUBCASE("a chunk with NaN") {
    chunk.back() = NAN;
    CHECK_THROWS_AS(stream.push(chunk.data(), gap_frames), Error);
    CHECK_FALSE(stream.speaking());
    ended = stream.push(chunk.data(), 0);
  }
  REQUIRE_EQ(ended.size(), 1);
  CHECK_LE(ended[0].end, before);
  CHECK_FALSE(stream.speaking());
  const double resumed = before + double(gap_frames) / kRate;
  CHECK_LT(std::abs(stream.time() - resumed), 1e-9);
  // Without a pause, the next utterance would count as a continuation of the interrupted one.
  Samples samples = load_first_seconds();
  samples.insert(samples.begin(), kRate / 2, 0.0f);
  check_events_equal(push_chunks(stream, samples), run_new_stream(model, samples), resumed);
}

TEST_CASE("a gap of 0 frames has no effect, and a negative gap is rejected") {
  Stream stream(get_model("default"), kRate);
  start_speaking(stream);
  CHECK_UNARY(stream.skip(0).empty());
  CHECK_THROWS_AS(stream.skip(std::uint64_t(-160)), Error);
  CHECK_UNARY(stream.speaking());
}

TEST_CASE("no event ends after the audio") {
  const Model model = with_vad_always_on(get_model("paper"));
  const Samples samples(3920, 0.1f);
  CHECK_EQ(model.listen(samples.data(), samples.size(), kRate).at(0).end, 3920.0 / kRate);
  CHECK_EQ(model.classify(samples.data(), samples.size(), kRate).end, 3920.0 / kRate);
}

TEST_CASE("an event is teachable after its stream is destroyed, and the lesson is saved") {
  for (const char* preset : kPresets) {
    const Model& model = get_model(preset);
    const Event event = run_new_stream(model, load_first_seconds()).at(0);
    const std::string label = event.leaning == "positive" ? "negative" : "positive";
    const float original_score = model.classify(event).score;
    Stream stream(model, kRate);
    for (int lesson = 0; lesson < 3; ++lesson) stream.teach(event, label);
    const auto after = push_chunks(stream, load_first_seconds());
    CHECK_GT(after.at(0).probabilities[label], event.probabilities[label]);
    CHECK_EQ(model.classify(event).score, original_score);
    check_events_equal(
        run_new_stream(Model::from_bytes(stream.model().to_bytes()), load_first_seconds()), after);
  }
}

TEST_CASE("a new model applies from the next utterance") {
  Stream stream(get_model("default"), kRate);
  start_speaking(stream);
  stream.use(get_model("paper"));
  const Event open_utterance = stream.finish()[0];
  CHECK_NOTHROW(get_model("default").classify(open_utterance));
  CHECK_THROWS_AS(stream.teach(open_utterance, "positive"), Error);
  const double delay = stream.time();
  check_events_equal(push_chunks(stream, load_first_seconds()),
                     run_new_stream(get_model("paper"), load_first_seconds()), delay);
}

TEST_CASE("invalid arguments throw an Error") {
  const Model& model = get_model("default");
  CHECK_THROWS_AS(Stream(model, 7999), Error);
  CHECK_THROWS_AS(Stream(model, kRate, 0), Error);
  CHECK_THROWS_AS(model.classify(nullptr, 1, kRate), Error);
  Stream stream(model, kRate);
  CHECK_THROWS_AS(stream.push(static_cast<const float*>(nullptr), 1), Error);
  CHECK_THROWS_AS(stream.set_threshold(1.5f), Error);
  CHECK_THROWS_AS(stream.teach(Event(), "positive"), Error);
}

}  // namespace yeanay::testing::streams

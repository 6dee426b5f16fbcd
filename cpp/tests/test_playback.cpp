// Playback through the C++ and C interfaces.
#include <doctest/doctest.h>

#include "fixtures.hpp"
#include "yeanay/yeanay.h"

namespace yeanay::testing::playback {

using Pcm = std::vector<std::int16_t>;

/// "Good job!" over the echo of a second of noise, which is delayed by 50 ms.
struct Scene {
  Scene() {
    const Samples speech = load_phrases();
    std::uint32_t state = 1;
    for (int index = 0; index < kSize; ++index) {
      state = state * 1664525 + 1013904223;
      playback.push_back(index < kRate ? std::int16_t(state >> 16) / 64 : 0);
      microphone.push_back(std::int16_t(16384 * speech[index]) +
                           (index >= kRate / 20 ? playback[index - kRate / 20] / 2 : 0));
    }
  }

  static constexpr int kSize = 2 * kRate;
  Pcm microphone, playback;
};

TEST_CASE("inline, queued and interleaved playback give the same event in C++ and C") {
  const Scene scene;
  const auto to_floats = [](const Pcm& samples) {
    Samples floats;
    for (const std::int16_t sample : samples) floats.push_back(sample / 32768.0f);
    return floats;
  };
  const Samples microphone = to_floats(scene.microphone), playback = to_floats(scene.playback);
  const Model& model = get_model("default");
  const float expected_score =
      model.listen(microphone.data(), playback.data(), Scene::kSize, kRate).at(0).score;

  const std::string bytes = model.to_bytes();
  yeanay_model* c_model = nullptr;
  REQUIRE_EQ(yeanay_model_from_bytes(bytes.data(), bytes.size(), &c_model), YEANAY_OK);
  for (int form = 0; form < 3; ++form) {
    yeanay_stream* stream = nullptr;
    yeanay_events ended{};
    REQUIRE_EQ(yeanay_stream_new(c_model, kRate, form == 2 ? 2 : 1, &stream), YEANAY_OK);
    if (form == 0) {
      CHECK_EQ(yeanay_stream_set_playback_channel(stream, 1), YEANAY_REFUSED);
      yeanay_stream_push_int16_with_playback(stream, scene.microphone.data(), scene.playback.data(),
                                             Scene::kSize, &ended);
    } else if (form == 1) {
      double time = -1;
      yeanay_stream_push_playback_float(stream, microphone.data(), kRate, 8000, nullptr);
      yeanay_stream_clear_playback(stream, nullptr);
      yeanay_stream_push_playback_int16(stream, scene.playback.data(), Scene::kSize, kRate, &time);
      CHECK_EQ(time, 0);
      CHECK_EQ(yeanay_stream_queued_playback_seconds(stream), 2);
      yeanay_stream_push_float(stream, microphone.data(), Scene::kSize, &ended);
    } else {
      Pcm interleaved;
      for (int index = 0; index < Scene::kSize; ++index) {
        interleaved.insert(interleaved.end(), {scene.playback[index], scene.microphone[index]});
      }
      CHECK_EQ(yeanay_stream_set_playback_channel(stream, 3), YEANAY_REFUSED);
      yeanay_stream_set_playback_channel(stream, 1);
      yeanay_stream_push_int16(stream, interleaved.data(), Scene::kSize, &ended);
    }
    REQUIRE_EQ(ended.count, 1);
    CHECK_EQ(yeanay_event_score(ended.first), expected_score);
    yeanay_stream_free(stream);
  }
  yeanay_model_free(c_model);
  CHECK_NE(model.listen(microphone.data(), Scene::kSize, kRate).at(0).score, expected_score);
}

}  // namespace yeanay::testing::playback

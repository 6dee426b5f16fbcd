// The echo canceller on every platform. tests/echo covers its behaviour with speech and rooms.
#include <doctest/doctest.h>

#include <cmath>
#include <random>
#include <vector>

#include "echo/echo_canceller.hpp"
#include "kernels/kernels.hpp"
#include "probe.hpp"

namespace yeanay::testing::cancellation {

using echo::EchoCanceller;
using Signal = std::vector<float>;

constexpr std::size_t kLength = 24000, kDelay = 1500;

/// Noise, and its echo with one reflection.
struct Scene {
  Scene() {
    std::minstd_rand random(1);
    float previous = 0;
    for (std::size_t index = 0; index < kLength; ++index) {
      previous = playback[index] = 0.8f * previous + (float(random() % 2001) - 1000) / 1e4f;
      if (index >= kDelay) microphone[index] = 0.5f * playback[index - kDelay];
      if (index >= kDelay + 300) microphone[index] -= 0.2f * playback[index - kDelay - 300];
    }
  }

  Signal playback = Signal(kLength), microphone = Signal(kLength);
};

/// Also checks the latency, and that the canceller does not allocate.
Signal cancel(const Scene& scene, std::size_t chunk_size) {
  const kernels::FlushDenormals flush;
  kernels::active();
  EchoCanceller canceller;
  Signal output(kLength);
  std::size_t output_count = 0, max_latency = 0;
  const auto sink = [&](std::span<const float> chunk) {
    for (const float sample : chunk) output.at(output_count++) = sample;
  };
  const CallCounts calls = calls_during([&] {
    for (std::size_t offset = 0; offset < kLength; offset += chunk_size) {
      const std::size_t count = std::min(chunk_size, kLength - offset);
      canceller.push({&scene.microphone[offset], count}, {&scene.playback[offset], count}, sink);
      max_latency = std::max(max_latency, offset + count - output_count);
    }
    canceller.flush(sink);
    canceller.skip(std::uint64_t(1) << 62);
  });
  CHECK_EQ(calls.allocations + calls.frees + calls.locks, 0);
  CHECK_EQ(output_count, kLength);
  CHECK_LE(max_latency, EchoCanceller::kMaxLatency);
  return output;
}

double compute_tail_db(const Signal& samples) {
  double energy = 0;
  for (std::size_t index = kLength - 4000; index < kLength; ++index) {
    energy += samples[index] * samples[index];
  }
  return 10 * std::log10(energy);
}

TEST_CASE("the echo canceller removes an echo, with the same output for any chunk size") {
  const Scene scene;
  const Signal output = cancel(scene, 7);
  CHECK_LT(compute_tail_db(output), compute_tail_db(scene.microphone) - 30);
  CHECK(output == cancel(scene, kLength));
}

}  // namespace yeanay::testing::cancellation

// Validates interleaved float or int16 samples, and converts them to mono floats.
#pragma once

#include <cstdint>
#include <span>
#include <type_traits>

#include "base/make_error.hpp"
#include "kernels/kernels.hpp"

namespace yeanay::signal {

inline constexpr int kMaxChannels = 64;
inline constexpr char kInvalidSamplesMessage[] =
    "the audio contains NaN, infinite or out-of-range samples; samples must be in [-1e10, 1e10]";

inline void check_channel_count(std::int64_t channel_count) {
  if (channel_count < 1 || channel_count > kMaxChannels) {
    throw make_error("the audio has ", channel_count, " channels, expected 1 to ", kMaxChannels,
                     "; an array's shape must be (samples, channels)");
  }
}

/// Returns whether the samples are finite and small enough that their power spectrum is finite.
inline bool are_samples_valid(std::span<const float> samples) {
  return kernels::active().bounded(samples.data(), samples.size(), 1e10f);
}
inline bool are_samples_valid(std::span<const std::int16_t>) { return true; }

/// Averages interleaved channels into `mono`, and scales int16 samples to [-1, 1).
template <class Sample>
void downmix(std::span<const Sample> samples, int channel_count, float* mono) {
  const std::size_t frame_count = samples.size() / channel_count;
  const float scale = (std::is_integral_v<Sample> ? 1.0f / 32768 : 1.0f) / channel_count;
  const auto mix = [&](int count) {
    for (std::size_t frame = 0; frame < frame_count; ++frame) {
      float sum = 0;
      for (int channel = 0; channel < count; ++channel) sum += samples[frame * count + channel];
      mono[frame] = scale * sum;
    }
  };
  // A constant channel count lets the compiler vectorise the loop.
  channel_count == 1 ? mix(1) : channel_count == 2 ? mix(2) : mix(channel_count);
}

}  // namespace yeanay::signal

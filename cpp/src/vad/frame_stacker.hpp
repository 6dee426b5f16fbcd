#pragma once

#include <algorithm>

#include "neural/network.hpp"
#include "signal/level_normalizer.hpp"
#include "vad/utterance.hpp"

namespace yeanay::vad {

/// Stacks pairs of 20 ms VAD frames into the 40 ms input frames of an utterance-level network.
/// Levels are normalised within the utterance.
class FrameStacker {
 public:
  static constexpr int kVadFrameWidth = Frame::kFeatureFrames * signal::LevelNormalizer::kWidth;
  static constexpr int kWidth = 2 * kVadFrameWidth;

  /// Returns true if `frame` completed an input frame, which is then queued in `network`.
  bool accept_frame(const Frame& frame, neural::StreamingNetwork& network) {
    float* const input =
        has_first_half_ ? network.next_input() + kVadFrameWidth : first_half_.data();
    for (int index = 0; index < Frame::kFeatureFrames; ++index) {
      normalizer_.compute(frame.features[index].data(),
                          input + index * signal::LevelNormalizer::kWidth);
    }
    has_first_half_ = !has_first_half_;
    if (has_first_half_) return false;
    std::copy(first_half_.begin(), first_half_.end(), network.next_input());
    network.enqueue();
    return true;
  }

  void reset() {
    normalizer_.reset();
    has_first_half_ = false;
  }

 private:
  signal::LevelNormalizer normalizer_;
  std::array<float, kVadFrameWidth> first_half_;
  bool has_first_half_ = false;
};

}  // namespace yeanay::vad

// Dynamic time warping (DTW) of phone posteriorgrams. Unlike a decoded phone sequence, a
// posteriorgram keeps the competing phones, which recur when a speaker repeats a word.
#pragma once

#include "kws/ctc_alignment.hpp"

namespace yeanay::kws {

/// The length limit of a template: 2 s of speech plus context.
inline constexpr int kMaxTemplateFrames = 58;

/// One unit-length row per frame, so that inner products are cosine similarities.
struct Posteriorgram {
  /// frame_count is 0 if the utterance exceeds kMaxTemplateFrames.
  explicit Posteriorgram(const PhonePosteriors& posteriors);

  /// Returns the mean cosine distance along the best path, in [0, 2]. `other` holds the rows of
  /// another posteriorgram.
  float compute_dtw_distance(std::span<const float> other) const;

  int frame_count = 0, width;
  std::array<float, kMaxTemplateFrames * kMaxPhones> rows;
};

}  // namespace yeanay::kws

#include "kws/dtw.hpp"

#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

namespace yeanay::kws {
namespace {

constexpr int kSkippedFrames = 4;  // leading context, where the network emits no phone yet
constexpr float kExponent = 0.3f;  // compresses posteriors, so that weak phones count too
constexpr float kMaxDistance = 2;
// CTC spikes shift by about one frame between repetitions, so rows are smoothed over time.
constexpr float kNeighbourWeight = 0.5f;

void normalise(std::span<float> row) {
  const float norm = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 1e-20f));
  for (float& value : row) value /= norm;
}

}  // namespace

Posteriorgram::Posteriorgram(const PhonePosteriors& posteriors)
    : width(kernels::round_up_to_lanes(posteriors.phone_count())) {
  if (posteriors.frame_count() - kSkippedFrames > kMaxTemplateFrames) return;
  frame_count = std::max(posteriors.frame_count() - kSkippedFrames, 0);
  std::fill_n(rows.begin(), frame_count * width, 0.0f);
  const int count = posteriors.phone_count() - 1;  // without the blank
  for (int frame = 0; frame < frame_count; ++frame) {
    const float* const log_posteriors = posteriors.row(frame + kSkippedFrames) + 1;
    std::array<float, kMaxPhones> compressed;
    std::transform(
        log_posteriors, log_posteriors + count, compressed.begin(),
        [](float log_posterior) { return std::exp(kExponent * std::min(log_posterior, 0.0f)); });
    const float mean =
        std::accumulate(compressed.begin(), compressed.begin() + count, 0.0f) / count;
    std::for_each_n(compressed.begin(), count, [&](float& value) { value -= mean; });
    normalise(std::span(compressed).first(count));
    for (int neighbour = std::max(frame - 1, 0); neighbour < std::min(frame + 2, frame_count);
         ++neighbour) {
      const float weight = neighbour == frame ? 1 : kNeighbourWeight;
      for (int index = 0; index < count; ++index) {
        rows[neighbour * width + index] += weight * compressed[index];
      }
    }
  }
  for (int frame = 0; frame < frame_count; ++frame) {
    normalise(std::span(rows).subspan(frame * width, count));
  }
}

// Sakoe and Chiba's symmetric form, with d = 1 - cosine:
//
//   D(i, j) = min(D(i - 1, j) + d, D(i, j - 1) + d, D(i - 1, j - 1) + 2 d)
float Posteriorgram::compute_dtw_distance(std::span<const float> other) const {
  const int other_frame_count = int(other.size()) / width;
  if (frame_count == 0) return kMaxDistance;
  std::array<kernels::Dot, kMaxTemplateFrames> pairs;
  for (int other_frame = 0; other_frame < other_frame_count; ++other_frame) {
    pairs[other_frame] = {0, other_frame * width, width};
  }
  constexpr float kNoPath = std::numeric_limits<float>::infinity();
  std::array<float, kMaxTemplateFrames> cosines, path_costs;
  path_costs.fill(kNoPath);
  for (int frame = 0; frame < frame_count; ++frame) {
    kernels::active().dots(&rows[frame * width], other.data(), pairs.data(), other_frame_count,
                           cosines.data());
    float diagonal = frame == 0 ? 0 : kNoPath, left = kNoPath;
    for (int other_frame = 0; other_frame < other_frame_count; ++other_frame) {
      const float cost = 1 - cosines[other_frame];
      left = cost + std::min({path_costs[other_frame], left, diagonal + cost});
      diagonal = std::exchange(path_costs[other_frame], left);
    }
  }
  return path_costs[other_frame_count - 1] / float(frame_count + other_frame_count);
}

}  // namespace yeanay::kws

#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "kernels/floats.hpp"
#include "kernels/kernels.hpp"

namespace yeanay::neural {

/// Statistics pooling: the mean and standard deviation of each channel over an utterance.
class StatisticsPooling {
 public:
  explicit StatisticsPooling(int width) : sums_(width), squares_(width) {}

  /// Accumulates one frame's values for the channels from `first_channel` on.
  void accumulate(std::span<const float> values, int first_channel) {
    kernels::active().add_moments(values.data(), int(values.size()), &sums_[first_channel],
                                  &squares_[first_channel]);
  }

  /// Writes the means, then the standard deviations, of the `frame_count` accumulated frames.
  void compute_statistics(int frame_count, float* statistics) const {
    const std::size_t width = sums_.size();
    const float scale = 1.0f / std::max(frame_count, 1);
    for (std::size_t channel = 0; channel < width; ++channel) {
      const float mean = statistics[channel] = scale * sums_[channel];
      // The epsilon limits the effect of rounding error on channels with almost no variance.
      statistics[width + channel] =
          std::sqrt(std::abs(scale * squares_[channel] - mean * mean) + 1e-3f);
    }
  }

  void reset() {
    std::fill(sums_.begin(), sums_.end(), 0.0f);
    std::fill(squares_.begin(), squares_.end(), 0.0f);
  }

 private:
  kernels::Floats sums_, squares_;
};

}  // namespace yeanay::neural

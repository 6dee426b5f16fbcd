#pragma once

#include <algorithm>
#include <span>

#include "kernels/floats.hpp"

namespace yeanay::signal {

/// Splits a stream into frames. Frame t is the samples [t * hop, t * hop + window), and `hop` must
/// not exceed `window`. Trailing samples that do not complete a frame are dropped.
class Framer {
 public:
  Framer(int window, int hop) : window_(window), hop_(hop), buffer_(window + 8 * hop) {}

  /// Calls sink(frame) for each frame that these samples complete.
  template <class Sink>
  void push(std::span<const float> samples, Sink&& sink) {
    while (!samples.empty()) {
      if (end_ == buffer_.size()) {
        std::copy(buffer_.begin() + start_, buffer_.end(), buffer_.begin());
        end_ -= start_;
        start_ = 0;
      }
      const std::size_t copy_count = std::min(samples.size(), buffer_.size() - end_);
      std::copy_n(samples.begin(), copy_count, &buffer_[end_]);
      end_ += copy_count;
      samples = samples.subspan(copy_count);
      for (; start_ + window_ <= end_; start_ += hop_) sink(&buffer_[start_]);
    }
  }

  void reset() { start_ = end_ = 0; }

 private:
  std::size_t window_, hop_;
  kernels::Floats buffer_;
  std::size_t start_ = 0, end_ = 0;
};

}  // namespace yeanay::signal

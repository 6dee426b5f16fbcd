#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace yeanay::signal {

/// Appends delta and delta-delta coefficients (regression over +-2 frames) to a stream of rows.
/// Output rows have 3 * `width` values and are delayed by 4 frames. The edges are padded by
/// repeating the first and last rows.
class Deltas {
 public:
  explicit Deltas(int width) : width_(width), ring_buffer_(kTapCount * width), row_(3 * width) {}

  /// Adds a row, and calls sink(output_row) for the row kContext frames earlier, if there is one.
  template <class Sink>
  void push(const float* row, Sink&& sink) {
    std::copy_n(row, width_, &ring_buffer_[row_count_++ % kTapCount * width_]);
    if (row_count_ > kContext) sink(compute_row(row_count_ - 1 - kContext));
  }

  /// Calls sink(output_row) for the delayed rows, and resets the stream.
  template <class Sink>
  void finish(Sink&& sink) {
    for (auto index = std::max<std::int64_t>(row_count_ - kContext, 0); index < row_count_;
         ++index) {
      sink(compute_row(index));
    }
    row_count_ = 0;
  }

 private:
  static constexpr int kContext = 4, kTapCount = 2 * kContext + 1;

  const float* compute_row(std::int64_t index) {
    constexpr float kDeltaTaps[kTapCount] = {0, 0, -0.2f, -0.1f, 0, 0.1f, 0.2f, 0, 0};
    constexpr float kDeltaDeltaTaps[kTapCount] = {0.04f,  0.04f, 0.01f, -0.04f, -0.1f,
                                                  -0.04f, 0.01f, 0.04f, 0.04f};
    float *const delta = &row_[width_], *const delta_delta = &row_[2 * width_];
    std::copy_n(&ring_buffer_[index % kTapCount * width_], width_, row_.begin());
    std::fill_n(delta, 2 * width_, 0.0f);
    for (int tap = 0; tap < kTapCount; ++tap) {
      const auto source_index = std::clamp<std::int64_t>(index + tap - kContext, 0, row_count_ - 1);
      const float* values = &ring_buffer_[source_index % kTapCount * width_];
      for (int column = 0; column < width_; ++column) {
        delta[column] += kDeltaTaps[tap] * values[column];
        delta_delta[column] += kDeltaDeltaTaps[tap] * values[column];
      }
    }
    return row_.data();
  }

  int width_;
  std::vector<float> ring_buffer_, row_;
  std::int64_t row_count_ = 0;
};

}  // namespace yeanay::signal

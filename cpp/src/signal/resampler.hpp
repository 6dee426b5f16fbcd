#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>

#include "kernels/floats.hpp"
#include "signal/constants.hpp"

namespace yeanay::signal {

/// Throws an Error unless `sample_rate` is in [8000, 192000] Hz.
void check_sample_rate(int sample_rate);

/// Resamples a stream to 16 kHz with a polyphase Kaiser filter. The passband ends at 90% of the
/// lower Nyquist frequency, and the stopband (-100 dB) starts at 110%. Output sample n is at time n
/// / 16000 exactly. The edges are padded by repeating the first and last samples, so that a DC
/// offset causes no click.
class Resampler {
 public:
  explicit Resampler(int sample_rate);

  /// Calls sink(chunk), with a std::span<const float>, for the output that these samples complete.
  template <class Sink>
  void push(std::span<const float> samples, Sink&& sink) {
    if (!filter_) return sink(samples);
    for (std::size_t offset = 0; offset < samples.size(); offset += kMaxChunkSize) {
      append(
          samples.subspan(offset, std::min<std::size_t>(kMaxChunkSize, samples.size() - offset)));
      sink(std::span<const float>(output_.data(), resample_buffered()));
    }
  }

  /// Calls `sink` with the remaining output, and resets the stream.
  template <class Sink>
  void finish(Sink&& sink) {
    if (buffered_count_ > 0) sink(std::span<const float>(output_.data(), resample_tail()));
  }

 private:
  struct Filter;
  static constexpr int kMaxChunkSize = 4096;

  void append(std::span<const float> samples);
  std::size_t resample_buffered();
  std::size_t resample_tail();

  std::shared_ptr<const Filter> filter_;  // null at 16 kHz
  kernels::Floats input_, output_, panel_;
  int buffered_count_ = 0;
  // Index of the next output block in the filter's period; it starts at input_[0].
  int block_index_ = 0;
};

}  // namespace yeanay::signal

#pragma once

#include <array>
#include <span>

namespace yeanay::listening {

/// Packet loss concealment for 16 kHz audio: it repeats the last pitch period with a decaying gain.
/// It adds no latency, never allocates, and its output does not depend on the chunk sizes.
class LossConcealer {
 public:
  /// Calls sink(chunk) with the output for received samples. They are unchanged, except for a
  /// cross-fade after a loss.
  template <class Sink>
  void accept_waveform(std::span<const float> samples, Sink&& sink) {
    if (lost_count_ > 0 && !samples.empty()) {
      const std::span<const float> faded = cross_fade(samples);
      samples = samples.subspan(faded.size());
      sink(faded);
    }
    append_history(samples);
    sink(samples);
  }

  /// Calls sink(chunk) with substitutes for `count` lost samples.
  template <class Sink>
  void accept_loss(std::size_t count, Sink&& sink) {
    while (count > 0) {
      const std::span<const float> substitutes = synthesize(count);
      count -= substitutes.size();
      sink(substitutes);
    }
  }

 private:
  // In samples. A period is from 2.5 to 20 ms long, and is matched over the last kMatchLength.
  static constexpr int kMinPeriod = 40, kMaxPeriod = 320, kMatchLength = 160;

  /// These two return the output for as many samples as fit into output_, or into the cross-fade.
  std::span<const float> synthesize(std::size_t count);
  std::span<const float> cross_fade(std::span<const float> samples);

  void extract_period();
  float get_next_substitute();
  void append_history(std::span<const float> samples);

  std::array<float, kMaxPeriod + kMatchLength> history_{};  // the latest output
  std::array<float, kMaxPeriod> period_{}, output_{};
  int period_length_ = 0;
  int lost_count_ = 0;   // substitutes since the loss began; 0 once the cross-fade is complete
  int faded_count_ = 0;  // received samples since the loss ended
};

}  // namespace yeanay::listening

// Acoustic echo cancellation: removes the loudspeaker's sound from the microphone's signal.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

namespace yeanay::echo {

/// An utterance or a stop is the robot's own if its echo fraction exceeds this.
inline constexpr float kMaxEchoFraction = 0.5f;

/// Cancels the echo in mono audio at 16 kHz. Only the constructor allocates, and the chunk sizes
/// never change the result. The caller validates the samples, and holds a kernels::FlushDenormals.
///
/// The clock counts the samples that were pushed or skipped since construction. Output sample n is
/// microphone sample n without its echo, and is emitted at most kMaxLatency samples after it.
/// Until an echo has been detected, the output equals the microphone's signal exactly.
///
/// Each `sink` is called with a std::span<const float> of output, any number of times.
class EchoCanceller {
 public:
  static constexpr int kMaxLatency = 576;
  /// The echo may follow its playback sample by 0 to this many samples.
  static constexpr int kMaxDelay = 15000;

  EchoCanceller();
  ~EchoCanceller();

  /// Processes equal numbers of microphone and playback samples.
  template <class Sink>
  void push(std::span<const float> microphone, std::span<const float> playback, Sink&& sink) {
    process(microphone.size(), microphone, playback, sink);
  }

  /// Processes a gap of `count` lost microphone samples, whose output is zeros. `playback` has
  /// `count` samples, or none if it was lost too.
  template <class Sink>
  void push_gap(std::size_t count, std::span<const float> playback, Sink&& sink) {
    process(count, {}, playback, sink);
  }

  /// Emits all outstanding output. The clock and the echo path are kept, so more input may follow.
  template <class Sink>
  void flush(Sink&& sink) {
    sink(drain());
  }

  /// Advances the clock by `count` samples of both signals, in bounded time and without output.
  /// The echo path is kept. Outstanding output is dropped, so call flush() first.
  void skip(std::uint64_t count);

  /// Returns the estimated fraction, from 0 to 1, of the output's energy in the samples
  /// [first, last) that is residual echo. It covers the last 16 s. Later input can revise it, so
  /// call it when the result is needed.
  float estimate_echo_fraction(std::uint64_t first, std::uint64_t last) const;

 private:
  class Engine;

  template <class Sink>
  void process(std::size_t count, std::span<const float> microphone,
               std::span<const float> playback, Sink& sink) {
    while (count > 0) {
      const std::span<const float> output = consume(count, microphone, playback);
      if (!output.empty()) sink(output);
    }
  }

  /// Removes input up to the end of a block from the arguments, and returns any new output.
  std::span<const float> consume(std::size_t& count, std::span<const float>& microphone,
                                 std::span<const float>& playback);
  std::span<const float> drain();

  std::unique_ptr<Engine> engine_;
};

}  // namespace yeanay::echo

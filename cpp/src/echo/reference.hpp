#pragma once

#include "echo/block.hpp"

namespace yeanay::echo {

/// The limits of a Reference's delay. At the lower one, interpolation needs no future samples.
inline constexpr int kMinReferenceDelay = 17, kMaxReferenceDelay = 16000;

/// The filter's input: the playback as the loudspeaker emits it, on the microphone's clock.
///
/// It delays the playback by a fractional number of samples, and distorts it by a memoryless
/// function. A small Kalman filter estimates the delay, its drift and the function's coefficients
/// from the echo filter's error.
class Reference {
 public:
  /// The spectra of this many blocks are kept. Blocks of a long silence are omitted.
  static constexpr int kHistorySize = 128;

  /// Clears the spectra, and sets the delay so that it drifts to `delay` in `block_count` blocks.
  /// That delay is known to about a sample.
  void restart(double delay, int block_count);
  void clear_spectra();
  /// Clears the spectra and all parameters.
  void reset();
  void copy_parameters(const Reference& other);
  /// Advances the delay's drift by `block_count` blocks.
  void predict(double block_count);
  /// Allows for a change of the echo path, whose delay must not be mistaken for drift.
  void add_delay_variance(double variance) { covariance_[kDelay][kDelay] += variance; }

  /// Appends the spectrum for the microphone's block `block_index`.
  void advance(const FrameTransform& transform, const PlaybackRing& playback,
               std::int64_t block_index);

  /// Corrects the parameters. `echo` is the filter's output, and `precisions` is the inverse of the
  /// expected power of its `error`.
  void update(const FrameTransform& transform, std::span<const kernels::FilterPartition> filter,
              const Bins& echo, const Bins& error, const Powers& precisions);

  double get_delay() const { return state_[kDelay]; }
  /// Whether the input of every partition is silent.
  bool is_silent() const { return silent_count_ > kPartitionCount; }
  const Bins& get_bins(int age) const { return bins_[newest_ - age]; }
  const Powers& get_powers(int age) const { return powers_[newest_ - age]; }

 private:
  static constexpr int kTermCount = 5;
  /// The distortion's gradient uses only these first partitions, which hold most of the echo.
  static constexpr int kGradientPartitions = 4;
  /// The state's indices: the drift in samples per block, the delay, and the coefficients.
  static constexpr int kDrift = 0, kDelay = 1, kFirstTerm = 2, kStateSize = 2 + kTermCount;

  using State = std::array<double, kStateSize>;

  void observe(const State& gradient, double innovation, double noise_variance);
  void interpolate(const PlaybackRing& playback, std::int64_t block_index, Block& out) const;
  void distort(const FrameTransform& transform, Block& samples);

  Ring<Bins, kHistorySize> bins_;
  Ring<Powers, kHistorySize> powers_;
  std::array<Ring<Bins, kGradientPartitions>, kTermCount> term_bins_;
  /// The pre-emphasised frames and the last plain samples: of each term, and then of the sum.
  std::array<Frame, kTermCount + 1> frames_{};
  std::array<float, kTermCount + 1> last_samples_{};
  std::int64_t newest_ = 0;
  int silent_count_ = kPartitionCount + 1;

  float peak_ = 0;  // the largest amplitude, by which the terms are normalised
  /// Running sums that give each term's linear component, which is left to the echo filter.
  std::array<float, kTermCount> term_products_{};
  float sample_energy_ = 0;

  State state_{};
  std::array<State, kStateSize> covariance_{};
};

}  // namespace yeanay::echo

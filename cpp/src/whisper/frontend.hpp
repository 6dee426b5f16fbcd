#pragma once

#include <span>

#include "whisper/config.hpp"
#include "whisper/layers.hpp"

namespace yeanay::whisper {

enum class Level {
  /// Whisper's own levels.
  kAbsolute,
  /// Shifted so that their maximum is constant. Silence then has the same value in every clip,
  /// which the padding cache relies on, and the input's gain has no effect.
  kNormalized,
};

/// Whisper's log mel spectrogram.
class Frontend {
 public:
  Frontend(const storage::Archive& archive, const EncoderConfig& config);

  /// Writes 2 * position_count + 2 rows of mel_bands values to `out`: a row of zeros for the first
  /// convolution's padding, then the frames of the 16 kHz `samples`, continued by silence.
  void compute(std::span<const float> samples, int position_count, Level level, Floats& out,
               Scratch& scratch) const;

 private:
  int band_count_;
  // The windowed Fourier transform of a frame's even and odd parts, and the mel filters.
  FloatLinear cosines_, sines_, filters_;
};

}  // namespace yeanay::whisper

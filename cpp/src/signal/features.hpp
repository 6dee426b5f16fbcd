// Feature extractors. Each compute() converts one frame of window() samples at 16 kHz to a row of
// width() values. Frames must be consecutive and hop() samples apart.
#pragma once

#include <span>
#include <vector>

#include "signal/cepstrum.hpp"
#include "signal/framer.hpp"
#include "signal/mel.hpp"
#include "signal/pitch.hpp"
#include "signal/resampler.hpp"

namespace yeanay::signal {

/// Log energy, pitch, voicing and log mel energies of 25 ms frames every 10 ms: the input of the
/// VAD, the acoustic model and the default preset.
class VoiceFeatures {
 public:
  static constexpr int kBands = 64;
  enum Column { kEnergy, kPitch, kVoicing, kFirstBand, kWidth = kFirstBand + kBands };

  VoiceFeatures();
  static constexpr int window() { return PitchTracker::kWindow; }
  static constexpr int hop() { return PitchTracker::kHop; }
  static constexpr int width() { return kWidth; }
  void compute(const float* frame, float* row);
  void reset() { pitch_.reset(); }

 private:
  Spectrum spectrum_;
  MelBands bands_;
  PitchTracker pitch_;
};

/// The 17 static features of Philippsen et al. (51 with deltas): 85 ms frames with 75% overlap.
class PaperFeatures {
 public:
  static constexpr int kMfccs = 12;
  enum Column {
    kEnergy,
    kPitch,
    kMean,
    kVariance,
    kMaximum,
    kFirstMfcc,
    kWidth = kFirstMfcc + kMfccs
  };

  PaperFeatures();
  static constexpr int window() { return 1360; }
  static constexpr int hop() { return 340; }
  static constexpr int width() { return kWidth; }
  void compute(const float* frame, float* row);

 private:
  Spectrum spectrum_;
  Cepstrum cepstrum_;
  MelCepstrum mfcc_;
};

struct MfccOptions {
  float window_ms = 25, hop_ms = 10;
  int coefficients = 13;
  float preemphasis = 0.97f;
  MelOptions mel;
};

/// MFCCs, including c0, of Hamming-windowed frames. Matches Kaldi without dither or liftering.
class MfccFeatures {
 public:
  explicit MfccFeatures(const MfccOptions& options);
  int window() const { return window_; }
  int hop() const { return hop_; }
  int width() const { return width_; }
  void compute(const float* frame, float* row);

 private:
  int window_, hop_, width_;
  Spectrum spectrum_;
  MelCepstrum mfcc_;
};

/// Resamples a complete recording to 16 kHz and returns its features, [frames][width()].
template <class Features>
std::vector<float> extract_features(Features features, std::span<const float> samples,
                                    int sample_rate) {
  const kernels::FlushDenormals flush;
  Resampler resampler(sample_rate);
  Framer framer(features.window(), features.hop());
  std::vector<float> rows((samples.size() * kSampleRate / sample_rate / features.hop() + 1) *
                          features.width());
  std::size_t value_count = 0;
  const auto process_chunk = [&](std::span<const float> resampled) {
    framer.push(resampled, [&](const float* frame) {
      features.compute(frame, &rows[value_count]);
      value_count += features.width();
    });
  };
  resampler.push(samples, process_chunk);
  resampler.finish(process_chunk);
  rows.resize(value_count);
  return rows;
}

/// Converts `rows`, [frames][width], to [frames][3 * width]: values, deltas and delta-deltas.
std::vector<float> append_deltas(std::span<const float> rows, int width);

}  // namespace yeanay::signal

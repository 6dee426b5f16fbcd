#pragma once

#include "signal/features.hpp"

namespace yeanay::signal {

/// Normalises rows of VoiceFeatures for a network. The outputs lie in about [-1, 1] and are
/// independent of the recording's gain: levels are relative to a decaying peak and a rising noise
/// floor.
class LevelNormalizer {
 public:
  enum Column {
    kBelowPeak,
    kAboveFloor,
    kPeakRise,
    kVoicing,
    kVoiced,
    kLogPitch,
    kPitchDelta,
    kPitchFromMean,
    kFirstBand,
    kWidth = kFirstBand + VoiceFeatures::kBands
  };

  /// The peak decays faster while it exceeds the current energy by more than `headroom_db`, so that
  /// an impulse affects few frames.
  explicit LevelNormalizer(float headroom_db = kUnlimited) : headroom_db_(headroom_db) {}
  static constexpr float kUnlimited = 1000;

  void compute(const float* features, float* row);
  void reset() { *this = LevelNormalizer(headroom_db_); }

 private:
  float headroom_db_;
  bool is_initialized_ = false;
  float peak_ = 0, floor_ = 0;
  float previous_pitch_ = 0, mean_pitch_ = 0, voiced_frame_count_ = 0;
  bool was_voiced_ = false;
};

}  // namespace yeanay::signal

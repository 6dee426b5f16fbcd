// Levels are relative to two envelopes of the frame energy E:
//
//   decay = clamp(kExcessDecay (peak - E - headroom), kMinPeakDecay, kMaxPeakDecay)
//   peak  = max(peak - decay, E)
//   floor = clamp(floor + kFloorRise, peak - kDynamicRange, max(E, peak - kDynamicRange))
//
// Pitch is in octaves relative to kCentrePitchHz. Its mean is the cumulative mean of the first
// kPitchMemoryFrames voiced frames, and an exponential moving average after that.
#include "signal/level_normalizer.hpp"

#include <algorithm>
#include <cmath>

#include "signal/constants.hpp"

namespace yeanay::signal {
namespace {

// Levels are natural logarithms of power. Decay and rise rates are per 10 ms frame.
constexpr float kMinPeakDecay = 0.03f * kLogPowerPerDb, kFloorRise = 0.05f * kLogPowerPerDb;
constexpr float kExcessDecay = 0.05f, kMaxPeakDecay = 0.8f * kLogPowerPerDb;
// Energy is floored at this distance below the peak, which masks quantisation noise in quiet
// recordings.
constexpr float kDynamicRange = 55 * kLogPowerPerDb;
// Below one 16-bit LSB, there is only digital silence and the rounding error of a resampled DC
// offset.
constexpr float kMinEnergy = -105 * kLogPowerPerDb;
// Pitch and voicing are used only if the energy is this far above the dynamic range's lower limit.
constexpr float kAudibleMargin = 10 * kLogPowerPerDb;
constexpr float kCentrePitchHz = 180, kPitchMemoryFrames = 100;

// These scale each column to about [-1, 1]. Changing them invalidates trained models.
constexpr float kEnergyUnit = 4, kRiseUnit = 2, kBandUnit = 3;  // level that maps to 1
constexpr float kMaxRise = 4, kMinBandLevel = -9;               // levels
constexpr float kVoicingLimit = 1.5f;  // Voicing in [0, 1] maps to [-kVoicingLimit, kVoicingLimit].
constexpr float kPitchGain = 2, kPitchDeltaGain = 25, kFromMeanGain = 4;  // per octave
constexpr float kPitchDeltaLimit = 2, kFromMeanLimit = 3;                 // after the gain

float clamp_symmetric(float value, float limit) { return std::clamp(value, -limit, limit); }

}  // namespace

void LevelNormalizer::compute(const float* features, float* row) {
  const float raw_energy = std::max(features[VoiceFeatures::kEnergy], kMinEnergy);
  if (!is_initialized_) peak_ = floor_ = raw_energy;
  is_initialized_ = true;
  const float rise = std::max(raw_energy - peak_, 0.0f);
  const float excess = peak_ - raw_energy - headroom_db_ * kLogPowerPerDb;
  peak_ =
      std::max(peak_ - std::clamp(kExcessDecay * excess, kMinPeakDecay, kMaxPeakDecay), raw_energy);
  const float energy = std::max(raw_energy, peak_ - kDynamicRange);
  floor_ = std::clamp(floor_ + kFloorRise, std::min(peak_ - kDynamicRange, energy), energy);
  row[kBelowPeak] = (energy - peak_) / kEnergyUnit + 1;
  row[kAboveFloor] = (energy - floor_) / kEnergyUnit - 1;
  row[kPeakRise] = std::min(rise, kMaxRise) / kRiseUnit;

  const bool is_audible = raw_energy > std::max(peak_ - kDynamicRange + kAudibleMargin, kMinEnergy);
  const bool is_voiced = is_audible && features[VoiceFeatures::kPitch] > 0;
  const float pitch = is_voiced ? std::log2(features[VoiceFeatures::kPitch] / kCentrePitchHz) : 0;
  if (is_voiced) {
    voiced_frame_count_ = std::min(voiced_frame_count_ + 1, kPitchMemoryFrames);
    mean_pitch_ += (pitch - mean_pitch_) / voiced_frame_count_;
  }
  row[kVoicing] = is_audible ? 2 * kVoicingLimit * features[VoiceFeatures::kVoicing] - kVoicingLimit
                             : -kVoicingLimit;
  row[kVoiced] = is_voiced ? 1.0f : -1.0f;
  row[kLogPitch] = kPitchGain * pitch;
  row[kPitchDelta] =
      is_voiced && was_voiced_
          ? clamp_symmetric(kPitchDeltaGain * (pitch - previous_pitch_), kPitchDeltaLimit)
          : 0;
  row[kPitchFromMean] =
      is_voiced ? clamp_symmetric(kFromMeanGain * (pitch - mean_pitch_), kFromMeanLimit) : 0;
  previous_pitch_ = pitch;
  was_voiced_ = is_voiced;

  kernels::active().relative_levels(features + VoiceFeatures::kFirstBand, VoiceFeatures::kBands,
                                    peak_, kMinBandLevel, 1 / kBandUnit, row + kFirstBand);
}

}  // namespace yeanay::signal

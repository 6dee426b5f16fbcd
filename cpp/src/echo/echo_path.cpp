#include "echo/echo_path.hpp"

#include <cmath>

namespace yeanay::echo {
namespace {

// The profile that is assumed at first: a reverberation time of 0.6 s, and a direct path.
constexpr float kPriorDecay = 0.7f, kPriorDirectFraction = 0.4f;
// The prior profile's weight beside the profile of the filter.
constexpr float kPriorWeight = 0.3f;
constexpr float kLevelDecay = 0.99f;
// The noise's expected power, relative to its estimate.
constexpr float kNoiseFactor = 2;

// The shadow filter runs for kShadowBlocks after the error exceeds its expectation by this factor.
constexpr float kShadowStartRatio = 2;
constexpr int kShadowBlocks = 8;
// It adds this fraction of the missing variance per block, up to a multiple of the path's gain.
constexpr float kInjectionRate = 0.3f, kMaxVarianceRatio = 2;
// The CUSUM's drift against the shadow filter, and its threshold.
constexpr float kLeadMargin = 0.15f, kDecisiveLead = 1;
// A band gets half of the full weight if its error is this multiple of the noise.
constexpr float kHalfWeightRatio = 10;
constexpr double kChangeDelayVariance = 1e-3;

// For this many blocks after a change, each block also adapts to kRepeatCount earlier ones. They
// are drawn from the latest kRepeatFraction of the blocks, because the change may have been
// gradual.
constexpr int kLearningBlocks = 300, kRepeatCount = 2;
constexpr float kRepeatFraction = 0.6f;
constexpr int kMaxRepeatAge = Reference::kHistorySize - kPartitionCount;

PartitionValues make_prior_profile() {
  PartitionValues profile;
  float fraction = (1 - kPriorDirectFraction) * (1 - kPriorDecay);
  for (float& value : profile) value = std::exchange(fraction, fraction * kPriorDecay);
  profile[0] += kPriorDirectFraction;
  return profile;
}

}  // namespace

void EchoPath::reset_filter(float gain) {
  PartitionValues variances = make_prior_profile();
  for (float& variance : variances) variance *= gain;
  main_.reset(variances);
  shadow_countdown_ = 0;
  path_age_ = 0;
  history_count_ = 0;
  microphone_level_ = playback_level_ = 0;
}

void EchoPath::restore_filter(const KalmanFilter& filter) {
  set_filter(filter);
  path_age_ = kLearningBlocks;
  history_count_ = 0;
}

void EchoPath::clear_history() {
  reference.clear_spectra();
  history_count_ = 0;
}

bool EchoPath::is_learning() const { return path_age_ < kLearningBlocks; }

void EchoPath::set_filter(const KalmanFilter& filter) {
  main_ = filter;
  shadow_countdown_ = 0;
}

void EchoPath::start_shadow() {
  shadow_ = main_;
  main_lead_ = shadow_lead_ = 0;
  shadow_lead_age_ = 0;

  PartitionValues energies;
  for (int index = 0; index < kPartitionCount; ++index) {
    const Bins& weights = main_.get_partitions()[index].weights;
    energies[index] = compute_energy(weights.real) + compute_energy(weights.imaginary);
  }
  const float total = sum(energies), weight = total > 0 ? 1 - kPriorWeight : 0;
  profile_ = make_prior_profile();
  for (int index = 0; index < kPartitionCount && total > 0; ++index) {
    profile_[index] += weight * (energies[index] / total - profile_[index]);
  }
}

/// Returns the variances that would help to explain the error as residual echo.
BandValues EchoPath::compute_missing_variances(const KalmanFilter::Prediction& prediction,
                                               const BandValues& noise) {
  Powers unit_powers{};  // twice the residual that a variance of 1 would cause
  for (int index = 0; index < kPartitionCount; ++index) {
    kernels::active().add_scaled(profile_[index], reference.get_powers(index).data(), kBinCount,
                                 unit_powers.data());
  }
  const BandValues unit = sum_bands(unit_powers), error = sum_bands(prediction.error_powers),
                   residual = sum_bands(prediction.residual_powers);
  const float max_variance = kMaxVarianceRatio * microphone_level_ / playback_level_;
  BandValues variances;
  for (int band = 0; band < kBandCount; ++band) {
    const float scale = 2 / (unit[band] + kMinPower);
    const float explainable =
        std::min((error[band] - kNoiseFactor * noise[band]) * scale, max_variance);
    variances[band] = kInjectionRate * std::max(explainable - residual[band] * scale, 0.0f);
  }
  return variances;
}

/// Runs a CUSUM test for each filter, on the log ratio of their errors. Returns the age of the
/// change if the shadow filter has won, and otherwise 0.
int EchoPath::select_filter(const BandValues& main_error, const BandValues& shadow_error,
                            const BandValues& noise) {
  float advantage = 0, total_weight = 1;
  for (int band = 0; band < kBandCount; ++band) {
    const float weight = main_error[band] / (main_error[band] + kHalfWeightRatio * noise[band]);
    advantage +=
        weight * std::log((main_error[band] + noise[band]) / (shadow_error[band] + noise[band]));
    total_weight += weight;
  }
  advantage /= total_weight;
  main_lead_ = std::max(main_lead_ - advantage, 0.0f);
  shadow_lead_ = std::max(shadow_lead_ + advantage - kLeadMargin, 0.0f);
  shadow_lead_age_ = shadow_lead_ > 0 ? shadow_lead_age_ + 1 : 0;
  if (shadow_lead_ == 0) --shadow_countdown_;
  if (main_lead_ > kDecisiveLead) shadow_countdown_ = 0;
  if (shadow_lead_ <= kDecisiveLead) return 0;
  const int change_age = shadow_lead_age_;
  set_filter(shadow_);
  path_age_ = change_age / 2;
  reference.add_delay_variance(kChangeDelayVariance);
  return change_age;
}

void EchoPath::process(const FrameTransform& transform, const MicrophoneBlock& microphone,
                       const Powers& noise_powers, EchoEstimate& estimate) {
  const float microphone_energy = compute_energy(microphone.samples.data());
  if (reference.is_silent()) {
    estimate = {{}, {}, microphone_energy, 0};
    return;
  }
  microphone_level_ = kLevelDecay * microphone_level_ + kBinCount * microphone_energy;
  playback_level_ =
      kLevelDecay * playback_level_ + sum_bins(reference.get_powers(0)) / 2 + kMinPower;

  KalmanFilter::Prediction main;
  main_.predict(transform, reference, microphone, 0, main);
  const BandValues noise = sum_bands(noise_powers), error = sum_bands(main.error_powers),
                   residual = sum_bands(main.residual_powers);
  estimate = {main.echo, main.residual_powers, sum(error) / kBinCount, 0};
  BandValues expected;
  for (int band = 0; band < kBandCount; ++band)
    expected[band] = residual[band] + kNoiseFactor * noise[band];
  if (has_outliers(error, expected, kShadowStartRatio)) {
    if (shadow_countdown_ == 0) start_shadow();
    shadow_countdown_ = kShadowBlocks;
  }

  main_.update(transform, reference, main, {}, profile_);
  reference.update(transform, main_.get_partitions(), main.echo_bins, main.error_bins,
                   main_.get_precisions());
  if (shadow_countdown_ > 0) {
    KalmanFilter::Prediction shadow;
    shadow_.predict(transform, reference, microphone, 0, shadow);
    shadow_.update(transform, reference, shadow, compute_missing_variances(shadow, noise),
                   profile_);
    estimate.change_age = select_filter(error, sum_bands(shadow.error_powers), noise);
  }

  history_[history_count_++] = microphone;
  path_age_ = std::min(path_age_ + 1, kLearningBlocks);
  if (is_learning()) repeat_updates(transform);
}

void EchoPath::repeat_updates(const FrameTransform& transform) {
  const auto age_count = std::min<std::int64_t>(
      {std::int64_t(1 + kRepeatFraction * float(path_age_)), history_count_, kMaxRepeatAge});
  for (int index = 0; index < kRepeatCount; ++index) {
    const int age = int(random_() % age_count);
    main_.repeat_update(transform, reference, history_[history_count_ - 1 - age], age);
  }
}

}  // namespace yeanay::echo

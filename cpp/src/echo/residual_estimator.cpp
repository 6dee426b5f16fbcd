#include "echo/residual_estimator.hpp"

#include <cmath>

namespace yeanay::echo {
namespace {

// Decay factors per block.
constexpr float kEnvelopeDecay = 0.6f, kTailDecay = 0.95f, kRecentEchoDecay = 0.8f;
constexpr float kLostEchoWeight = 0.5f;
// By predictor.
constexpr float kMinWeights[] = {0.03f, 1e-5f, 1e-6f, 1e-6f},
                kMaxWeights[] = {2, 0.1f, 0.01f, 0.01f};
constexpr float kWeightAfterChange = 1.5f;
constexpr float kErrorQuantile = 0.6f, kNoiseMargin = 1.5f;
// The weights adapt slowly if the error has outliers, because near-end speech is then likely.
constexpr float kWeightRate = 0.1f, kSlowWeightRate = 0.02f, kSpeechOutlierRatio = 4;

}  // namespace

void ResidualEstimator::update_predictors(const Powers& echo_powers, const EchoEstimate& estimate,
                                          float lost_fraction) {
  const Powers filter_powers = smooth_bins(estimate.residual_powers);
  const float mean_power = sum_bins(echo_powers) / kBinCount;
  const float recent_decay = lost_fraction > 0 ? 1 : kRecentEchoDecay;
  for (int k = 0; k < kBinCount; ++k) {
    predictors_[kMisadjustment][k] = (filter_powers[k] + previous_filter_powers_[k]) / 2;
    predictors_[kEnvelope][k] =
        std::max(echo_powers[k], kEnvelopeDecay * predictors_[kEnvelope][k]);
    predictors_[kDistortion][k] =
        std::max(mean_power, kEnvelopeDecay * predictors_[kDistortion][k]);
    predictors_[kTail][k] = kTailDecay * predictors_[kTail][k] + (1 - kTailDecay) * echo_powers[k];
    // Lost playback is assumed to resemble what preceded it.
    recent_echo_[k] = std::max(echo_powers[k], recent_decay * recent_echo_[k]);
    lost_echo_[k] =
        kEnvelopeDecay * lost_echo_[k] + kLostEchoWeight * lost_fraction * recent_echo_[k];
  }
  previous_filter_powers_ = filter_powers;
}

void ResidualEstimator::update_weights(const BandValues& error, const BandValues& residual,
                                       const BandValues& noise) {
  BandValues expected;
  for (int band = 0; band < kBandCount; ++band)
    expected[band] = residual[band] + kNoiseMargin * noise[band];
  const float rate =
      has_outliers(error, expected, kSpeechOutlierRatio) ? kSlowWeightRate : kWeightRate;
  for (int index = 0; index < kPredictorCount; ++index) {
    const BandValues predictor = sum_bands(predictors_[index]);
    for (int band = 0; band < kBandCount; ++band) {
      float& weight = weights_[index][band];
      const float step = rate * (kErrorQuantile - float(error[band] < expected[band]));
      // The square root lets a predictor with a small fraction of the total gain weight too.
      weight *= 1 + step * std::sqrt(weight * predictor[band] / expected[band]);
    }
  }
}

Powers ResidualEstimator::update(const Powers& error_powers, const Powers& echo_powers,
                                 const Powers& noise_powers, const EchoEstimate& estimate,
                                 float lost_fraction) {
  update_predictors(echo_powers, estimate, lost_fraction);
  if (estimate.change_age > 0) weights_[kMisadjustment].fill(kWeightAfterChange);
  Powers residual = lost_echo_;
  for (int index = 0; index < kPredictorCount; ++index) {
    for (int band = 0; band < kBandCount; ++band) {
      const float weight = weights_[index][band] =
          std::clamp(weights_[index][band], kMinWeights[index], kMaxWeights[index]);
      for (int k = band * kBandWidth; k < (band + 1) * kBandWidth; ++k) {
        residual[k] += weight * predictors_[index][k];
      }
    }
  }
  update_weights(sum_bands(error_powers), sum_bands(residual), sum_bands(noise_powers));
  return residual;
}

}  // namespace yeanay::echo

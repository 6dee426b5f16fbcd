#include "echo/kalman_filter.hpp"

namespace yeanay::echo {
namespace {

constexpr float kProcessNoise = 1e-5f;
constexpr float kErrorSmoothing = 0.5f;
// The updates of the weights and of the variances, relative to those of an exact Kalman filter. The
// inputs of adjacent partitions are correlated, so a block carries less information than it
// assumes.
constexpr float kWeightStep = 1.5f, kVarianceStep = 0.3f;
constexpr float kRepeatedWeightStep = 1, kRepeatedVarianceStep = 0.15f;
// The partitions besides the first that an update constrains.
constexpr int kConstrainedCount = 3, kRepeatedConstrainedCount = 2;

/// Returns the inverse of each bin's expected error power. `error_powers` stands in for the power
/// of the near-end signal, so the filter hardly adapts while someone talks.
Powers compute_precisions(const KalmanFilter::Prediction& prediction, const Powers& error_powers) {
  Powers powers;
  for (int k = 0; k < kBinCount; ++k) {
    powers[k] = prediction.residual_powers[k] + error_powers[k] + kMinPower;
  }
  // The error's short window spreads its power to the adjacent bins.
  const Powers spread = smooth_bins(powers);
  for (int k = 0; k < kBinCount; ++k) powers[k] = 1 / std::max(powers[k], spread[k]);
  return powers;
}

/// The steps are halved because the error spans half of a frame.
kernels::KalmanUpdate make_update(const KalmanFilter::Prediction& prediction,
                                  const Powers& precisions, float weight_step,
                                  float variance_step) {
  kernels::KalmanUpdate update{};
  for (int k = 0; k < kBinCount; ++k) {
    const float scale = weight_step / 2 * precisions[k];
    update.scaled_error.real[k] = scale * prediction.error_bins.real[k];
    update.scaled_error.imaginary[k] = scale * prediction.error_bins.imaginary[k];
    update.precisions[k] = variance_step / 2 * precisions[k];
  }
  return update;
}

}  // namespace

void KalmanFilter::reset(const PartitionValues& variances) {
  for (int index = 0; index < kPartitionCount; ++index) {
    partitions_[index].weights = {};
    std::ranges::fill(partitions_[index].variances, variances[index]);
  }
  smoothed_error_powers_ = {};
}

void KalmanFilter::predict(const FrameTransform& transform, const Reference& reference,
                           const MicrophoneBlock& microphone, int age,
                           Prediction& prediction) const {
  const kernels::Table& kernel = kernels::active();
  prediction.echo_bins = {};
  prediction.residual_powers = {};
  for (int index = 0; index < kPartitionCount; ++index) {
    kernel.multiply_add_bins(partitions_[index].weights, reference.get_bins(age + index),
                             prediction.echo_bins);
    kernel.multiply_add_powers(partitions_[index].variances,
                               reference.get_powers(age + index).data(),
                               prediction.residual_powers.data());
  }
  for (float& power : prediction.residual_powers) power /= 2;  // a block is half of a frame

  Frame frame;
  transform.inverse(prediction.echo_bins, frame);
  for (int index = 0; index < kBlockSize; ++index) {
    const float echo = prediction.echo[index] = frame[kBlockSize + index];
    frame[index] = 0;
    frame[kBlockSize + index] = microphone.mask[index] * (microphone.samples[index] - echo);
  }
  transform.forward(frame, prediction.error_bins);
  prediction.error_powers = compute_powers(prediction.error_bins);
}

void KalmanFilter::update(const FrameTransform& transform, const Reference& reference,
                          const Prediction& prediction, const BandValues& added_variances,
                          const PartitionValues& profile) {
  for (int k = 0; k < kBinCount; ++k) {
    smoothed_error_powers_[k] = kErrorSmoothing * smoothed_error_powers_[k] +
                                (1 - kErrorSmoothing) * prediction.error_powers[k];
  }
  precisions_ = compute_precisions(prediction, smoothed_error_powers_);
  alignas(64) kernels::KalmanUpdate update =
      make_update(prediction, precisions_, kWeightStep, kVarianceStep);
  update.process_noise = kProcessNoise;
  for (int band = 0; band < kBandCount; ++band) {
    std::fill_n(update.added_variances + band * kBandWidth, kBandWidth, added_variances[band]);
  }
  for (int index = 0; index < kPartitionCount; ++index) {
    kernels::active().update_partition(update, reference.get_bins(index), profile[index],
                                       partitions_[index]);
  }
  constrain(transform, kConstrainedCount);
}

void KalmanFilter::repeat_update(const FrameTransform& transform, const Reference& reference,
                                 const MicrophoneBlock& microphone, int age) {
  Prediction prediction;
  predict(transform, reference, microphone, age, prediction);
  alignas(64) const kernels::KalmanUpdate update =
      make_update(prediction, compute_precisions(prediction, prediction.error_powers),
                  kRepeatedWeightStep, kRepeatedVarianceStep);
  for (int index = 0; index < kPartitionCount; ++index) {
    kernels::active().update_partition(update, reference.get_bins(age + index), 0,
                                       partitions_[index]);
  }
  constrain(transform, kRepeatedConstrainedCount);
}

/// Limits the impulse responses of some partitions to one block, which makes their convolutions
/// linear. The first partition holds the direct path and changes most, so it is always included,
/// and `count` others are taken in rotation.
void KalmanFilter::constrain(const FrameTransform& transform, int count) {
  for (int index = 0; index <= count; ++index) {
    if (index > 0) last_constrained_ = last_constrained_ % (kPartitionCount - 1) + 1;
    Bins& weights = partitions_[index > 0 ? last_constrained_ : 0].weights;
    Frame response;
    transform.inverse(weights, response);
    std::fill(response.begin() + kBlockSize, response.end(), 0.0f);
    transform.forward(response, weights);
  }
}

}  // namespace yeanay::echo

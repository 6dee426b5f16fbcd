#include "echo/suppressor.hpp"

#include <cmath>

namespace yeanay::echo {
namespace {

// A bin below 4 kHz indicates near-end speech if it exceeds its expected power by this factor.
constexpr float kSpeechMargin = 4;
constexpr int kSpeechBinCount = kBinCount / 2;
constexpr float kPresenceAttack = 0.4f, kPresenceRelease = 0.1f;
// The residual is multiplied by a factor in this range, by the midpoint at kMidpointPresence.
constexpr float kMinOverestimation = 1.5f, kMaxOverestimation = 26.5f, kMidpointPresence = 0.05f;
// The weight of the previous frame in the decision-directed estimate of the speech's power.
constexpr float kSpeechSmoothing = 0.6f;

void transform_windowed(const FrameTransform& transform, Frame frame, Bins& bins) {
  for (int index = 0; index < kFrameSize; ++index) frame[index] *= transform.get_window()[index];
  transform.forward(frame, bins);
}

}  // namespace

/// Returns the factor for the residual: large without near-end speech, and small during it.
float Suppressor::update_overestimation(const Powers& powers, const Powers& residual) {
  const Powers& noise = noise_.get_powers();
  Powers evidence{};
  for (int k = 0; k < kSpeechBinCount; ++k) {
    evidence[k] =
        std::max(1 - kSpeechMargin * (residual[k] + noise[k]) / (powers[k] + kMinPower), 0.0f);
  }
  const float change = sum_bins(evidence) / kSpeechBinCount - speech_presence_;
  speech_presence_ += (change > 0 ? kPresenceAttack : kPresenceRelease) * change;
  const float ratio = speech_presence_ / kMidpointPresence;
  return kMinOverestimation + (kMaxOverestimation - kMinOverestimation) / (1 + ratio * ratio);
}

/// Returns Wiener gains that keep the speech and the noise. They are 1 where `residual` is 0.
Powers Suppressor::compute_gains(const Powers& powers, const Powers& residual) {
  const Powers& noise = noise_.get_powers();
  const float overestimation = update_overestimation(powers, residual);
  Powers gains;
  for (int k = 0; k < kBinCount; ++k) {
    const float interference = overestimation * residual[k];
    const float excess = std::max(powers[k] - interference - noise[k], 0.0f);
    const float near_end =
        kSpeechSmoothing * speech_powers_[k] + (1 - kSpeechSmoothing) * excess + noise[k];
    const float min_gain = std::sqrt(noise[k] / (powers[k] + kMinPower));
    const float gain = gains[k] =
        std::min(std::max(near_end / (near_end + interference), min_gain), 1.0f);
    speech_powers_[k] = std::max(gain * gain * powers[k] - 2 * noise[k], 0.0f);
  }
  return gains;
}

void Suppressor::process(const FrameTransform& transform, const MicrophoneBlock& microphone,
                         const EchoEstimate& estimate, float lost_fraction, Result& result) {
  Block error;
  for (int n = 0; n < kBlockSize; ++n) {
    error[n] = microphone.mask[n] * (microphone.samples[n] - estimate.echo[n]);
  }
  shift_in(error, error_frame_);
  shift_in(estimate.echo, echo_frame_);
  alignas(64) Bins bins, echo_bins;
  transform_windowed(transform, error_frame_, bins);
  transform_windowed(transform, echo_frame_, echo_bins);

  const Powers echo_powers = compute_powers(echo_bins);
  alignas(64) Bins corrected = bins;
  const Powers coherent_powers = gain_corrector_.correct(echo_bins, echo_powers, corrected);
  const Powers powers = smooth_bins(compute_powers(corrected));
  Powers residual = residual_estimator_.update(powers, smooth_bins(echo_powers),
                                               noise_.get_powers(), estimate, lost_fraction);
  if (std::exchange(was_complete_, microphone.is_complete) && microphone.is_complete) {
    noise_.update(powers, residual);
  }
  // A change of the path leaves about as much incoherent echo as coherent echo.
  kernels::active().add_scaled(1, smooth_bins(coherent_powers).data(), kBinCount, residual.data());

  const Powers gains = compute_gains(powers, residual);
  Powers echo_energies;
  for (int k = 0; k < kBinCount; ++k) {
    bins.real[k] -= gains[k] * corrected.real[k];
    bins.imaginary[k] -= gains[k] * corrected.imaginary[k];
    echo_energies[k] =
        speech_powers_[k] * std::min(kSpeechMargin * residual[k] / (powers[k] + kMinPower), 1.0f);
  }
  result.energy = sum_bins(speech_powers_);
  result.echo_energy = sum_bins(echo_energies);

  Frame removed;
  transform.inverse(bins, removed);
  const Frame& window = transform.get_window();
  for (int n = 0; n < kBlockSize; ++n) {
    result.removed[n] = overlap_[n] + window[n] * removed[n];
    overlap_[n] = window[kBlockSize + n] * removed[kBlockSize + n];
  }
}

}  // namespace yeanay::echo

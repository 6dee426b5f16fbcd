#include "signal/pitch_contour.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "signal/constants.hpp"
#include "signal/spectrum.hpp"

namespace yeanay::signal {
namespace {

constexpr int kHop = PitchTracker::kHop;
constexpr int kDecimation = 4, kDecimatedRate = kSampleRate / kDecimation, kTapCount = 48;
constexpr int kFftSize = 512, kLagRate = 2 * kDecimatedRate;  // the inverse transform interpolates
constexpr int kStateCount = 6;                                // unvoiced, then the candidates

constexpr float kCutoffHz = kDecimatedRate / 2;
constexpr float kPeriodsPerWindow = 3;   // periods of the lowest pitch per window
constexpr float kHighBandWeight = 0.7f;  // penalty on voicing for power above kCutoffHz
constexpr float kVoicingThreshold = 0.45f;
// Fraction of the reference peak. Frames below twice this amplitude are biased towards unvoiced.
constexpr float kSilenceThreshold = 0.024f;
constexpr float kOctaveCost = 0.01f;
constexpr float kJumpCost = 0.35f;  // per octave
constexpr float kVoicingChangeCost = 0.14f;

struct Candidate {
  float octave = 0;  // log2 of the frequency in Hz; 0 means unvoiced
  float strength = 0;
};

struct Frame {
  std::array<Candidate, kStateCount> candidates;
  std::array<std::uint8_t, kStateCount> backpointers{};  // the best state of the previous frame
  std::uint8_t candidate_count = 1;
};

float compute_hann(float phase) { return float(0.5 - 0.5 * std::cos(2 * kPi * phase)); }

/// Low-pass filters and decimates. Output sample n is at input position n * kDecimation - 0.5.
kernels::Floats decimate(std::span<const float> samples) {
  kernels::Floats filter(kTapCount), decimated(samples.size() / kDecimation);
  float sum = 0;
  for (int tap = 0; tap < kTapCount; ++tap) {
    const double angle = 2 * kPi * kCutoffHz * (tap - (kTapCount - 1) / 2.0) / kSampleRate;
    sum += filter[tap] = float(compute_hann((tap + 0.5f) / kTapCount) * std::sin(angle) / angle);
  }
  for (float& tap : filter) tap /= sum;
  std::array<kernels::Dot, 256> dots;
  for (int index = 0; index < int(dots.size()); ++index) {
    dots[index] = {index * kDecimation, 0, kTapCount};
  }
  constexpr std::size_t kBorder = kTapCount / 2 / kDecimation;
  const std::size_t end = decimated.size() - kBorder;
  for (std::size_t index = kBorder; index < end; index += dots.size()) {
    kernels::active().dots(&samples[(index - kBorder) * kDecimation], filter.data(), dots.data(),
                           int(std::min(dots.size(), end - index)), &decimated[index]);
  }
  std::fill(decimated.begin(), decimated.begin() + kBorder, decimated[kBorder]);
  std::fill(decimated.begin() + end, decimated.end(), decimated[end - 1]);
  return decimated;
}

/// Returns half the peak-to-peak amplitude of each frame.
std::vector<float> compute_frame_peaks(std::span<const float> samples, std::size_t frame_count) {
  constexpr int kAccumulatorCount = 16;  // independent accumulators allow vectorisation
  constexpr int kMargin = (PitchTracker::kWindow - 2 * kHop) / 2;
  std::vector<float> peaks(frame_count);
  for (std::size_t frame = 0; frame < frame_count; ++frame) {
    const float* const segment = &samples[frame * kHop + kMargin];
    std::array<float, kAccumulatorCount> minima, maxima;
    minima.fill(segment[0]);
    maxima = minima;
    for (int offset = 0; offset < 2 * kHop; offset += kAccumulatorCount) {
      for (int lane = 0; lane < kAccumulatorCount; ++lane) {
        const float sample = segment[offset + lane];
        minima[lane] = sample < minima[lane] ? sample : minima[lane];
        maxima[lane] = sample > maxima[lane] ? sample : maxima[lane];
      }
    }
    peaks[frame] = (std::ranges::max(maxima) - std::ranges::min(minima)) / 2;
  }
  return peaks;
}

/// Returns the 99.9th percentile, so that one impulse does not make a long recording count as
/// silent.
float compute_reference_peak(std::vector<float> peaks) {
  const auto percentile = peaks.end() - 1 - peaks.size() / 1000;
  std::nth_element(peaks.begin(), percentile, peaks.end());
  return *percentile;
}

/// Finds pitch candidates: the peaks of a window's normalised autocorrelation.
class CandidateFinder {
 public:
  /// `window_length` is in samples at kDecimatedRate.
  CandidateFinder(const PitchOptions& options, int window_length)
      : options_(options),
        min_lag_(std::max(int(kLagRate / options.high_hz) - 1, 2)),
        max_lag_(std::min(int(kLagRate / options.low_hz) + 1, window_length)),
        window_(window_length),
        wideband_window_(window_length * kDecimation),
        windowed_(kFftSize),
        wideband_windowed_(kernels::round_up_to_lanes(window_length * kDecimation)),
        power_(2 * kFftSize),
        correlation_(max_lag_ + 2) {
    for (auto* window : {&window_, &wideband_window_}) {
      for (std::size_t index = 0; index < window->size(); ++index) {
        (*window)[index] = compute_hann((index + 0.5f) / window->size());
      }
    }
    std::copy(window_.begin(), window_.end(), windowed_.begin());
    const float* const window_correlation = compute_autocorrelation();
    for (int lag = 0; lag <= max_lag_ + 1; ++lag) {
      window_corrections_.push_back(window_correlation[0] / window_correlation[lag]);
    }
  }

  /// Adds candidates to `frame`. `decimated` and `wideband` hold the same segment at 4 and 16 kHz.
  void find_candidates(const float* decimated, const float* wideband, Frame& frame) {
    const kernels::Table& kernel = kernels::active();
    kernel.window(decimated, window_.data(), int(window_.size()), 0, windowed_.data());
    kernel.window(wideband, wideband_window_.data(), int(wideband_window_.size()), 0,
                  wideband_windowed_.data());
    const kernels::Dot full_window{0, 0, int(wideband_windowed_.size())};
    float power;
    kernel.dots(wideband_windowed_.data(), wideband_windowed_.data(), &full_window, 1, &power);
    const float* const sums = compute_autocorrelation();
    const float high_band_power = std::max(power * kFftSize / kDecimation - sums[0], 0.0f);
    const float scale = 1 / (sums[0] + kHighBandWeight * high_band_power + 1e-30f);
    float* const value = correlation_.data();
    for (int lag = 0; lag <= max_lag_ + 1; ++lag) {
      value[lag] = scale * sums[lag] * window_corrections_[lag];
    }
    for (int lag = min_lag_; lag <= max_lag_; ++lag) {
      if ((value[lag] > kVoicingThreshold / 2) & (value[lag] > value[lag - 1]) &
          (value[lag] >= value[lag + 1])) {
        add_candidate(value + lag, lag, frame);
      }
    }
  }

 private:
  /// Returns the autocorrelation of windowed_, scaled by kFftSize and sampled at kLagRate.
  const float* compute_autocorrelation() {
    forward_.transform(windowed_.data());
    kernels::active().power(forward_.real(), forward_.imaginary(), kFftSize / 2, power_.data());
    // The real part of the FFT is a cosine sum, in which each bin except DC also represents its
    // negative frequency.
    for (int bin = 1; bin < kFftSize / 2; ++bin) power_[bin] *= 2;
    inverse_.transform(power_.data());
    return inverse_.real();
  }

  /// Refines a peak by parabolic interpolation, and adds it to `frame` if it is among the
  /// strongest.
  void add_candidate(const float* peak, int lag, Frame& frame) const {
    const float slope = (peak[1] - peak[-1]) / 2;
    const float shift = slope / ((peak[0] - peak[-1]) + (peak[0] - peak[1]));
    const float hertz = kLagRate / (lag + shift), height = peak[0] + slope * shift / 2;
    if (hertz < 0.99f * options_.low_hz || hertz > 1.01f * options_.high_hz) return;
    // A changing amplitude can make the normalised correlation exceed 1.
    const Candidate candidate{std::log2(hertz), height > 1 ? 1 / height : height};
    const float strength = candidate.strength - kOctaveCost * (max_octave_ - candidate.octave);
    Candidate* const first = &frame.candidates[1];
    Candidate& slot = frame.candidate_count < kStateCount
                          ? frame.candidates[frame.candidate_count++]
                          : *std::min_element(
                                first, first + kStateCount - 1,
                                [](auto& a, auto& b) { return a.strength < b.strength; });
    if (strength > slot.strength) slot = {candidate.octave, strength};
  }

  PitchOptions options_;
  float max_octave_ = std::log2(options_.high_hz);
  int min_lag_, max_lag_;  // samples at kLagRate
  Fft forward_{kFftSize}, inverse_{2 * kFftSize};
  kernels::Floats window_, wideband_window_, windowed_, wideband_windowed_, power_, correlation_;
  std::vector<float> window_corrections_;  // reciprocal of the window's autocorrelation
};

/// Returns the frequency in Hz of each frame on the Viterbi path.
std::vector<float> find_best_path(std::vector<Frame>& frames, const PitchOptions& options) {
  std::array<float, kStateCount> scores{};
  const Frame initial, *previous = &initial;
  for (Frame& frame : frames) {
    std::array<float, kStateCount> next{};
    for (int to = 0; to < frame.candidate_count; ++to) {
      float best = -1e30f;
      for (int from = 0; from < previous->candidate_count; ++from) {
        const float jump =
            std::abs(frame.candidates[to].octave - previous->candidates[from].octave);
        const float cost = from && to ? kJumpCost * jump : from || to ? kVoicingChangeCost : 0;
        const float score = scores[from] - (previous == &initial ? 0 : cost);
        frame.backpointers[to] = score > best ? std::uint8_t(from) : frame.backpointers[to];
        best = std::max(best, score);
      }
      next[to] = best + frame.candidates[to].strength;
    }
    for (int to = 0; to < frame.candidate_count; ++to) scores[to] = next[to] - next[0];
    previous = &frame;
  }
  auto state =
      std::max_element(scores.begin(), scores.begin() + previous->candidate_count) - scores.begin();
  std::vector<float> hertz(frames.size());
  for (std::size_t index = frames.size(); index-- > 0; state = frames[index].backpointers[state]) {
    const float frequency = std::exp2(frames[index].candidates[state].octave);
    hertz[index] = state ? std::clamp(frequency, options.low_hz, options.high_hz) : 0;
  }
  return hertz;
}

}  // namespace

std::vector<float> compute_pitch_contour(std::span<const float> samples,
                                         const PitchOptions& options) {
  options.validate();
  if (samples.size() < PitchTracker::kWindow) return {};
  const kernels::FlushDenormals flush;
  std::vector<Frame> frames((samples.size() - PitchTracker::kWindow) / kHop + 1);
  const kernels::Floats decimated = decimate(samples);
  const std::vector<float> peaks = compute_frame_peaks(samples, frames.size());
  const float silence_amplitude = kSilenceThreshold * compute_reference_peak(peaks) + 1e-30f;
  const auto window_length =
      std::min(std::size_t(kPeriodsPerWindow * kDecimatedRate / options.low_hz), decimated.size());
  CandidateFinder finder(options, int(window_length));
  for (std::size_t index = 0; index < frames.size(); ++index) {
    const float unvoiced_strength =
        kVoicingThreshold + std::max(2 - peaks[index] / silence_amplitude, 0.0f);
    frames[index].candidates[0].strength = unvoiced_strength;
    if (unvoiced_strength > 1 + 2 * kVoicingChangeCost) continue;  // no voiced candidate can win
    // Shift the window so that it lies within the recording.
    const std::size_t centre = (index * kHop + PitchTracker::kWindow / 2) / kDecimation;
    const std::size_t start =
        std::min(centre - std::min(centre, window_length / 2), decimated.size() - window_length);
    finder.find_candidates(&decimated[start], &samples[start * kDecimation], frames[index]);
  }
  return find_best_path(frames, options);
}

}  // namespace yeanay::signal

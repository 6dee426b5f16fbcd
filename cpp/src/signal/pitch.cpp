#include "signal/pitch.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "base/make_error.hpp"
#include "signal/constants.hpp"

namespace yeanay::signal {
namespace {

constexpr int kTrackerDecimation = 4, kTrackerRate = kSampleRate / kTrackerDecimation;
constexpr int kDecimatedHop = PitchTracker::kHop / kTrackerDecimation;
constexpr int kBandPassTapCount = 128;
constexpr int kMinPitchHz = 40, kMaxLags = kTrackerRate / kMinPitchHz + 1;
constexpr double kBandPassCutoffHz = 1100;
constexpr float kMinPeakCorrelation = 0.25f, kMinVoicedCorrelation = 0.6f;
// Costs per unit of log lag. The first penalises multiples of the true period, which correlate
// equally well; the second penalises pitch changes between frames.
constexpr float kLongPeriodCost = 0.06f, kLagChangeCost = 0.4f;

/// Returns the difference of a wide and a narrow low-pass filter, which rejects DC and attenuates
/// rumble.
kernels::Floats design_band_pass() {
  double wide[kBandPassTapCount], narrow[kBandPassTapCount], wide_sum = 0, narrow_sum = 0;
  for (int tap = 0; tap < kBandPassTapCount; ++tap) {
    const double time = tap - (kBandPassTapCount - 1) / 2.0,
                 angle = 2 * kPi * kBandPassCutoffHz * time / kSampleRate;
    const double hann = 0.5 + 0.5 * std::cos(2 * kPi * time / kBandPassTapCount);
    wide_sum += wide[tap] = hann * hann * std::sin(angle) / angle;
    narrow_sum += narrow[tap] = std::sqrt(std::sqrt(hann));
  }
  kernels::Floats filter(kBandPassTapCount);
  for (int tap = 0; tap < kBandPassTapCount; ++tap) {
    filter[tap] = float(wide[tap] / wide_sum - narrow[tap] / narrow_sum);
  }
  return filter;
}

}  // namespace

void PitchOptions::validate() const {
  if (!(kMinPitchHz <= low_hz && low_hz < high_hz && high_hz <= 1000)) {
    throw make_error("pitch requires ", kMinPitchHz,
                     " <= low_hz < high_hz <= 1000, got low_hz = ", low_hz,
                     " and high_hz = ", high_hz);
  }
}

PitchTracker::PitchTracker(const PitchOptions& options) : filter_(design_band_pass()) {
  options.validate();
  min_lag_ = kTrackerRate / options.high_hz;
  max_lag_ = kTrackerRate / options.low_hz;
  max_lag_index_ = static_cast<int>(std::ceil(max_lag_)) + 1;
  correlation_.resize(kernels::round_up_to_lanes(max_lag_index_ - static_cast<int>(min_lag_) + 2));
  current_sums_ = previous_sums_ = {correlation_, correlation_};
  history_.resize(max_lag_index_ + kDecimatedHop + kernels::kLanes);
  for (int index = 0; index < kDecimatedHop; ++index) {
    dots_.push_back({kWindow - kBandPassTapCount - (kDecimatedHop - 1 - index) * kTrackerDecimation,
                     0, kBandPassTapCount});
  }
  for (int lag = 0; lag <= max_lag_index_; ++lag) {
    log_lags_.push_back(std::log(float(std::max(lag, 1))));
  }
}

void PitchTracker::reset() {
  std::fill(history_.begin(), history_.end(), 0.0f);
  for (auto* sums : {&current_sums_.products, &current_sums_.energies}) {
    std::fill(sums->begin(), sums->end(), 0.0f);
  }
  current_sums_.zero_lag_energy = 0;
  previous_count_ = 0;
}

void PitchTracker::decimate(const float* frame) {
  float* const new_samples = &history_[max_lag_index_];
  std::copy(history_.data() + kDecimatedHop, new_samples + kDecimatedHop, history_.data());
  kernels::active().dots(frame, filter_.data(), dots_.data(), kDecimatedHop, new_samples);
}

/// Updates correlation_ over the last two hops, reusing the previous hop's sums.
void PitchTracker::correlate() {
  using Values = Eigen::Map<Eigen::ArrayXf>;
  const auto as_array = [](kernels::Floats& values) {
    return Values(values.data(), values.size());
  };
  std::swap(previous_sums_, current_sums_);
  kernels::active().correlate(&history_[max_lag_index_], history_.data(), kDecimatedHop,
                              int(correlation_.size()), current_sums_.products.data(),
                              current_sums_.energies.data());
  current_sums_.zero_lag_energy = Values(&history_[max_lag_index_], kDecimatedHop).square().sum();
  const float zero_lag_norm =
      std::sqrt(previous_sums_.zero_lag_energy + current_sums_.zero_lag_energy);
  as_array(correlation_) =
      (as_array(previous_sums_.products) + as_array(current_sums_.products)) /
      ((as_array(previous_sums_.energies) + as_array(current_sums_.energies)).sqrt() *
           zero_lag_norm +
       1e-12f);
}

/// Stores the lowest-cost peaks, refined by parabolic interpolation, and returns their count.
int PitchTracker::find_peaks(Candidates& peaks) const {
  const float* const value = correlation_.data();
  // Branchless, because the comparisons are unpredictable.
  const int last = max_lag_index_ - static_cast<int>(min_lag_);
  int is_peak[kMaxLags], peak_indices[kMaxLags], peak_count = 0;
  for (int k = 1; k <= last; ++k) {
    is_peak[k] =
        (value[k] > kMinPeakCorrelation) & (value[k] > value[k - 1]) & (value[k] >= value[k + 1]);
  }
  for (int k = last; k >= 1; --k) {
    peak_indices[peak_count] = k;
    peak_count += is_peak[k];
  }
  int candidate_count = 0;
  for (int index = 0; index < peak_count; ++index) {
    const int k = peak_indices[index];
    const float slope = (value[k - 1] - value[k + 1]) / 2;
    const float shift = slope / ((value[k] - value[k - 1]) + (value[k] - value[k + 1]));
    const int integer_lag = max_lag_index_ - k;
    Candidate peak{integer_lag + shift, log_lags_[integer_lag] + shift / integer_lag,
                   std::min(value[k] + slope * shift / 2, 1.0f), 0};
    if (peak.lag < 0.98f * min_lag_ || peak.lag > 1.02f * max_lag_) continue;
    peak.cost = kLongPeriodCost * peak.log_lag - peak.correlation;
    if (candidate_count < kMaxCandidates) {
      peaks[candidate_count++] = peak;
    } else {
      Candidate& worst = *std::max_element(peaks.begin(), peaks.end(),
                                           [](auto& a, auto& b) { return a.cost < b.cost; });
      if (peak.cost < worst.cost) worst = peak;
    }
  }
  return candidate_count;
}

Pitch PitchTracker::process_frame(const float* frame) {
  decimate(frame);
  correlate();
  Candidates peaks{};
  const int candidate_count = find_peaks(peaks);
  int best_index = 0;
  for (int index = 0; index < candidate_count; ++index) {
    float path_cost = previous_count_ > 0 ? 1e9f : 0;
    for (int from = 0; from < previous_count_; ++from) {
      const float jump = std::abs(peaks[index].log_lag - previous_candidates_[from].log_lag);
      path_cost = std::min(path_cost, previous_candidates_[from].cost + kLagChangeCost * jump);
    }
    peaks[index].cost += continuity_weight_ * path_cost;
    if (peaks[index].cost < peaks[best_index].cost) best_index = index;
  }
  const Candidate selected = peaks[best_index];
  for (Candidate& peak : peaks) peak.cost -= selected.cost;
  previous_candidates_ = peaks;
  previous_count_ = candidate_count;
  continuity_weight_ = std::clamp(2.5f * (selected.correlation - 0.45f), 0.0f, 1.0f);
  if (selected.correlation < kMinVoicedCorrelation) return {0, selected.correlation};
  return {kTrackerRate / std::clamp(selected.lag, min_lag_, max_lag_), selected.correlation};
}

}  // namespace yeanay::signal

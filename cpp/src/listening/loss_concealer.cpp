#include "listening/loss_concealer.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

namespace yeanay::listening {
namespace {

// In samples. The gain is 1 for kHoldLength, and then falls by a factor of e every kDecayLength.
constexpr int kHoldLength = 320, kDecayLength = 640, kFadeLength = 48;

}  // namespace

void LossConcealer::append_history(std::span<const float> samples) {
  samples = samples.last(std::min(samples.size(), history_.size()));
  std::shift_left(history_.begin(), history_.end(), samples.size());
  std::ranges::copy(samples, history_.end() - samples.size());
}

void LossConcealer::extract_period() {
  using Segment = Eigen::Map<const Eigen::Vector<float, kMatchLength>>;
  const Segment latest(&history_[kMaxPeriod]);
  float best_correlation = -HUGE_VALF;
  for (int length = kMinPeriod; length <= kMaxPeriod; ++length) {
    const Segment earlier(&history_[kMaxPeriod - length]);
    const float correlation = latest.dot(earlier) / (earlier.norm() + 1e-10f);
    if (correlation <= best_correlation) continue;
    best_correlation = correlation;
    period_length_ = length;
  }
  const float* const start = history_.data() + history_.size() - period_length_;
  // A ramp removes the step between the period's last sample and its first.
  const float step = history_.back() - start[-1];
  for (int index = 0; index < period_length_; ++index) {
    period_[index] = start[index] + step * std::max(1 - float(index + 1) / kMinPeriod, 0.0f);
  }
}

float LossConcealer::get_next_substitute() {
  const float gain = std::exp(-float(std::max(lost_count_ - kHoldLength, 0)) / kDecayLength);
  return gain * period_[lost_count_++ % period_length_];
}

std::span<const float> LossConcealer::synthesize(std::size_t count) {
  if (lost_count_ == 0 || faded_count_ > 0) {
    extract_period();
    lost_count_ = faded_count_ = 0;
  }
  const auto output = std::span(output_).first(std::min(count, output_.size()));
  for (float& sample : output) sample = get_next_substitute();
  append_history(output);
  return output;
}

std::span<const float> LossConcealer::cross_fade(std::span<const float> samples) {
  const auto output =
      std::span(output_).first(std::min<std::size_t>(samples.size(), kFadeLength - faded_count_));
  for (std::size_t index = 0; index < output.size(); ++index) {
    output[index] =
        std::lerp(get_next_substitute(), samples[index], float(++faded_count_) / kFadeLength);
  }
  if (faded_count_ == kFadeLength) lost_count_ = faded_count_ = 0;
  append_history(output);
  return output;
}

}  // namespace yeanay::listening

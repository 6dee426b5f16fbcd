#include "signal/resampler.hpp"

#include <cmath>
#include <mutex>
#include <numeric>
#include <string>

#include "base/make_error.hpp"
#include "kernels/kernels.hpp"

namespace yeanay::signal {
namespace {

using kernels::kLanes;

constexpr int kMinSampleRate = 8000, kMaxSampleRate = 192000;
constexpr double kTapsAtLowerRate = 68, kKaiserBeta = 10.3;
// Limits the filter table. If a sample rate shares no large factor with 16 kHz, the table has fewer
// phases, each output uses the nearest earlier phase, and panels are built on demand.
constexpr int kMaxTableValues = 80000;

double compute_bessel_i0(double x) {
  double sum = 1, term = 1;
  for (int k = 1; term > 1e-10 * sum; ++k) sum += term *= x * x / (4 * k * k);
  return sum;
}

}  // namespace

void check_sample_rate(int sample_rate) {
  if (sample_rate < kMinSampleRate || sample_rate > kMaxSampleRate) {
    throw make_error("the sample rate must be ", kMinSampleRate, " to ", kMaxSampleRate,
                     " Hz, got ", sample_rate);
  }
}

/// A block of kLanes outputs is the product of an input segment and a panel: a matrix that holds
/// each output's taps at that output's offset. Panels repeat every `period` blocks, so one matrix
/// product computes all blocks that share a panel.
struct Resampler::Filter {
  explicit Filter(int sample_rate)
      : up(kSampleRate / std::gcd(sample_rate, kSampleRate)),
        down(sample_rate / std::gcd(sample_rate, kSampleRate)),
        tap_count(2 * int(std::ceil(kTapsAtLowerRate / 2 * std::max(1.0, double(down) / up)))),
        phase_count(std::min(up, kMaxTableValues / tap_count)),
        period(up / std::gcd(up, kLanes)),
        input_span(tap_count + get_input_index(kLanes - 1) + 1),
        table(phase_count * tap_count) {
    for (int phase = 0; phase < phase_count; ++phase) design_phase(phase);
    if (period * input_span * kLanes > kMaxTableValues) return;
    panels.resize(period * input_span * kLanes);
    for (int block = 0; block < period; ++block) {
      build_panel(block, &panels[block * input_span * kLanes]);
    }
  }

  /// Caches the most recent filter, because designing it takes longer than processing a short clip.
  static std::shared_ptr<const Filter> get_cached(int sample_rate) {
    static std::mutex mutex;
    static std::pair<int, std::shared_ptr<const Filter>> cached;
    const std::lock_guard lock(mutex);
    if (cached.first != sample_rate) cached = {sample_rate, std::make_shared<Filter>(sample_rate)};
    return cached.second;
  }

  /// Returns the index of the first input sample that `output` depends on.
  int get_input_index(std::int64_t output) const { return static_cast<int>(output * down / up); }

  void design_phase(int phase) {
    float* const values = &table[phase * tap_count];
    double sum = 0;
    for (int tap = 0; tap < tap_count; ++tap) {
      const double time = tap - (tap_count / 2 - 1) - double(phase) / phase_count;
      const double angle = kPi * std::min(1.0, double(up) / down) * time,
                   edge = 2 * time / tap_count;
      const double window = compute_bessel_i0(kKaiserBeta * std::sqrt(1 - edge * edge));
      sum += values[tap] = float(window * (time == 0 ? 1 : std::sin(angle) / angle));
    }
    for (int tap = 0; tap < tap_count; ++tap) values[tap] = float(values[tap] / sum);
  }

  const float* build_panel(int block, float* panel) const {
    std::fill_n(panel, input_span * kLanes, 0.0f);
    for (int lane = 0; lane < kLanes; ++lane) {
      const std::int64_t output = block * kLanes + lane;
      const float* values = &table[output * down % up * phase_count / up * tap_count];
      const int offset = get_input_index(output) - get_input_index(block * kLanes);
      for (int tap = 0; tap < tap_count; ++tap) panel[(offset + tap) * kLanes + lane] = values[tap];
    }
    return panel;
  }

  int up, down;  // output samples per `down` input samples, in lowest terms
  int tap_count, phase_count;
  int period, input_span;  // blocks per period; input samples per block
  kernels::Floats table, panels;
};

Resampler::Resampler(int sample_rate) {
  check_sample_rate(sample_rate);
  if (sample_rate == kSampleRate) return;
  filter_ = Filter::get_cached(sample_rate);
  input_.resize(kMaxChunkSize + 2 * filter_->input_span);
  output_.resize(input_.size() * kSampleRate / sample_rate + 2 * kLanes);
  if (filter_->panels.empty()) panel_.resize(filter_->input_span * kLanes);
}

void Resampler::append(std::span<const float> samples) {
  if (buffered_count_ == 0) {
    buffered_count_ = filter_->tap_count / 2 - 1;
    std::fill_n(input_.begin(), buffered_count_, samples[0]);
  }
  std::ranges::copy(samples, &input_[buffered_count_]);
  buffered_count_ += int(samples.size());
}

std::size_t Resampler::resample_buffered() {
  const Filter& filter = *filter_;
  const int origin = filter.get_input_index(block_index_ * kLanes), period = filter.period;
  const auto get_block_offset = [&](int block) {
    return filter.get_input_index((block_index_ + block) * kLanes) - origin;
  };
  if (buffered_count_ < filter.input_span) return 0;
  // Exclusive limit of the first input index of a block.
  const std::int64_t start_limit = origin + buffered_count_ - filter.input_span + 1;
  const int block_count =
      int((start_limit * filter.up - 1) / (filter.down * kLanes)) + 1 - block_index_;
  std::fill_n(output_.begin(), block_count * kLanes, 0.0f);
  for (int block = 0; block < std::min(block_count, period); ++block) {
    const int panel_index = (block_index_ + block) % period;
    const float* panel = filter.panels.empty()
                             ? filter.build_panel(panel_index, panel_.data())
                             : &filter.panels[panel_index * filter.input_span * kLanes];
    kernels::active().multiply_add(
        {panel, filter.input_span, kLanes}, &input_[get_block_offset(block)],
        filter.get_input_index(period * kLanes), (block_count - block + period - 1) / period,
        &output_[block * kLanes], period * kLanes);
  }
  const int consumed_count = get_block_offset(block_count);
  std::copy(input_.data() + consumed_count, input_.data() + buffered_count_, input_.data());
  buffered_count_ -= consumed_count;
  block_index_ = (block_index_ + block_count) % period;
  return block_count * kLanes;
}

std::size_t Resampler::resample_tail() {
  const Filter& filter = *filter_;
  const std::int64_t end =
      filter.get_input_index(block_index_ * kLanes) + buffered_count_ - (filter.tap_count / 2 - 1);
  const std::size_t count =
      (end * filter.up + filter.down - 1) / filter.down - block_index_ * kLanes;
  std::fill_n(&input_[buffered_count_], filter.input_span, input_[buffered_count_ - 1]);
  buffered_count_ += filter.input_span;
  resample_buffered();
  buffered_count_ = block_index_ = 0;
  return count;
}

}  // namespace yeanay::signal

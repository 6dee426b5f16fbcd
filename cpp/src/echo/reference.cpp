#include "echo/reference.hpp"

#include <cmath>

#include "signal/constants.hpp"

namespace yeanay::echo {
namespace {

constexpr int kTapCount = 32;

// Standard deviations: initial ones, and those of the change in one block.
constexpr double kInitialDrift = 100e-6 * kBlockSize, kInitialDelay = 0.5,
                 kInitialCoefficient = 0.05;
constexpr double kDriftNoise = 2e-5, kDelayNoise = 2e-3, kCoefficientNoise = 3e-4;
constexpr double kMaxDrift = 2000e-6 * kBlockSize, kMaxCoefficient = 2;
// Adjacent bins and blocks are correlated, so each carries only this fraction of its information.
constexpr double kInformationScale = 0.5;
// The thresholds of the two clipping terms, relative to the peak.
constexpr float kLowThreshold = 0.45f, kHighThreshold = 0.65f;
constexpr float kSumDecay = 0.998f, kPeakDecay = 0.99999f;

double square(double value) { return value * value; }

}  // namespace

void Reference::restart(double delay, int block_count) {
  if (covariance_[kDrift][kDrift] == 0) covariance_[kDrift][kDrift] = square(kInitialDrift);
  for (int index = 0; index < kStateSize; ++index) {
    covariance_[kDelay][index] = covariance_[index][kDelay] = 0;
  }
  covariance_[kDelay][kDelay] = square(kInitialDelay);
  state_[kDelay] = delay - block_count * state_[kDrift];
  clear_spectra();
}

void Reference::reset() {
  state_ = {};
  covariance_ = {};
  term_products_ = {};
  peak_ = sample_energy_ = 0;
  clear_spectra();
}

void Reference::copy_parameters(const Reference& other) {
  state_ = other.state_;
  covariance_ = other.covariance_;
  term_products_ = other.term_products_;
  peak_ = other.peak_;
  sample_energy_ = other.sample_energy_;
}

void Reference::clear_spectra() {
  for (int age = 0; age < kPartitionCount; ++age) {
    bins_[newest_ - age] = {};
    powers_[newest_ - age] = {};
  }
  for (auto& ring : term_bins_) ring.clear();
  frames_ = {};
  last_samples_ = {};
  silent_count_ = kPartitionCount + 1;
}

void Reference::predict(double block_count) {
  state_[kDelay] = std::clamp<double>(state_[kDelay] + block_count * state_[kDrift],
                                      kMinReferenceDelay, kMaxReferenceDelay);
  for (auto& row : covariance_) row[kDelay] += block_count * row[kDrift];
  for (int index = 0; index < kStateSize; ++index) {
    covariance_[kDelay][index] += block_count * covariance_[kDrift][index];
  }
  covariance_[kDrift][kDrift] += block_count * square(kDriftNoise);
  covariance_[kDelay][kDelay] += block_count * square(kDelayNoise);

  // The linearisation holds only within a sample. A larger error is left to the delay estimator.
  const double scale = std::min(kInitialDelay / std::sqrt(covariance_[kDelay][kDelay]), 1.0);
  for (int index = 0; index < kStateSize; ++index) {
    covariance_[kDelay][index] *= scale;
    covariance_[index][kDelay] *= scale;
  }
}

/// Reads a block at the current delay through a windowed sinc.
void Reference::interpolate(const PlaybackRing& playback, std::int64_t block_index,
                            Block& out) const {
  const double whole_delay = std::ceil(get_delay()), fraction = whole_delay - get_delay();
  std::array<float, kBlockSize + kTapCount> samples;
  playback.read(block_index * kBlockSize - std::int64_t(whole_delay) - kTapCount / 2 + 1, samples);
  std::array<float, kTapCount> taps;
  double sine = std::sin(signal::kPi * fraction) / signal::kPi;
  for (int tap = 0; tap < kTapCount; ++tap, sine = -sine) {
    const double time = tap - (kTapCount / 2 - 1) - fraction;
    const double window = 1 - square(time / (kTapCount / 2));
    taps[tap] = std::abs(time) < 1e-6 ? 1 : float(window * window * window * sine / time);
  }
  Block energies;
  kernels::active().correlate(taps.data(), samples.data(), kTapCount, kBlockSize, out.data(),
                              energies.data());
}

/// Adds the nonlinear terms to `samples`, and appends the spectra of each term and of the sum.
void Reference::distort(const FrameTransform& transform, Block& samples) {
  const kernels::Table& kernel = kernels::active();
  float peak = std::max(kPeakDecay * peak_, 1e-9f);
  for (const float sample : samples) peak = std::max(peak, std::abs(sample));
  // The coefficients say little about amplitudes that have not occurred yet.
  const double novelty = peak > peak_ ? 1 - peak_ / peak : 0;
  for (int index = kFirstTerm; index < kStateSize; ++index) {
    double& variance = covariance_[index][index];
    variance += std::max(square(kInitialCoefficient) - variance, 0.0) *
                std::min(novelty + square(kCoefficientNoise / kInitialCoefficient), 1.0);
  }
  peak_ = peak;

  std::array<Block, kTermCount> terms;
  const float low = kLowThreshold * peak, high = kHighThreshold * peak;
  for (int index = 0; index < kBlockSize; ++index) {
    const float sample = samples[index], level = sample * (1 / peak);
    terms[0][index] = sample * level;
    terms[1][index] = sample * std::abs(level);
    terms[2][index] = sample * level * level;
    terms[3][index] = sample - std::clamp(sample, -low, low);
    terms[4][index] = sample - std::clamp(sample, -high, high);
  }
  const auto append = [&](int index, const Block& block, Bins& bins) {
    Block emphasised;
    emphasised[0] = block[0] - kPreemphasis * last_samples_[index];
    for (int n = 1; n < kBlockSize; ++n) emphasised[n] = block[n] - kPreemphasis * block[n - 1];
    last_samples_[index] = block.back();
    shift_in(emphasised, frames_[index]);
    transform.forward(frames_[index], bins);
  };
  const Block linear = samples;
  sample_energy_ = kSumDecay * sample_energy_ + compute_energy(linear.data()) + kMinPower;
  for (int term = 0; term < kTermCount; ++term) {
    const kernels::Dot dot{0, 0, kBlockSize};
    float product;
    kernel.dots(linear.data(), terms[term].data(), &dot, 1, &product);
    term_products_[term] = kSumDecay * term_products_[term] + product;
    kernel.add_scaled(-term_products_[term] / sample_energy_, linear.data(), kBlockSize,
                      terms[term].data());
    kernel.add_scaled(float(state_[kFirstTerm + term]), terms[term].data(), kBlockSize,
                      samples.data());
    append(term, terms[term], term_bins_[term][newest_]);
  }
  append(kTermCount, samples, bins_[newest_]);
  powers_[newest_] = compute_powers(bins_[newest_]);
}

void Reference::advance(const FrameTransform& transform, const PlaybackRing& playback,
                        std::int64_t block_index) {
  predict(1);
  Block samples;
  interpolate(playback, block_index, samples);
  const bool is_block_silent = compute_energy(samples.data()) < kMinPower;
  if (is_block_silent && is_silent()) return;
  silent_count_ = is_block_silent ? silent_count_ + 1 : 0;
  ++newest_;
  distort(transform, samples);
}

/// The Kalman update for one observation, whose derivative by the state is `gradient`.
void Reference::observe(const State& gradient, double innovation, double noise_variance) {
  State covariances;
  for (int row = 0; row < kStateSize; ++row) {
    covariances[row] =
        std::inner_product(gradient.begin(), gradient.end(), covariance_[row].begin(), 0.0);
  }
  const double precision =
      1 / std::inner_product(gradient.begin(), gradient.end(), covariances.begin(), noise_variance);
  for (int row = 0; row < kStateSize; ++row) {
    state_[row] += precision * innovation * covariances[row];
    for (int column = 0; column < kStateSize; ++column) {
      covariance_[row][column] -= precision * (covariances[row] * covariances[column]);
    }
  }
}

void Reference::update(const FrameTransform& transform,
                       std::span<const kernels::FilterPartition> filter, const Bins& echo,
                       const Bins& error, const Powers& precisions) {
  const kernels::Table& kernel = kernels::active();
  // The echo's derivative by each parameter, by the state's index. The drift has none, so its row
  // holds the error.
  alignas(64) std::array<Bins, kStateSize> rows{};
  rows[kDrift] = error;
  for (int k = 0; k < kBinCount; ++k) {
    const float frequency = float(signal::kPi / kBinCount) * k;
    rows[kDelay].real[k] = frequency * echo.imaginary[k];
    rows[kDelay].imaginary[k] = -frequency * echo.real[k];
  }
  for (int term = 0; term < kTermCount; ++term) {
    for (int partition = 0; partition < kGradientPartitions; ++partition) {
      kernel.multiply_add_bins(filter[partition].weights, term_bins_[term][newest_ - partition],
                               rows[kFirstTerm + term]);
    }
  }
  // Only the second block of each frame is free of circular aliasing.
  for (int row = kDelay; row < kStateSize; ++row) {
    Frame frame;
    transform.inverse(rows[row], frame);
    std::fill_n(frame.begin(), kBlockSize, 0.0f);
    transform.forward(frame, rows[row]);
  }
  Powers scales;
  for (int k = 0; k < kBinCount; ++k) scales[k] = std::sqrt(precisions[k]);
  alignas(64) std::array<float, kStateSize * kFrameSize> whitened;
  for (int row = 0; row < kStateSize; ++row) {
    for (int k = 0; k < kBinCount; ++k) {
      whitened[row * kFrameSize + k] = scales[k] * rows[row].real[k];
      whitened[row * kFrameSize + kBinCount + k] = scales[k] * rows[row].imaginary[k];
    }
  }

  // Gram-Schmidt makes the derivatives orthogonal, and each is then one scalar observation.
  std::array<State, kStateSize> products;
  for (int row = kDelay; row < kStateSize; ++row) {
    std::array<kernels::Dot, kStateSize> dots;
    std::array<float, kStateSize> values;
    for (int column = 0; column <= row; ++column) {
      dots[column] = {row * kFrameSize, column * kFrameSize, kFrameSize};
    }
    kernel.dots(whitened.data(), whitened.data(), dots.data(), row + 1, values.data());
    for (int column = 0; column <= row; ++column) {
      if (!std::isfinite(values[column])) return;  // the delay must stay a valid index
      products[row][column] = products[column][row] = values[column];
    }
    products[row][row] = products[row][row] * (1 + 1e-5) + 1e-9;  // covers the rounding errors
  }
  const State prior = state_;
  for (int row = kDelay; row < kStateSize; ++row) {
    const double energy = products[row][row];
    State gradient{};
    double innovation = products[row][kDrift] / energy;
    for (int column = row; column < kStateSize; ++column) {
      gradient[column] = products[row][column] / energy;
      innovation -= gradient[column] * (state_[column] - prior[column]);
    }
    observe(gradient, innovation, 1 / (kInformationScale * energy));
    for (int later = row + 1; later < kStateSize; ++later) {
      for (int column = 0; column < kStateSize; ++column) {
        products[later][column] -= gradient[later] * products[row][column];
      }
    }
  }
  for (int row = 0; row < kStateSize; ++row) {
    if (row == kDelay) continue;
    const double limit = row == kDrift ? kMaxDrift : kMaxCoefficient;
    state_[row] = std::clamp(state_[row], -limit, limit);
  }
}

}  // namespace yeanay::echo

#include "asr/mixtures.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/check_range.hpp"
#include "kernels/kernels.hpp"
#include "signal/constants.hpp"

namespace yeanay::asr {
namespace {

using kernels::kLanes;

constexpr float kPaddingLogWeight = -1e30f;  // log weight of the Gaussians that pad a SIMD lane
constexpr float kMinPosterior = 1e-5f;
constexpr int kBatchSize = 48;  // frames per batch, so that their densities fit in the L1 cache

}  // namespace

Mixtures::Mixtures(std::span<const int> sizes, std::span<const double> weights, const double* means,
                   const double* variances, int dimension)
    : dimension_(dimension), stride_(kernels::round_up_to_lanes(term_count())), offsets_{0} {
  if (dimension < 1 || sizes.empty()) {
    throw make_error("mixtures need at least one dimension and one state, got ", dimension, " and ",
                     sizes.size());
  }
  const int weight_count = int(weights.size());
  for (const int size : sizes) {
    check_range("the Gaussian count of a state", size, 1, weight_count - gaussian_count());
    offsets_.push_back(gaussian_count() + size);
  }
  if (gaussian_count() != weight_count) {
    throw make_error("the mixture sizes sum to ", gaussian_count(), ", but there are ",
                     weight_count, " weights");
  }
  rows_.resize(weights.size() * stride_);
  for (std::size_t gaussian = 0; gaussian < weights.size(); ++gaussian) {
    float* row = &rows_[gaussian * stride_];
    double constant = std::log(weights[gaussian]);
    for (int index = 0; index < dimension; ++index, ++means, ++variances) {
      row[index] = float(*means / *variances);
      row[dimension + index] = float(-0.5 / *variances);
      constant -= 0.5 * (std::log(2 * signal::kPi * *variances) + *means * *means / *variances);
    }
    row[2 * dimension] = float(constant);
    if (!kernels::active().bounded(row, stride_, 1e20f)) {
      throw make_error("Gaussian ", gaussian,
                       " must have a positive weight, positive variances and finite means");
    }
  }
}

void Mixtures::expand_frame(const float* frame, float* terms) const {
  for (int index = 0; index < dimension_; ++index) {
    terms[index] = frame[index];
    terms[dimension_ + index] = frame[index] * frame[index];
  }
  terms[2 * dimension_] = 1;
}

kernels::Floats Mixtures::score(std::span<const float> features,
                                std::span<const std::int32_t> states) const {
  const kernels::Table& kernel = kernels::active();
  const int frame_count = int(features.size() / dimension_), selected_count = int(states.size()),
            width = term_count();
  kernels::Floats expanded(std::size_t(frame_count) * stride_),
      scores(std::size_t(frame_count) * selected_count);
  for (std::size_t frame = 0; frame < std::size_t(frame_count); ++frame) {
    expand_frame(&features[frame * dimension_], &expanded[frame * stride_]);
  }
  // Each SIMD lane scores one state. Sorting by mixture size minimises the padding.
  std::vector<int> columns(selected_count);
  std::iota(columns.begin(), columns.end(), 0);
  std::stable_sort(columns.begin(), columns.end(),
                   [&](int a, int b) { return mixture_size(states[a]) > mixture_size(states[b]); });
  kernels::Floats panels, densities, sums(kBatchSize * kLanes);
  for (int first = 0; first < selected_count; first += kLanes) {
    const int lane_count = std::min(kLanes, selected_count - first),
              component_count = mixture_size(states[columns[first]]);
    panels.assign(std::size_t(component_count) * width * kLanes, 0);
    for (int lane = 0; lane < lane_count; ++lane) {
      const int state = states[columns[first + lane]];
      for (int index = 0; index < component_count; ++index) {
        float* panel = &panels[std::size_t(index) * width * kLanes + lane];
        panel[(width - 1) * kLanes] = kPaddingLogWeight;
        if (index >= mixture_size(state)) continue;
        const float* weights = row(offsets_[state] + index);
        for (int term = 0; term < width; ++term) panel[term * kLanes] = weights[term];
      }
    }
    for (int start = 0; start < frame_count; start += kBatchSize) {
      const int row_count = std::min(kBatchSize, frame_count - start);
      densities.resize(std::size_t(row_count) * component_count * kLanes);
      std::fill(densities.begin(), densities.end(), 0.0f);
      kernel.multiply_add({panels.data(), width, component_count * kLanes},
                          &expanded[std::size_t(start) * stride_], stride_, row_count,
                          densities.data(), component_count * kLanes);
      if (component_count > 1) {
        kernel.log_sum_exp(densities.data(), component_count, row_count, sums.data());
      }
      const float* log_likelihoods = component_count > 1 ? sums.data() : densities.data();
      for (int frame = start; frame < start + row_count; ++frame, log_likelihoods += kLanes) {
        float* out = &scores[std::size_t(frame) * selected_count];
        for (int lane = 0; lane < lane_count; ++lane) {
          out[columns[first + lane]] = log_likelihoods[lane];
        }
      }
    }
  }
  return scores;
}

/// Calls callback(frame, gaussian, posterior, terms) for each Gaussian of each occupied state,
/// unless its posterior (occupancy times responsibility) is negligible.
template <class Callback>
void Mixtures::iterate_posteriors(std::span<const float> features,
                                  std::span<const StateOccupancy> occupancies,
                                  Callback callback) const {
  const kernels::Table& kernel = kernels::active();
  kernels::Floats terms(stride_);
  std::vector<kernels::Dot> dots;
  std::vector<float> posteriors;
  int expanded_frame = -1;
  for (const StateOccupancy& occupancy : occupancies) {
    if (occupancy.frame != expanded_frame) {
      expanded_frame = occupancy.frame;
      expand_frame(&features[std::size_t(occupancy.frame) * dimension_], terms.data());
    }
    const int first = offsets_[occupancy.state], component_count = mixture_size(occupancy.state);
    while (int(dots.size()) < component_count)
      dots.push_back({0, int(dots.size()) * stride_, stride_});
    posteriors.resize(component_count);
    kernel.dots(terms.data(), row(first), dots.data(), component_count, posteriors.data());
    const float max_log_density = *std::max_element(posteriors.begin(), posteriors.end());
    float sum = 0;
    for (float& posterior : posteriors) {
      sum += posterior =
          posterior - max_log_density > -16 ? std::exp(posterior - max_log_density) : 0;
    }
    for (int index = 0; index < component_count; ++index) {
      const float posterior = occupancy.weight * posteriors[index] / sum;
      if (posterior > kMinPosterior) {
        callback(occupancy.frame, first + index, posterior, terms.data());
      }
    }
  }
}

void Mixtures::accumulate(std::span<const float> features,
                          std::span<const StateOccupancy> occupancies, double* sums) const {
  const int width = term_count();
  iterate_posteriors(features, occupancies,
                     [=](int, int gaussian, float posterior, const float* terms) {
                       double* sum = sums + std::size_t(gaussian) * width;
                       for (int term = 0; term < width; ++term) {
                         sum[term] += posterior * terms[term];
                       }
                     });
}

kernels::Floats Mixtures::compute_expected_rows(std::span<const float> features,
                                                std::span<const StateOccupancy> occupancies) const {
  const kernels::Table& kernel = kernels::active();
  kernels::Floats expected(features.size() / dimension_ * term_count());
  iterate_posteriors(features, occupancies,
                     [&](int frame, int gaussian, float posterior, const float*) {
                       kernel.add_scaled(posterior, row(gaussian), term_count(),
                                         &expected[std::size_t(frame) * term_count()]);
                     });
  return expected;
}

}  // namespace yeanay::asr

#pragma once

#include <span>

#include "asr/forward_backward.hpp"
#include "kernels/floats.hpp"

namespace yeanay::asr {

/// A diagonal-covariance Gaussian mixture model for each tied state.
///
/// A Gaussian's weighted log density is the inner product of its row, [mean / variance, -1 / (2
/// variance), constant], with a frame's terms, [x, x^2, 1]. One matrix product therefore scores a
/// batch of frames, and weighted sums of terms are the sufficient statistics. Every `features`
/// argument is [frames][dimension()].
class Mixtures {
 public:
  /// `sizes[state]` is the Gaussian count of each state. `weights` is [Gaussians], and `means` and
  /// `variances` are [Gaussians][dimension], in state order.
  Mixtures(std::span<const int> sizes, std::span<const double> weights, const double* means,
           const double* variances, int dimension);

  int state_count() const { return int(offsets_.size()) - 1; }
  int gaussian_count() const { return offsets_.back(); }
  int dimension() const { return dimension_; }
  int term_count() const { return 2 * dimension_ + 1; }

  /// Returns the log likelihoods of the selected states, [frames][states.size()].
  kernels::Floats score(std::span<const float> features,
                        std::span<const std::int32_t> states) const;

  /// Adds the posterior-weighted terms of the frames to `sums`, [Gaussians][term_count()].
  void accumulate(std::span<const float> features, std::span<const StateOccupancy> occupancies,
                  double* sums) const;

  /// Returns the posterior-weighted sum of the Gaussians' rows for each frame,
  /// [frames][term_count()].
  kernels::Floats compute_expected_rows(std::span<const float> features,
                                        std::span<const StateOccupancy> occupancies) const;

 private:
  int mixture_size(int state) const { return offsets_[state + 1] - offsets_[state]; }
  const float* row(int gaussian) const { return &rows_[std::size_t(gaussian) * stride_]; }
  void expand_frame(const float* frame, float* terms) const;

  template <class Callback>
  void iterate_posteriors(std::span<const float> features,
                          std::span<const StateOccupancy> occupancies, Callback callback) const;

  int dimension_, stride_;
  std::vector<int> offsets_;
  kernels::Floats rows_;
};

}  // namespace yeanay::asr

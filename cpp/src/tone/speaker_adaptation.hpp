// Speaker adaptation: linear discriminant analysis (LDA) with priors on the means and the
// covariance. This is Rule::kRidge; the covariance prior acts as ridge regularisation.
//
// An utterance of label l is a point, in a space where the noise of an unseen speaker has unit
// variance:
//
//   x = a g[l] + o + d[l] + e
//
//   g[l]             the population's mean; 0 for a label that was not in training
//   a ~ N(a0, A)     the speaker's scale of the class means
//   o ~ N(0, O)      a speaker offset common to all labels; O is diagonal
//   d[l] ~ N(0, D)   a per-label deviation; D is diagonal, and wider for a new label
//   e ~ N(0, W)      noise
//
// Each example updates its label's count n[l] and mean m[l], and the within-class scatter S, which
// has N degrees of freedom. The readout is solved from these statistics, so the model's size is
// independent of the number of examples. yeanay/training/population.py fits g, O and D.
#pragma once

#include <Eigen/Core>
#include <span>

#include "storage/archive.hpp"

namespace yeanay::tone {

/// Row-major, as tensors are.
using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// The speaker-independent priors, from a model's "population." tensors.
struct Population {
  Population(const storage::Archive& archive, int dimensions);

  RowMatrix means;  // g: (labels in training, dimensions)
  Eigen::ArrayXd offset_variance, deviation_variance, new_label_variance;
  /// Calibration factors on the logits, for a speaker with no examples and with many.
  double unadapted_inverse_temperature, adapted_inverse_temperature;
  /// Added to the logit of `neutral_label` to the extent that it has fewer examples than the other
  /// labels. Most speech is neutral, and one-sided adaptation would otherwise assign it to those
  /// labels.
  double neutral_bias;
  int neutral_label;
  /// A point whose compute_nearest_distance() exceeds this is an outlier.
  double outlier_distance;
};

/// The sufficient statistics of one speaker's examples.
class SpeakerAdaptationStats {
 public:
  /// Reads the tensors that store() wrote. Without them the statistics are zero.
  SpeakerAdaptationStats(const storage::Archive& archive, int label_count, int dimensions);

  /// Appends labels that have no examples.
  void resize_labels(int label_count);
  void add_example(std::span<const float> point, int label);

  /// Returns a matrix of shape (labels, dimensions + 1): each label's logit weights, then its bias.
  RowMatrix solve_readout(const Population& population) const;

  /// Returns the mean squared difference between `point` and the nearest class mean of the
  /// population or this speaker, divided by the variance for an unseen speaker. Does not allocate.
  double compute_nearest_distance(std::span<const float> point, const Population& population) const;

  void store(storage::Archive& archive) const;

 private:
  Eigen::VectorXd counts_;     // n
  RowMatrix means_, scatter_;  // m, S
  double scatter_count_ = 0;   // N
};

}  // namespace yeanay::tone

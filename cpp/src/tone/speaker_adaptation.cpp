#include "tone/speaker_adaptation.hpp"

#include <Eigen/Cholesky>
#include <limits>

#include "base/make_error.hpp"

namespace yeanay::tone {
namespace {

// Beyond these counts the statistics are exponential moving averages, which track changes in the
// voice or the room.
constexpr double kMaxLabelCount = 200, kMaxScatterCount = 600;
// The prior covariance (the identity) has the weight of kPriorScatterCount examples, plus
// kRidgeWeight per example, so that it keeps regularising.
constexpr double kPriorScatterCount = 8, kRidgeWeight = 0.25;
constexpr double kScaleVariance = 0.15;  // A
constexpr double kMinPriorScale = 0.5;   // of a0

RowMatrix read_matrix(const storage::Archive& archive, const char* name, std::int64_t rows,
                      int columns) {
  const storage::Tensor& tensor = archive.get(name, {rows, columns});
  return Eigen::Map<const RowMatrix>(tensor.values<double>().data(), tensor.dim(0), columns);
}

Eigen::ArrayXd read_non_negative(const storage::Archive& archive, const char* name, int count) {
  const auto values = archive.get(name, {count}).values<double>();
  const Eigen::Map<const Eigen::ArrayXd> array(values.data(), count);
  if ((array < 0).any()) {
    throw make_error("invalid model: tensor '", name, "' must be non-negative, got ",
                     array.minCoeff());
  }
  return array;
}

/// Returns the posterior mean of the speaker's scale a. It is a0 without examples, and tends to 0
/// or below if the examples contradict the population's class means. With the precisions p, and c =
/// g minus its p-weighted mean over the labels:
///
///   a = (a0 / A + sum(p c m)) / (1 / A + sum(p c^2)),   summed over labels and dimensions.
double estimate_speaker_scale(double prior, const RowMatrix& population_means,
                              const RowMatrix& speaker_means, const Eigen::ArrayXXd& precisions) {
  double weighted_sum = prior / kScaleVariance, total_precision = 1 / kScaleVariance;
  for (Eigen::Index k = 0; k < population_means.cols(); ++k) {
    const auto precision = precisions.col(k);
    if (precision.sum() == 0) continue;
    const Eigen::ArrayXd contrast =
        population_means.col(k).array() -
        (precision * population_means.col(k).array()).sum() / precision.sum();
    weighted_sum += (precision * contrast * speaker_means.col(k).array()).sum();
    total_precision += (precision * contrast.square()).sum();
  }
  return weighted_sum / total_precision;
}

}  // namespace

Population::Population(const storage::Archive& archive, int dimensions)
    : means(read_matrix(archive, "population.means", storage::kAnySize, dimensions)),
      offset_variance(read_non_negative(archive, "population.offset_variance", dimensions)),
      deviation_variance(read_non_negative(archive, "population.deviation_variance", dimensions)),
      new_label_variance(read_non_negative(archive, "population.new_label_variance", dimensions)) {
  const Eigen::ArrayXd inverse_temperatures = read_non_negative(archive, "population.sharpness", 2);
  unadapted_inverse_temperature = inverse_temperatures[0];
  adapted_inverse_temperature = inverse_temperatures[1];
  neutral_label = archive.get("population.resting", {}).values<std::int32_t>()[0];
  neutral_bias = archive.scalar("population.resting_odds");
  outlier_distance = archive.scalar("population.usual_distance");
  if (neutral_label < 0 || neutral_label >= means.rows()) {
    throw make_error("invalid model: population.resting must be from 0 to ", means.rows() - 1,
                     ", got ", neutral_label);
  }
}

SpeakerAdaptationStats::SpeakerAdaptationStats(const storage::Archive& archive, int label_count,
                                               int dimensions)
    : counts_(Eigen::VectorXd::Zero(label_count)),
      means_(RowMatrix::Zero(label_count, dimensions)) {
  if (!archive.has("person.counts")) return;
  counts_ = read_non_negative(archive, "person.counts", label_count);
  means_ = read_matrix(archive, "person.means", label_count, dimensions);
  scatter_ = read_matrix(archive, "person.scatter", dimensions, dimensions);
  scatter_count_ = read_non_negative(archive, "person.scatter_count", 1)[0];
}

void SpeakerAdaptationStats::store(storage::Archive& archive) const {
  if (scatter_.size() == 0) return;
  archive.put("person.counts", {{counts_.size()}, counts_.data()});
  archive.put("person.means", {{means_.rows(), means_.cols()}, means_.data()});
  archive.put("person.scatter", {{scatter_.rows(), scatter_.cols()}, scatter_.data()});
  archive.put("person.scatter_count", {{1}, &scatter_count_});
}

void SpeakerAdaptationStats::resize_labels(int label_count) {
  counts_.conservativeResizeLike(Eigen::VectorXd::Zero(label_count));
  means_.conservativeResizeLike(RowMatrix::Zero(label_count, means_.cols()));
}

// Welford's update, with exponential forgetting once a count has reached its maximum.
void SpeakerAdaptationStats::add_example(std::span<const float> point, int label) {
  const auto dimensions = means_.cols();
  if (scatter_.size() == 0) scatter_.setZero(dimensions, dimensions);
  const Eigen::RowVectorXd residual =
      Eigen::Map<const Eigen::RowVectorXf>(point.data(), dimensions).cast<double>() -
      means_.row(label);
  const double count = counts_[label] = std::min(counts_[label] + 1, kMaxLabelCount);
  means_.row(label) += residual / count;
  if (count == 1) return;
  if (scatter_count_ >= kMaxScatterCount) scatter_ *= 1 - 1 / kMaxScatterCount;
  scatter_count_ = std::min(scatter_count_ + 1, kMaxScatterCount);
  scatter_.noalias() += (1 - 1 / count) * residual.transpose() * residual;
}

RowMatrix SpeakerAdaptationStats::solve_readout(const Population& population) const {
  const auto label_count = means_.rows(), dimensions = means_.cols();
  const auto base_label_count = std::min(population.means.rows(), label_count);
  RowMatrix population_means = RowMatrix::Zero(label_count, dimensions);
  population_means.topRows(base_label_count) = population.means.topRows(base_label_count);

  // W = (S + (kPriorScatterCount + kRidgeWeight N) I) / (kPriorScatterCount + N)
  RowMatrix within = (kPriorScatterCount + kRidgeWeight * scatter_count_) *
                     RowMatrix::Identity(dimensions, dimensions);
  if (scatter_.size() > 0) within += scatter_;
  within /= kPriorScatterCount + scatter_count_;

  Eigen::ArrayXXd variances = population.new_label_variance.transpose().replicate(label_count, 1);
  variances.topRows(base_label_count).rowwise() = population.deviation_variance.transpose();
  // In dimension k, m[l] is evidence of a g[l] + o with the precision p = 1 / (D + W[k, k] / n[l]).
  Eigen::ArrayXXd precisions(label_count, dimensions);
  for (Eigen::Index k = 0; k < dimensions; ++k) {
    precisions.col(k) = counts_.array() / (counts_.array() * variances.col(k) + within(k, k));
  }
  // Examples of a single label cannot determine the speaker's scale, yet they shift the other
  // labels' means. The population overestimates the scale by about the unadapted inverse
  // temperature, so the prior moves towards that value as the examples become imbalanced.
  const double imbalance =
      std::max(2 * counts_.maxCoeff() - counts_.sum(), 0.0) / (counts_.sum() + 1);
  const double prior_scale =
      1 -
      imbalance * (1 - std::clamp(population.unadapted_inverse_temperature, kMinPriorScale, 1.0));
  population_means *= estimate_speaker_scale(prior_scale, population_means, means_, precisions);

  // Per dimension, estimate the offset given all labels, then each deviation given the offset.
  // With the residuals r = m - a g, and the shrinkage s = 1 - D p of a deviation towards 0,
  //
  //   var(o) = 1 / (1 / O + sum(p))       o = var(o) sum(p r)
  //   var(mean) = s D + s^2 var(o)        mean = a g + o + (1 - s) (r - o)
  RowMatrix means(label_count, dimensions);
  for (Eigen::Index k = 0; k < dimensions; ++k) {
    const auto variance = variances.col(k), precision = precisions.col(k);
    const Eigen::ArrayXd residual = means_.col(k) - population_means.col(k);
    const double prior = population.offset_variance[k];
    const double offset_variance = prior / (1 + prior * precision.sum());
    const double offset = offset_variance * (precision * residual).sum();
    const Eigen::ArrayXd gain = variance * precision, shrinkage = 1 - gain;
    means.col(k) = population_means.col(k).array() + offset + gain * (residual - offset);
    // The posterior variance of the means adds to the predictive covariance.
    within(k, k) += (shrinkage * variance + shrinkage.square() * offset_variance).mean();
  }

  // With c the centre of the means, u = mean[l] - c, and the inverse temperature b,
  //
  //   log P(l | x) = b (x - c - u / 2)' W^-1 u + constant
  const double adapted_weight = counts_.sum() / (counts_.sum() + 1);
  const double inverse_temperature =
      (1 - adapted_weight) * population.unadapted_inverse_temperature +
      adapted_weight * population.adapted_inverse_temperature;
  const Eigen::RowVectorXd centre = means.colwise().mean();
  means.rowwise() -= centre;
  const Eigen::LLT<RowMatrix> solver(within);
  if (solver.info() != Eigen::Success) {
    throw Error("invalid model: tensor 'person.scatter' must be positive semi-definite");
  }
  RowMatrix weights(label_count, dimensions + 1);
  for (Eigen::Index label = 0; label < label_count; ++label) {
    const Eigen::VectorXd direction =
        inverse_temperature * solver.solve(means.row(label).transpose());
    weights.row(label) << direction.transpose(), -(centre + means.row(label) / 2).dot(direction);
  }
  if (population.neutral_label < label_count) {
    const double neutral_deficit =
        std::max(counts_.maxCoeff() - counts_[population.neutral_label], 0.0);
    weights(population.neutral_label, dimensions) += population.neutral_bias * neutral_deficit /
                                                     (counts_.maxCoeff() + 1) /
                                                     (counts_[population.neutral_label] + 1);
  }
  return weights;
}

double SpeakerAdaptationStats::compute_nearest_distance(std::span<const float> point,
                                                        const Population& population) const {
  const auto query = Eigen::Map<const Eigen::ArrayXf>(point.data(), means_.cols()).cast<double>();
  const auto variance = 1 + population.offset_variance + population.deviation_variance;
  double nearest = std::numeric_limits<double>::infinity();
  const auto update_nearest = [&](const auto& mean) {
    nearest = std::min(nearest, ((query - mean.transpose().array()).square() / variance).mean());
  };
  for (Eigen::Index label = 0; label < population.means.rows(); ++label) {
    update_nearest(population.means.row(label));
  }
  for (Eigen::Index label = 0; label < means_.rows(); ++label) {
    if (counts_[label] > 0) update_nearest(means_.row(label));
  }
  return nearest;
}

}  // namespace yeanay::tone

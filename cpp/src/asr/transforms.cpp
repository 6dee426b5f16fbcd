#include "asr/transforms.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "kernels/kernels.hpp"

namespace yeanay::asr {

using kernels::kLanes;

void add_transform_statistics(const Mixtures& mixtures, std::span<const float> adapted,
                              std::span<const float> features,
                              std::span<const StateOccupancy> occupancies, double* quadratic,
                              double* linear) {
  constexpr int kBatchSize = 128;
  const kernels::Table& kernel = kernels::active();
  const int dimension = mixtures.dimension(), extended_dim = dimension + 1,
            padded_dim = kernels::round_up_to_lanes(extended_dim);
  const kernels::Floats expected = mixtures.compute_expected_rows(adapted, occupancies);
  std::vector<int> occupied_frames;
  for (const StateOccupancy& occupancy : occupancies) {
    if (occupied_frames.empty() || occupied_frames.back() != occupancy.frame) {
      occupied_frames.push_back(occupancy.frame);
    }
  }
  // Row j of the symmetric z z' is computed only up to the SIMD vector that holds its diagonal. Its
  // products with the precisions, summed over a batch of frames, are one matrix product.
  kernels::Floats z(kBatchSize * padded_dim), rows(2 * dimension * kBatchSize),
      panels(kBatchSize * padded_dim);
  kernels::Floats second_order(std::size_t(extended_dim) * dimension * padded_dim),
      first_order(dimension * padded_dim);
  for (std::size_t start = 0; start < occupied_frames.size(); start += kBatchSize) {
    const int batch_size = int(std::min<std::size_t>(kBatchSize, occupied_frames.size() - start));
    for (int index = 0; index < batch_size; ++index) {
      const std::size_t frame = occupied_frames[start + index];
      std::copy_n(&features[frame * dimension], dimension, &z[index * padded_dim]);
      z[index * padded_dim + dimension] = 1;
      for (int term = 0; term < 2 * dimension; ++term) {
        rows[term * kBatchSize + index] = expected[frame * mixtures.term_count() + term];
      }
    }
    for (int j = 0; j < extended_dim; ++j) {
      const int width = kernels::round_up_to_lanes(j + 1);
      float* __restrict out = panels.data();
      for (int first = 0; first < width; first += kLanes) {
        for (int index = 0; index < batch_size; ++index, out += kLanes) {
          const float *in = &z[index * padded_dim + first], scale = z[index * padded_dim + j];
          for (int lane = 0; lane < kLanes; ++lane) out[lane] = scale * in[lane];
        }
      }
      kernel.multiply_add({panels.data(), batch_size, width}, &rows[dimension * kBatchSize],
                          kBatchSize, dimension,
                          &second_order[std::size_t(j) * dimension * padded_dim], padded_dim);
    }
    // The last row of z z' is z itself.
    kernel.multiply_add({panels.data(), batch_size, padded_dim}, rows.data(), kBatchSize, dimension,
                        first_order.data(), padded_dim);
  }
  for (int i = 0; i < dimension; ++i) {
    for (int j = 0; j < extended_dim; ++j) {
      linear[i * extended_dim + j] += first_order[i * padded_dim + j];
      for (int k = 0; k < extended_dim; ++k) {
        const float sum =
            second_order[(std::max(j, k) * dimension + i) * padded_dim + std::min(j, k)];
        quadratic[(i * extended_dim + j) * extended_dim + k] -= 2 * sum;
      }
    }
  }
}

std::vector<double> solve_transform(const double* quadratic, const double* linear,
                                    double frame_count, int dimension, int sweep_count) {
  using Eigen::MatrixXd, Eigen::VectorXd;
  const int extended_dim = dimension + 1;
  std::vector<double> rows(dimension * extended_dim);
  Eigen::Map<MatrixXd> transposed(rows.data(), extended_dim, dimension);
  transposed.setIdentity();
  std::vector<Eigen::LLT<MatrixXd>> factors;
  MatrixXd targets(extended_dim, dimension);
  for (int i = 0; i < dimension; ++i) {
    factors.emplace_back(Eigen::Map<const MatrixXd>(quadratic + i * extended_dim * extended_dim,
                                                    extended_dim, extended_dim));
    if (factors[i].info() != Eigen::Success) return rows;  // singular statistics
    targets.col(i) =
        factors[i].solve(Eigen::Map<const VectorXd>(linear + i * extended_dim, extended_dim));
  }
  MatrixXd inverse = MatrixXd::Identity(dimension, dimension);  // of A
  VectorXd cofactors = VectorXd::Zero(extended_dim);
  for (int step = 0; step < sweep_count * dimension; ++step) {
    const int i = step % dimension;
    cofactors.head(dimension) = inverse.col(i);
    const VectorXd direction = factors[i].solve(cofactors);
    const double a = cofactors.dot(direction), b = cofactors.dot(targets.col(i));
    // Of the two roots, this one keeps the determinant's sign.
    const double step_size = (std::sqrt(b * b + 4 * a * frame_count) - b) / (2 * a);
    const VectorXd row = targets.col(i) + step_size * direction;
    const Eigen::RowVectorXd change =
        (row - transposed.col(i)).head(dimension).transpose() * inverse;
    inverse.noalias() -= cofactors.head(dimension) * (change / (1 + change[i]));
    transposed.col(i) = row;
  }
  return rows;
}

}  // namespace yeanay::asr

// Maximum-likelihood affine feature transforms, for fMLLR and MLLT.
//
// With z = [x, 1], the transform W = [A b] maximises
//   frame_count * log|det A| + sum over its rows w_i of (w_i . linear_i - w_i' quadratic_i w_i /
//   2).
#pragma once

#include "asr/mixtures.hpp"

namespace yeanay::asr {

/// Accumulates the occupied frames into `quadratic`, [dimension][dimension + 1][dimension + 1], and
/// `linear`, [dimension][dimension + 1]. The Gaussian posteriors are computed from `adapted`, and
/// the statistics from `features`. Both are [frames][dimension].
void add_transform_statistics(const Mixtures& mixtures, std::span<const float> adapted,
                              std::span<const float> features,
                              std::span<const StateOccupancy> occupancies, double* quadratic,
                              double* linear);

/// Returns W, [dimension][dimension + 1], after `sweep_count` passes of row-by-row optimisation
/// from the identity. Returns the identity if the statistics are singular.
std::vector<double> solve_transform(const double* quadratic, const double* linear,
                                    double frame_count, int dimension, int sweep_count);

}  // namespace yeanay::asr

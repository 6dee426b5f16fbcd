// The per-bin loops of a partitioned frequency-domain adaptive filter.
#pragma once

#include "kernels/lane.hpp"

namespace yeanay::kernels {
namespace {

void multiply_add_bins(const Bins& left, const Bins& right, Bins& __restrict sum) {
  for (int k = 0; k < kBinCount; ++k) {
    sum.real[k] += left.real[k] * right.real[k] - left.imaginary[k] * right.imaginary[k];
    sum.imaginary[k] += left.real[k] * right.imaginary[k] + left.imaginary[k] * right.real[k];
  }
}

YEANAY_KERNEL float correlate_bins(const Bins& left, const Bins& right, float decay, Bins& sum) {
  Lane energy = Lane::Zero();
  for (int k = 0; k < kBinCount; k += kLanes) {
    const auto left_real = lane(left.real + k), left_imaginary = lane(left.imaginary + k);
    const auto right_real = lane(right.real + k), right_imaginary = lane(right.imaginary + k);
    auto real = lane(sum.real + k), imaginary = lane(sum.imaginary + k);
    real = decay * real + left_real * right_real + left_imaginary * right_imaginary;
    imaginary = decay * imaginary + left_real * right_imaginary - left_imaginary * right_real;
    energy += real.square() + imaginary.square();
  }
  return energy.sum();
}

void multiply_add_powers(const float* left, const float* right, float* __restrict sum) {
  for (int k = 0; k < kBinCount; ++k) sum[k] += left[k] * right[k];
}

void update_partition(const KalmanUpdate& update, const Bins& input, float share,
                      FilterPartition& __restrict partition) {
  const Bins& error = update.scaled_error;
  for (int k = 0; k < kBinCount; ++k) {
    const float variance = partition.variances[k];
    const float gain_real = variance * input.real[k],
                gain_imaginary = -variance * input.imaginary[k];
    const float real = partition.weights.real[k] +=
        gain_real * error.real[k] - gain_imaginary * error.imaginary[k];
    const float imaginary = partition.weights.imaginary[k] +=
        gain_real * error.imaginary[k] + gain_imaginary * error.real[k];
    const float explained =
        (gain_real * input.real[k] - gain_imaginary * input.imaginary[k]) * update.precisions[k];
    partition.variances[k] =
        variance * (1 - explained) + share * update.added_variances[k] +
        update.process_noise * (real * real + imaginary * imaginary - variance);
  }
}

}  // namespace
}  // namespace yeanay::kernels

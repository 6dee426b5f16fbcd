#pragma once

#include "kernels/lane.hpp"

namespace yeanay::kernels {
namespace {

YEANAY_KERNEL void log_sum_exp(const float* in, int terms, int rows, float* out) {
  constexpr float kNegligible = -60;  // keeps exp() clear of denormal numbers
  for (int row = 0; row < rows; ++row, in += terms * kLanes, out += kLanes) {
    Lane maxima = lane(in);
    for (int term = 1; term < terms; ++term) maxima = maxima.max(lane(in + term * kLanes));
    Lane sum = Lane::Zero();
    for (int term = 0; term < terms; ++term) {
      sum += (lane(in + term * kLanes) - maxima).max(kNegligible).exp();
    }
    lane(out) = maxima + sum.log();
  }
}

}  // namespace
}  // namespace yeanay::kernels

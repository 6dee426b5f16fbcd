#pragma once

#include "echo/block.hpp"

namespace yeanay::echo {

/// Tracks the power of stationary noise in each bin, as the minimum of the smoothed power.
class NoiseTracker {
 public:
  NoiseTracker();
  /// `residual_powers` is the part of the frame's `powers` that is expected to be echo.
  void update(const Powers& powers, const Powers& residual_powers);
  const Powers& get_powers() const { return noise_powers_; }

 private:
  Powers smoothed_powers_{}, current_minima_, previous_minima_, noise_powers_;
  std::int64_t frame_count_ = 0;
};

}  // namespace yeanay::echo

#pragma once

#include <array>
#include <vector>

#include "kernels/floats.hpp"
#include "kernels/kernels.hpp"

namespace yeanay::signal {

struct PitchOptions {
  float low_hz = 50, high_hz = 800;

  /// Throws an Error unless 40 <= low_hz < high_hz <= 1000.
  void validate() const;
};

struct Pitch {
  float hertz;    // 0 where unvoiced
  float voicing;  // the normalised correlation at the period, 0 to 1
};

/// A causal pitch tracker. Candidates are the peaks of the normalised cross-correlation of the
/// signal decimated to 4 kHz, and the forward pass of a Viterbi search selects among them.
class PitchTracker {
 public:
  static constexpr int kWindow = 400, kHop = 160;

  explicit PitchTracker(const PitchOptions& options = {});

  /// Returns the pitch of a frame of kWindow samples. Frames must be consecutive and kHop apart.
  Pitch process_frame(const float* frame);
  void reset();

 private:
  struct Candidate {
    float lag, log_lag, correlation, cost;
  };
  static constexpr int kMaxCandidates = 5;
  using Candidates = std::array<Candidate, kMaxCandidates>;

  /// Sums over one hop: the cross products and the energy at each lag, and the energy at lag 0.
  struct HopSums {
    kernels::Floats products, energies;
    float zero_lag_energy = 0;
  };

  void decimate(const float* frame);
  void correlate();
  int find_peaks(Candidates& peaks) const;

  float min_lag_, max_lag_;
  int max_lag_index_;  // correlation_[k] is for the lag max_lag_index_ - k
  kernels::Floats filter_, history_, correlation_;
  HopSums previous_sums_, current_sums_;
  std::vector<kernels::Dot> dots_;
  std::vector<float> log_lags_;
  Candidates previous_candidates_{};
  int previous_count_ = 0;
  float continuity_weight_ = 0;  // weight of the previous frame's path costs, in [0, 1]
};

}  // namespace yeanay::signal

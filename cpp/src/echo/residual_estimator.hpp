#pragma once

#include "echo/echo_path.hpp"

namespace yeanay::echo {

/// Estimates the power of the echo that the linear filter leaves, as a weighted sum of predictors.
/// In each band, the weights track a quantile of the filter's error.
class ResidualEstimator {
 public:
  /// `lost_fraction` of the playback that caused this block's echo is unknown.
  Powers update(const Powers& error_powers, const Powers& echo_powers, const Powers& noise_powers,
                const EchoEstimate& estimate, float lost_fraction);

 private:
  enum Predictor {
    kMisadjustment,  // the filter's own estimate
    kEnvelope,       // the echo in the same bin
    kDistortion,     // the echo in all bins
    kTail,           // the echo's long average, for reverberation that outlasts the filter
    kPredictorCount
  };

  void update_predictors(const Powers& echo_powers, const EchoEstimate& estimate,
                         float lost_fraction);
  void update_weights(const BandValues& error, const BandValues& residual, const BandValues& noise);

  std::array<Powers, kPredictorCount> predictors_{};
  std::array<BandValues, kPredictorCount> weights_{};
  Powers previous_filter_powers_{}, recent_echo_{}, lost_echo_{};
};

}  // namespace yeanay::echo

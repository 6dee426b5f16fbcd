#pragma once

#include "echo/gain_corrector.hpp"
#include "echo/noise_tracker.hpp"
#include "echo/residual_estimator.hpp"

namespace yeanay::echo {

/// Attenuates the echo that the linear filter leaves, down to the level of the background noise.
class Suppressor {
 public:
  struct Result {
    Block removed;      // what to subtract from the error's previous block
    float energy;       // of the output frame, above the noise
    float echo_energy;  // the part of `energy` that is probably echo
  };

  /// `lost_fraction` of the playback that caused this block's echo is unknown.
  void process(const FrameTransform& transform, const MicrophoneBlock& microphone,
               const EchoEstimate& estimate, float lost_fraction, Result& result);

  const Powers& get_noise_powers() const { return noise_.get_powers(); }

 private:
  float update_overestimation(const Powers& powers, const Powers& residual);
  Powers compute_gains(const Powers& powers, const Powers& residual);

  GainCorrector gain_corrector_;
  ResidualEstimator residual_estimator_;
  NoiseTracker noise_;
  Frame error_frame_{}, echo_frame_{};
  Block overlap_{};
  bool was_complete_ = false;
  float speech_presence_ = 0;  // the smoothed fraction of bins that have near-end speech
  Powers speech_powers_{};     // of the latest output frame, above the noise
};

}  // namespace yeanay::echo

#pragma once

#include <span>
#include <vector>

#include "signal/pitch.hpp"

namespace yeanay::signal {

/// Returns the pitch of a complete 16 kHz recording in Hz, with 0 for unvoiced frames. The framing
/// is PitchTracker's.
///
/// Uses Boersma's autocorrelation method on the signal decimated to 4 kHz. It is not causal: the
/// Viterbi path and the silence threshold depend on the entire recording.
std::vector<float> compute_pitch_contour(std::span<const float> samples,
                                         const PitchOptions& options);

}  // namespace yeanay::signal

#pragma once

#include "echo/block.hpp"

namespace yeanay::echo {

/// Follows changes of the echo's gain and phase that are too fast for the filter, such as those of
/// a loudspeaker's compressor, by regressing the error on the echo estimate in each band.
class GainCorrector {
 public:
  /// Subtracts the part of `error` that is coherent with `echo`, and returns that part's powers.
  Powers correct(const Bins& echo, const Powers& echo_powers, Bins& error);

 private:
  /// The regression's running sums: of error * conj(echo), and of |echo|^2.
  BandValues real_sums_{}, imaginary_sums_{}, energy_sums_{};
};

}  // namespace yeanay::echo

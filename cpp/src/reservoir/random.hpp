#pragma once

#include <cstdint>

namespace yeanay::reservoir {

/// SplitMix64. Unlike the standard library's distributions, its output is the same on every
/// platform.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }
  /// Returns a uniform integer in [0, limit).
  int next_index(int limit) { return static_cast<int>((next() >> 32) * limit >> 32); }
  /// Returns a uniform value in (-1, 1) that is never 0.
  float next_symmetric() { return (float(next() >> 41) + 0.5f) / (1 << 22) - 1; }

 private:
  std::uint64_t state_;
};

}  // namespace yeanay::reservoir

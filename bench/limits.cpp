// limits COUNT: prints the microseconds that this core needs to read COUNT floats from its caches,
// and to do COUNT multiply-adds in registers. Unlike the library, it is built for the host CPU
// only.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#ifdef __AVX512F__
constexpr int kLanes = 16;
#elif defined(__AVX__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
using Lane = float __attribute__((vector_size(4 * kLanes)));
constexpr int kChains = 12, kRepeats = 2000;

template <class Term>
double measure_microseconds(std::size_t lane_count, Term term) {
  double best = 1e9;
  for (int trial = 0; trial < 9; ++trial) {
    Lane sums[kChains] = {};
    for (int chain = 0; chain < kChains; ++chain) sums[chain] += float(chain);
    const auto start = std::chrono::steady_clock::now();
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      for (std::size_t index = 0; index + kChains <= lane_count; index += kChains) {
#pragma GCC unroll 12
        for (int chain = 0; chain < kChains; ++chain)
          sums[chain] = term(sums[chain], index + chain);
      }
    }
    Lane total = {};
#pragma GCC unroll 12
    for (int chain = 0; chain < kChains; ++chain) total += sums[chain];
    volatile float sink = total[0];
    (void)sink;
    const std::chrono::duration<double, std::micro> elapsed =
        std::chrono::steady_clock::now() - start;
    best = std::min(best, elapsed.count() / kRepeats);
  }
  return best;
}

int main(int, char** arguments) {
  const std::vector<Lane> values(std::atoi(arguments[1]) / kLanes);
  const Lane* const data = values.data();
  const float half = 1000.0f / (2000 + values.size());
  std::printf(
      "%f %f\n",
      measure_microseconds(values.size(), [=](Lane sum, auto index) { return sum + data[index]; }),
      measure_microseconds(values.size(), [=](Lane sum, auto) { return sum * half + 1.0f; }));
}

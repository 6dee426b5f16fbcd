// What an x86-64 processor can run. Bits are those of Intel's manual, volume 2A, "CPUID".
#pragma once

#include <cstdint>

#ifdef _MSC_VER
#include <intrin.h>
#else
#include <cpuid.h>
#endif

namespace yeanay::kernels {

struct Cpuid {
  std::uint32_t eax, ebx, ecx, edx;
};

inline Cpuid cpuid(int leaf) {
  int out[4];
#ifdef _MSC_VER
  __cpuidex(out, leaf, 0);
#else
  __cpuid_count(leaf, 0, out[0], out[1], out[2], out[3]);
#endif
  return {std::uint32_t(out[0]), std::uint32_t(out[1]), std::uint32_t(out[2]),
          std::uint32_t(out[3])};
}

/// The registers that the operating system saves when it switches threads.
inline std::uint32_t read_xcr0() {
#if defined(_MSC_VER) && !defined(__clang__)
  return std::uint32_t(_xgetbv(0));
#else
  std::uint32_t low, high;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
#endif
}

constexpr bool has_all(std::uint32_t bits, std::uint32_t required) {
  return (bits & required) == required;
}

inline bool supports_avx2() {
  constexpr std::uint32_t kFma = 1u << 12, kXgetbv = 1u << 27, kAvx = 1u << 28, kAvx2 = 1u << 5;
  // MSVC's /arch:AVX2 may also emit the bit manipulation instructions.
  constexpr std::uint32_t kBmi1 = 1u << 3, kBmi2 = 1u << 8, kYmmRegisters = 0x06;
  return cpuid(0).eax >= 7 && has_all(cpuid(1).ecx, kFma | kXgetbv | kAvx) &&
         has_all(read_xcr0(), kYmmRegisters) && has_all(cpuid(7).ebx, kAvx2 | kBmi1 | kBmi2);
}

inline bool supports_avx512() {
  constexpr std::uint32_t kF = 1u << 16, kDq = 1u << 17, kBw = 1u << 30, kVl = 1u << 31;
  constexpr std::uint32_t kVnni = 1u << 11, kZmmRegisters = 0xE0;
  return supports_avx2() && has_all(read_xcr0(), kZmmRegisters) &&
         has_all(cpuid(7).ebx, kF | kDq | kBw | kVl) && has_all(cpuid(7).ecx, kVnni);
}

}  // namespace yeanay::kernels

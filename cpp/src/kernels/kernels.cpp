#include "kernels/kernels.hpp"

#include <cstdlib>
#include <string>

#include "yeanay/error.hpp"

#if defined(__x86_64__) || defined(_M_X64)
#define YEANAY_X86
#include <xmmintrin.h>

#include "kernels/cpu.hpp"
#elif defined(YEANAY_ARM_KERNELS)
#include <sys/auxv.h>
#endif

namespace yeanay::kernels {

extern const Table baseline, avx2, avx512, dotprod;

const Table* supported(int index) {
#if defined(YEANAY_X86) && defined(YEANAY_X86_KERNELS)  // a universal build also has an Arm half
  if (supports_avx512() && index-- == 0) return &avx512;
  if (supports_avx2() && index-- == 0) return &avx2;
#elif defined(YEANAY_ARM_KERNELS)
  if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP && index-- == 0) return &dotprod;
#endif
  return index == 0 ? &baseline : nullptr;
}

const Table& active() {
  static const Table& selected = *[] {
    const char* requested = std::getenv("YEANAY_KERNELS");
    if (!requested || !*requested) return supported(0);
    std::string names;
    for (int index = 0; const Table* table = supported(index); ++index) {
      if (std::string(requested) == table->name) return table;
      names += std::string(" ") + table->name;
    }
    throw Error("YEANAY_KERNELS is '" + std::string(requested) + "', but this CPU runs:" + names);
  }();
  return selected;
}

#if defined(YEANAY_X86)
constexpr unsigned kFlushResultsAndInputs = 0x8040;
FlushDenormals::FlushDenormals() : saved_(_mm_getcsr()) {
  _mm_setcsr(static_cast<unsigned>(saved_) | kFlushResultsAndInputs);
}
FlushDenormals::~FlushDenormals() { _mm_setcsr(static_cast<unsigned>(saved_)); }
#elif defined(__aarch64__)
constexpr std::uint64_t kFlushToZero = 1 << 24;
FlushDenormals::FlushDenormals() {
  asm volatile("mrs %0, fpcr" : "=r"(saved_));
  asm volatile("msr fpcr, %0" : : "r"(saved_ | kFlushToZero));
}
FlushDenormals::~FlushDenormals() { asm volatile("msr fpcr, %0" : : "r"(saved_)); }
#else
FlushDenormals::FlushDenormals() = default;
FlushDenormals::~FlushDenormals() = default;
#endif

}  // namespace yeanay::kernels

// The vector type of the kernels. Only target.cpp and its parts include this.
#pragma once

#include <math.h>  // sqrtf and fabsf: std::sqrt is an inline function, which targets could share

#include <Eigen/Core>

#include "kernels/kernels.hpp"

// Everything that a kernel calls is inlined into it, so that lanes stay in registers.
#if defined(__GNUC__) || defined(__clang__)
#define YEANAY_KERNEL __attribute__((flatten))
#define YEANAY_OUTLINED_KERNEL __attribute__((flatten, noinline))
#define YEANAY_UNROLL _Pragma("GCC unroll 32")
#define YEANAY_PREFETCH(address) __builtin_prefetch(address, 0, 2)
#else  // MSVC, for which Eigen forces its own functions inline
#define YEANAY_KERNEL
#define YEANAY_OUTLINED_KERNEL __declspec(noinline)
#define YEANAY_UNROLL
#define YEANAY_PREFETCH(address)
#endif

namespace yeanay::kernels {
namespace {

using Lane = Eigen::Array<float, kLanes, 1>;
using Values = Eigen::Map<Eigen::ArrayXf>;
using ConstValues = Eigen::Map<const Eigen::ArrayXf>;

inline Eigen::Map<const Lane> lane(const float* offset) { return Eigen::Map<const Lane>(offset); }
inline Eigen::Map<Lane> lane(float* offset) { return Eigen::Map<Lane>(offset); }

// A tile of kTileRows by kTilePanels lanes of sums fills the registers without spilling.
#if defined(__AVX512F__)
constexpr int kTileRows = 8, kTilePanels = 3;
#elif defined(__AVX2__) || defined(__aarch64__)
constexpr int kTileRows = 4, kTilePanels = 1;
#else
constexpr int kTileRows = 2, kTilePanels = 1;
#endif
constexpr int kLiveLanes = kTileRows * kTilePanels;

}  // namespace
}  // namespace yeanay::kernels

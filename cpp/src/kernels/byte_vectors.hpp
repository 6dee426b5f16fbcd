// Byte products for each instruction set. A vector holds four weights (a quad) for each of its
// outputs, and all are multiplied by the same four inputs:
//
//   Partial partial = begin(sums);
//   for each quad of a block: partial = add_products(partial, broadcast(inputs), load(weights));
//   sums = end(sums, partial);
//
// Without a dot product of bytes, a Partial has 16 bits, which BytePanels' bound keeps exact.
#pragma once

#include <string.h>

#include <cstdint>

#if defined(__x86_64__) || defined(_M_X64)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

// GCC would regroup a chain of integer additions, and then run out of registers.
#if defined(__GNUC__) && defined(__x86_64__)
#define YEANAY_KEEP_ORDER(vector) asm("" : "+v"(vector))
#else
#define YEANAY_KEEP_ORDER(vector)
#endif

namespace yeanay::kernels::bytes {
namespace {

inline std::int32_t load_quad(const void* address) {
  std::int32_t quad;
  memcpy(&quad, address, sizeof quad);
  return quad;
}

#if defined(__AVX512VNNI__) && defined(__AVX512BW__)

using Vector = __m512i;
using Sums = __m512i;
using Partial = __m512i;
constexpr int kTileRows = 8, kTilePanels = 3;
inline Vector load(const std::int8_t* address) { return _mm512_loadu_si512(address); }
inline Vector broadcast(const std::int8_t* quad) { return _mm512_set1_epi32(load_quad(quad)); }
inline Vector extract_two_bits(Vector packed, int shift) {
  return _mm512_and_si512(_mm512_srli_epi16(packed, shift), _mm512_set1_epi8(3));
}
inline Partial begin(Sums sums) { return sums; }
inline Partial add_products(Partial partial, Vector inputs, Vector weights) {
  return _mm512_dpbusd_epi32(partial, inputs, weights);
}
inline Sums end(Sums, Partial partial) { return partial; }

#elif defined(__AVX2__)

using Vector = __m256i;
using Sums = __m256i;
using Partial = __m256i;
constexpr int kTileRows = 4, kTilePanels = 1;
inline Vector load(const std::int8_t* address) {
  return _mm256_loadu_si256((const Vector*)address);
}
inline Vector broadcast(const std::int8_t* quad) { return _mm256_set1_epi32(load_quad(quad)); }
inline Vector extract_two_bits(Vector packed, int shift) {
  return _mm256_and_si256(_mm256_srli_epi16(packed, shift), _mm256_set1_epi8(3));
}
inline Partial begin(Sums) { return _mm256_setzero_si256(); }
inline Partial add_products(Partial partial, Vector inputs, Vector weights) {
  return _mm256_add_epi16(partial, _mm256_maddubs_epi16(inputs, weights));
}
inline Sums end(Sums sums, Partial partial) {
  return _mm256_add_epi32(sums, _mm256_madd_epi16(partial, _mm256_set1_epi16(1)));
}

#elif defined(__x86_64__) || defined(_M_X64)

using Vector = __m128i;
using Sums = __m128i;
using Partial = __m128i;
constexpr int kTileRows = 2, kTilePanels = 1;
inline Vector load(const std::int8_t* address) { return _mm_loadu_si128((const Vector*)address); }
inline Vector broadcast(const std::int8_t* quad) { return _mm_set1_epi32(load_quad(quad)); }
inline Vector extract_two_bits(Vector packed, int shift) {
  return _mm_and_si128(_mm_srli_epi16(packed, shift), _mm_set1_epi8(3));
}
inline Partial begin(Sums) { return _mm_setzero_si128(); }
inline Partial add_products(Partial partial, Vector inputs, Vector weights) {
  const auto even = [](Vector pairs) { return _mm_srai_epi16(_mm_slli_epi16(pairs, 8), 8); };
  const auto odd = [](Vector pairs) { return _mm_srai_epi16(pairs, 8); };
  return _mm_add_epi16(_mm_add_epi16(partial, _mm_mullo_epi16(even(inputs), even(weights))),
                       _mm_mullo_epi16(odd(inputs), odd(weights)));
}
inline Sums end(Sums sums, Partial partial) {
  return _mm_add_epi32(sums, _mm_madd_epi16(partial, _mm_set1_epi16(1)));
}

#elif defined(__aarch64__)

using Vector = int8x16_t;
using Sums = int32x4_t;
inline Vector load(const std::int8_t* address) { return vld1q_s8(address); }
inline Vector broadcast(const std::int8_t* quad) {
  return vreinterpretq_s8_s32(vdupq_n_s32(load_quad(quad)));
}
inline Vector extract_two_bits(Vector packed, int shift) {
  return vandq_s8(vshlq_s8(packed, vdupq_n_s8(std::int8_t(-shift))), vdupq_n_s8(3));
}
#if defined(__ARM_FEATURE_DOTPROD)
using Partial = Sums;
constexpr int kTileRows = 4, kTilePanels = 1;
inline Partial begin(Sums sums) { return sums; }
inline Partial add_products(Partial partial, Vector inputs, Vector weights) {
  return vdotq_s32(partial, inputs, weights);
}
inline Sums end(Sums, Partial partial) { return partial; }
#else
struct Partial {
  int16x8_t low, high;
};
constexpr int kTileRows = 2, kTilePanels = 1;
inline Partial begin(Sums) { return {vdupq_n_s16(0), vdupq_n_s16(0)}; }
inline Partial add_products(Partial partial, Vector inputs, Vector weights) {
  return {vmlal_s8(partial.low, vget_low_s8(inputs), vget_low_s8(weights)),
          vmlal_high_s8(partial.high, inputs, weights)};
}
inline Sums end(Sums sums, Partial partial) {
  return vpadalq_s16(sums, vpaddq_s16(partial.low, partial.high));
}
#endif

#else

struct Vector {
  std::int8_t values[4];
};
using Sums = std::int32_t;
using Partial = Sums;
constexpr int kTileRows = 1, kTilePanels = 1;
inline Vector load(const std::int8_t* address) {
  return {{address[0], address[1], address[2], address[3]}};
}
inline Vector broadcast(const std::int8_t* quad) { return load(quad); }
inline Vector extract_two_bits(Vector packed, int shift) {
  for (std::int8_t& value : packed.values) value = value >> shift & 3;
  return packed;
}
inline Partial begin(Sums sums) { return sums; }
inline Partial add_products(Partial partial, Vector inputs, Vector weights) {
  for (int address = 0; address < 4; ++address)
    partial += inputs.values[address] * weights.values[address];
  return partial;
}
inline Sums end(Sums, Partial partial) { return partial; }

#endif

}  // namespace
}  // namespace yeanay::kernels::bytes

// The vector type, and primitives that read the same for one double and for a vector of them.
// All arithmetic is in float64; float32 data is widened as it is loaded.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <type_traits>
#include <xsimd/xsimd.hpp>

#include "runtime/memory.hpp"

namespace gdcore::simd {

using Vec = xsimd::batch<double>;
constexpr Index lanes = Vec::size;
constexpr bool has_fma = XSIMD_WITH_AVX512F || XSIMD_WITH_FMA3_AVX2 || XSIMD_WITH_NEON64;

using xsimd::abs;
using xsimd::exp;
using xsimd::log1p;
using xsimd::reduce_add;
using xsimd::select;

inline Vec fma(Vec a, Vec b, Vec c) { return xsimd::fma(a, b, c); }
inline double fma(double a, double b, double c) { return has_fma ? std::fma(a, b, c) : a * b + c; }
inline Vec min(Vec a, Vec b) { return xsimd::min(a, b); }
inline Vec max(Vec a, Vec b) { return xsimd::max(a, b); }
inline double min(double a, double b) { return a < b ? a : b; }
inline double max(double a, double b) { return a > b ? a : b; }

template <class V>
V clip(V value, V low, V high) {
  return min(max(value, low), high);
}

template <Index value>
using Count = std::integral_constant<Index, value>;

// Tags for a whole vector and for its first `count` lanes. Other lanes load as zero.
struct Whole {};
struct Partial {
  Index count;
};

inline Vec load(const double* source, Whole /*lanes*/ = {}) { return Vec::load_unaligned(source); }
inline void store(double* target, Vec value, Whole /*lanes*/ = {}) {
  value.store_unaligned(target);
}

// xsimd has no masks that are known only at run time, and widens through memory.
#if XSIMD_WITH_AVX512F
inline __mmask8 mask(Partial part) { return (1U << static_cast<unsigned>(part.count)) - 1; }
inline Vec load(const float* source, Whole /*lanes*/ = {}) {
  return _mm512_cvtps_pd(_mm256_loadu_ps(source));
}
inline Vec load(const double* source, Partial part) {
  return _mm512_maskz_loadu_pd(mask(part), source);
}
inline Vec load(const float* source, Partial part) {
  return _mm512_cvtps_pd(_mm256_maskz_loadu_ps(mask(part), source));
}
inline void store(double* target, Vec value, Partial part) {
  _mm512_mask_storeu_pd(target, mask(part), value);
}
#else
inline void store(double* target, Vec value, Partial part) {
  std::array<double, lanes> all{};
  store(all.data(), value);
  for (Index k = 0; k < lanes - 1; ++k) {
    if (k < part.count) target[k] = all[k];
  }
}
#if XSIMD_WITH_AVX2
inline __m128i mask(Partial part) {
  return _mm_cmpgt_epi32(_mm_set1_epi32(static_cast<int>(part.count)), _mm_setr_epi32(0, 1, 2, 3));
}
inline Vec load(const float* source, Whole /*lanes*/ = {}) {
  return _mm256_cvtps_pd(_mm_loadu_ps(source));
}
inline Vec load(const double* source, Partial part) {
  return _mm256_maskload_pd(source, _mm256_cvtepi32_epi64(mask(part)));
}
inline Vec load(const float* source, Partial part) {
  return _mm256_cvtps_pd(_mm_maskload_ps(source, mask(part)));
}
#else
inline Vec load(const float* source, Whole /*lanes*/ = {}) { return Vec::load_unaligned(source); }
template <class T>
Vec load(const T* source, Partial part) {
  std::array<double, lanes> all{};
  for (Index k = 0; k < lanes - 1; ++k) all[k] = k < part.count ? source[k] : 0;
  return load(all.data());
}
#endif
#endif

template <class Part>
void store(float* target, Vec value, Part part) {
#if XSIMD_WITH_AVX512F
  if constexpr (std::is_same_v<Part, Whole>) {
    _mm256_storeu_ps(target, _mm512_cvtpd_ps(value));
  } else {
    _mm256_mask_storeu_ps(target, mask(part), _mm512_cvtpd_ps(value));
  }
#else
  std::array<double, lanes> all{};
  store(all.data(), value);
  Index count = lanes;
  if constexpr (std::is_same_v<Part, Partial>) count = std::min(part.count, lanes - 1);
  for (Index k = 0; k < count; ++k) target[k] = static_cast<float>(all[k]);
#endif
}

// `value` in the lanes in use, and zero in the rest.
inline Vec keep(Vec value, Whole /*lanes*/) { return value; }
inline Vec keep(Vec value, Partial part) {
  static constexpr std::array<double, 16> lane_numbers{0, 1, 2,  3,  4,  5,  6,  7,
                                                       8, 9, 10, 11, 12, 13, 14, 15};
  return select(load(lane_numbers.data()) < Vec(static_cast<double>(part.count)), value, Vec(0.0));
}

inline void transpose(std::array<Vec, lanes>& square) {
#if XSIMD_WITH_AVX512F
  // xsimd goes through memory here. Three rounds of interleaving the two halves do it in registers.
  const __m512i first_halves = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
  const __m512i second_halves = _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15);
#pragma GCC unroll 3
  for (int round = 0; round < 3; ++round) {
    const std::array<Vec, lanes> before = square;
#pragma GCC unroll 4
    for (Index k = 0; k < lanes / 2; ++k) {
      square[2 * k] = _mm512_permutex2var_pd(before[k], first_halves, before[k + lanes / 2]);
      square[2 * k + 1] = _mm512_permutex2var_pd(before[k], second_halves, before[k + lanes / 2]);
    }
  }
#else
  xsimd::transpose(square.data(), square.data() + lanes);
#endif
}

// Row weights, where null means that all are 1.
template <class Part>
Vec load_weights(const double* weights, Index at, Part part) {
  return weights == nullptr ? keep(Vec(1.0), part) : load(weights + at, part);
}

// Calls body(position, Whole or Partial) for each vector of an array.
template <class Body>
[[gnu::always_inline, gnu::flatten]] inline void for_vectors(Index length, const Body& body) {
  Index at = 0;
  for (; at + lanes <= length; at += lanes) body(at, Whole{});
  if (at < length) body(at, Partial{length - at});
}

// Calls body(std::true_type or std::false_type), to lift a branch out of an inner loop.
template <class Body>
decltype(auto) branch(bool condition, const Body& body) {
  return condition ? body(std::true_type{}) : body(std::false_type{});
}

// An address for `prefetch`, which may lie outside the array where pointer arithmetic may not.
inline const void* bytes_after(const void* base, Index bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(base) + bytes);
}

inline void prefetch(const void* base, Index bytes = 0) {
  __builtin_prefetch(bytes_after(base, bytes));
  asm volatile("");  // or GCC deletes a function that does nothing but prefetch
}

inline void prefetch_span(const void* base, Index bytes) {
  for (Index at = 0; at < bytes; at += cache_line) prefetch(base, at);
  prefetch(base, bytes - 1);
}

}  // namespace gdcore::simd

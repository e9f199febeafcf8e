// The portable vector layer: the compiler's vector types, at the width of the build's processor.
// No other file names an instruction set.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "call.h"

#if defined(__AVX512F__)
#include <immintrin.h>
constexpr int kLanes = 16, kRegisters = 32;
#elif defined(__AVX2__)
#include <immintrin.h>
constexpr int kLanes = 8, kRegisters = 16;
#elif defined(__aarch64__)
#include <arm_neon.h>
constexpr int kLanes = 4, kRegisters = 32;
#else
#error "The kernels are written for AVX-512, AVX2 and NEON."
#endif

// An array of vectors stays in registers only if its loops are unrolled and its users inlined.
#define UNROLLED _Pragma("GCC unroll 16")
#define INLINED __attribute__((always_inline))

using Vec = float __attribute__((vector_size(4 * kLanes)));
using Ints = std::int32_t __attribute__((vector_size(4 * kLanes)));
using Words = std::uint32_t __attribute__((vector_size(4 * kLanes)));

constexpr float kInfinity = std::numeric_limits<float>::infinity();

constexpr Index divide_up(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index b) { return divide_up(a, b) * b; }

inline Vec splat(float x) { return x - Vec{}; }

// 0, 1, 2, ...
inline Ints lane_numbers() {
  Ints numbers{};
  UNROLLED for (int i = 0; i < kLanes; i++) numbers[i] = i;
  return numbers;
}

inline Vec load(const float* from) {
  Vec v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

inline void store(float* to, Vec v) { std::memcpy(to, &v, sizeof v); }

// For the end of a row, where only `count` values exist. The other lanes load as zeros.
// A sanitizer cannot see into masked instructions, so it gets the loops.
inline Vec load(const float* from, Index count) {
  if (count >= kLanes) return load(from);
#if defined(__aarch64__) || defined(__SANITIZE_ADDRESS__)
  Vec v{};
  UNROLLED for (int i = 0; i < kLanes - 1; i++) {
    if (i < count) v[i] = from[i];
  }
  return v;
#elif defined(__AVX512F__)
  return _mm512_maskz_loadu_ps((1 << count) - 1, from);
#else
  return _mm256_maskload_ps(from, (__m256i)(lane_numbers() < int(count)));
#endif
}

inline void store(float* to, Vec v, Index count) {
  if (count >= kLanes) return store(to, v);
#if defined(__aarch64__) || defined(__SANITIZE_ADDRESS__)
  UNROLLED for (int i = 0; i < kLanes - 1; i++) {
    if (i < count) to[i] = v[i];
  }
#elif defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, (1 << count) - 1, v);
#else
  _mm256_maskstore_ps(to, (__m256i)(lane_numbers() < int(count)), v);
#endif
}

// A vector of signed bytes, of which `count` exist, as integers.
inline Ints widen(const std::int8_t* from, Index count) {
  std::int8_t bytes __attribute__((vector_size(16))) = {};
  if (count >= kLanes) {
    std::memcpy(&bytes, from, kLanes);
  } else {
    decltype(bytes) some = {};  // apart, or `bytes` would have to live in memory
    for (Index i = 0; i < count; i++) some[i] = from[i];
    bytes = some;
  }
#if defined(__AVX512F__)
  return (Ints)_mm512_maskz_cvtepi8_epi32(0xffff, (__m128i)bytes);
#elif defined(__AVX2__)
  return (Ints)_mm256_cvtepi8_epi32((__m128i)bytes);
#else
  return vmovl_s16(vget_low_s16(vmovl_s8(vget_low_s8(bytes))));
#endif
}

// The place of one vector in a row. With it, a loop over a row reads like its formula:
//   across(width, [&](Lanes at) { at.set(y, at(x) * 2); });
struct Lanes {
  Index start, count;

  Vec operator()(const float* row) const { return load(row + start, count); }
  void set(float* row, Vec v) const { store(row + start, v, count); }
  void add(float* row, Vec v) const { set(row, (*this)(row) + v); }
  // `v`, with zeros past the end of the row.
  Vec trimmed(Vec v) const { return count >= kLanes ? v : lane_numbers() < int(count) ? v : 0; }
};

// Whole vectors get a copy of `body` in which the tests of `count` are compiled away.
template <class Body>
__attribute__((flatten)) inline void across(Index width, Body body) {
  Index start = 0;
  for (; start + kLanes <= width; start += kLanes) body(Lanes{start, kLanes});
  if (start < width) body(Lanes{start, width - start});
}

// The lanes of `a` and `b` in turn, from lane `First` of each.
template <int First, int... Lane>
inline Vec interleave(Vec a, Vec b, std::integer_sequence<int, Lane...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, (First + Lane / 2 + Lane % 2 * kLanes)...);
#else
  return __builtin_shuffle(a, b, Ints{(First + Lane / 2 + Lane % 2 * kLanes)...});
#endif
}
inline Vec interleave_low(Vec a, Vec b) {
  return interleave<0>(a, b, std::make_integer_sequence<int, kLanes>());
}
inline Vec interleave_high(Vec a, Vec b) {
  return interleave<kLanes / 2>(a, b, std::make_integer_sequence<int, kLanes>());
}

// Each round moves one bit of the lane's number into the row's.
INLINED inline void transpose(Vec (&rows)[kLanes]) {
  UNROLLED for (int round = 1; round < kLanes; round *= 2) {
    Vec mixed[kLanes];
    UNROLLED for (int i = 0; i < kLanes / 2; i++) {
      mixed[2 * i] = interleave_low(rows[i], rows[i + kLanes / 2]);
      mixed[2 * i + 1] = interleave_high(rows[i], rows[i + kLanes / 2]);
    }
    UNROLLED for (int i = 0; i < kLanes; i++) rows[i] = mixed[i];
  }
}

// Both return `b` if either is NaN, so a NaN in `b` survives a clamp.
inline Vec larger(Vec a, Vec b) { return a > b ? a : b; }
inline Vec smaller(Vec a, Vec b) { return a < b ? a : b; }

inline float sum_of(Vec v) {
  UNROLLED for (int n = 1; n < kLanes; n *= 2) v = interleave_low(v, v) + interleave_high(v, v);
  return v[0];
}

inline float largest_of(Vec v) {
  UNROLLED for (int n = 1; n < kLanes; n *= 2) {
    v = larger(interleave_low(v, v), interleave_high(v, v));
  }
  return v[0];
}

inline Vec square_root(Vec v) {
#if defined(__AVX512F__)
  return _mm512_maskz_sqrt_ps(0xffff, v);  // the unmasked form draws a false warning from GCC 12
#elif defined(__AVX2__)
  return _mm256_sqrt_ps(v);
#else
  return vsqrtq_f32(v);
#endif
}

// While one lives, this thread takes denormal numbers for zero, as XLA's own code does. Fading
// gradients and moments reach that range, where arithmetic can be a hundred times slower.
class FlushDenormals {
 public:
  FlushDenormals() : before_(mode()) { set_mode(before_ | kFlush); }
  ~FlushDenormals() { set_mode(before_); }

 private:
#if defined(__aarch64__)
  static constexpr std::uint64_t kFlush = 1 << 24;
  static std::uint64_t mode() {
    std::uint64_t bits;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static void set_mode(std::uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#else
  static constexpr std::uint64_t kFlush = 0x8040;
  static std::uint64_t mode() { return _mm_getcsr(); }
  static void set_mode(std::uint64_t bits) { _mm_setcsr(bits); }
#endif
  std::uint64_t before_;
};

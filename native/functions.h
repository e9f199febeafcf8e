// Elementary functions of a vector, good to a few units in the last place. NaN stays NaN.
#pragma once

#include "vector.h"

// e^x as power * (1 + rest), where `power` is a power of two and `rest` is small.
struct Exponential {
  Vec power, rest;

  explicit Exponential(Vec x) {
    // At -88 the power comes out as exactly 0, which is what a masked score needs.
    x = smaller(splat(87), larger(splat(-88), x));
    // Adding 1.5 * 2^23 rounds to an integer, and leaves it in the low bits.
    const Vec shifted = x * 1.44269504f + 12582912.f, n = shifted - 12582912.f;
    power = (Vec)(((Words)shifted + 127) << 23);
    const Vec r = x - n * 0.693359375f + n * 2.12194440e-4f;  // ln 2 in two parts
    Vec series = r * (1.f / 5040) + 1.f / 720;
    for (float term : {1.f / 120, 1.f / 24, 1.f / 6, 1.f / 2}) series = series * r + term;
    rest = series * r * r + r;
  }
};

inline Vec exp_of(Vec x) {
  const Exponential e(x);
  return e.power * e.rest + e.power;
}

inline Vec sigmoid(Vec x) { return 1 / (1 + exp_of(-x)); }

// From e^2x - 1, which unlike e^2x keeps its digits near 0.
inline Vec tanh_of(Vec x) {
  const Exponential e(smaller(splat(20), x + x));
  const Vec excess = e.power * e.rest + (e.power - 1);
  return excess / (excess + 2);
}

inline Vec relu(Vec x) { return larger(Vec{}, x); }

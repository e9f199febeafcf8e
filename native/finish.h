// What happens to a product on its way out of the registers: clamp(product * scale + bias).
// That takes in a following batch normalization by moving averages, and a relu.
#pragma once

#include "vector.h"

// For one vector of columns. It has no branches, and a NaN passes through it.
struct Ending {
  Vec scale, bias, low, high;

  Vec operator()(Vec sum) const { return smaller(high, larger(low, sum * scale + bias)); }
};

struct Finish {
  bool add = false;  // to what the result holds, before all else
  const float *bias = nullptr, *scale = nullptr;
  float cap = 0;  // unless it is 0, the clamp is to between 0 and it

  // For a kernel whose arrays are x, kernel, bias and scale, with the setting `cap`.
  static Finish of(const Call& call) {
    return {false, call.in[2].floats(), call.in[3].floats(), float(call.number("cap"))};
  }

  bool has_ending() const { return bias || scale || cap; }
  Finish from(Index j) const {
    return {add, bias ? bias + j : bias, scale ? scale + j : scale, cap};
  }
  Ending operator()(Lanes at) const {
    return {scale ? at(scale) : splat(1), bias ? at(bias) : Vec{}, splat(cap ? 0 : -kInfinity),
            splat(cap ? cap : kInfinity)};
  }
};

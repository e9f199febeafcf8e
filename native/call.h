// What a kernel is given. Only xla.cc knows where it comes from, so kernels also run without XLA.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

using Index = std::int64_t;

// A dense array in row-major order. An optional one that is absent has no data.
struct Array {
  void* data;
  const Index* shape;
  int rank;

  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
  float* floats() const { return as<float>(); }
  // A negative axis counts from the end.
  Index operator[](int axis) const { return shape[axis < 0 ? rank + axis : axis]; }
  Index size() const {
    Index total = 1;
    for (int axis = 0; axis < rank; axis++) total *= shape[axis];
    return total;
  }
};

// Somebody else's threads. A scheduled task may start at any later time.
struct Pool {
  Index threads;
  void (*schedule)(void* context, void (*task)());
  void* context;
};

struct Call {
  std::string_view kernel;
  const Array* in;
  const Array* out;
  // One name for each value, each followed by a space. A list repeats its name.
  std::string_view names;
  const double* values;
  Pool pool;

  double number(std::string_view name, int position = 0) const {
    const double* value = values;
    for (size_t at = 0; at < names.size(); at = names.find(' ', at) + 1, value++) {
      if (names.substr(at, names.find(' ', at) - at) == name) return value[position];
    }
    throw std::invalid_argument("the setting '" + std::string(name) + "' is missing");
  }
  Index integer(std::string_view name, int position = 0) const {
    return static_cast<Index>(number(name, position));
  }
  bool flag(std::string_view name) const { return number(name) != 0; }
};

#define EXPORTED extern "C" __attribute__((visibility("default")))

// How XLA's calls enter each processor's build. It throws if the call fails.
EXPORTED void run_kernel(const Call& call);

// Working memory that a thread keeps from call to call, so that it is warm and costs no faults.
#pragma once

#include <algorithm>

#include "call.h"

// Blocks are borrowed and returned in the order of a stack, which `Scratch` ensures.
void* borrow_block(size_t bytes);
void return_block();

// `size` values that start on a cache line and are not initialized.
template <class T = float>
class Scratch {
 public:
  explicit Scratch(Index size) : data_(static_cast<T*>(borrow_block(size * sizeof(T)))) {}
  Scratch(Index size, T value) : Scratch(size) { std::fill_n(data_, size, value); }
  Scratch(const Scratch&) = delete;
  ~Scratch() { return_block(); }

  operator T*() const { return data_; }

 private:
  T* data_;
};

// The two large products of a layer with weights, over all threads:
//   outputs = inputs @ weights
//   gradient of the weights = inputs^T @ gradient of the outputs
#pragma once

#include <functional>

#include "matmul.h"
#include "threads.h"

// Some rows of the inputs, and the same rows of the outputs or of their gradient.
struct Block {
  Index rows;
  Matrix inputs, outputs;
};

// Hands out blocks on demand, so that a convolution can pad its windows while they are in cache.
struct Blocks {
  Sizes sizes;
  Index line;  // a block is made of whole lines of this many rows
  std::function<void(Range lines, const std::function<void(const Block&)>& use)> visit;
};

Blocks blocks_of(Sizes sizes, const Matrix& inputs, const Matrix& outputs);

// A grid of tasks: each takes a part of the lines, and a slice of the weights' columns that fits
// in its cache. Weights that meet only a few rows gain nothing from that: they `stream` better
// wide.
class Grid {
 public:
  Grid(const Pool& pool, Sizes sizes, Index lines, Index most_per_thread, bool streams = false);

  Index parts() const { return parts_; }
  void run(const std::function<void(Index part, Range lines, Range columns)>& task) const;

 private:
  const Pool& pool_;
  Index lines_, columns_, width_, parts_;
};

void apply_weights(const Pool& pool, const Blocks& blocks, const Matrix& weights, Finish finish);

// `d_bias`, unless it is null, gets the sum of the rows of the outputs' gradient.
void weights_gradient(const Pool& pool, const Blocks& blocks, float* d_weights, float* d_bias);

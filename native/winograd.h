// 3x3 convolutions of stride 1 with a quarter of the multiplications: Winograd's F(4x4, 3x3).
//
// A NaN or an infinity would spoil its whole tile, not just the windows that hold it. So both
// functions return whether their result is finite; if not, the caller computes it directly.
#pragma once

#include "matmul.h"

struct Images {
  float* data;
  Index batch, height, width, channels;
};

// The padding before the first cell.
struct Corner {
  Index top, left;
};

// `tap` is the (channels, filters) matrix of the first tap, and the others follow at `tap_step`.
bool winograd(const Pool& pool, const Images& x, const Matrix& tap, Index tap_step, Corner pads,
              const Images& y, Finish finish);

bool winograd_kernel_gradient(const Pool& pool, const Images& x, const Images& dy, Corner pads,
                              float* d_kernel, float* d_bias);

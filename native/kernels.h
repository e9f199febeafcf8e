// The kernels. Each one's file gives its arrays and settings; keras_lite/kernels/native/ calls it,
// beside the plain JAX function that it must equal.
#pragma once

#include "call.h"

using Kernel = void(const Call&);

Kernel attention, attention_gradient;
Kernel column_moments, column_norm, column_norm_gradient;
Kernel conv, conv_input_gradient, conv_kernel_gradient;
Kernel dense, dense_kernel_gradient;
Kernel depthwise, depthwise_input_gradient, depthwise_kernel_gradient;
Kernel lookup;
Kernel max_pool, max_pool_gradient;
Kernel quantized, quantized_gradient;
Kernel recurrent, recurrent_gradient;
Kernel row_norm, row_norm_gradient;
Kernel update;

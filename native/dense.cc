// y = relu(x @ kernel + bias), where the bias and the relu are optional.
#include "kernels.h"
#include "product.h"

// x (rows, depth), kernel, bias -> y. With `transposed`, the kernel is (columns, depth), which
// makes this the input's gradient too.
void dense(const Call& call) {
  const Array &x = call.in[0], &kernel = call.in[1], &bias = call.in[2], &y = call.out[0];
  const Matrix weights{kernel.floats(), {kernel[1]}};
  apply_weights(call.pool,
                blocks_of({x[0], x[1], y[1]}, {x.floats(), {x[1]}}, {y.floats(), {y[1]}}),
                call.flag("transposed") ? weights.transposed() : weights,
                {false, bias.floats(), call.flag("relu")});
}

// x, dy -> the gradients of the kernel and of the bias.
void dense_kernel_gradient(const Call& call) {
  const Array &x = call.in[0], &dy = call.in[1];
  weights_gradient(call.pool,
                   blocks_of({x[0], x[1], dy[1]}, {x.floats(), {x[1]}}, {dy.floats(), {dy[1]}}),
                   call.out[0].floats(), call.out[1].floats());
}

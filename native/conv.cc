// Convolution as a matrix product whose left side is never written out: its rows are the windows,
// and its columns their taps and channels.
//
// Images are (batch, depth, height, width, channels), and kernels (taps, channels, filters).
#include "kernels.h"
#include "product.h"
#include "windows.h"
#include "winograd.h"

namespace {

// `windows` as the inputs of a product, beside the rows of `results`.
class Patches {
 public:
  Patches(const Windows& windows, Index channels)
      : windows_(windows), depth_(windows.taps().size() * channels), columns_(depth_) {
    for (Index k = 0; k < depth_; k++) {
      columns_[k] = windows.taps()[k / channels].offset + k % channels;
    }
  }

  Blocks beside(const Array& results) const {
    const Sizes sizes{windows_.lines() * windows_.line(), depth_, results[-1]};
    return {sizes, windows_.line(), [this, data = results.floats()](Range lines, const auto& use) {
              windows_.visit(lines, [&](const Band& band) {
                use({band.count,
                     {band.cells, listed(band.starts), listed(columns_)},
                     {data, listed(band.places)}});
              });
            }};
  }

 private:
  const Windows& windows_;
  Index depth_;
  Scratch<Index> columns_;
};

// For Winograd's form, which has two axes.
Images images_of(const Array& x) { return {x.floats(), x[0], x[2], x[3], x[4]}; }
Corner corner_of(const Call& call) { return {call.integer("pads", 1), call.integer("pads", 2)}; }

}  // namespace

// x, kernel, bias, scale -> y, with a `Finish`.
void conv(const Call& call) {
  const Array &x = call.in[0], &kernel = call.in[1], &y = call.out[0];
  const Finish finish = Finish::of(call);
  const Matrix weights{kernel.floats(), {y[-1]}};
  if (call.flag("winograd") && winograd(call.pool, images_of(x), weights, x[-1] * y[-1],
                                        corner_of(call), images_of(y), finish)) {
    return;
  }
  const Windows windows = Windows::forward(call, x, y);
  apply_weights(call.pool, Patches(windows, x[-1]).beside(y), weights, finish);
}

// dy, kernel -> dx. This is also the transposed convolution.
void conv_input_gradient(const Call& call) {
  const Array &dy = call.in[0], &kernel = call.in[1], &dx = call.out[0];
  const Index channels = dx[-1], filters = dy[-1], tap_size = channels * filters;
  if (call.flag("winograd")) {
    const Matrix last_tap{kernel.floats() + 8 * tap_size, {1}, {filters}};
    const Corner pads{2 - corner_of(call).top, 2 - corner_of(call).left};
    if (winograd(call.pool, images_of(dy), last_tap, -tap_size, pads, images_of(dx), {})) return;
  }
  for (const Windows& phase : Windows::backward(call, dx, dy)) {
    const Index depth = phase.taps().size() * filters;
    const Scratch<Index> rows(depth);
    for (Index k = 0; k < depth; k++) {
      rows[k] = phase.taps()[k / filters].number * tap_size + k % filters;
    }
    const Matrix weights{kernel.floats(), listed(rows), {filters}};
    apply_weights(call.pool, Patches(phase, filters).beside(dx), weights, {});
  }
}

// x, dy -> the gradients of the kernel and of the bias.
void conv_kernel_gradient(const Call& call) {
  const Array &x = call.in[0], &dy = call.in[1];
  float *d_kernel = call.out[0].floats(), *d_bias = call.out[1].floats();
  if (call.flag("winograd") && winograd_kernel_gradient(call.pool, images_of(x), images_of(dy),
                                                        corner_of(call), d_kernel, d_bias)) {
    return;
  }
  const Windows windows = Windows::forward(call, x, dy);
  weights_gradient(call.pool, Patches(windows, x[-1]).beside(dy), d_kernel, d_bias);
}

// y = x @ kernel, with a `Finish`.
#include "kernels.h"
#include "product.h"

namespace {

// total += x @ rows, for a few rows. It asks for the next few meanwhile.
template <int Count>
void add_weighted(const float* x, const float* rows, Index width, float* total) {
  Vec factors[Count];
  UNROLLED for (int i = 0; i < Count; i++) factors[i] = splat(x[i]);
  across(width, [&](Lanes at) {
    Vec sum = at(total);
    UNROLLED for (int i = 0; i < Count; i++) {
      __builtin_prefetch(rows + Count * (width + at.start) + i * kLanes);
      sum += factors[i] * at(rows + i * width);
    }
    at.set(total, sum);
  });
}

// One row takes as long as reading the kernel, so each thread streams through its own part of it.
void row_times_columns(const Pool& pool, const float* x, const Array& kernel, float* y) {
  const Index depth = kernel[0], width = kernel[1];
  const Index parts = std::min(depth, tasks_for(pool, 4 * depth * width / kLanes, 1));
  const PartialSums sums(y, width, parts);
  parallel(pool, parts, [&](Index part) {
    const Scratch<> total(width, 0);
    auto [i, end] = share(depth, part, parts);
    for (; i + 8 <= end; i += 8) add_weighted<8>(x + i, kernel.floats() + i * width, width, total);
    for (; i < end; i++) add_weighted<1>(x + i, kernel.floats() + i * width, width, total);
    std::copy_n(+total, width, sums[part]);
  });
  sums.add_up(pool);
}

void row_times_rows(const Pool& pool, const float* x, const Array& kernel, float* y) {
  const Index depth = kernel[1];
  parallel_ranges(pool, kernel[0], kernel[0] * (16 + 4 * depth / kLanes), [&](Range own) {
    for (Index i = own.first; i < own.end; i++) {
      const float* row = kernel.floats() + i * depth;
      Vec sum{};
      across(depth, [&](Lanes at) {
        __builtin_prefetch(row + at.start + 512);
        sum += at(x) * at(row);
      });
      y[i] = sum_of(sum);
    }
  });
}

}  // namespace

// x (rows, depth), kernel, bias, scale -> y. With `transposed`, the kernel is (columns, depth),
// which makes this the input's gradient too.
void dense(const Call& call) {
  const Array &x = call.in[0], &kernel = call.in[1], &y = call.out[0];
  const Finish finish = Finish::of(call);
  if (x[0] == 1) {
    const auto times = call.flag("transposed") ? row_times_rows : row_times_columns;
    times(call.pool, x.floats(), kernel, y.floats());
    return across(y[1], [&](Lanes at) { at.set(y.floats(), finish(at)(at(y.floats()))); });
  }
  const Matrix weights{kernel.floats(), {kernel[1]}};
  apply_weights(call.pool,
                blocks_of({x[0], x[1], y[1]}, {x.floats(), {x[1]}}, {y.floats(), {y[1]}}),
                call.flag("transposed") ? weights.transposed() : weights, finish);
}

// x, dy -> the gradients of the kernel and of the bias.
void dense_kernel_gradient(const Call& call) {
  const Array &x = call.in[0], &dy = call.in[1];
  weights_gradient(call.pool,
                   blocks_of({x[0], x[1], dy[1]}, {x.floats(), {x[1]}}, {dy.floats(), {dy[1]}}),
                   call.out[0].floats(), call.out[1].floats());
}

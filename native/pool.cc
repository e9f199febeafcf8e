// Max pooling of images (batch, height, width, channels), by the settings window, strides and pads.
// Padding never wins, and of equal cells the first does.
#include "kernels.h"
#include "threads.h"
#include "vector.h"

namespace {

// The cells of the image that each window covers along one axis.
class Cover {
 public:
  Cover(const Call& call, int axis, Index size)
      : window_(call.integer("window", axis)),
        stride_(call.integer("strides", axis)),
        pad_(call.integer("pads", axis)),
        size_(size) {}

  Range operator[](Index i) const {
    const Index first = i * stride_ - pad_;
    return {std::max<Index>(first, 0), std::min(first + window_, size_)};
  }

 private:
  Index window_, stride_, pad_, size_;
};

}  // namespace

// x -> y
void max_pool(const Call& call) {
  const Array &x = call.in[0], &y = call.out[0];
  const Index channels = x[3], line = x[2] * channels;
  const Cover down(call, 0, x[1]), along(call, 1, x[2]);
  parallel_ranges(call.pool, y[0] * y[1], 4 * x.size() / kLanes, [&](Range lines) {
    for (Index n = lines.first; n < lines.end; n++) {
      const float* image = x.floats() + n / y[1] * x[1] * line;
      const Range rows = down[n % y[1]];
      for (Index w = 0; w < y[2]; w++) {
        const Range columns = along[w];
        float* result = y.floats() + (n * y[2] + w) * channels;
        across(channels, [=](Lanes at) {
          Vec best = splat(-kInfinity);
          for (Index i = rows.first; i < rows.end; i++) {
            for (Index j = columns.first; j < columns.end; j++) {
              const Vec cell = at(image + i * line + j * channels);
              best = cell != cell ? cell : larger(cell, best);
            }
          }
          at.set(result, best);
        });
      }
    }
  });
}

// x, y, dy -> dx. Windows may overlap, so a task takes whole images.
void max_pool_gradient(const Call& call) {
  const Array &x = call.in[0], &y = call.in[1], &dy = call.in[2];
  const Index channels = x[3], line = x[2] * channels, size = x[1] * line;
  const Cover down(call, 0, x[1]), along(call, 1, x[2]);
  parallel_ranges(call.pool, x[0], 8 * x.size() / kLanes, [&](Range images) {
    for (Index n = images.first; n < images.end; n++) {
      const float* image = x.floats() + n * size;
      float* d_image = call.out[0].floats() + n * size;
      Index cleared = 0;  // just ahead of the windows, so that the zeros are still in the cache
      for (Index h = 0; h < y[1]; h++) {
        const Range rows = down[h];
        const Index reached = h + 1 < y[1] ? rows.end * line : size;
        std::fill(d_image + std::exchange(cleared, reached), d_image + reached, 0.f);
        for (Index w = 0; w < y[2]; w++) {
          const Range columns = along[w];
          const Index place = ((n * y[1] + h) * y[2] + w) * channels;
          const float *result = y.floats() + place, *d_result = dy.floats() + place;
          across(channels, [=](Lanes at) {
            const Vec best = at(result);
            Vec unclaimed = at(d_result);
            for (Index i = rows.first; i < rows.end; i++) {
              for (Index j = columns.first; j < columns.end; j++) {
                const Vec cell = at(image + i * line + j * channels);
                const Ints wins = (cell == best) | (cell != cell);
                at.add(d_image + i * line + j * channels, wins ? unclaimed : 0);
                unclaimed = wins ? 0 : unclaimed;
              }
            }
          });
        }
      }
    }
  });
}

// Layer normalization of each row of x (rows, width): y = z * scale + offset, where
// z = (x - mean) / sqrt(variance + epsilon). Unless `centre` is set the mean counts as 0, which
// makes it RMS normalization.
#include "kernels.h"
#include "threads.h"
#include "vector.h"

namespace {

// A row stays in the first cache, so the gradient finds its moments again instead of storing them.
struct Standardized {
  const float* x;
  float mean = 0, inverse;

  Standardized(const float* x, Index width, bool centre, float epsilon) : x(x) {
    Vec sum{}, squares{};
    if (centre) {
      across(width, [&](Lanes at) { sum += at(x); });
      mean = sum_of(sum) / width;
    }
    across(width, [&](Lanes at) {
      const Vec distance = at.trimmed(at(x) - mean);
      squares += distance * distance;
    });
    inverse = 1 / std::sqrt(sum_of(squares) / width + epsilon);
  }

  Vec operator()(Lanes at) const { return (at(x) - mean) * inverse; }
};

}  // namespace

// x, scale, offset -> y
void row_norm(const Call& call) {
  const Array& x = call.in[0];
  const Index width = x[1];
  const float *scale = call.in[1].floats(), *offset = call.in[2].floats();
  const float epsilon = call.number("epsilon");
  const bool centre = call.flag("centre");
  parallel_ranges(call.pool, x[0], x[0] * (64 + 8 * width / kLanes), [&](Range rows) {
    for (Index row = rows.first; row < rows.end; row++) {
      const Standardized z(x.floats() + row * width, width, centre, epsilon);
      float* y = call.out[0].floats() + row * width;
      across(width, [=](Lanes at) {
        const Vec scaled = scale ? z(at) * at(scale) : z(at);
        at.set(y, offset ? scaled + at(offset) : scaled);
      });
    }
  });
}

// x, scale, dy -> dx, d_scale, d_offset.
// With g = dy * scale: dx = (g - mean(g) - z * mean(g * z)) / deviation.
void row_norm_gradient(const Call& call) {
  const Array& x = call.in[0];
  const Index width = x[1];
  const float *scale = call.in[1].floats(), epsilon = call.number("epsilon");
  const bool centre = call.flag("centre");
  const Index parts = std::min(x[0], tasks_for(call.pool, x[0] * (128 + 16 * width / kLanes)));
  const PartialSums d_scales(call.out[1].floats(), width, parts);
  const PartialSums d_offsets(call.out[2].floats(), width, parts);
  parallel(call.pool, parts, [&](Index part) {
    // Summed apart from the other threads' terms, with which they could share a cache line.
    const Scratch<> memory(2 * width, 0);
    float *const d_scale = memory, *const d_offset = d_scale + width;
    const Range rows = share(x[0], part, parts);
    for (Index row = rows.first; row < rows.end; row++) {
      const Standardized z(x.floats() + row * width, width, centre, epsilon);
      const float* dy = call.in[2].floats() + row * width;
      float* dx = call.out[0].floats() + row * width;
      const auto g = [=](Lanes at) { return scale ? at(dy) * at(scale) : at(dy); };
      Vec sum{}, products{};
      across(width, [&](Lanes at) {
        sum += g(at);
        products += at.trimmed(g(at) * z(at));
        at.add(d_scale, at(dy) * z(at));
        at.add(d_offset, at(dy));
      });
      const float shift = centre ? sum_of(sum) / width : 0, slope = sum_of(products) / width;
      across(width, [=](Lanes at) { at.set(dx, (g(at) - shift - z(at) * slope) * z.inverse); });
    }
    std::copy_n(d_scale, width, d_scales[part]);
    std::copy_n(d_offset, width, d_offsets[part]);
  });
  d_scales.add_up(call.pool);
  d_offsets.add_up(call.pool);
}

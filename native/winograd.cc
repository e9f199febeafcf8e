// A 4x4 tile of outputs is A^T [(G kernel G^T) * (B^T inputs B)] A, for its 6x6 inputs. Summed over
// channels, each of the 36 entries in the brackets is a matrix product. The matrices come from
// evaluating polynomials at 0, 1, -1, 2, -2 and infinity (Lavin and Gray, 2016).
#include "winograd.h"

#include <array>
#include <atomic>

#include "product.h"

namespace {

template <size_t N>
using Line = std::array<Vec, N>;

// B^T
Line<6> spread_inputs(const Line<6>& d) {
  const Vec a = d[4] - 4 * d[2], b = d[3] - 4 * d[1], c = d[4] - d[2], e = d[3] - d[1];
  return {4 * d[0] - 5 * d[2] + d[4], a + b, a - b, c + 2 * e, c - 2 * e,
          4 * d[1] - 5 * d[3] + d[5]};
}

// G
Line<6> spread_kernel(const Line<3>& g) {
  const Vec a = (g[0] + g[2]) * (-1.f / 6), b = g[1] * (1.f / 6);
  const Vec c = g[0] * (1.f / 24) + g[2] * (1.f / 6);
  return {g[0] * 0.25f, a - b, a + b, c + 0.5f * b, c - 0.5f * b, g[2]};
}

// A^T
Line<4> gather_outputs(const Line<6>& m) {
  const Vec a = m[1] + m[2], b = m[1] - m[2], c = m[3] + m[4], d = m[3] - m[4];
  return {m[0] + a + c, b + 2 * d, a + 4 * c, b + 8 * d + m[5]};
}

// A, for the kernel's gradient
Line<6> spread_outputs(const Line<4>& y) {
  const Vec a = y[0] + y[2], b = y[1] + y[3], c = y[0] + 4 * y[2], d = 2 * y[1] + 8 * y[3];
  return {y[0], a + b, a - b, c + d, c - d, y[3]};
}

// G^T, likewise
Line<3> gather_kernel(const Line<6>& u) {
  const Vec a = (u[1] + u[2]) * (1.f / 6), b = (u[3] + u[4]) * (1.f / 6);
  return {u[0] * 0.25f - a + b * 0.25f, (u[2] - u[1]) * (1.f / 6) + (u[3] - u[4]) * (1.f / 12),
          b - a + u[5]};
}

// Applies `rule` down the columns of a square, and then along its rows.
template <size_t In, size_t Out, class Read, class Write>
INLINED inline void transform(Line<Out> (*rule)(const Line<In>&), Read read, Write write) {
  Line<In> half[Out];
  UNROLLED for (size_t j = 0; j < In; j++) {
    Line<In> column;
    UNROLLED for (size_t i = 0; i < In; i++) column[i] = read(i, j);
    const Line<Out> result = rule(column);
    UNROLLED for (size_t i = 0; i < Out; i++) half[i][j] = result[i];
  }
  UNROLLED for (size_t i = 0; i < Out; i++) {
    const Line<Out> result = rule(half[i]);
    UNROLLED for (size_t j = 0; j < Out; j++) write(i, j, result[j]);
  }
}

// A matrix for each of the 36 entries. They lie an odd number of cache lines apart, so that the
// entries of one tile do not evict each other.
struct Planes {
  Index width, step;
  Scratch<> memory;

  Planes(Index rows, Index columns)
      : width(round_up(columns, kLanes)),
        step(round_up(rows * width, 32) + 16),
        memory(36 * step) {}
  Matrix operator[](Index entry) const { return {memory + entry * step, {width}}; }
  Panels panels(Index entry) const { return {memory + entry * step, width, kPanel}; }
};

// The square of an image that a tile reads or writes, which may reach past the edges.
struct Square {
  float* data;
  Index corner, line, cell;  // offsets in `data`
  Index top, left, height, width;

  bool has(Index i, Index j) const {
    return std::uint64_t(top + i) < std::uint64_t(height) &&
           std::uint64_t(left + j) < std::uint64_t(width);
  }
  float* operator()(Index i, Index j) const { return data + (corner + i * line + j * cell); }
};

struct Tiles {
  Index down, along, count;

  explicit Tiles(const Images& y)
      : down(divide_up(y.height, 4)), along(divide_up(y.width, 4)), count(y.batch * down * along) {}

  Square square(Index tile, const Images& x, Corner pads, Index channel) const {
    const Index top = tile / along % down * 4 - pads.top, left = tile % along * 4 - pads.left;
    const Index cell = (tile / (along * down) * x.height + top) * x.width + left;
    return {
        x.data, cell * x.channels + channel, x.width * x.channels, x.channels, top, left, x.height,
        x.width};
  }

  // Row n of the planes gets the transformed square of the n-th of `tiles`.
  template <auto rule>
  void spread(Range tiles, const Images& x, Corner pads, Range channels, const Planes& to) const {
    for (Index n = 0; n < tiles.size(); n++) {
      const Square from = square(tiles.first + n, x, pads, channels.first);
      float* const row = to[0].row(n);
      const Index step = to.step;
      across(channels.size(), [=](Lanes at) {
        transform(
            rule, [=](Index i, Index j) { return from.has(i, j) ? at(from(i, j)) : Vec{}; },
            [=](Index i, Index j, Vec v) { store(row + (i * 6 + j) * step + at.start, v); });
      });
    }
  }
};

// Enough tiles to earn each pass over the weights, and few enough to stay in the second cache.
Index tiles_at_once(Index channels) { return channels <= 64 ? 24 : 48; }

// Infinities and NaN turn the sum into NaN.
struct FiniteCheck {
  Vec sum{};
  void see(Vec v) { sum += v * 0; }
  bool passed() const { return sum_of(sum) == 0; }
};

// The kernel's 36 entries as panels, for a slice of the filters.
class SpreadKernel {
 public:
  SpreadKernel(const Matrix& tap, Index tap_step, Index channels, Index filters)
      : size_(packed_size(channels, filters)), planes_(1, size_) {
    // Packing first serves any layout of the taps, and the transform is the same for every lane.
    const Scratch<> taps(9 * size_, 0);
    for (Index t = 8; t >= 0; t--) {
      const Matrix own{tap.data + t * tap_step, tap.rows, tap.columns};
      layout_ = pack(own, channels, filters, taps + t * size_);
    }
    across(size_, [&](Lanes at) {
      transform(
          spread_kernel, [&](Index i, Index j) { return at(taps + (i * 3 + j) * size_); },
          [&](Index i, Index j, Vec v) { at.set(planes_[i * 6 + j].data, v); });
    });
  }

  Panels operator[](Index entry) const {
    return {planes_[entry].data, layout_.row_step, layout_.panel_step};
  }

 private:
  Index size_;
  Planes planes_;
  Panels layout_;
};

}  // namespace

bool winograd(const Pool& pool, const Images& x, const Matrix& tap, Index tap_step, Corner pads,
              const Images& y, Finish finish) {
  const Tiles tiles(y);
  const Index channels = x.channels, at_once = tiles_at_once(channels);
  std::atomic<bool> finite{true};
  const Grid grid(pool, {tiles.count, 36 * channels, y.channels}, tiles.count, 4);
  grid.run([&](Index, Range own, Range filters) {
    const SpreadKernel kernel(tap.from(0, filters.first), tap_step, channels, filters.size());
    const Planes inputs(at_once, channels), outputs(at_once, filters.size());
    const Finish last = finish.from(filters.first);
    in_pieces(own, at_once, [&](Range now) {
      tiles.spread<spread_inputs>(now, x, pads, {0, channels}, inputs);
      for (Index entry = 0; entry < 36; entry++) {
        multiply({now.size(), channels, outputs.width}, inputs[entry], kernel[entry],
                 outputs[entry]);
      }
      FiniteCheck check;
      for (Index n = 0; n < now.size(); n++) {
        const Square to = tiles.square(now.first + n, y, {}, filters.first);
        const float* const row = outputs[0].row(n);
        across(filters.size(), [&check, to, row, last, step = outputs.step](Lanes at) {
          const Ending ending = last(at);
          transform(
              gather_outputs,
              [&](Index i, Index j) { return load(row + (i * 6 + j) * step + at.start); },
              [&](Index i, Index j, Vec v) {
                // Between them, the corners depend on all 36 entries.
                if (i % 3 == 0 && j % 3 == 0) check.see(v);
                if (to.has(i, j)) at.set(to(i, j), ending(v));
              });
        });
      }
      if (!check.passed()) finite = false;
    });
  });
  return finite;
}

// The gradient is G^T [sum over tiles of (B^T inputs B) * (A dy A^T)] G.
bool winograd_kernel_gradient(const Pool& pool, const Images& x, const Images& dy, Corner pads,
                              float* d_kernel, float* d_bias) {
  const Tiles tiles(dy);
  const Index channels = x.channels, width = dy.channels, at_once = 48;
  std::atomic<bool> finite{true};
  const Grid grid(pool, {tiles.count, 36 * channels, width}, tiles.count, 2);
  const PartialSums kernels(d_kernel, 9 * channels * width, grid.parts());
  const PartialSums biases(d_bias, width, grid.parts());
  grid.run([&](Index part, Range own, Range filters) {
    const Planes inputs(at_once, channels), outputs(at_once, filters.size());
    const Planes total(channels, filters.size());
    float* const bias = d_bias ? biases[part] + filters.first : nullptr;
    if (bias) std::fill_n(bias, filters.size(), 0);
    in_pieces(own, at_once, [&](Range now) {
      tiles.spread<spread_inputs>(now, x, pads, {0, channels}, inputs);
      tiles.spread<spread_outputs>(now, dy, {}, filters, outputs);
      for (Index entry = 0; entry < 36; entry++) {
        multiply({channels, now.size(), total.width}, inputs[entry].transposed(),
                 outputs.panels(entry), total[entry], {now.first > own.first});
      }
      // Entry (1, 1) is the polynomial at 1: the sum of the tile.
      if (bias) add_rows(outputs.panels(7), now.size(), filters.size(), bias);
    });
    FiniteCheck check;
    for (Index c = 0; c < channels; c++) {
      float* const to = kernels[part] + c * width + filters.first;
      across(filters.size(), [&](Lanes at) {
        transform(
            gather_kernel, [&](Index i, Index j) { return at(total[i * 6 + j].row(c)); },
            [&](Index i, Index j, Vec v) {
              check.see(v);
              at.set(to + (i * 3 + j) * channels * width, v);
            });
      });
    }
    if (!check.passed()) finite = false;
  });
  kernels.add_up(pool);
  biases.add_up(pool);
  return finite;
}

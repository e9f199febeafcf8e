// y = x @ weights, where each weight is (code - zero) * scale and no float copy of them is made.
//
// The codes are (inputs, outputs), with 8 `bits` each or two to a byte. The scale and the optional
// zero are (groups, outputs), and `group` inputs share one. With `transposed`, all three have their
// axes swapped.
#include <array>
#include <numeric>

#include "kernels.h"
#include "product.h"

namespace {

// Codes are read four vectors at a time, which keeps four sums going side by side.
constexpr Index kSpan = 4 * kLanes;
using Span = std::array<Vec, 4>;

Vec floats_of(Ints v) { return __builtin_convertvector(v, Vec); }

// With 4 bits, a vector of bytes gives one of even codes and one of odd codes. Each is left where
// one instruction puts it, and so counts in these units.
constexpr float kUnits[] = {0x1p-28f, 0x1p-4f};

// The codes at `from`, of which `count` exist.
template <int Bits>
INLINED inline Span codes_at(const std::int8_t* from, Index count) {
  Span span;
  UNROLLED for (int v = 0; v < 4; v++) {
    if (Bits == 8) {
      span[v] = floats_of(widen(from + v * kLanes, count - v * kLanes));
    } else {
      const Ints bytes = widen(from + v / 2 * kLanes, (count + 1) / 2 - v / 2 * kLanes);
      span[v] = floats_of(v % 2 ? bytes & ~15 : (Ints)((Words)bytes << 28));
    }
  }
  return span;
}

// Calls use(place, values) for the vectors of a span of codes or sums, in order and in plain units.
template <int Bits, class Use>
INLINED inline void in_order(const Span& span, Index first, Index count, Use use) {
  UNROLLED for (int v = 0; v < 4; v++) {
    if (v * kLanes >= count) return;
    const Vec even = span[v & 2] * kUnits[0], odd = span[v | 1] * kUnits[1];
    use(Lanes{first + v * kLanes, std::min<Index>(count - v * kLanes, kLanes)},
        Bits == 8 ? span[v]
        : v % 2   ? interleave_high(even, odd)
                  : interleave_low(even, odd));
  }
}

// Like `across`, a span at a time: body(first column, count).
template <class Body>
__attribute__((flatten)) inline void across_spans(Range columns, Body body) {
  Index j = columns.first;
  for (; j + kSpan <= columns.end; j += kSpan) body(j, kSpan);
  if (j < columns.end) body(j, columns.end - j);
}

// The arrays codes, scale and zero, in rows and columns as they are stored.
template <int Bits>
struct Weights {
  const std::int8_t *codes, *zero;
  const float* scale;
  Index rows, columns, pitch, scale_pitch, group;
  bool transposed;

  explicit Weights(const Call& call)
      : codes(call.in[1].as<std::int8_t>()),
        zero(call.in[3].as<std::int8_t>()),
        scale(call.in[2].floats()),
        rows(call.in[1][0]),
        columns(call.integer("columns")),
        pitch(call.in[1][1]),
        scale_pitch(call.in[2][1]),
        group(call.integer("group")),
        transposed(call.flag("transposed")) {}

  const std::int8_t* at(Index i, Index j) const { return codes + i * pitch + (j >> (Bits == 4)); }

  // Unless `transposed`: some columns' sums of products, less their zeros and scaled, in group `g`.
  Vec scaled(Vec products, float sum_of_inputs, Index g, Lanes at) const {
    const Index first = g * scale_pitch;
    if (zero) products -= sum_of_inputs * floats_of(widen(zero + first + at.start, at.count));
    return products * at(scale + first);
  }

  // The weights of row `i` in `part`, which starts at an even column. Unless `transposed`, the row
  // is in group `g`.
  void decode(Index i, Index g, Range part, float* to) const {
    across_spans(part, [&, *this](Index j, Index count) {
      in_order<Bits>(codes_at<Bits>(at(i, j), count), j, count, [&](Lanes at, Vec v) {
        store(to + at.start - part.first, transposed ? v : scaled(v, 1, g, at), at.count);
      });
    });
    for (Index j = part.first, end; transposed && j < part.end; j = end) {
      end = std::min((j / group + 1) * group, part.end);
      const Index own = i * scale_pitch + j / group;
      const float shift = zero ? zero[own] : 0, factor = scale[own];
      float* const run = to + j - part.first;
      across(end - j, [=](Lanes at) { at.set(run, (at(run) - shift) * factor); });
    }
  }
};

// One row of x takes as long as reading the codes, so each thread streams through its own part of
// them. It goes down a few rows at a time, and asks for the next few meanwhile.
template <int Bits>
void row_times_columns(const Pool& pool, const Weights<Bits>& w, const float* x, float* y) {
  constexpr Index kStretch = 32;
  const Index stretches = divide_up(w.rows, kStretch);
  const Index parts = std::min(stretches, tasks_for(pool, 8 * w.rows * w.columns / kLanes, 1));
  const PartialSums sums(y, w.columns, parts);
  parallel(pool, parts, [&, w](Index part) {
    float* const total = sums[part];
    std::fill_n(total, w.columns, 0);
    const Range own = share(stretches, part, parts);
    const Index last = std::min(own.end * kStretch, w.rows);
    for (Index first = own.first * kStretch, end; first < last; first = end) {
      const Index g = first / w.group;
      end = std::min({first + kStretch, (g + 1) * w.group, last});
      const float inputs = std::accumulate(x + first, x + end, 0.f);
      const std::int8_t* later = w.at(end, 0);
      across_spans({0, w.columns}, [&, x, pitch = w.pitch](Index j, Index count) {
        Span sum{};
        const std::int8_t* from = w.at(first, j);
        for (Index i = first; i < end; i++, from += pitch, later += kSpan * Bits / 8) {
          __builtin_prefetch(later);
          const Span codes = codes_at<Bits>(from, count);
          UNROLLED for (int v = 0; v < 4; v++) sum[v] += x[i] * codes[v];
        }
        in_order<Bits>(sum, j, count,
                       [&](Lanes at, Vec v) { at.add(total, w.scaled(v, inputs, g, at)); });
      });
    }
  });
  sums.add_up(pool);
}

// The same for `transposed` codes, whose groups must start where a span does.
template <int Bits>
void row_times_rows(const Pool& pool, const Weights<Bits>& w, const float* x, float* y) {
  // The inputs, in the order and the units of `codes_at`.
  const Scratch<> memory(round_up(w.columns, kSpan), 0), group_sums(w.scale_pitch, 0);
  float* const inputs = memory;
  for (Index j = 0; j < w.columns; j++) {
    const Index place = j / (2 * kLanes) * 2 * kLanes + j % 2 * kLanes + j / 2 % kLanes;
    inputs[Bits == 8 ? j : place] = Bits == 8 ? x[j] : x[j] * kUnits[j % 2];
    group_sums[j / w.group] += x[j];
  }
  parallel_ranges(pool, w.rows, 8 * w.rows * w.columns / kLanes, [&](Range own) {
    const Index columns = w.columns, groups = w.scale_pitch, group = w.group;
    for (Index i = own.first; i < own.end; i++) {
      const std::int8_t* from = w.at(i, 0);
      Vec total{};
      for (Index g = 0; g < groups; g++) {
        Span sum{};
        across_spans({g * group, std::min((g + 1) * group, columns)}, [&](Index j, Index count) {
          __builtin_prefetch(from + 2048);
          const Span span = codes_at<Bits>(from, count);
          UNROLLED for (int v = 0; v < 4; v++) sum[v] += load(inputs + j + v * kLanes) * span[v];
          from += kSpan * Bits / 8;
        });
        total += (sum[0] + sum[1] + (sum[2] + sum[3])) * w.scale[i * groups + g];
      }
      if (w.zero) {
        across(groups, [&](Lanes at) {
          const Index first = i * groups;
          const Vec zeros = floats_of(widen(w.zero + first + at.start, at.count));
          total -= zeros * at(w.scale + first) * at(group_sums);
        });
      }
      y[i] = sum_of(total);
    }
  });
}

// Several rows repay decoding a panel at a time for the shared product. If `along_rows`, the
// product sums along the stored rows.
template <int Bits>
void batch(const Pool& pool, const Weights<Bits>& w, const Array& x, const Array& y,
           bool along_rows) {
  const Index depth = x[1], panels = divide_up(y[1], kPanel);
  const Matrix inputs{x.floats(), {depth}}, outputs{y.floats(), {y[1]}};
  parallel_ranges(pool, panels, Sizes{x[0] + 8, depth, y[1]}.work(), [&](Range own) {
    const Scratch<> panel(depth * kPanel, 0), rows(along_rows ? depth * kPanel : 0);
    for (Index j = own.first * kPanel; j < std::min(own.end * kPanel, y[1]); j += kPanel) {
      const Index width = std::min<Index>(kPanel, y[1] - j);
      Panels decoded{panel, kPanel, 0};
      if (along_rows) {
        for (Index i = 0; i < width; i++)
          w.decode(j + i, (j + i) / w.group, {0, depth}, rows + i * depth);
        decoded = pack(Matrix{rows, {depth}}.transposed(), depth, width, panel);
      } else {
        for (Index i = 0, g = 0; i < depth; i++, g += i == (g + 1) * w.group) {
          __builtin_prefetch(w.at(i, j + kPanel), 0, 2);
          w.decode(i, g, {j, j + width}, panel + i * kPanel);
        }
      }
      multiply({x[0], depth, width}, inputs, decoded, outputs.from(0, j));
    }
  });
}

template <int Bits>
void product(const Call& call, bool is_gradient) {
  const Weights<Bits> w(call);
  const Array &x = call.in[0], &y = call.out[0];
  const bool streams = !w.transposed || w.group % kSpan == 0 || w.group >= w.columns;
  if (is_gradient || x[0] > 3 || !streams) {
    return batch(call.pool, w, x, y, w.transposed != is_gradient);
  }
  for (Index i = 0; i < x[0]; i++) {
    const auto times = w.transposed ? row_times_rows<Bits> : row_times_columns<Bits>;
    times(call.pool, w, x.floats() + i * x[1], y.floats() + i * y[1]);
  }
}

}  // namespace

// x (rows, inputs), codes, scale, zero -> y
void quantized(const Call& call) {
  (call.integer("bits") == 8 ? product<8> : product<4>)(call, false);
}

// dy, codes, scale, zero -> dx
void quantized_gradient(const Call& call) {
  (call.integer("bits") == 8 ? product<8> : product<4>)(call, true);
}

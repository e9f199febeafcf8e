#include "matmul.h"

#include <array>

namespace {

// The sums of a tile take three quarters of the registers. Each row also needs a pointer.
constexpr int kMostRows = 8;
constexpr int rows_for(int vectors) { return std::min(kMostRows, kRegisters * 3 / 4 / vectors); }

// The micro-kernel: `Rows` by `Vectors` sums, from row `first`, stay in registers for the whole
// depth.
template <int Rows, int Vectors>
void tile(Index first, const Sizes& sizes, const Matrix& a, const Panels& b, const Matrix& c,
          const Finish& finish) {
  Vec sums[Rows][Vectors] = {};
  const float* rows[Rows];
  UNROLLED for (int i = 0; i < Rows; i++) rows[i] = a.row(first + i);
  const float* right = b.data;
  const Index row_step = b.row_step;

  const auto step = [&](Index column) INLINED {
    Vec values[Vectors];
    UNROLLED for (int j = 0; j < Vectors; j++) values[j] = load(right + j * kLanes);
    UNROLLED for (int i = 0; i < Rows; i++) {
      UNROLLED for (int j = 0; j < Vectors; j++) sums[i][j] += rows[i][column] * values[j];
    }
    right += row_step;
  };
  if (const Index* column = a.columns.table) {
    for (const Index* end = column + sizes.depth; column != end; column++) step(*column);
  } else {
    const Index stride = a.columns.stride, end = sizes.depth * stride;
    for (Index column = 0; column != end; column += stride) step(column);
  }

  float* out[Rows];
  UNROLLED for (int i = 0; i < Rows; i++) out[i] = c.row(first + i);
  UNROLLED for (int j = 0; j < Vectors; j++) {
    const Lanes at{j * kLanes, j < Vectors - 1 ? kLanes : sizes.columns - j * kLanes};
    if (finish.add) {
      UNROLLED for (int i = 0; i < Rows; i++) sums[i][j] += at(out[i]);
    }
    if (finish.has_ending()) {
      const Ending ending = finish(at);
      UNROLLED for (int i = 0; i < Rows; i++) sums[i][j] = ending(sums[i][j]);
    }
    UNROLLED for (int i = 0; i < Rows; i++) at.set(out[i], sums[i][j]);
  }
}

// kTiles[(vectors - 1) * kMostRows + rows - 1]
template <int... N>
constexpr auto tile_table(std::integer_sequence<int, N...>) {
  return std::array{
      &tile<std::min(N % kMostRows + 1, rows_for(N / kMostRows + 1)), N / kMostRows + 1>...};
}
constexpr auto kTiles = tile_table(std::make_integer_sequence<int, kMostRows * kPanelVectors>());

// All rows against one panel, in tiles of nearly equal height: a very flat one would be slow.
void multiply_panel(Sizes sizes, const Matrix& a, const Panels& b, const Matrix& c, Finish finish) {
  const int vectors = divide_up(sizes.columns, kLanes);
  const Index tiles = divide_up(sizes.rows, rows_for(vectors));
  const Index height = sizes.rows / tiles, taller = sizes.rows % tiles;
  for (Index t = 0, i = 0; t < tiles; t++) {
    const Index rows = height + (t < taller);
    kTiles[(vectors - 1) * kMostRows + rows - 1](i, sizes, a, b, c, finish);
    i += rows;
  }
}

}  // namespace

void multiply(Sizes sizes, const Matrix& a, const Panels& b, const Matrix& c, Finish finish) {
  if (sizes.rows == 0) return;
  // A stretch of a packed panel stays in the second cache. A wide matrix that is read in place
  // goes a few rows at a time instead, which is the order that the prefetcher follows.
  const Index stretch = b.row_step > 4 * kPanel ? 32 : 512;
  for (Index k = 0; k == 0 || k < sizes.depth; k += stretch) {
    const Index depth = std::min(stretch, sizes.depth - k);
    Finish now = k + depth == sizes.depth ? finish : Finish{};
    now.add = finish.add || k > 0;
    for (Index j = 0; j < sizes.columns; j += kPanel) {
      const Sizes panel{sizes.rows, depth, std::min<Index>(kPanel, sizes.columns - j)};
      multiply_panel(panel, a.from(0, k), b.from(k, j), c.from(0, j), now.from(j));
    }
  }
}

Panels pack(const Matrix& b, Index rows, Index columns, float* to) {
  const Index width = packed_width(columns), panel_step = rows * width;
  const auto place = [=](Index i, Index j) {
    return to + j / kPanel * panel_step + i * width + j % kPanel;
  };
  if (b.columns.is_contiguous()) {
    for (Index i = 0; i < rows; i++) {
      // The rows of a slice are too far apart for the processor to foresee.
      const float *row = b.row(i), *later = b.row(std::min(i + 8, rows - 1));
      across(columns, [&](Lanes at) {
        __builtin_prefetch(later + at.start);
        store(place(i, at.start), at(row));
      });
    }
    return {to, width, panel_step};
  }
  for (Index j = 0; j < columns; j += kLanes) {
    const Index present = std::min<Index>(kLanes, columns - j);
    for (Index i = 0; i < rows;) {
      // Rows that lie side by side, as in a transposed matrix, turn a square at a time.
      const Index first = b.rows[i];
      Index run = 1;
      while (run < kLanes && i + run < rows && b.rows[i + run] == first + run) run++;
      Vec square[kLanes];
      UNROLLED for (int n = 0; n < kLanes; n++) {
        square[n] = n < present ? load(b.data + first + b.columns[j + n], run) : Vec{};
      }
      transpose(square);
      UNROLLED for (int n = 0; n < kLanes; n++) {
        if (n < run) store(place(i + n, j), square[n]);
      }
      i += run;
    }
  }
  return {to, width, panel_step};
}

bool Packed::must_copy(const Matrix& b, Index columns, Index uses) {
  if (!b.columns.is_contiguous() || b.rows.table || columns % kLanes) return true;
  const Index stride = b.rows.stride;
  return stride > kPanel && uses > (stride <= 4 * kPanel ? 64 : kFewRows);
}

void add_rows(const Panels& m, Index rows, Index columns, float* total) {
  across(columns, [&](Lanes at) {
    const float* column = m.from(0, at.start).data + at.start % kPanel;
    Vec sum{};
    for (Index i = 0; i < rows; i++) sum += load(column + i * m.row_step);
    at.add(total, sum);
  });
}

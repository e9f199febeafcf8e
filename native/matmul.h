// The matrix product that every kernel shares, on one thread: c = a @ b.
//
// `a` is read one number at a time, so it can lie anywhere: transposed, gathered, or as the
// overlapping windows of an image. `b` is read a vector at a time, from panels.
#pragma once

#include "finish.h"
#include "scratch.h"
#include "vector.h"

// Where the entries along one axis lie: at even steps, or at the offsets in a table.
struct Axis {
  Index stride;
  const Index* table = nullptr;

  Index operator[](Index i) const { return table ? table[i] : i * stride; }
  bool is_contiguous() const { return !table && stride == 1; }
};

inline Axis listed(const Index* offsets) { return {0, offsets}; }

// Entry (i, j) is data[rows[i] + columns[j]].
struct Matrix {
  float* data;
  Axis rows, columns{1};

  float* row(Index i) const { return data + rows[i]; }
  Matrix transposed() const { return {data, columns, rows}; }
  // The part that starts at (i, j).
  Matrix from(Index i, Index j = 0) const {
    const auto skip = [](Axis axis, Index n) { return axis.table ? listed(axis.table + n) : axis; };
    return {data + i * rows.stride + j * columns.stride, skip(rows, i), skip(columns, j)};
  }
};

// The columns of `b` that one tile of the product spans.
constexpr int kPanelVectors = kRegisters / 8, kPanel = kPanelVectors * kLanes;

// A matrix as strips of `kPanel` columns, whose rows can be read to the end of their last vector.
struct Panels {
  const float* data;
  Index row_step, panel_step;

  // The part that starts at row `i`, and at column `j`, where a panel begins.
  Panels from(Index i, Index j = 0) const {
    return {data + i * row_step + j / kPanel * panel_step, row_step, panel_step};
  }
};

inline Index packed_width(Index columns) {
  return std::min<Index>(kPanel, round_up(columns, kLanes));
}
inline Index packed_size(Index rows, Index columns) {
  return rows * packed_width(columns) * divide_up(columns, kPanel);
}

// Copies a matrix to `packed_size` values at `to`, each panel in one piece.
Panels pack(const Matrix& b, Index rows, Index columns, float* to);

// For this many rows of `a`, a wide `b` is read where it lies.
constexpr Index kFewRows = 16;

// Panels for a matrix that `uses` rows of `a` will meet. It is copied unless that would not pay.
class Packed {
 public:
  Packed(const Matrix& b, Index rows, Index columns, Index uses)
      : copies_(must_copy(b, columns, uses)),
        memory_(copies_ ? packed_size(rows, columns) : 0),
        panels_(copies_ ? pack(b, rows, columns, memory_) : Panels{b.data, b.rows.stride, kPanel}) {
  }

  const Panels& operator*() const { return panels_; }
  const Panels* operator->() const { return &panels_; }

  static bool must_copy(const Matrix& b, Index columns, Index uses);

 private:
  bool copies_;
  Scratch<> memory_;
  Panels panels_;
};

struct Sizes {
  Index rows, depth, columns;

  Index work() const { return rows * depth * divide_up(columns, kLanes); }
};

// The columns of `c` must be contiguous.
void multiply(Sizes sizes, const Matrix& a, const Panels& b, const Matrix& c, Finish finish = {});

// Adds the sum of the rows of `m` to `total`: the gradient of a bias.
void add_rows(const Panels& m, Index rows, Index columns, float* total);

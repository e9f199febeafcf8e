#include "product.h"

#include <numeric>

namespace {

constexpr Index kBlockRows = 128;
constexpr Index kSliceSize = 64 << 10;  // weights, which leaves room for a block beside them

Index lines_of(const Blocks& blocks) { return blocks.sizes.rows / blocks.line; }

void visit_blocks(const Blocks& blocks, Range lines, const std::function<void(const Block&)>& use) {
  in_pieces(lines, divide_up(kBlockRows, blocks.line), [&](Range own) { blocks.visit(own, use); });
}

// Read down their columns, rows that are a power of two apart would evict each other from the
// cache. This copy sets them an odd number of cache lines apart.
Matrix staggered(const Matrix& m, Index rows, Index columns, const Matrix& copy) {
  for (Index i = 0; i < rows; i++) std::copy_n(m.row(i), columns, copy.row(i));
  return copy;
}

}  // namespace

Blocks blocks_of(Sizes sizes, const Matrix& inputs, const Matrix& outputs) {
  return {sizes, 1, [=](Range rows, const auto& use) {
            use({rows.size(), inputs.from(rows.first), outputs.from(rows.first)});
          }};
}

Grid::Grid(const Pool& pool, Sizes sizes, Index lines, Index most_per_thread, bool streams)
    : pool_(pool), lines_(lines), columns_(sizes.columns) {
  // Fetching the weights costs about as much as multiplying eight rows by them.
  const Index work = Sizes{sizes.rows + 8, sizes.depth, sizes.columns}.work();
  // Each part packs or sums its weights anew, so it needs enough rows to pay for that.
  const Index per_thread = std::clamp<Index>(sizes.rows / 512 / pool.threads, 1, most_per_thread);
  const Index tasks = tasks_for(pool, work, per_thread), panels = divide_up(columns_, kPanel);
  Index slices = streams ? 1 : divide_up(sizes.depth * columns_, kSliceSize);
  if (sizes.rows < 256 * tasks && columns_ >= tasks * kPanel) slices = round_up(slices, tasks);
  width_ = divide_up(panels, std::clamp<Index>(slices, 1, panels)) * kPanel;
  slices = divide_up(columns_, width_);
  parts_ = slices >= 4 * pool.threads ? 1 : std::min(lines, tasks / std::gcd(tasks, slices));
  parts_ = std::clamp<Index>(parts_, 1, divide_up(2 * tasks, slices));
}

void Grid::run(const std::function<void(Index, Range, Range)>& task) const {
  const Index slices = divide_up(columns_, width_);
  parallel(pool_, parts_ * slices, [&](Index i) {
    const Index part = i % parts_, first = i / parts_ * width_;
    task(part, share(lines_, part, parts_), {first, std::min(first + width_, columns_)});
  });
}

void apply_weights(const Pool& pool, const Blocks& blocks, const Matrix& weights, Finish finish) {
  const Index depth = blocks.sizes.depth;
  const bool streams =
      blocks.sizes.rows <= kFewRows && !Packed::must_copy(weights, blocks.sizes.columns, 0);
  Grid(pool, blocks.sizes, lines_of(blocks), 4, streams)
      .run([&](Index, Range lines, Range columns) {
        const Index j = columns.first;
        const Packed slice(weights.from(0, j), depth, columns.size(), lines.size() * blocks.line);
        visit_blocks(blocks, lines, [&](const Block& block) {
          multiply({block.rows, depth, columns.size()}, block.inputs, *slice,
                   block.outputs.from(0, j), finish.from(j));
        });
      });
}

void weights_gradient(const Pool& pool, const Blocks& blocks, float* d_weights, float* d_bias) {
  const Index depth = blocks.sizes.depth, width = blocks.sizes.columns;
  if (blocks.sizes.rows == 0) {
    std::fill_n(d_weights, depth * width, 0);
    if (d_bias) std::fill_n(d_bias, width, 0);
    return;
  }
  const Grid grid(pool, blocks.sizes, lines_of(blocks), 2, blocks.sizes.rows <= kFewRows);
  const PartialSums weights(d_weights, depth * width, grid.parts());
  const PartialSums biases(d_bias, width, grid.parts());
  grid.run([&](Index part, Range lines, Range columns) {
    const Matrix total{weights[part] + columns.first, {width}};
    if (d_bias) std::fill_n(biases[part] + columns.first, columns.size(), 0);
    Finish finish;
    visit_blocks(blocks, lines, [&](const Block& block) {
      const Packed d_outputs(block.outputs.from(0, columns.first), block.rows, columns.size(),
                             depth);
      if (d_bias) add_rows(*d_outputs, block.rows, columns.size(), biases[part] + columns.first);
      const bool staggers = block.inputs.columns.is_contiguous() && depth > 64;
      const Index stride = round_up(depth, 32) + 16;
      const Scratch<> copy(staggers ? block.rows * stride : 0);
      const Matrix inputs =
          staggers ? staggered(block.inputs, block.rows, depth, {copy, {stride}}) : block.inputs;
      multiply({depth, block.rows, columns.size()}, inputs.transposed(), *d_outputs, total, finish);
      finish.add = true;
    });
  });
  weights.add_up(pool);
  biases.add_up(pool);
}

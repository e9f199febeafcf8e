// LSTM, GRU and plain recurrences over x (batch, time, features), with a mask of any pattern.
//
// Rows never meet, so they are dealt into groups, and a thread runs all steps of a group without
// waiting for another. Masked steps are left out altogether: a row's valid steps follow each
// other, and a group shrinks as its shorter rows end.
#include <numeric>
#include <vector>

#include "cells.h"
#include "kernels.h"
#include "product.h"

namespace {

// The inputs' products do not wait for the state, so they are made for this many rows and steps at
// once: enough for a product's full speed, and few enough to stay in the cache.
constexpr Index kAhead = 96;

// Gives each valid step of each row a number, its slot: by group, then by step, then by row.
struct Schedule {
  struct Group {
    std::vector<Index> rows;    // the longest first, so those that are still running lead
    std::vector<Index> starts;  // the first slot of each step, and then the end
    Index steps() const { return starts.size() - 1; }
    Range slots(Index step) const { return {starts[step], starts[step + 1]}; }
  };
  std::vector<Group> groups;
  // For each slot, its offset in x and in the outputs, which are in the order of processing.
  std::vector<Index> inputs, outputs;

  Schedule(const Call& call, const Array& x, const bool* mask, Index units)
      : groups(call.integer("groups")) {
    const Index batch = x[0], time = x[1];
    const bool reverse = call.flag("reverse");
    const auto place = [=](Index row, Index t) {
      return row * time + (reverse ? time - 1 - t : t);
    };
    std::vector<Index> lengths(batch, time), order(batch), next(batch);
    for (Index row = 0; mask && row < batch; row++) {
      lengths[row] = std::count(mask + row * time, mask + (row + 1) * time, true);
    }
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](Index a, Index b) { return lengths[a] > lengths[b]; });
    // Dealt there and back, which gives the groups about equal work.
    for (Index i = 0, count = groups.size(); i < batch; i++) {
      groups[i / count % 2 ? count - 1 - i % count : i % count].rows.push_back(order[i]);
    }
    for (Group& group : groups) {
      for (Index step = 0; step < lengths[group.rows[0]]; step++) {
        group.starts.push_back(inputs.size());
        for (Index row : group.rows) {
          if (step >= lengths[row]) break;
          while (mask && !mask[place(row, next[row])]) next[row]++;
          inputs.push_back(place(row, next[row]) * x[2]);
          outputs.push_back((row * time + next[row]++) * units);
        }
      }
      group.starts.push_back(inputs.size());
    }
  }
};

// A group's rows of a state, side by side. An absent state has no width.
class State {
 public:
  State(const Array& from, const std::vector<Index>& rows)
      : rows_(rows), width_(from.data ? from[1] : 0), memory_(rows.size() * width_) {
    for (size_t i = 0; i < rows.size(); i++) {
      std::copy_n(from.floats() + rows[i] * width_, width_, row(i));
    }
  }

  float* row(Index i) const { return memory_ + i * width_; }
  Matrix matrix() const { return {memory_, {width_}}; }
  void copy_to(const Array& to) const {
    for (size_t i = 0; i < rows_.size(); i++) {
      std::copy_n(row(i), width_, to.floats() + rows_[i] * width_);
    }
  }

 private:
  const std::vector<Index>& rows_;
  Index width_;
  Scratch<> memory_;
};

// What both passes start from: the arrays x, mask, kernel and recurrent kernel.
struct Layer {
  const Pool& pool;
  const Array& x;
  Index features, units, width;
  Matrix kernel, recurrent_kernel;
  Cell cell;
  Schedule schedule;
  Index slots, extra_width;

  explicit Layer(const Call& call)
      : pool(call.pool),
        x(call.in[0]),
        features(x[2]),
        units(call.in[3][0]),
        width(call.in[3][1]),
        kernel{call.in[2].floats(), {width}},
        recurrent_kernel{call.in[3].floats(), {width}},
        cell{Kind(call.integer("kind")), units, call.flag("relu")},
        schedule(call, x, call.in[1].as<bool>(), units),
        slots(schedule.inputs.size()),
        extra_width(is_gru()                   ? width
                    : cell.kind == Kind::kLstm ? units
                                               : 0) {}

  bool is_gru() const { return cell.kind == Kind::kGru; }
  Matrix inputs(const Array& like_x) const {
    return {like_x.floats(), listed(schedule.inputs.data())};
  }

  // No slot writes to the masked steps of `array`.
  void clear_masked(const Array& array) const {
    if (array.data && slots < x[0] * x[1]) std::fill_n(array.floats(), array.size(), 0);
  }

  // With fewer groups than threads, the idle ones take columns of a wide product.
  void multiply_wide(Sizes sizes, const Matrix& a, const Panels& b, const Matrix& c,
                     Finish finish) const {
    const Index panels = divide_up(sizes.columns, kPanel);
    const Index work = Sizes{sizes.rows + 4, sizes.depth, sizes.columns}.work();
    const Index spare = pool.threads / schedule.groups.size();
    const Index tasks = std::min({spare, panels, tasks_for(pool, work)});
    if (tasks <= 1) return multiply(sizes, a, b, c, finish);
    parallel(pool, tasks, [&](Index task) {
      const Range own = share(panels, task, tasks);
      const Index j = own.first * kPanel, columns = std::min(own.end * kPanel, sizes.columns) - j;
      multiply({sizes.rows, sizes.depth, columns}, a, b.from(0, j), c.from(0, j), finish.from(j));
    });
  }
};

}  // namespace

// x, mask, kernel, recurrent kernel, bias, recurrent bias, h, c -> outputs, h, c, and for the
// gradient each slot's gates, extra (see `Step`) and h before the step. The outputs are zero at
// masked steps. They and the last three are optional.
void recurrent(const Call& call) {
  const Layer layer(call);
  const Schedule& schedule = layer.schedule;
  const Index units = layer.units, width = layer.width;
  float *const outputs = call.out[0].floats(), *const h_before = call.out[5].floats();
  const bool saves = h_before;
  const Packed kernel(layer.kernel, layer.features, width, layer.slots);
  const Packed recurrent_kernel(layer.recurrent_kernel, units, width, layer.slots);
  layer.clear_masked(call.out[0]);

  parallel(call.pool, schedule.groups.size(), [&](Index number) {
    const Schedule::Group& group = schedule.groups[number];
    const State h(call.in[6], group.rows), c(call.in[7], group.rows);
    const Index room = saves ? 0 : kAhead + group.rows.size();
    const Scratch<> own_gates(room * width), own_extra(room * layer.extra_width);
    const Matrix gates{saves ? call.out[3].floats() : own_gates, {width}};
    const Matrix extra{saves ? call.out[4].floats() : own_extra, {layer.extra_width}};
    Range ready{0, 0};  // the slots whose inputs have been multiplied
    for (Index step = 0; step < group.steps(); step++) {
      const Range slots = group.slots(step);
      if (slots.first >= ready.end) {
        const auto end =
            std::lower_bound(group.starts.begin(), group.starts.end() - 1, slots.first + kAhead);
        ready = {slots.first, *end};
        layer.multiply_wide({ready.size(), layer.features, width},
                            layer.inputs(layer.x).from(ready.first), *kernel,
                            gates.from(saves ? ready.first : 0), {false, call.in[4].floats()});
      }
      const Index first = saves ? slots.first : slots.first - ready.first;
      if (saves) std::copy_n(h.row(0), slots.size() * units, h_before + first * units);
      layer.multiply_wide({slots.size(), units, width}, h.matrix(), *recurrent_kernel,
                          (layer.is_gru() ? extra : gates).from(first),
                          {!layer.is_gru(), call.in[5].floats()});
      for (Index i = 0; i < slots.size(); i++) {
        layer.cell.forward({gates.row(first + i), extra.row(first + i), h.row(i), c.row(i)});
        if (outputs) std::copy_n(h.row(i), units, outputs + schedule.outputs[slots.first + i]);
      }
    }
    h.copy_to(call.out[1]);
    c.copy_to(call.out[2]);
  });
}

// x, mask, kernel, recurrent kernel, the gradients of the outputs, h and c, and the three saved
// arrays -> the gradients of x (optional), both kernels, both biases (optional), h and c. It works
// in the saved gates and extra, which must be given as the last two results too.
void recurrent_gradient(const Call& call) {
  const Layer layer(call);
  const Schedule& schedule = layer.schedule;
  const Index units = layer.units, width = layer.width, slots = layer.slots;
  const float* d_outputs = call.in[4].floats();
  const Matrix gates{call.out[7].floats(), {width}}, h_before{call.in[9].floats(), {units}};
  const Matrix extra{call.out[8].floats(), {layer.extra_width}};
  const Matrix d_from_state = layer.is_gru() ? extra : gates;
  const Packed back(layer.recurrent_kernel.transposed(), width, units, slots);

  parallel(call.pool, schedule.groups.size(), [&](Index number) {
    const Schedule::Group& group = schedule.groups[number];
    const State dh(call.in[5], group.rows), dc(call.in[6], group.rows);
    for (Index step = group.steps() - 1; step >= 0; step--) {
      const Range now = group.slots(step);
      for (Index i = 0, slot = now.first; slot < now.end; i++, slot++) {
        if (d_outputs) {
          const float* d_output = d_outputs + schedule.outputs[slot];
          across(units, [&](Lanes at) { at.add(dh.row(i), at(d_output)); });
        }
        layer.cell.backward({gates.row(slot), extra.row(slot), dh.row(i), dc.row(i)},
                            h_before.row(slot));
      }
      layer.multiply_wide({now.size(), width, units}, d_from_state.from(now.first), *back,
                          dh.matrix(), {layer.is_gru()});
    }
    dh.copy_to(call.out[5]);
    dc.copy_to(call.out[6]);
  });

  // What remains waits for no step, so it is three large products.
  weights_gradient(call.pool, blocks_of({slots, units, width}, h_before, d_from_state),
                   call.out[2].floats(), call.out[4].floats());
  weights_gradient(call.pool,
                   blocks_of({slots, layer.features, width}, layer.inputs(layer.x), gates),
                   call.out[1].floats(), call.out[3].floats());
  if (const Array& dx = call.out[0]; dx.data) {
    layer.clear_masked(dx);
    apply_weights(call.pool, blocks_of({slots, width, layer.features}, gates, layer.inputs(dx)),
                  layer.kernel.transposed(), {});
  }
}

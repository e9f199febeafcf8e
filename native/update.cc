// An optimizer's step for one weight, in place and in one pass over memory.
#include "kernels.h"
#include "threads.h"
#include "vector.h"

namespace {

constexpr Index kBlockSize = 2048;

// The values are those of the setting `rule`.
enum class Rule { kSgd, kMomentum, kNesterov, kRmsprop, kAdagrad, kAdam };

struct Optimizer {
  Rule rule;
  float *weight, *first_slot, *second_slot;
  float rate;
  float a, b, epsilon;  // the rule's constants

  // Each rule returns what it takes from the weight.
  template <class Change>
  void each(Range range, const float* gradient, Change change) const {
    float* const w = weight + range.first;
    across(range.size(), [=](Lanes at) {
      at.set(w, at(w) - change(at(gradient), Lanes{range.first + at.start, at.count}));
    });
  }

  static Vec keep(Lanes at, float* slot, Vec value) {
    at.set(slot, value);
    return value;
  }
  // Moves a running average the share `pace` of the way to `value`.
  static Vec follow(Lanes at, float* average, Vec value, float pace) {
    return keep(at, average, at(average) + (value - at(average)) * pace);
  }

  // `gradient` is that of the weights in `range` alone.
  void apply(Range range, const float* gradient) const {
    switch (rule) {
      case Rule::kSgd:
        return each(range, gradient, [*this](Vec g, Lanes) { return g * rate; });
      case Rule::kMomentum:
      case Rule::kNesterov:
        return each(range, gradient, [*this](Vec g, Lanes at) {
          const Vec speed = keep(at, first_slot, at(first_slot) * a - g * rate);
          return rule == Rule::kNesterov ? g * rate - speed * a : -speed;
        });
      case Rule::kRmsprop:
        return each(range, gradient, [*this](Vec g, Lanes at) {
          return rate * g / square_root(follow(at, first_slot, g * g, a) + epsilon);
        });
      case Rule::kAdagrad:
        return each(range, gradient, [*this](Vec g, Lanes at) {
          return rate * g / square_root(keep(at, first_slot, at(first_slot) + g * g) + epsilon);
        });
      case Rule::kAdam:
        return each(range, gradient, [*this](Vec g, Lanes at) {
          const Vec mean = follow(at, first_slot, g, a), power = follow(at, second_slot, g * g, b);
          return mean * rate / (square_root(power) + epsilon);
        });
    }
  }
};

// For a table whose gradient is a row for each id. Every row of the table is still updated, but
// the gradient's zeros exist only a block at a time, in the first cache.
void apply_rows(const Pool& pool, const Optimizer& optimizer, const Array& table, const Array& ids,
                const float* rows, Index work) {
  const Index width = table[1], height = divide_up(kBlockSize, width);
  const Index blocks = divide_up(table[0], height);
  const std::int32_t* id = ids.as<std::int32_t>();
  // A list of each block's rows, in their order.
  const Scratch<Index> first(blocks, -1), next(ids.size());
  for (Index i = ids.size() - 1; i >= 0; i--) {
    if (id[i] >= 0 && id[i] < table[0]) next[i] = std::exchange(first[id[i] / height], i);
  }
  parallel_ranges(pool, blocks, work, [&](Range own) {
    const Scratch<> gradient(height * width, 0);
    for (Index block = own.first; block < own.end; block++) {
      for (Index i = first[block]; i >= 0; i = next[i]) {
        float* sum = gradient + id[i] % height * width;
        across(width, [=](Lanes at) { at.add(sum, at(rows + i * width)); });
      }
      const Index end = std::min((block + 1) * height, table[0]);
      optimizer.apply({block * height * width, end * width}, gradient);
      for (Index i = first[block]; i >= 0; i = next[i]) {
        std::fill_n(gradient + id[i] % height * width, width, 0);
      }
    }
  });
}

}  // namespace

// weight, two optional slots, gradient, optional ids, rate, skip -> the first three
// again, in the same memory. With `skip` nothing changes, since nobody could undo it afterwards.
void update(const Call& call) {
  if (*call.in[6].as<bool>()) return;
  const Array &weight = call.out[0], &ids = call.in[4];
  const Optimizer optimizer{Rule(call.integer("rule")), weight.floats(),
                            call.out[1].floats(),       call.out[2].floats(),
                            *call.in[5].floats(),       float(call.number("a")),
                            float(call.number("b")),    float(call.number("epsilon"))};
  const float* gradient = call.in[3].floats();
  const Index size = weight.size(), work = 24 * size / kLanes;
  if (ids.data) return apply_rows(call.pool, optimizer, weight, ids, gradient, work);
  parallel_ranges(call.pool, divide_up(size, kLanes), work, [&](Range vectors) {
    const Range own{vectors.first * kLanes, std::min(vectors.end * kLanes, size)};
    optimizer.apply(own, gradient + own.first);
  });
}

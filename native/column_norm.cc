// Batch and group normalization: y = clamp((x - mean) / sqrt(variance + epsilon) * scale + offset).
//
// x is (sets, rows, channels). The moments are (sets, channels); each covers a set's rows and a
// group of `group` channels. Batch normalization has one set, and groups of one channel.
// Unless `cap` is 0, the clamp is to between 0 and `cap`, which takes in a following relu.
#include <array>
#include <vector>

#include "functions.h"
#include "kernels.h"
#include "threads.h"

namespace {

// Float32 sums over this many rows lose nothing that matters. They are then added as doubles.
constexpr Index kBlockRows = 128;

// Cuts the rows of each set into parts, one for each task.
struct Parts {
  const Pool& pool;
  Index sets, rows, channels, count;

  Parts(const Pool& pool, const Array& x) : pool(pool), sets(x[0]), rows(x[1]), channels(x[2]) {
    count = std::min(rows, divide_up(tasks_for(pool, 8 * x.size() / kLanes), sets));
  }

  // task(set, the rows as counted through all sets, the task's number)
  void run(const std::function<void(Index, Range, Index)>& task) const {
    parallel_ranges(pool, sets * count, 8 * sets * rows * channels / kLanes, [&](Range own) {
      for (Index i = own.first; i < own.end; i++) {
        const Index set = i / count;
        const Range part = share(rows, i % count, count);
        task(set, {set * rows + part.first, set * rows + part.end}, i);
      }
    });
  }

  // For each set and channel, the two sums that `add(set, rows, totals)` makes of blocks of rows.
  using Pair = std::array<double, 2>;
  std::vector<Pair> sum(const std::function<void(Index, Range, Pair*)>& add) const {
    std::vector<Pair> partial(sets * count * channels), totals(sets * channels);
    run([&](Index set, Range own, Index i) {
      in_pieces(own, kBlockRows, [&](Range block) { add(set, block, &partial[i * channels]); });
    });
    for (Index i = 0; i < sets * count; i++) {
      for (Index c = 0; c < channels; c++) {
        for (int n : {0, 1}) totals[i / count * channels + c][n] += partial[i * channels + c][n];
      }
    }
    return totals;
  }
};

// The arrays x, scale, offset, mean and variance, with which both passes start.
struct Normalizer {
  Index channels;
  const float *x, *scale, *mean;
  Scratch<> offset, inverse, factor;
  float cap;

  explicit Normalizer(const Call& call)
      : channels(call.in[0][2]),
        x(call.in[0].floats()),
        scale(call.in[1].floats()),
        mean(call.in[3].floats()),
        offset(channels, 0),
        inverse(call.in[3].size()),
        factor(call.in[3].size()),
        cap(call.number("cap")) {
    if (call.in[2].data) std::copy_n(call.in[2].floats(), channels, +offset);
    const float epsilon = call.number("epsilon");
    for (Index i = 0; i < call.in[3].size(); i++) {
      inverse[i] = 1 / std::sqrt(call.in[4].floats()[i] + epsilon);
      factor[i] = inverse[i] * (scale ? scale[i % channels] : 1);
    }
  }
};

// One set's view of a `Normalizer`, small enough to live in registers.
struct Formula {
  Index channels;
  const float *x, *mean, *factor, *offset;
  float cap;

  Formula(const Normalizer& n, Index set)
      : channels(n.channels),
        x(n.x),
        mean(n.mean + set * channels),
        factor(n.factor + set * channels),
        offset(n.offset),
        cap(n.cap) {}

  Vec centred(Index row, Lanes at) const { return at(x + row * channels) - at(mean); }
  Vec unclamped(Index row, Lanes at) const { return centred(row, at) * at(factor) + at(offset); }
  Vec output(Index row, Lanes at) const {
    const Vec y = unclamped(row, at);
    return cap ? smaller(splat(cap), relu(y)) : y;
  }
  // The gradient before the clamp. Computing the output again is cheaper than reading it.
  Vec passed(const float* dy, Index row, Lanes at) const {
    const Vec y = unclamped(row, at), gradient = at(dy + row * channels);
    return !cap ? gradient : (y > 0) & (y < cap) ? gradient : 0;
  }
};

}  // namespace

// x -> mean, variance
void column_moments(const Call& call) {
  const Parts parts(call.pool, call.in[0]);
  const Index channels = parts.channels, group = call.integer("group");
  const float* x = call.in[0].floats();
  // E[x^2] - E[x]^2 loses every digit once the mean dwarfs the spread. So each block sums its
  // distances from its own first row, and only doubles hold the squares of whole values.
  const auto totals = parts.sum([&](Index, Range block, Parts::Pair* total) {
    const Scratch<> memory(2 * channels, 0);
    float *const sums = memory, *const squares = sums + channels;
    const float* first = x + block.first * channels;
    for (Index row = block.first + 1; row < block.end; row++) {
      across(channels, [=](Lanes at) {
        const Vec distance = at(x + row * channels) - at(first);
        at.add(sums, distance);
        at.add(squares, distance * distance);
      });
    }
    for (Index c = 0; c < channels; c++) {
      const double shift = first[c], count = block.size();
      total[c][0] += sums[c] + count * shift;
      total[c][1] += squares[c] + shift * (2.0 * sums[c] + count * shift);
    }
  });
  for (Index first = 0; first < parts.sets * channels; first += group) {
    double mean = 0, power = 0;
    for (Index c = first; c < first + group; c++) mean += totals[c][0], power += totals[c][1];
    mean /= parts.rows * group, power /= parts.rows * group;
    std::fill_n(call.out[0].floats() + first, group, mean);
    std::fill_n(call.out[1].floats() + first, group, std::max(power - mean * mean, 0.0));
  }
}

// x, scale, offset, mean, variance -> y
void column_norm(const Call& call) {
  const Normalizer normalizer(call);
  Parts(call.pool, call.in[0]).run([&](Index set, Range rows, Index) {
    const Formula f(normalizer, set);
    float* y = call.out[0].floats();
    for (Index row = rows.first; row < rows.end; row++) {
      across(f.channels, [=](Lanes at) { at.set(y + row * f.channels, f.output(row, at)); });
    }
  });
}

// x, scale, offset, mean, variance, dy -> dx, d_scale, d_offset. The moments count as functions of
// x. With z the standardized x and g = dy * scale: dx = (g - mean(g) - z * mean(g * z)) /
// deviation.
void column_norm_gradient(const Call& call) {
  const Normalizer normalizer(call);
  const Parts parts(call.pool, call.in[0]);
  const Index channels = parts.channels, group = call.integer("group"), size = call.in[3].size();
  const float* dy = call.in[5].floats();
  const auto totals = parts.sum([&](Index set, Range block, Parts::Pair* total) {
    const Formula f(normalizer, set);
    const Scratch<> memory(2 * channels, 0);
    float *const sums = memory, *const products = sums + channels;
    for (Index row = block.first; row < block.end; row++) {
      across(channels, [=](Lanes at) {
        const Vec gradient = f.passed(dy, row, at), centred = f.centred(row, at);
        at.add(sums, gradient);
        at.add(products, gradient * centred);
      });
    }
    for (Index c = 0; c < channels; c++) total[c][0] += sums[c], total[c][1] += products[c];
  });

  float *d_scale = call.out[1].floats(), *d_offset = call.out[2].floats();
  std::fill_n(d_scale, channels, 0);
  std::fill_n(d_offset, channels, 0);
  const Scratch<> shifts(size), slopes(size);
  for (Index first = 0; first < size; first += group) {
    const double inverse = normalizer.inverse[first];
    double shift = 0, slope = 0;
    for (Index i = first; i < first + group; i++) {
      d_offset[i % channels] += totals[i][0];
      d_scale[i % channels] += totals[i][1] * inverse;
      shift += totals[i][0] * normalizer.factor[i];
      slope += totals[i][1] * normalizer.factor[i] * inverse * inverse;
    }
    std::fill_n(shifts + first, group, shift / (parts.rows * group));
    std::fill_n(slopes + first, group, slope / (parts.rows * group));
  }

  parts.run([&](Index set, Range rows, Index) {
    const Formula f(normalizer, set);
    const float *shift = shifts + set * channels, *slope = slopes + set * channels;
    float* dx = call.out[0].floats();
    for (Index row = rows.first; row < rows.end; row++) {
      across(f.channels, [=](Lanes at) {
        at.set(dx + row * f.channels,
               f.passed(dy, row, at) * at(f.factor) - at(shift) - f.centred(row, at) * at(slope));
      });
    }
  });
}

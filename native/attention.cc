// output = dropout(softmax(scale * query @ key^T)) @ value, over (batch, positions, heads, depth).
//
// A few queries at a time meet all the keys that they may see, so their scores never leave the
// cache, and the gradient computes them again. A query that sees no key gives zeros. Several query
// heads may share a key head.
#include "functions.h"
#include "kernels.h"
#include "matmul.h"
#include "threads.h"

namespace {

constexpr Index kQueriesAtOnce = 32;

// One head of one example, as a (positions, depth) matrix.
Matrix head_of(const Array& x, Index example, Index head) {
  return {x.floats() + (example * x[1] * x[2] + head) * x[3], {x[2] * x[3]}};
}

// The same hash as in keras_lite/kernels/dropout.py, so that both drop the same weights.
Words mix(Words word) {
  word = (word ^ (word >> 16)) * 0x85EBCA6B;
  word = (word ^ (word >> 13)) * 0xC2B2AE35;
  return word ^ (word >> 16);
}

// The arrays with which both passes start: query, key, value, and three optional ones. These are
// the valid keys (batch, keys), the allowed pairs (batch or 1, heads or 1, queries or 1, keys),
// and dropout's salt for each key.
struct Attention {
  const Array &query, &key, &value, &valid, &pairs, &salts;
  Index heads, sharing, queries, keys, depth, value_depth;
  float scale, keep;
  Index behind, ahead;  // a query at i sees the keys from i - behind to i + ahead

  explicit Attention(const Call& call)
      : query(call.in[0]),
        key(call.in[1]),
        value(call.in[2]),
        valid(call.in[3]),
        pairs(call.in[4]),
        salts(call.in[5]),
        heads(query[2]),
        sharing(heads / key[2]),
        queries(query[1]),
        keys(key[1]),
        depth(query[3]),
        value_depth(value[3]),
        scale(call.number("scale")),
        keep(call.number("keep")),
        behind(call.integer("behind")),
        ahead(call.integer("ahead")) {}

  Index work() const {
    return query[0] * heads * queries * keys * (depth + value_depth + 32) / kLanes;
  }
  // The place of a query among those of all examples and heads.
  Index number(Index example, Index head, Index i) const {
    return (example * heads + head) * queries + i;
  }

  // What dropout multiplies a vector of one query's weights by.
  Vec dropout(Index query_number, Index first_key) const {
    const Words salt = (Words)load(salts.floats() + first_key, keys - first_key);
    const Words bits = mix(mix(std::uint32_t(query_number) ^ salt) + salt);
    const Vec draw = __builtin_convertvector((Ints)(bits >> 8), Vec);
    return draw < keep * (1 << 24) ? splat(1 / keep) : 0;
  }
};

// The masked scores of some queries of one example against one key head.
class Scores {
 public:
  Scores(const Attention& a, Index example, Index key_head)
      : a_(a),
        example_(example),
        stride_(round_up(a.keys, 32) + 16),
        key_(head_of(a.key, example, key_head).transposed(), a.depth, a.keys, a.queries),
        open_(stride_, 0),
        memory_(kQueriesAtOnce * stride_) {
    const bool* valid = a.valid.as<bool>();
    for (Index j = 0; j < a.keys; j++) {
      if (!valid || valid[example * a.keys + j]) open_[j] = 1, last_valid_ = j;
    }
  }

  Index stride() const { return stride_; }
  Matrix matrix() const { return {memory_, {stride_}}; }

  // Fills `matrix()`, to the end of each row's last vector, and returns the keys that it covers.
  Range compute(Index head, Range rows) const {
    const Index end = std::min(rows.end + a_.ahead, last_valid_ + 1);
    const Index first = std::clamp<Index>(rows.first - a_.behind, 0, end) / kPanel * kPanel;
    const Index width = round_up(end - first, kLanes);
    multiply({rows.size(), a_.depth, width}, head_of(a_.query, example_, head).from(rows.first),
             key_->from(0, first), matrix());
    for (Index i = rows.first; i < rows.end; i++) {
      float* row = matrix().row(i - rows.first);
      const int lowest = i - a_.behind - first, highest = i + a_.ahead - first;
      const float *open = open_ + first, scale = a_.scale;
      for (Index j = 0; j < width; j += kLanes) {
        const Ints at = lane_numbers() + int(j);
        const Ints allowed = (at >= lowest) & (at <= highest) & (load(open + j) != 0);
        store(row + j, allowed ? load(row + j) * scale : -kInfinity);
      }
      if (a_.pairs.data) forbid_pairs(head, i, {first, end}, row);
    }
    return {first, end};
  }

 private:
  void forbid_pairs(Index head, Index i, Range seen, float* row) const {
    const Array& p = a_.pairs;  // the remainders broadcast its axes of size 1
    const auto* allowed = p.as<std::uint8_t>() + seen.first +
                          ((example_ % p[0] * p[1] + head % p[1]) * p[2] + i % p[2]) * a_.keys;
    for (Index j = 0; j < seen.size(); j++) row[j] = allowed[j] ? row[j] : -kInfinity;
  }

  const Attention& a_;
  Index example_, stride_, last_valid_ = -1;
  Packed key_;
  Scratch<> open_, memory_;
};

// What turns a row of scores into weights: exp(score - peak) * inverse.
struct Softmax {
  float peak, inverse;
};

// Leaves exp(score - peak) in the row. Scaling the small output is cheaper than scaling these.
Softmax exponentiate(float* row, Index keys) {
  Vec peaks = splat(std::numeric_limits<float>::lowest()), totals{};
  for (Index j = 0; j < keys; j += kLanes) peaks = larger(peaks, load(row + j));
  const float peak = largest_of(peaks);
  for (Index j = 0; j < keys; j += kLanes) {
    const Vec weights = exp_of(load(row + j) - peak);
    store(row + j, weights);
    totals += weights;
  }
  const float total = sum_of(totals);
  return {peak, total == 0 ? 0 : 1 / total};
}

}  // namespace

// The six arrays of `Attention` -> the output, and each query's `Softmax` if that is wanted.
void attention(const Call& call) {
  const Attention a(call);
  Softmax* const saved = call.out[1].as<Softmax>();
  // With few heads, each is shared out by its queries too.
  const Index key_heads = a.key[0] * a.key[2], blocks = divide_up(a.queries, kQueriesAtOnce);
  const Index parts = std::min(blocks, divide_up(tasks_for(call.pool, a.work()), key_heads));
  parallel_ranges(call.pool, key_heads * parts, a.work(), [&](Range tasks) {
    for (Index task = tasks.first; task < tasks.end; task++) {
      const Index example = task / parts / a.key[2], key_head = task / parts % a.key[2];
      const Scores scores(a, example, key_head);
      const Packed value(head_of(a.value, example, key_head), a.keys, a.value_depth, a.queries);
      for (Index head = key_head * a.sharing; head < (key_head + 1) * a.sharing; head++) {
        for (Index block = task % parts; block < blocks; block += parts) {
          const Index first = block * kQueriesAtOnce;
          const Index count = std::min(kQueriesAtOnce, a.queries - first);
          const Range seen = scores.compute(head, {first, first + count});
          Softmax softmax[kQueriesAtOnce];
          for (Index i = 0; i < count; i++) {
            float* row = scores.matrix().row(i);
            softmax[i] = exponentiate(row, seen.size());
            for (Index j = 0; a.salts.data && j < seen.size(); j += kLanes) {
              const Vec factor = a.dropout(a.number(example, head, first + i), seen.first + j);
              store(row + j, load(row + j) * factor);
            }
          }
          const Matrix output = head_of(call.out[0], example, head).from(first);
          multiply({count, seen.size(), a.value_depth}, scores.matrix(), value->from(seen.first),
                   output);
          for (Index i = 0; i < count; i++) {
            float* row = output.row(i);
            across(a.value_depth, [&](Lanes at) { at.set(row, at(row) * softmax[i].inverse); });
          }
          if (saved) std::copy_n(softmax, count, saved + a.number(example, head, first));
        }
      }
    }
  });
}

namespace {

// The gradient for one key head of one example, which no other task adds to.
// For weights w, the scores' gradient is w * (d_output @ value^T - d_output . output).
void key_head_gradient(const Call& call, const Attention& a, Index example, Index key_head) {
  const Scores scores(a, example, key_head);
  const Packed key(head_of(a.key, example, key_head), a.keys, a.depth, a.queries);
  const Packed value(head_of(a.value, example, key_head).transposed(), a.value_depth, a.keys,
                     a.queries);
  const Scratch<> memory(kQueriesAtOnce * scores.stride());
  const Scratch<> key_sums(a.keys * a.depth, 0), value_sums(a.keys * a.value_depth, 0);
  const Matrix weights = scores.matrix(), d_scores{memory, {scores.stride()}};
  const Matrix d_key{key_sums, {a.depth}}, d_value{value_sums, {a.value_depth}};

  for (Index head = key_head * a.sharing; head < (key_head + 1) * a.sharing; head++) {
    for (Index first = 0; first < a.queries; first += kQueriesAtOnce) {
      const Index count = std::min(kQueriesAtOnce, a.queries - first);
      const auto rows_of = [&](const Array& x) { return head_of(x, example, head).from(first); };
      const Matrix output = rows_of(call.in[6]), d_output = rows_of(call.in[8]);
      const Range seen = scores.compute(head, {first, first + count});
      multiply({count, a.value_depth, round_up(seen.size(), kLanes)}, d_output,
               value->from(0, seen.first), d_scores);
      for (Index i = 0; i < count; i++) {
        const Index number = a.number(example, head, first + i);
        const Softmax softmax = call.in[7].as<Softmax>()[number];
        Vec products{};
        across(a.value_depth,
               [&](Lanes at) { products += at(output.row(i)) * at(d_output.row(i)); });
        const float expected = sum_of(products), scale = a.scale;
        float *const row = weights.row(i), *const d_row = d_scores.row(i);
        for (Index j = 0; j < seen.size(); j += kLanes) {
          const Vec weight = exp_of(load(row + j) - softmax.peak) * softmax.inverse;
          const Vec kept = a.salts.data ? a.dropout(number, seen.first + j) : splat(1);
          store(row + j, weight * kept);
          store(d_row + j, weight * (load(d_row + j) * kept - expected) * scale);
        }
      }
      multiply({count, seen.size(), a.depth}, d_scores, key->from(seen.first),
               rows_of(call.out[0]));
      multiply({seen.size(), count, a.depth}, d_scores.transposed(),
               *Packed(rows_of(a.query), count, a.depth, seen.size()), d_key.from(seen.first),
               {true});
      multiply({seen.size(), count, a.value_depth}, weights.transposed(),
               *Packed(d_output, count, a.value_depth, seen.size()), d_value.from(seen.first),
               {true});
    }
  }
  for (Index j = 0; j < a.keys; j++) {
    std::copy_n(d_key.row(j), a.depth, head_of(call.out[1], example, key_head).row(j));
    std::copy_n(d_value.row(j), a.value_depth, head_of(call.out[2], example, key_head).row(j));
  }
}

}  // namespace

// The six arrays of `Attention`, the output, the saved `Softmax`es and the output's gradient -> the
// gradients of the query, the key and the value.
void attention_gradient(const Call& call) {
  const Attention a(call);
  parallel_ranges(call.pool, a.key[0] * a.key[2], 2 * a.work(), [&](Range tasks) {
    for (Index task = tasks.first; task < tasks.end; task++) {
      key_head_gradient(call, a, task / a.key[2], task % a.key[2]);
    }
  });
}

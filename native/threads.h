// Spreading work over XLA's threads.
//
// Work is cut by its shape and the size of the pool alone, and partial sums are added in a fixed
// order. So the bits of a result never depend on which thread ran what.
#pragma once

#include <algorithm>
#include <functional>

#include "call.h"
#include "scratch.h"

// Runs task(0) to task(count - 1), and returns when all are done. Tasks may call it too.
void parallel(const Pool& pool, Index count, const std::function<void(Index)>& task);

// How many tasks `work`, in vector operations, is worth. Having more tasks than threads evens out
// a thread that starts late or is slowed.
Index tasks_for(const Pool& pool, Index work, Index most_per_thread = 4);

struct Range {
  Index first, end;
  Index size() const { return end - first; }
};

// Part number `part` of 0 to `count`, cut into `parts` of about one size.
inline Range share(Index count, Index part, Index parts) {
  return {count * part / parts, count * (part + 1) / parts};
}

// Cuts `range` into pieces of at most `size`, and visits them in order.
template <class Visit>
void in_pieces(Range range, Index size, Visit visit) {
  const Index count = range.size(), pieces = (count + size - 1) / size;
  for (Index i = 0; i < pieces; i++) {
    const Range piece = share(count, i, pieces);
    visit(Range{range.first + piece.first, range.first + piece.end});
  }
}

// Shares out 0 to `count`, which cost `work` in all.
inline void parallel_ranges(const Pool& pool, Index count, Index work,
                            const std::function<void(Range)>& task) {
  const Index parts = std::min(count, tasks_for(pool, work));
  parallel(pool, parts, [&](Index part) { task(share(count, part, parts)); });
}

// An array that several parts each compute a term of. The first part writes to the result itself.
class PartialSums {
 public:
  PartialSums(float* result, Index size, Index parts)
      : result_(result), size_(size), parts_(parts), others_(result ? size * (parts - 1) : 0) {}

  // Where `part` writes its term; null if no result is wanted.
  float* operator[](Index part) const {
    return part == 0 || !result_ ? result_ : others_ + (part - 1) * size_;
  }
  void add_up(const Pool& pool) const;

 private:
  float* result_;
  Index size_, parts_;
  Scratch<> others_;
};

// An embedding's rows.
#include "kernels.h"
#include "threads.h"
#include "vector.h"

// table (rows, width), ids -> a row for each id, which is NaN if the table has no such row.
void lookup(const Call& call) {
  const Array &table = call.in[0], &ids = call.in[1];
  const Index width = table[1];
  parallel_ranges(call.pool, ids.size(), ids.size() * (32 + 4 * width / kLanes), [&](Range own) {
    for (Index i = own.first; i < own.end; i++) {
      const Index id = ids.as<std::int32_t>()[i];
      float* to = call.out[0].floats() + i * width;
      if (id < 0 || id >= table[0]) {
        std::fill_n(to, width, NAN);
      } else {
        across(width, [=, from = table.floats() + id * width](Lanes at) { at.set(to, at(from)); });
      }
    }
  });
}

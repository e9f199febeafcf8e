// Depthwise convolution: each channel has a kernel of its own, so the lanes run along channels.
//
// Images are (batch, depth, height, width, channels), and kernels (taps, channels).
#include "finish.h"
#include "kernels.h"
#include "vector.h"
#include "windows.h"

namespace {

constexpr Index kBandSize = 16 << 10;  // results, so that a band stays in the second cache
constexpr int kWindowsAtOnce = 4, kTapsAtOnce = 9;

Index work_of(const Windows& windows, Index channels) {
  const Index taps = windows.taps().size();
  return windows.lines() * windows.line() * (taps + 8) * divide_up(channels, kLanes);
}

void visit_bands(const Windows& windows, Range lines, Index channels,
                 const std::function<void(const Band&)>& use) {
  const Index at_once = std::max<Index>(divide_up(kBandSize, windows.line() * channels), 4);
  in_pieces(lines, at_once, [&](Range own) { windows.visit(own, use); });
}

void correlate(const Pool& pool, const Windows& windows, const float* kernel, const Array& y,
               Finish finish = {}) {
  const Index channels = y[-1];
  const auto correlate_band = [&](const Band& band) {
    for (Index first = 0; first < band.count; first += kWindowsAtOnce) {
      // Past the end of the band, the last window is computed again.
      const float* cells[kWindowsAtOnce];
      float* results[kWindowsAtOnce];
      UNROLLED for (int i = 0; i < kWindowsAtOnce; i++) {
        const Index window = std::min(first + i, band.count - 1);
        cells[i] = band.cells + band.starts[window];
        results[i] = y.floats() + band.places[window];
      }
      across(channels, [&](Lanes at) {
        Vec sums[kWindowsAtOnce] = {};
        for (const Slide::Tap& tap : windows.taps()) {
          const Vec weight = at(kernel + tap.number * channels);
          UNROLLED for (int i = 0; i < kWindowsAtOnce; i++) {
            sums[i] += at(cells[i] + tap.offset) * weight;
          }
        }
        if (finish.has_ending()) {
          const Ending ending = finish(at);
          UNROLLED for (Vec& sum : sums) sum = ending(sum);
        }
        UNROLLED for (int i = 0; i < kWindowsAtOnce; i++) at.set(results[i], sums[i]);
      });
    }
  };
  parallel_ranges(pool, windows.lines(), work_of(windows, channels),
                  [&](Range lines) { visit_bands(windows, lines, channels, correlate_band); });
}

// Adds what some windows of a band give to the gradient of some taps.
void add_to_taps(const Band& band, Range own, const Slide::Tap* taps, Index count, const Array& dy,
                 float* d_kernel) {
  Index offsets[kTapsAtOnce];
  for (Index t = 0; t < kTapsAtOnce; t++) offsets[t] = taps[std::min(t, count - 1)].offset;
  across(dy[-1], [&](Lanes at) {
    Vec sums[kTapsAtOnce] = {};
    for (Index i = own.first; i < own.end; i++) {
      const Vec gradient = at(dy.floats() + band.places[i]);
      const float* cells = band.cells + band.starts[i];
      UNROLLED for (int t = 0; t < kTapsAtOnce; t++) sums[t] += at(cells + offsets[t]) * gradient;
    }
    UNROLLED for (int t = 0; t < kTapsAtOnce; t++) {
      if (t < count) at.add(d_kernel + taps[t].number * dy[-1], sums[t]);
    }
  });
}

}  // namespace

// x, kernel, bias, scale -> y, with a `Finish`.
void depthwise(const Call& call) {
  const Array& y = call.out[0];
  correlate(call.pool, Windows::forward(call, call.in[0], y), call.in[1].floats(), y,
            Finish::of(call));
}

// dy, kernel -> dx
void depthwise_input_gradient(const Call& call) {
  for (const Windows& phase : Windows::backward(call, call.out[0], call.in[0])) {
    correlate(call.pool, phase, call.in[1].floats(), call.out[0]);
  }
}

// x, dy -> the kernel's gradient
void depthwise_kernel_gradient(const Call& call) {
  const Array &dy = call.in[1], &d_kernel = call.out[0];
  const Windows windows = Windows::forward(call, call.in[0], dy);
  const Index channels = dy[-1], taps = windows.taps().size();
  const Index parts = std::min(windows.lines(), tasks_for(call.pool, work_of(windows, channels)));
  const PartialSums sums(d_kernel.floats(), d_kernel.size(), parts);
  parallel(call.pool, parts, [&](Index part) {
    std::fill_n(sums[part], d_kernel.size(), 0);
    visit_bands(windows, share(windows.lines(), part, parts), channels, [&](const Band& band) {
      in_pieces({0, band.count}, 32, [&](Range own) {  // few, to stay in the first cache
        for (Index t = 0; t < taps; t += kTapsAtOnce) {
          add_to_taps(band, own, &windows.taps()[t], taps - t, dy, sums[part]);
        }
      });
    });
  });
  sums.add_up(call.pool);
}

#include "windows.h"

#include "vector.h"

Index Slide::lowest() const {
  return taps.empty() ? 0 : std::min(taps.front().offset, taps.back().offset);
}

Index Slide::span() const {
  const Index reach = taps.empty() ? 0 : std::abs(taps.back().offset - taps.front().offset);
  return (count - 1) * stride + reach + 1;
}

Windows Windows::forward(const Call& call, const Array& x, const Array& y) {
  std::array<Slide, 3> axes;
  for (int a = 0; a < 3; a++) {
    const Index window = call.integer("window", a), stride = call.integer("strides", a);
    const Index dilation = call.integer("dilation", a), pad = call.integer("pads", a);
    axes[a] = {window, x[a + 1], y[a + 1], y[a + 1], stride, 0, 1, {}};
    for (Index k = 0; k < window; k++) axes[a].taps.push_back({k, k * dilation - pad});
  }
  return {axes, x, y};
}

std::vector<Windows> Windows::backward(const Call& call, const Array& x, const Array& y) {
  const std::array<Slide, 3> axes = forward(call, x, y).axes_;
  std::vector<Slide> phases[3];
  for (int a = 0; a < 3; a++) {
    const Slide& axis = axes[a];
    for (Index first = 0; first < std::min(axis.stride, axis.in_size); first++) {
      const Index count = divide_up(axis.in_size - first, axis.stride);
      Slide phase{axis.window, axis.out_size, axis.in_size, count, 1, first, axis.stride, {}};
      for (const Slide::Tap& tap : axis.taps) {
        const Index distance = first - tap.offset;
        if (distance % axis.stride == 0) phase.taps.push_back({tap.number, distance / axis.stride});
      }
      phases[a].push_back(phase);
    }
  }
  std::vector<Windows> all;
  for (const Slide& d : phases[0]) {
    for (const Slide& h : phases[1]) {
      for (const Slide& w : phases[2]) all.push_back({{d, h, w}, y, x});
    }
  }
  return all;
}

Windows::Windows(const std::array<Slide, 3>& axes, const Array& from, const Array& to)
    : axes_(axes), images_(from.floats()), batch_(from[0]), channels_(from[4]), filters_(to[4]) {
  for (const Slide& a : axes) pads_ |= a.lowest() < 0 || a.lowest() + a.span() > a.in_size;
  for (int a = 0; a < 3; a++) sizes_[a] = pads_ ? axes[a].span() : axes[a].in_size;
  const auto place = [&](int a, const Slide::Tap& tap) {
    return tap.offset - (pads_ ? axes[a].lowest() : 0);
  };
  for (const Slide::Tap& d : axes[0].taps) {
    for (const Slide::Tap& h : axes[1].taps) {
      for (const Slide::Tap& w : axes[2].taps) {
        const Index cell = (place(0, d) * sizes_[1] + place(1, h)) * sizes_[2] + place(2, w);
        taps_.push_back(
            {(d.number * axes[1].window + h.number) * axes[2].window + w.number, cell * channels_});
      }
    }
  }
}

// The line of the padded images at which the windows of a line of results start.
Index Windows::top_of(Index line) const {
  const Slide &d = axes_[0], &h = axes_[1];
  const Index plane = line / h.count;
  return (plane / d.count * sizes_[0] + plane % d.count * d.stride) * sizes_[1] +
         line % h.count * h.stride;
}

void Windows::copy_line(Index number, float* to) const {
  const Slide &d = axes_[0], &h = axes_[1], &w = axes_[2];
  const Index plane = number / sizes_[1];
  const Index z = plane % sizes_[0] + d.lowest(), y = number % sizes_[1] + h.lowest();
  const bool inside = z >= 0 && z < d.in_size && y >= 0 && y < h.in_size;
  const Index first = std::clamp<Index>(-w.lowest(), 0, sizes_[2]);
  const Index end = inside ? std::clamp(w.in_size - w.lowest(), first, sizes_[2]) : first;
  std::fill(to, to + first * channels_, 0.f);
  if (end > first) {
    const Index row = (plane / sizes_[0] * d.in_size + z) * h.in_size + y;
    std::copy_n(images_ + (row * w.in_size + first + w.lowest()) * channels_,
                (end - first) * channels_, to + first * channels_);
  }
  std::fill(to + end * channels_, to + sizes_[2] * channels_, 0.f);
}

void Windows::visit(Range lines, const std::function<void(const Band&)>& use) const {
  const Slide &d = axes_[0], &h = axes_[1], &w = axes_[2];
  const Index pitch = sizes_[2] * channels_, top = top_of(lines.first);
  const Index last_tap = taps_.empty() ? 0 : std::max(taps_.front().offset, taps_.back().offset);
  const Index copied = pads_ ? top_of(lines.end - 1) + last_tap / pitch + 1 - top : 0;
  const Scratch<> padded(copied * pitch);
  for (Index i = 0; i < copied; i++) copy_line(top + i, padded + i * pitch);

  const Index along = w.count, stride = w.stride * channels_, step = w.step * filters_;
  const Index count = lines.size() * along;
  const Scratch<Index> starts(count), places(count);
  for (Index line = lines.first, n = 0; line < lines.end; line++) {
    const Index plane = line / h.count, start = (top_of(line) - top) * pitch;
    const Index z = plane / d.count * d.out_size + d.first + plane % d.count * d.step;
    const Index y = z * h.out_size + h.first + line % h.count * h.step;
    const Index place = (y * w.out_size + w.first) * filters_;
    for (Index i = 0; i < along; i++, n++)
      starts[n] = start + i * stride, places[n] = place + i * step;
  }
  use({count, pads_ ? padded : images_ + top * pitch, starts, places});
}

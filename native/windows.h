// Windows that slide over images of shape (batch, depth, height, width, channels).
//
// A gradient for the input is a convolution too. Its cells fall into one phase for each step of
// the stride, and each phase meets the outputs' gradient through its own few taps. So a convolution
// and its transpose are both a list of `Windows`.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "threads.h"

// The windows along one axis: window i reads the cells i * stride + offset, one for each tap, and
// its result goes to cell first + i * step. Cells outside the image are zeros.
struct Slide {
  struct Tap {
    Index number, offset;  // its place in the kernel, and in the image
  };
  Index window, in_size, out_size;
  Index count, stride, first, step;
  std::vector<Tap> taps;

  Index lowest() const;
  Index span() const;  // from the first cell that any window reads to the last
};

// The windows of some lines of results, with their padding in place.
struct Band {
  Index count;
  float* cells;
  const Index* starts;  // of each window, in `cells`
  const Index* places;  // of each window's result, in the whole output
};

class Windows {
 public:
  // For a convolution from `x` to `y`, by the settings window, strides, dilation and pads.
  static Windows forward(const Call& call, const Array& x, const Array& y);
  // For its transpose, from `y` back to `x`.
  static std::vector<Windows> backward(const Call& call, const Array& x, const Array& y);

  Index lines() const { return batch_ * axes_[0].count * axes_[1].count; }
  Index line() const { return axes_[2].count; }
  // For each tap: its number in the flattened kernel, and its offset from a window's start.
  const std::vector<Slide::Tap>& taps() const { return taps_; }

  void visit(Range lines, const std::function<void(const Band&)>& use) const;

 private:
  Windows(const std::array<Slide, 3>& axes, const Array& from, const Array& to);
  Index top_of(Index line) const;
  void copy_line(Index number, float* to) const;

  std::array<Slide, 3> axes_;
  float* images_;
  Index batch_, channels_, filters_;
  bool pads_ = false;           // if not, bands are read from the images themselves
  std::array<Index, 3> sizes_;  // of an image, as bands hold it
  std::vector<Slide::Tap> taps_;
};

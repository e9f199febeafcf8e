// Resizes one image on the host, outside XLA, which would compile anew for each size of image.
// keras_lite/data/resize.py makes the taps, and holds the plain version.
//
//   out[y, x, c] = sum over i, j of down.weight[y, i] * sideways.weight[x, j]
//                                   * image[down.source[y, i], sideways.source[x, j], c]
#include <algorithm>
#include <cstdint>
#include <cstring>

#include "vector.h"

namespace {

using Size = std::int64_t;
using Pixel = float __attribute__((vector_size(16)));  // up to four channels
constexpr Size kPixel = 4;

// For each of `outputs` places along an axis, the `count` places that it reads, with their weights.
struct Taps {
  Size outputs, count;
  const Size* source;
  const float* weight;
};

Vec widened(const float* from) { return load(from); }

Vec widened(const std::uint8_t* from) {
  Ints whole;
  UNROLLED for (int i = 0; i < kLanes; i++) whole[i] = from[i];
  return __builtin_convertvector(whole, Vec);
}

template <typename T>
void add_row(float* __restrict line, const T* __restrict row, float weight, Size width) {
  Size x = 0;
  for (; x + kLanes <= width; x += kLanes) {
    store(line + x, load(line + x) + weight * widened(row + x));
  }
  for (; x < width; x++) line[x] += weight * row[x];
}

// A pixel is stored four floats at a time; the next one overwrites what was too much.
template <Size kCount, Size kChannels>  // 0 for any number
void pick_columns(float* out, const float* line, const Taps sideways, Size depth) {
  const Size channels = kChannels ? kChannels : depth;
  const Size count = kCount ? kCount : sideways.count, end = sideways.outputs * channels;
  for (Size x = 0; x < sideways.outputs; x++) {
    for (Size c = 0; c < channels; c += kPixel) {
      Pixel sum = {}, part;
      UNROLLED for (Size tap = 0; tap < count; tap++) {
        const Size j = x * count + tap;
        std::memcpy(&part, line + sideways.source[j] * channels + c, sizeof part);
        sum += sideways.weight[j] * part;
      }
      const Size at = x * channels + c;
      if (at + kPixel <= end) {
        std::memcpy(out + at, &sum, sizeof sum);
      } else {
        const Pixel last = sum;  // so that `sum` stays in a register
        std::memcpy(out + at, &last, (end - at) * sizeof(float));
      }
    }
  }
}

template <typename T>
void resize(const T* image, Size width, Size channels, Taps down, Taps sideways, float* line,
            float* out) {
  const auto pick = sideways.count == 2 && channels == 3 ? pick_columns<2, 3> : pick_columns<0, 0>;
  for (Size y = 0; y < down.outputs; y++, out += sideways.outputs * channels) {
    std::fill_n(line, width + kPixel, 0.f);
    for (Size i = y * down.count; i < (y + 1) * down.count; i++) {
      add_row(line, image + down.source[i] * width, down.weight[i], width);
    }
    pick(out, line, sideways, channels);
  }
}

}  // namespace

// `image` is contiguous uint8 or float32, with `width` values in a row. `line` is working memory
// for `width + 4` floats.
EXPORTED void resize_image(const void* image, bool is_float, Size width, Size channels,
                           const Taps* down, const Taps* sideways, float* line, float* out) {
  if (is_float) {
    resize(static_cast<const float*>(image), width, channels, *down, *sideways, line, out);
  } else {
    resize(static_cast<const std::uint8_t*>(image), width, channels, *down, *sideways, line, out);
  }
}

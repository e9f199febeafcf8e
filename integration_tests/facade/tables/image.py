"""tf.image on arrays."""

import numpy as np
import tensorflow as tf
from helpers import close, eager, floats, integers, raises

EVERYWHERE = True
x, y = floats(9, 12, 3, low=0, high=1), floats(9, 12, 3, low=0, high=1, seed=1)
batch, other = floats(2, 12, 13, 3, low=0, high=1), floats(2, 12, 13, 3, low=0, high=1, seed=1)
pixels = integers(9, 12, 3, below=256).astype("uint8")
SMOOTH = ["bilinear", "area", "gaussian", "lanczos3", "lanczos5", "mitchellcubic"]

[tf.image.resize(x, size, method) for method in SMOOTH for size in [(4, 17)]]
[tf.image.resize(batch, (5, 7), method, antialias=True) for method in SMOOTH[:4]]
close([tf.image.resize(x, (20, 5), "bicubic", antialias=on) for on in (False, True)], 2e-3)
close(tf.image.resize(pixels, tf.constant([20, 7])), 1e-4)
tf.image.resize(pixels, [9, 12])
tf.image.resize(pixels, [14, 5], tf.image.ResizeMethod.NEAREST_NEIGHBOR)
tf.image.resize(batch, [7, 30], preserve_aspect_ratio=True)
raises(lambda: tf.image.resize(x[0], (4, 4)))
raises(lambda: tf.image.resize(x, (4, 4, 3)))
[tf.image.resize_with_pad(x, 7, 20), tf.image.resize_with_pad(pixels, 11, 6, "nearest")]
[tf.image.resize_with_crop_or_pad(x, 4, 17), tf.image.resize_with_crop_or_pad(batch, 15, 8)]
[tf.image.central_crop(x, 0.5), tf.image.central_crop(batch, 0.75)]
tf.image.crop_to_bounding_box(batch, tf.reduce_sum(tf.ones(100, tf.int32)) // 50, 1, 3, 4)
raises(lambda: tf.image.crop_to_bounding_box(x, 7, 1, 3, 4))
tf.image.pad_to_bounding_box(pixels, 1, 2, 11, 14)
raises(lambda: tf.image.pad_to_bounding_box(x, 3, 2, 11, 14))
boxes = np.array([[0.1, 0.2, 0.8, 0.7], [0.9, -0.1, 0.3, 1.2], [0, 0, 1, 1]], "float32")
tf.image.crop_and_resize(batch, boxes, [1, 0, 1], (3, 5), extrapolation_value=7)
tf.image.crop_and_resize(batch, boxes[:1], [0], (1, 3), "nearest")
[tf.image.flip_left_right(pixels), tf.image.flip_up_down(batch), tf.image.transpose(batch)]
[
    tf.image.rot90(x),
    tf.image.rot90(batch, -1),
    tf.image.rot90(x[:, :9], tf.argmax(x[0, 0], 0, tf.int32)),
]
tf.image.extract_patches(batch, [1, 3, 2, 1], [1, 2, 3, 1], [1, 2, 1, 1], "SAME")
tf.image.extract_patches(batch, [1, 4, 4, 1], [1, 4, 4, 1], [1, 1, 1, 1], "VALID")

[tf.image.convert_image_dtype(pixels, kind) for kind in (tf.float32, tf.uint8, tf.uint16, tf.int8)]
[tf.image.convert_image_dtype(x, kind) for kind in (tf.uint8, tf.int16, tf.float16)]
tf.image.convert_image_dtype(x * 3 - 1, tf.uint8, saturate=True)
tf.image.convert_image_dtype(pixels.astype("uint16") * 200, tf.uint8)
[tf.image.adjust_brightness(x, 0.4), tf.image.adjust_contrast(batch, 1.7)]
[tf.image.adjust_gamma(x, 0.5, 2), tf.image.adjust_gamma(x)]
[tf.image.adjust_saturation(image, k) for image in (x, x * 2 - 1) for k in (0.3, 4.0)]
[tf.image.adjust_hue(image, k) for image in (x, x * 2 - 1) for k in (-0.3, 0.1)]
close([tf.image.adjust_brightness(pixels, -0.3), tf.image.adjust_contrast(pixels, 2)], 1)
close([tf.image.adjust_saturation(pixels, 3), tf.image.adjust_hue(pixels, 0.2)], 1)
close([tf.image.adjust_gamma(pixels, 2), tf.image.rgb_to_grayscale(pixels)], 1)
[tf.image.per_image_standardization(image) for image in (pixels, batch, x * 0)]
[tf.image.rgb_to_grayscale(batch), tf.image.grayscale_to_rgb(tf.constant(pixels[..., :1]))]
[tf.image.rgb_to_hsv(x), tf.image.hsv_to_rgb(x), tf.image.rgb_to_yuv(x), tf.image.yuv_to_rgb(x)]

[tf.image.psnr(batch, other, 1.0), tf.image.psnr(pixels, pixels[::-1].copy(), max_val=255)]
[tf.image.ssim(batch, other, 1.0), tf.image.ssim(pixels, pixels // 2, 255, filter_size=4)]
[tf.image.total_variation(tf.constant(images)) for images in (batch, x)]
[tf.image.image_gradients(tf.constant(batch)), tf.image.sobel_edges(tf.constant(batch))]
eager(tf.image.non_max_suppression(floats(30, 4), floats(30), 9, 0.2, score_threshold=-1.0))
combined = tf.image.combined_non_max_suppression
list(combined(floats(2, 20, 1, 4), floats(2, 20, 3), 4, 15, 0.2, 1.0, clip_boxes=False))
list(combined(floats(2, 9, 3, 4), floats(2, 9, 3), 2, 8, pad_per_class=True))
combined(floats(1, 3, 1, 4), floats(1, 3, 2), 5, 4).valid_detections


def gradient(function):
    image = tf.constant(batch)
    with tf.GradientTape() as tape:
        tape.watch(image)
        loss = tf.reduce_sum(function(image) ** 2)
    return tape.gradient(loss, image)


gradient(lambda image: tf.image.resize(image, (5, 20)))
gradient(tf.image.total_variation)


def spread(function, measure=lambda result: result):
    """The mean and the deviation of 300 draws, which differ between the libraries."""
    draws = tf.data.Dataset.range(300).map(lambda _: measure(function()))
    values = np.array(list(draws.as_numpy_iterator()), "float32").reshape(300, -1)
    return close([values.mean(0), values.std(0)], 0.13)


EVERYWHERE = False
tf.random.set_seed(0)
dot, pair = np.array([[[0.8, 0.3, 0.4]]], "float32"), np.eye(2, dtype="float32")[..., None]
spread(lambda: tf.image.random_flip_left_right(pair))
spread(lambda: tf.image.random_flip_up_down(np.stack([pair, pair])), lambda two: two[0] * two[1])
spread(lambda: tf.image.random_crop(np.arange(9.0).reshape(3, 3) / 8, [2, 1]))
spread(lambda: tf.image.random_brightness(dot, 0.9))
spread(lambda: tf.image.random_contrast(pair, 0.2, 3))
spread(lambda: tf.image.random_saturation(dot, 0, 2))
spread(lambda: tf.image.random_hue(dot, 0.4))
spread(lambda: tf.image.random_jpeg_quality(x[:2, :2], 5, 90))
box = [[[0.0, 0.0, 0.3, 0.3]]]
spread(lambda: tf.image.sample_distorted_bounding_box([40, 50, 3], box)[2])
raises(lambda: tf.image.random_crop(x, [10, 3, 3]))
raises(lambda: tf.image.random_contrast(x, 2, 1))


def flips(prepare):
    """Reading a string keeps a `map` from being compiled, which must not change its draws."""
    rows = tf.data.Dataset.from_tensor_slices(["1"] * 40)
    mapped = rows.map(lambda text: tf.image.random_flip_left_right(pair * prepare(text), seed=1))
    return np.array(list(mapped))


compiled, plain = flips(lambda text: 1.0), flips(tf.strings.to_number)
[np.array_equal(compiled, plain), len(np.unique(compiled, axis=0))]


def stateless(function, *args):
    """The shape of a result, and that it depends on the seed alone."""
    results = [np.hstack(list(map(np.ravel, function(*args, seed=(i // 2, 7))))) for i in range(16)]
    repeats = all(np.array_equal(a, b) for a, b in zip(results[::2], results[1::2]))
    return results[0].shape, repeats, len({result.tobytes() for result in results}) > 1


stateless(tf.image.stateless_random_flip_left_right, x)
stateless(tf.image.stateless_random_flip_up_down, x)
stateless(tf.image.stateless_random_crop, x, [4, 4, 3])
stateless(tf.image.stateless_random_brightness, x, 0.5)
stateless(tf.image.stateless_random_contrast, x, 0.5, 2)
stateless(tf.image.stateless_random_saturation, x, 0.5, 2)
stateless(tf.image.stateless_random_hue, x, 0.5)
stateless(tf.image.stateless_random_jpeg_quality, x, 10, 90)
stateless(tf.image.stateless_sample_distorted_bounding_box, [40, 50, 3], box)

"""The network functions of Keras 2's `backend`, which `tensorflow.keras` still has as `K.*`."""

from __future__ import annotations

import functools
from typing import Any

import jax.numpy as jnp

from keras_lite import activations, losses, ops, tree
from keras_lite.compat.tensorflow import math, nn
from keras_lite.compat.tensorflow._op import Own, defined, op
from keras_lite.core.arguments import one_of
from keras_lite.core.settings import epsilon, resolve_data_format
from keras_lite.core.types import Tensor

binary_crossentropy, categorical_crossentropy = (
    ops.binary_crossentropy,
    ops.categorical_crossentropy,
)


def relu(x: Any, alpha: float = 0.0, max_value: Any = None, threshold: float = 0.0) -> Any:
    """`activations.relu`, whose `negative_slope` is `alpha`."""
    return activations.relu(x, alpha, max_value, threshold)


@op(host=False)
def hard_sigmoid(x: Tensor) -> Tensor:
    """Keras 2's ramp, from 0 at -2.5 to 1 at 2.5."""
    return jnp.clip(0.2 * x + 0.5, 0, 1)


elu, softmax, softplus, softsign = ops.elu, ops.softmax, ops.softplus, ops.softsign


def dropout(x: Any, level: Any, noise_shape: Any = None, seed: Any = None) -> Any:
    """`tf.nn.dropout`."""
    return nn.dropout(x, level, noise_shape, seed)


def in_top_k(predictions: Any, targets: Any, k: int) -> Any:
    """`tf.math.in_top_k`."""
    return math.in_top_k(targets, predictions, k)


def sparse_categorical_crossentropy(
    target: Any, output: Any, from_logits: bool = False, axis: int = -1, ignore_class: Any = None
) -> Any:
    """The cross-entropy of class numbers."""
    return losses.sparse_categorical_crossentropy(target, output, from_logits, ignore_class, axis)


def binary_focal_crossentropy(
    target: Any,
    output: Any,
    apply_class_balancing: bool = False,
    alpha: float = 0.25,
    gamma: float = 2.0,
    from_logits: bool = False,
) -> Any:
    """The focal cross-entropy of each entry."""
    pair = ops.expand_dims(target, -1), ops.expand_dims(output, -1)
    return losses.binary_focal_crossentropy(*pair, apply_class_balancing, alpha, gamma, from_logits)


def categorical_focal_crossentropy(
    target: Any,
    output: Any,
    alpha: Any = 0.25,
    gamma: float = 2.0,
    from_logits: bool = False,
    axis: int = -1,
) -> Any:
    """The focal cross-entropy of one-hot targets."""
    return losses.categorical_focal_crossentropy(
        target, output, alpha, gamma, from_logits, axis=axis
    )


def batch_normalization(
    x: Any, mean: Any, var: Any, beta: Any, gamma: Any, axis: int = -1, epsilon: float = 1e-3
) -> Any:
    """`(x - mean) / sqrt(var + epsilon) * gamma + beta`. In images, vectors lie along `axis`."""
    if len(x.shape) == 4 and len(mean.shape) == 1:
        return ops.batch_normalization(x, mean, var, axis, beta, gamma, epsilon)
    return nn.batch_normalization(x, mean, var, beta, gamma, epsilon)


def _is_first(data_format: str | None) -> bool:
    return resolve_data_format(data_format) == "channels_first"


@op
def bias_add(x: Tensor, bias: Tensor, data_format: str | None = None) -> Tensor:
    """`x` plus one number for each channel, or for each place and channel."""
    if not _is_first(data_format):
        return x + bias
    return x + (
        bias.reshape(-1, *[1] * (x.ndim - 2)) if bias.ndim == 1 else jnp.moveaxis(bias, -1, 0)
    )


def _padded(x: Any, padding: Any, data_format: str | None) -> Any:
    widths = [(0, 0), *padding]
    widths.insert(1 if _is_first(data_format) else len(widths), (0, 0))
    return ops.pad(x, widths)


def temporal_padding(x: Any, padding: Any = (1, 1)) -> Any:
    """Sequences with zeros before and after."""
    return _padded(x, [padding], "channels_last")


def spatial_2d_padding(
    x: Any, padding: Any = ((1, 1), (1, 1)), data_format: str | None = None
) -> Any:
    """Images with zeros around them."""
    return _padded(x, padding, data_format)


def spatial_3d_padding(
    x: Any, padding: Any = ((1, 1), (1, 1), (1, 1)), data_format: str | None = None
) -> Any:
    """Volumes with zeros around them."""
    return _padded(x, padding, data_format)


def resize_images(
    x: Any, height_factor: int, width_factor: int, data_format: str, interpolation: str = "nearest"
) -> Any:
    """Images, enlarged by whole factors."""
    height, width = x.shape[2:] if _is_first(data_format) else x.shape[1:3]
    size = height * height_factor, width * width_factor
    return ops.image.resize(x, size, interpolation, data_format=data_format)


def resize_volumes(
    x: Any, depth_factor: int, height_factor: int, width_factor: int, data_format: str
) -> Any:
    """Volumes, enlarged by repeating their entries."""
    for axis, factor in enumerate(
        (depth_factor, height_factor, width_factor), 1 + _is_first(data_format)
    ):
        x = ops.repeat(x, factor, axis)
    return x


def conv1d(
    x: Any,
    kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Any:
    """`ops.conv`, which here also takes "causal" padding."""
    if padding == "causal":
        x, padding = _padded(x, [(dilation_rate * (kernel.shape[0] - 1), 0)], data_format), "valid"
    return ops.conv(x, kernel, strides, padding, data_format, dilation_rate)


def conv2d(
    x: Any,
    kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Any:
    """`ops.conv`."""
    return ops.conv(x, kernel, strides, padding, data_format, dilation_rate)


conv3d = conv2d


def depthwise_conv2d(
    x: Any,
    depthwise_kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Any:
    """`ops.depthwise_conv`."""
    return ops.depthwise_conv(x, depthwise_kernel, strides, padding, data_format, dilation_rate)


def separable_conv2d(
    x: Any,
    depthwise_kernel: Any,
    pointwise_kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Any:
    """`ops.separable_conv`."""
    kernels = depthwise_kernel, pointwise_kernel
    return ops.separable_conv(x, *kernels, strides, padding, data_format, dilation_rate)


def conv2d_transpose(
    x: Any,
    kernel: Any,
    output_shape: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Any:
    """`tf.nn.conv2d_transpose`."""
    layout = "NCHW" if _is_first(data_format) else "NHWC"
    return nn.conv_transpose(
        x, kernel, output_shape, strides, padding.upper(), layout, dilation_rate
    )


def pool2d(
    x: Any,
    pool_size: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    pool_mode: str = "max",
) -> Any:
    """`ops.max_pool` or `ops.average_pool`."""
    pool = (
        ops.max_pool
        if one_of("pool_mode", pool_mode, ("max", "avg")) == "max"
        else ops.average_pool
    )
    return pool(x, pool_size, strides, padding, data_format)


pool3d = pool2d


@op(host=False)
def ctc_batch_cost(y_true: Own, y_pred: Tensor, input_length: Own, label_length: Own) -> Tensor:
    """The CTC loss of probabilities, as a column. The last class is the blank.

    Labels at the end of a row that are the blank or above it are padding.
    """
    counts, frames = label_length.ravel().astype("int32"), input_length.ravel().astype("int32")
    logits, blank = jnp.log(y_pred + epsilon()), y_pred.shape[-1] - 1
    ends = jnp.arange(1, y_true.shape[1] + 1, dtype="int32")
    counts = jnp.where((y_true < blank) & (ends <= counts[:, None]), ends, 0).max(1, initial=0)
    return ops.ctc_loss(y_true.astype("int32"), logits, counts, frames, blank)[:, None]


@op(host=False)
def ctc_decode(
    y_pred: Tensor,
    input_length: Own,
    greedy: bool = True,
    beam_width: int = 100,
    top_paths: int = 1,
) -> tuple[list[Tensor], Tensor]:
    """A list of the likeliest labellings, padded with -1, and their scores."""
    logits, strategy = jnp.log(y_pred + epsilon()), "greedy" if greedy else "beam_search"
    lengths = input_length.astype("int32")
    paths, scores = ops.ctc_decode(
        logits, lengths, strategy, beam_width, top_paths, mask_index=None
    )
    return list(paths.astype("int64")), scores


def _by_row(keep: Any, x: Any, y: Any) -> Any:
    return jnp.where(keep.reshape(-1, *[1] * (x.ndim - 1)), x, y)


def rnn(
    step_function: Any,
    inputs: Any,
    initial_states: Any,
    go_backwards: bool = False,
    mask: Any = None,
    constants: Any = None,
    unroll: bool = False,
    input_length: Any = None,
    time_major: bool = False,
    zero_output_for_mask: bool = False,
    return_all_outputs: bool = True,
) -> tuple[Any, Any, Any]:
    """Run `output, states = step_function(step, states + constants)` over time.

    Returns the last output, all outputs in the order of the run, and the last states. A masked step
    keeps the states, and repeats the output before it or gives zeros.
    """

    def in_order(x: Any) -> Any:
        x = ops.convert_to_tensor(x) if time_major else ops.swapaxes(x, 0, 1)
        return (x[::-1] if go_backwards else x)[:input_length]

    def advance(carry: Any, step: Any) -> Any:
        (previous, states), (x, keep) = carry, step
        output, new = step_function(x, (*states, *(constants or ())))
        result = output, tree.pack_sequence_as(states, tree.flatten(new))
        if keep is not None:
            previous = (
                tree.map_structure(jnp.zeros_like, output) if zero_output_for_mask else previous
            )
            result = tree.map_structure(
                functools.partial(_by_row, keep), result, (previous, states)
            )
        return result, result[0]

    steps, states = (
        tree.map_structure(in_order, inputs),
        tree.map_structure(ops.convert_to_tensor, list(initial_states)),
    )
    sample, _ = step_function(
        tree.map_structure(lambda x: x[0], steps), (*states, *(constants or ()))
    )
    start = tree.map_structure(jnp.zeros_like, sample), states
    kept = None if mask is None else in_order(mask)
    (last, states), outputs = ops.scan(advance, start, (steps, kept), unroll=unroll or 1)
    outputs = tree.map_structure(lambda x: x if return_all_outputs else x[-1:], outputs)
    return (
        last,
        outputs if time_major else tree.map_structure(lambda x: x.swapaxes(0, 1), outputs),
        states,
    )


__all__ = defined(
    globals(), "binary_crossentropy categorical_crossentropy elu softmax softplus softsign"
)

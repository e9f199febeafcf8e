"""`tf.nn`."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from keras_lite import ops, random
from keras_lite.compat.tensorflow import _sampling, _selection, math
from keras_lite.compat.tensorflow._op import (
    Own,
    as_activation,
    defined,
    ints,
    named,
    op,
    static,
    xp,
)
from keras_lite.compat.tensorflow.random import draw_key, log_uniform_candidate_sampler
from keras_lite.core.arguments import one_of
from keras_lite.core.types import Tensor

_FROM_MATH = (
    "in_top_k l2_normalize log_softmax sigmoid softmax softplus softsign tanh top_k zero_fraction"
)
globals().update({name: getattr(math, name) for name in _FROM_MATH.split()})


def _activation(name: str) -> Any:
    def activation(features: Tensor) -> Tensor:
        return getattr(ops, name)(features)

    return as_activation(named(name, f"`keras.ops.{name}`.", activation, host=False))


relu, relu6, elu, selu = map(_activation, ("relu", "relu6", "elu", "selu"))


@as_activation
@op(host=False)
def leaky_relu(features: Tensor, alpha: Any = 0.2) -> Tensor:
    """`features` where they are positive, and `alpha` times them elsewhere."""
    return jnp.where(features > 0, features, features * alpha)


@as_activation
@op(host=False)
def gelu(features: Tensor, approximate: bool = False) -> Tensor:
    """`features` times the normal distribution's share below them."""
    return ops.gelu(features, approximate)


@as_activation
@op(host=False)
def silu(features: Tensor, beta: Any = 1.0) -> Tensor:
    """`features * sigmoid(beta * features)`."""
    return features * jax.nn.sigmoid(beta * features)


swish = silu


@op(host=False)
def dropout(x: Tensor, rate: Any, noise_shape: Any = None, seed: Any = None) -> Tensor:
    """Zero each entry with the probability `rate`, and scale the others to keep the mean."""
    return random.dropout(x, rate, ints(noise_shape), jnp.asarray(draw_key(seed)))


def _is_first(data_format: str | None) -> bool:
    formats = (None, "NWC", "NHWC", "NDHWC", "N...C", "NCW", "NCHW", "NCDHW", "NC...")
    return (one_of("data_format", data_format, formats) or "").startswith("NC")


@op
def bias_add(value: Tensor, bias: Tensor, data_format: str | None = None) -> Tensor:
    """`value` plus one number for each channel."""
    return value + (bias.reshape(-1, *[1] * (value.ndim - 2)) if _is_first(data_format) else bias)


@op
def moments(x: Tensor, axes: Any, *, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """The mean and the variance over `axes`."""
    return xp.mean(x, ints(axes), keepdims=keepdims), xp.var(x, ints(axes), keepdims=keepdims)


@op
def batch_normalization(
    x: Tensor, mean: Tensor, variance: Tensor, offset: Any, scale: Any, variance_epsilon: Any
) -> Tensor:
    """`(x - mean) / sqrt(variance + variance_epsilon) * scale + offset`. The last two take None."""
    x = (x - mean) / xp.sqrt(variance + variance_epsilon)
    x = x if scale is None else math.multiply(x, scale)  # type: ignore[attr-defined]
    return x if offset is None else math.add(x, offset)  # type: ignore[attr-defined]


@op(host=False)
def local_response_normalization(
    input: Tensor, depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5
) -> Tensor:
    """Each entry over `(bias + alpha * the sum of squares of nearby channels) ** beta`."""
    squares = jnp.pad(input**2, [(0, 0)] * (input.ndim - 1) + [(depth_radius, depth_radius)])
    total = sum(squares[..., i : i + input.shape[-1]] for i in range(2 * depth_radius + 1))
    return input / (bias + alpha * total) ** beta


lrn = local_response_normalization


@op
def embedding_lookup(params: Tensor, ids: Own, max_norm: Any = None) -> Tensor:
    """The rows of `params` at `ids`, each clipped to the L2 norm `max_norm`."""
    found = _selection.gather(params, ids)
    return (
        found
        if max_norm is None
        else _selection.clip_by_norm(found, max_norm, range(ids.ndim, found.ndim))
    )


@op
def l2_loss(t: Tensor) -> Tensor:
    """Half the sum of squares."""
    return xp.sum(t * t) / 2


@op(host=False)
def weighted_cross_entropy_with_logits(
    labels: Tensor, logits: Tensor, pos_weight: Tensor
) -> Tensor:
    """The binary cross-entropy of each entry, with the positive part scaled by `pos_weight`."""
    if labels.shape != logits.shape:
        raise ValueError(
            f"`labels` has shape {labels.shape} and `logits` {logits.shape}; give both one shape."
        )
    return -pos_weight * labels * jax.nn.log_sigmoid(logits) - (1 - labels) * jax.nn.log_sigmoid(
        -logits
    )


@op(host=False)
def sigmoid_cross_entropy_with_logits(labels: Tensor, logits: Tensor) -> Tensor:
    """The binary cross-entropy of each entry."""
    return weighted_cross_entropy_with_logits(labels, logits, 1)


@op(host=False)
def softmax_cross_entropy_with_logits(labels: Own, logits: Tensor, axis: int = -1) -> Tensor:
    """The cross-entropy of each distribution in `labels`."""
    return -jnp.sum(labels.astype(logits.dtype) * jax.nn.log_softmax(logits, axis), axis)


@op(host=False)
def sparse_softmax_cross_entropy_with_logits(labels: Own, logits: Tensor) -> Tensor:
    """The cross-entropy of each class number in `labels`."""
    return ops.sparse_categorical_crossentropy(labels, logits, from_logits=True)


@op(host=False)
def nce_loss(
    weights: Tensor,
    biases: Tensor,
    labels: Own,
    inputs: Tensor,
    num_sampled: Any,
    num_classes: Any,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = False,
) -> Tensor:
    """Each row's binary cross-entropies of its true classes and of a few drawn ones, summed."""
    drawn = sampled_values or log_uniform_candidate_sampler(
        labels, num_true, num_sampled, True, num_classes
    )
    pair = _sampling.sampled_logits(weights, biases, labels, inputs, drawn, remove_accidental_hits)
    return sigmoid_cross_entropy_with_logits(*pair).sum(1)


@op(host=False)
def sampled_softmax_loss(
    weights: Tensor,
    biases: Tensor,
    labels: Own,
    inputs: Tensor,
    num_sampled: Any,
    num_classes: Any,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = True,
    seed: Any = None,
) -> Tensor:
    """Each row's cross-entropy among its true classes and a few drawn ones."""
    drawn = sampled_values or log_uniform_candidate_sampler(
        labels, num_true, num_sampled, True, num_classes, seed
    )
    pair = _sampling.sampled_logits(weights, biases, labels, inputs, drawn, remove_accidental_hits)
    return softmax_cross_entropy_with_logits(*pair)


@op
def compute_average_loss(
    per_example_loss: Tensor, sample_weight: Tensor | None = None, global_batch_size: Own = None
) -> Tensor:
    """The weighted sum over the size of the whole batch."""
    loss, weight = per_example_loss, sample_weight
    if weight is not None:
        loss = loss * weight.reshape(weight.shape[: loss.ndim] + (1,) * (loss.ndim - weight.ndim))
    count = loss.shape[0] if global_batch_size is None else global_batch_size.astype(loss.dtype)
    return xp.sum(loss) / count


@op
def scale_regularization_loss(regularization_loss: Tensor) -> Tensor:
    """Its sum. A step runs once for the whole batch here, so no replica takes a share."""
    return xp.sum(regularization_loss)


def _spatial(name: str, sizes: Any, rank: int, data_format: str | None) -> tuple[int, ...]:
    """One size for each spatial axis, from one for all, one for each, or one for every axis."""
    sizes = ints(1 if sizes is None else sizes)
    if len(sizes) == rank + 2:
        batch, *rest = sizes
        channels = rest.pop(0 if _is_first(data_format) else -1)
        if (batch, channels) != (1, 1):
            raise ValueError(f"`{name}` is {sizes}; use 1 for the batch and the channels.")
        return tuple(rest)
    return sizes * rank if len(sizes) == 1 else sizes


def _window(x: Any, strides: Any, padding: Any, data_format: str | None, dilations: Any = 1) -> Any:
    """`x`, padded if `padding` lists the amounts, and the arguments of the `keras.ops` function."""
    if not isinstance(padding, str):
        x, padding = jnp.pad(x, static(padding)), "VALID"
    return x, {
        "strides": _spatial("strides", strides, x.ndim - 2, data_format),
        "padding": one_of("padding", padding, ("SAME", "VALID")).lower(),
        "data_format": "channels_first" if _is_first(data_format) else "channels_last",
        "dilation_rate": _spatial("dilations", dilations, x.ndim - 2, data_format),
    }


@op(host=False)
def convolution(
    input: Tensor,
    filters: Tensor,
    strides: Any = None,
    padding: Any = "VALID",
    data_format: Any = None,
    dilations: Any = None,
) -> Tensor:
    """Correlate `input` with filters of shape (*window, channels, count)."""
    x, options = _window(input, strides, padding, data_format, dilations)
    return ops.conv(x, filters, **options)


conv2d = conv3d = convolution


@op(host=False)
def conv1d(
    input: Tensor,
    filters: Tensor,
    stride: Any,
    padding: Any,
    data_format: Any = None,
    dilations: Any = None,
) -> Tensor:
    """`convolution` along one axis."""
    return convolution(input, filters, stride, padding, data_format, dilations)


@op(host=False)
def depthwise_conv2d(
    input: Tensor,
    filter: Tensor,
    strides: Any,
    padding: Any,
    data_format: Any = None,
    dilations: Any = None,
) -> Tensor:
    """Correlate each channel with its own part of a filter (*window, channels, multiplier)."""
    x, options = _window(input, strides, padding, data_format, dilations)
    return ops.depthwise_conv(x, filter, **options)


@op(host=False)
def separable_conv2d(
    input: Tensor,
    depthwise_filter: Tensor,
    pointwise_filter: Tensor,
    strides: Any,
    padding: Any,
    data_format: Any = None,
    dilations: Any = None,
) -> Tensor:
    """A depthwise convolution, and then one that mixes the channels."""
    x, options = _window(input, strides, padding, data_format, dilations)
    return ops.separable_conv(x, depthwise_filter, pointwise_filter, **options)


@op(host=False)
def conv_transpose(
    input: Tensor,
    filters: Tensor,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: Any = None,
    dilations: Any = None,
) -> Tensor:
    """The transpose of the convolution that maps `output_shape` to the shape of `input`."""

    def forward(x: Any) -> Any:
        return convolution(x, filters, strides, padding, data_format, dilations)

    zeros = jnp.zeros((input.shape[0], *ints(output_shape)[1:]), input.dtype)
    return jax.vjp(forward, zeros)[1](input)[0]


conv1d_transpose = conv2d_transpose = conv3d_transpose = conv_transpose


def _pooled(function: Any, x: Any, size: Any, strides: Any, padding: Any, data_format: Any) -> Any:
    if len(sizes := ints(size)) == x.ndim and sizes[-1] > 1 and not _is_first(data_format):
        # Channels are pooled as one more spatial axis.
        return _pooled(function, x[..., None], (*sizes, 1), (*ints(strides), 1), padding, None)[
            ..., 0
        ]
    x, options = _window(x, strides, one_of("padding", padding, ("SAME", "VALID")), data_format)
    del options["dilation_rate"]
    return function(x, _spatial("ksize", size, x.ndim - 2, data_format), **options)


@op(host=False)
def max_pool(
    input: Tensor, ksize: Any, strides: Any, padding: str, data_format: Any = None
) -> Tensor:
    """The maximum of each window."""
    return _pooled(ops.max_pool, input, ksize, strides, padding, data_format)


@op(host=False)
def avg_pool(
    input: Tensor, ksize: Any, strides: Any, padding: str, data_format: Any = None
) -> Tensor:
    """The mean of each window, padding left out."""
    return _pooled(ops.average_pool, input, ksize, strides, padding, data_format)


max_pool1d = max_pool2d = max_pool3d = max_pool
avg_pool1d = avg_pool2d = avg_pool3d = avg_pool


@op(host=False)
def pool(
    input: Tensor,
    window_shape: Any,
    pooling_type: str,
    strides: Any = None,
    padding: str = "VALID",
    data_format: Any = None,
) -> Tensor:
    """`max_pool` or `avg_pool`, by default with a stride of 1."""
    function = (
        max_pool if one_of("pooling_type", pooling_type, ("AVG", "MAX")) == "MAX" else avg_pool
    )
    return function(input, window_shape, strides, padding, data_format)


@op
def depth_to_space(input: Tensor, block_size: int) -> Tensor:
    """Spread each pixel's channels over a square of pixels. Channels come last."""
    batch, height, width, channels = input.shape
    blocks = input.reshape(batch, height, width, block_size, block_size, channels // block_size**2)
    return blocks.swapaxes(2, 3).reshape(batch, height * block_size, width * block_size, -1)


@op
def space_to_depth(input: Tensor, block_size: int) -> Tensor:
    """The inverse of `depth_to_space`."""
    batch, height, width = (
        input.shape[0],
        input.shape[1] // block_size,
        input.shape[2] // block_size,
    )
    blocks = input.reshape(batch, height, block_size, width, block_size, input.shape[3])
    return blocks.swapaxes(2, 3).reshape(batch, height, width, -1)


@op(host=False)
def ctc_loss(
    labels: Own,
    logits: Tensor,
    label_length: Own,
    logit_length: Own,
    logits_time_major: bool = True,
    *,
    blank_index: int | None = None,
) -> Tensor:
    """Each row's negative log-likelihood of its dense `labels`."""
    logits = logits.swapaxes(0, 1) if logits_time_major else logits
    return ops.ctc_loss(labels, logits, label_length, logit_length, blank_index or 0)


__all__ = defined(globals(), _FROM_MATH)

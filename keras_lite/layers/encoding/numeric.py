"""Layers that encode, bin and standardize numbers. They compile like any other layer."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
import numpy as np

from keras_lite.core import checks, dtypes, quirks, settings
from keras_lite.core.arguments import BadArgument, in_range, one_of, positive_int
from keras_lite.core.logging import warn
from keras_lite.core.quirks import Quirk
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.tensors import to_tensor
from keras_lite.core.types import Axis, Config, Identifier, Shape, Tensor
from keras_lite.core.variable import Variable
from keras_lite.hostdata import columns
from keras_lite.hostdata.text import is_text
from keras_lite.layers.encoding.base import (
    MODES,
    batches,
    encode,
    encode_sparsely,
    encoded_shape,
    is_whole,
    renamed,
)
from keras_lite.layers.layer import Layer


def _numbers(data: Any, layer: Layer) -> np.ndarray:
    values = columns.to_numpy(data)
    if is_text(values):
        raise ValueError(
            f"Layer '{layer.name}' adapts to numbers, but got {values.flat[0]!r}; leave out text."
        )
    return values.astype("float64")


class CategoryEncoding(Layer):
    """Turns integer ids into vectors that have an entry for each id.

    Args:
        num_tokens: The length of a vector. Ids go from 0 to `num_tokens - 1`, and -1 is no token.
        output_mode: `"one_hot"` gives a vector for each id, on a new last axis or in place of one
            of size 1. The others give one vector for all ids along the last axis: `"multi_hot"` has
            a 1 for each that occurs, and `"count"` says how often, or sums the call's
            `count_weights`.
        sparse: Whether vectors come as a sparse array, which `Dense` takes too.

    >>> print(layers.CategoryEncoding(4, output_mode="count")(np.array([[0, 2, 2]])))
    [[1. 0. 2. 0.]]
    """

    def __init__(
        self,
        num_tokens: int | None = None,
        output_mode: str = "multi_hot",
        sparse: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"autocast": False, **kwargs})
        self.num_tokens = positive_int("num_tokens", num_tokens)
        self.output_mode = one_of("output_mode", renamed(output_mode), MODES[1:])
        self.sparse = sparse

    def call(self, inputs: Tensor, count_weights: Tensor | None = None) -> Tensor:
        if count_weights is not None and self.output_mode != "count":
            raise ValueError("`count_weights` needs output_mode='count'.")
        ids = to_tensor(inputs, "int32")
        checks.require(
            (ids >= -1) & (ids < self.num_tokens),
            ids,
            f"Layer '{self.name}' got the id {{value}}; use 0 to {self.num_tokens - 1}, or raise "
            "`num_tokens`.",
        )
        weights = 1 if count_weights is None else to_tensor(count_weights)
        encoder = encode_sparsely if self.sparse else encode
        return encoder(ids, self.output_mode, self.num_tokens, self.compute_dtype, weights)


class Discretization(Layer):
    """Puts numbers into bins, between given boundaries or between quantiles learned by `adapt`.

    Args:
        bin_boundaries: The sorted edges; `n` of them make `n + 1` bins. A value on an edge goes to
            the bin above.
        num_bins: In place of edges, the number of equally full bins that `adapt` makes.
        epsilon: The error allowed in a quantile, as a share of the data.
        output_mode: `"int"` gives each value's bin. `"one_hot"`, `"multi_hot"` and `"count"` give
            vectors, as in `CategoryEncoding`.
        sparse: Whether vectors come as a sparse array, which `Dense` takes too.

    >>> print(layers.Discretization(bin_boundaries=[18, 65])(np.array([5, 18, 70])))
    [0 1 2]
    """

    _untracked = Layer._untracked | {"_edges"}

    def __init__(
        self,
        bin_boundaries: Any = None,
        num_bins: int | None = None,
        epsilon: float = 0.01,
        output_mode: str = "int",
        sparse: bool = False,
        dtype: Identifier = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype, name=name, autocast=False)
        self.num_bins = num_bins if num_bins is None else positive_int("num_bins", num_bins)
        self.epsilon = in_range("epsilon", epsilon, 1e-9, 1)
        self.output_mode, self.sparse = one_of("output_mode", output_mode, MODES), sparse
        if sparse and output_mode == "int":
            raise ValueError("`sparse=True` is for vectors; remove it, or change `output_mode`.")
        self._depth = num_bins if bin_boundaries is None else len(bin_boundaries) + 1
        if self._depth is None or num_bins not in (None, self._depth):
            raise ValueError("Pass either `bin_boundaries`, or `num_bins` and call `adapt`.")
        self._edges: Variable | None = None
        self.bin_boundaries = bin_boundaries
        self.reset_state()

    @property
    def bin_boundaries(self) -> list[float] | None:
        """The edges between the bins."""
        return self._boundaries

    @bin_boundaries.setter
    def bin_boundaries(self, value: Any) -> None:
        if value is not None:
            edges = np.asarray(value, dtypes.jax_dtype(float))
            if not (np.diff(edges) >= 0).all():
                raise ValueError(f"`bin_boundaries` is {value}; sort them.")
            # A Variable, though no weight, so that compiled code follows a second `adapt`.
            if self._edges is None:
                self._edges = Variable(edges, dtype=edges.dtype, trainable=False, autocast=False)
            self._edges.assign(edges)
        self._boundaries = None if value is None else np.asarray(value).tolist()

    def _base_config(self) -> Config:
        return {"name": self.name, "dtype": self.dtype_policy.name}

    def adapt(self, data: Any, steps: int | None = None) -> None:
        """Set the boundaries to the quantiles of an array or a dataset."""
        if self.num_bins is None:
            raise ValueError("This layer has fixed `bin_boundaries`; give `num_bins` to adapt it.")
        self.reset_state()
        for batch in batches(data, None if steps else 2**20, steps):
            self.update_state(batch)
        self.finalize_state()

    def reset_state(self) -> None:
        """Forget what `update_state` has seen."""
        self._sketch = np.zeros((2, 0))  # sorted values, and how many samples each stands for

    def update_state(self, data: Any) -> None:
        """Add one batch to the sketch of the distribution. NaN is left out."""
        values = np.sort(_numbers(data, self), axis=None)
        values = values[~np.isnan(values)]
        share = max(len(values) * self.epsilon, 1)
        picked = values[int(share) - 1 :: int(share)]
        sketch = np.hstack([self._sketch, [picked, np.full(len(picked), share)]])
        sketch = sketch[:, sketch[0].argsort(kind="stable")]
        count = math.ceil(1 / self.epsilon)
        self._sketch = sketch if sketch.shape[1] < count else _quantiles(sketch, count)

    def finalize_state(self) -> None:
        """Set the boundaries from the sketch."""
        edges = _quantiles(self._sketch, self._depth or 1)[0, :-1]
        self.bin_boundaries = edges.astype(dtypes.jax_dtype(float))

    def load_own_variables(self, store: Any) -> None:
        """Keras 2 and early releases of Keras 3 stored the sketch instead of the boundaries."""
        if self._edges is None and "0" in store and (sketch := np.asarray(store["0"])).size:
            self._sketch = sketch.astype(float)
            self.finalize_state()

    @property
    def output_dtype(self) -> str:
        """The dtype of the bins' numbers, or of the vectors."""
        return "int32" if self.output_mode == "int" else self.compute_dtype

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        depth = self._depth if self._edges is None else self._edges.shape[0] + 1
        return encoded_shape(input_shape, self.output_mode, depth or 1)

    def compute_output_spec(self, inputs: Any) -> Any:
        return KerasTensor(self.compute_output_shape(inputs.shape), self.output_dtype, self.sparse)

    def call(self, inputs: Tensor) -> Tensor:
        if self._edges is None:
            raise ValueError(f"Layer '{self.name}' has no boundaries yet; call `adapt` first.")
        edges = self._edges.value
        ids = jnp.searchsorted(edges, to_tensor(inputs, edges.dtype), "right", method="compare_all")
        encoder = encode_sparsely if self.sparse else encode
        return encoder(ids.astype("int32"), self.output_mode, len(edges) + 1, self.compute_dtype)


def _quantiles(sketch: np.ndarray, count: int) -> np.ndarray:
    """A sketch of `count` evenly spaced quantiles, the maximum being the last."""
    ranks = sketch[1].cumsum()
    values = np.interp(np.arange(1, count + 1) / count * ranks[-1], ranks, sketch[0])
    return np.stack([values, np.full(count, ranks[-1] / count)])


class Normalization(Layer):
    """Standardizes input features by fixed statistics: `(x - mean) / sqrt(variance)`.

    Pass the statistics, or call `adapt` on the training data before `fit`, which never changes
    them. A constant feature is only shifted.

    Args:
        axis: Each index along this axis, or these axes, has statistics of its own. `None` takes one
            mean and one variance over all values.
        mean, variance: The statistics, as numbers or with one for each feature. Pass both or
            neither.
        invert: Whether to undo the transform instead, as for a model's predictions.

    >>> layer = layers.Normalization()
    >>> layer.adapt(np.array([[1.0, 100.0], [3.0, 300.0]]))
    >>> print(layer(np.array([[2.0, 400.0]])))
    [[0. 2.]]
    """

    _subject_to = Quirk.TINY_SPREAD
    _config_omit = ("mean", "variance")

    def __init__(
        self,
        axis: Axis = -1,
        mean: Any = None,
        variance: Any = None,
        invert: bool = False,
        **kwargs: Any,
    ) -> None:
        # Raw features can be too large or too fine for a 16-bit float.
        super().__init__(**{"autocast": False, **kwargs})
        if (mean is None) != (variance is None):
            raise ValueError("Pass both `mean` and `variance`, or neither and call `adapt`.")
        self.axis = () if axis is None else tuple(np.atleast_1d(axis).tolist())
        self.input_mean, self.input_variance, self.invert = mean, variance, invert
        self.supports_masking = True

    def get_config(self) -> Config:
        given = {"mean": self.input_mean, "variance": self.input_variance}
        return {**super().get_config(), **{k: np.asarray(v).tolist() for k, v in given.items()}}

    def build(self, input_shape: Shape) -> None:
        rank = len(input_shape)
        if any(not -rank <= a < rank or input_shape[a] is None for a in self.axis):
            raise BadArgument(
                f"Layer '{self.name}' needs known sizes along axis {self.axis} of {input_shape}; "
                "for one mean over all values, pass `axis=None`."
            )
        self._kept = sorted(a % rank for a in self.axis)
        self._shape = tuple(n if a in self._kept else 1 for a, n in enumerate(input_shape))
        if self.input_mean is None:
            shape = tuple(input_shape[a] for a in self._kept)
            options: Config = dict(trainable=False, autocast=False)
            self.adapt_mean = self.add_weight(shape, "zeros", name="mean", **options)
            self.adapt_variance = self.add_weight(shape, "ones", name="variance", **options)
            # Unused, but part of the file format.
            self.count = self.add_weight((), "zeros", "int32", name="count", **options)
        else:  # so that statistics of the wrong shape fail here
            self._given(self.input_mean), self._given(self.input_variance)

    def _statistic(self, given: Any, weight: str) -> Tensor:
        if given is None:
            return getattr(self, weight).value.reshape(self._shape)
        return jnp.asarray(self._given(given))

    def _given(self, statistic: Any) -> np.ndarray:
        value = np.asarray(statistic, dtypes.jax_dtype(self.variable_dtype))
        fits = value.size == math.prod(self._shape) and value.ndim > 1
        kept = tuple(self._shape[a] for a in self._kept)
        try:
            return (value if fits else np.broadcast_to(value, kept)).reshape(self._shape)
        except ValueError:
            raise ValueError(
                f"Layer '{self.name}' has a `mean` or `variance` of shape {value.shape}; give one "
                f"number, or the shape {kept} of the inputs along `axis`."
            ) from None

    @property
    def mean(self) -> Tensor:
        """The mean, shaped to broadcast against the inputs; None before the layer is built."""
        return self._statistic(self.input_mean, "adapt_mean") if self.built else None

    @property
    def variance(self) -> Tensor:
        """The variance, shaped like `mean`."""
        return self._statistic(self.input_variance, "adapt_variance") if self.built else None

    def adapt(self, data: Any) -> None:
        """Learn the mean and the variance from an array or a batched dataset, in one pass."""
        if self.input_mean is not None:
            raise ValueError("This layer has a fixed `mean` and `variance`; drop them to adapt it.")
        is_list = isinstance(data, (list, tuple))
        are_arrays = is_list and not is_whole(data) and hasattr(data[0], "ndim")
        if are_arrays and self.built and data[0].ndim < len(self._shape):
            data = np.stack(data)  # examples, such as images, and not batches
        shape = np.shape(data) if is_list and is_whole(data) else getattr(data, "shape", ())
        # A vector, whose only axis is kept, has to arrive in one piece.
        rows = max(2**20 // max(math.prod(shape[1:]), 1), 1) if len(shape) > 1 else 2**62
        count, mean, squares = 0, 0.0, 0.0
        for batch in batches(data, rows if self.axis or len(shape) > 1 else 2**20):
            x = _numbers(batch, self)
            if not self.built:
                self.build(x.shape)
            x = self._aligned(x)
            axes = tuple(a for a in range(x.ndim) if a not in self._kept)
            size = math.prod(x.shape[a] for a in axes)
            if size:
                shift, count = x.mean(axes) - mean, count + size
                mean += shift * size / count
                squares += size * (x.var(axes) + shift**2 * (count - size) / count)
        if not np.isfinite(mean).all():
            where = np.argwhere(~np.isfinite(np.atleast_1d(mean))).squeeze().tolist()
            warn(f"Layer '{self.name}' met NaN or infinity in feature {where}; fill those values.")
        self.adapt_mean.assign(mean)
        self.adapt_variance.assign(squares / count)

    def finalize_state(self) -> None:
        """Does nothing: `mean` and `variance` always follow the weights."""

    def _aligned(self, x: Any) -> Any:
        for axis in self.axis if x.ndim == len(self._shape) else ():
            if x.shape[axis] != self._shape[axis] != 1:
                raise ValueError(
                    f"Layer '{self.name}' has statistics for {self._shape[axis]} features on axis "
                    f"{axis}, but got shape {x.shape}; for one feature, adapt to shape (rows, 1)."
                )
        return x

    def _is_constant(self) -> Tensor:
        """Where the spread is no more than what rounding the mean leaves."""
        return jnp.sqrt(self.variance) <= jnp.minimum(jnp.abs(self.mean), 1) * settings.epsilon()

    @property
    def _met_quirks(self) -> Quirk:
        return Quirk.TINY_SPREAD if self.built and self._is_constant().any() else quirks.NONE

    def call(self, inputs: Tensor) -> Tensor:
        x, mean = self._aligned(to_tensor(inputs, self.variable_dtype)), self.mean
        spread = jnp.maximum(jnp.sqrt(self.variance), settings.epsilon())
        if Quirk.TINY_SPREAD not in self._quirks:
            spread = jnp.where(self._is_constant(), 1, spread)
        if not self.axis:
            mean, spread = mean.reshape(()), spread.reshape(())
        return to_tensor(
            x * spread + mean if self.invert else (x - mean) / spread, self.compute_dtype
        )

"""Small helpers that prepare labels, vectors and sequences."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite.core.settings import floatx


def to_categorical(x: Any, num_classes: int | None = None) -> Any:
    """Turn class ids into rows that have a 1 at the id and zeros elsewhere: one-hot encoding.

    The rows are `num_classes` long, by default one more than the greatest id. They form a new last
    axis, which replaces a last axis of size 1.

    >>> keras.utils.to_categorical([2, 0], num_classes=4).tolist()
    [[0.0, 0.0, 1.0, 0.0], [1.0, 0.0, 0.0, 0.0]]
    """
    traced = isinstance(x, jax.core.Tracer)
    ids = x if traced else np.asarray(x)
    if ids.ndim > 1 and ids.shape[-1] == 1:
        ids = ids[..., 0]
    if traced:
        if num_classes is None:
            raise ValueError("Inside a compiled function, `to_categorical` needs `num_classes`.")
        return jax.nn.one_hot(ids, num_classes, dtype=floatx())
    if ids.dtype.kind not in "biuf":
        ids = ids.astype("float64")  # digits as text, as OpenML gives them
    count = num_classes or int(ids.max()) + 1
    if (wrong := (ids < 0) | (ids >= count) | (ids != np.floor(ids))).any():
        raise ValueError(
            f"The label {ids[wrong].flat[0]} is not a whole number from 0 to {count - 1}. "
            "Number the classes from 0, or raise `num_classes`."
        )
    result = ids[..., None] == np.arange(count)
    return jnp.asarray(result, floatx()) if isinstance(x, jax.Array) else result.astype("float64")


def normalize(x: Any, axis: int | None = -1, order: int = 2) -> Any:
    """Scale `x` to unit norm along `axis`. Vectors of zeros stay as they are.

    An `order` of 2 makes the squares add up to 1, and one of 1 the magnitudes.
    """
    if not isinstance(order, int) or order < 1:
        raise ValueError(f"`order` must be a whole number of at least 1, not {order!r}.")
    xp: Any = jnp if isinstance(x, jax.Array) else np
    x = xp.asarray(x)
    norm = xp.linalg.norm(x, order, axis, keepdims=True)
    return x / xp.where(norm == 0, 1, norm)


def pad_sequences(
    sequences: Sequence[Any],
    maxlen: int | None = None,
    dtype: Any = "int32",
    padding: str = "pre",
    truncating: str = "pre",
    value: Any = 0.0,
) -> np.ndarray:
    """Pad or cut sequences to one length, and return them as the rows of a NumPy array.

    Args:
        sequences: A list of lists or arrays, which may differ in length.
        maxlen: The length to reach, by default that of the longest.
        dtype: The result's dtype. The default drops fractions, so name a floating one for floats.
        padding: Whether short ones are filled at their start ("pre") or their end ("post").
        truncating: Whether long ones lose their start ("pre") or their end ("post").
        value: What they are filled with.

    >>> keras.utils.pad_sequences([[1], [2, 3, 4]], maxlen=2).tolist()
    [[0, 1], [3, 4]]
    """
    for name, side in (("padding", padding), ("truncating", truncating)):
        if side not in ("pre", "post"):
            raise ValueError(f"`{name}` must be 'pre' or 'post', not {side!r}.")
    if not hasattr(sequences, "__len__") or not all(hasattr(s, "__len__") for s in sequences):
        raise ValueError("`sequences` must be a list of sequences. Wrap a single one in a list.")
    kind = np.dtype(dtype).kind
    if isinstance(value, str) and kind not in "OUS":
        raise ValueError(f"A text `value` does not fit dtype {dtype}. Pass dtype=object.")
    width = max(map(len, sequences), default=0) if maxlen is None else maxlen
    inner = next((np.shape(row[:1])[1:] for row in sequences if len(row)), ())
    # Fixed-width text is filled as objects first, so that no string is cut short.
    result = np.full((len(sequences), width, *inner), value, object if kind in "US" else dtype)
    for i, row in enumerate(sequences):
        kept = row[max(len(row) - width, 0) :] if truncating == "pre" else row[:width]
        if not len(kept):
            continue
        kept = np.asarray(kept, result.dtype)
        if kept.shape[1:] != inner:
            raise ValueError(f"Sequence {i} has steps of shape {kept.shape[1:]}, not {inner}.")
        start = width - len(kept) if padding == "pre" else 0
        result[i, start : start + len(kept)] = kept
    return result.astype(dtype, copy=False)

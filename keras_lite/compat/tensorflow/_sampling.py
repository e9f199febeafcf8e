"""Drawing a few of many classes, and the losses of `tf.nn` that look only at those."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from keras_lite.compat.tensorflow import _op, _selection
from keras_lite.core.types import Tensor


class Candidates(NamedTuple):
    """The classes drawn, and how often each true and each drawn one was to be expected."""

    sampled_candidates: Tensor
    true_expected_count: Tensor
    sampled_expected_count: Tensor


@functools.partial(jax.jit, static_argnums=(2, 3, 4))
def log_uniform(key: Any, true_classes: Tensor, count: int, unique: bool, size: int) -> Candidates:
    """Draw `count` classes below `size`, class `c` with the weight `log((c + 2) / (c + 1))`."""
    if unique and count > size:
        raise ValueError(f"{size} classes do not hold {count} different ones; lower `num_sampled`.")
    span = jnp.log(size + 1.0)

    def draw(key: Any, shape: tuple[int, ...] = ()) -> Tensor:
        return jnp.expm1(jax.random.uniform(key, shape) * span).astype("int32").clip(0, size - 1)

    def draw_again(state: Any) -> Any:
        found, filled, tries = state
        new = draw(jax.random.fold_in(key, tries))
        is_new = (found != new).all(where=places < filled)
        return found.at[filled].set(new), filled + is_new, tries + 1

    def expected(classes: Tensor) -> Tensor:
        odds = jnp.log1p(1 / (classes.astype("float32") + 1)) / span
        return jnp.where(tries == count, odds * count, -jnp.expm1(tries * jnp.log1p(-odds)))

    places = jnp.arange(count)
    if unique:
        found, _, tries = jax.lax.while_loop(lambda s: s[1] < count, draw_again, (places, 0, 0))
    else:
        found, tries = draw(key, (count,)), count
    return Candidates(found, expected(true_classes), expected(found))


def sampled_logits(
    weights: Tensor,
    biases: Tensor,
    labels: Tensor,
    inputs: Tensor,
    candidates: Any,
    drop_hits: bool,
) -> tuple[Tensor, Tensor]:
    """The targets and the logits of each row's true classes, and then of the drawn ones."""
    drawn, true_counts, drawn_counts = (_op.to_jax(_op.convert(x)) for x in candidates)
    pick = _selection.gather
    true = jnp.einsum("bd,btd->bt", inputs, pick(weights, labels)) + pick(biases, labels)
    false = inputs @ pick(weights, drawn).T + pick(biases, drawn) - jnp.log(drawn_counts)
    if drop_hits:
        false = jnp.where((labels[..., None] == drawn).any(1), jnp.finfo(false.dtype).min, false)
    targets = jnp.full_like(true, 1 / labels.shape[1]), jnp.zeros_like(false)
    return jnp.hstack(targets), jnp.hstack([true - jnp.log(true_counts), false])

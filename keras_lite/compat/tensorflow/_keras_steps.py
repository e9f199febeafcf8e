"""What a `train_step` written for TensorFlow expects of its model."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from keras_lite import ops, tree
from keras_lite.compat.tensorflow._function import why_slow
from keras_lite.compat.tensorflow._op import NEEDS_VALUES
from keras_lite.core.logging import warn
from keras_lite.core.types import Tensor
from keras_lite.models import Model
from keras_lite.training import setup
from keras_lite.training.objectives import batch_size_of


def compiled_loss(
    model: Model, y: Any, y_pred: Any, sample_weight: Any = None, regularization_losses: Any = None
) -> Tensor:
    """The loss given to `compile`, plus `regularization_losses`, which default to `model.losses`.

    It is also added to the metric "loss". An override of `compute_loss` may call it.
    """
    loss = Model.compute_loss(model, None, y, y_pred, sample_weight)
    if regularization_losses is not None:
        loss += sum(map(ops.sum, regularization_losses)) - sum(map(ops.sum, model.losses))
    tracker = Model.metrics.fget(model)[0]  # type: ignore[attr-defined]
    tracker.update_state(loss, sample_weight=batch_size_of(y_pred))
    return loss


class CompiledMetrics:
    """The metrics given to `compile`."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def update_state(self, y: Any, y_pred: Any, sample_weight: Any = None) -> None:
        """Add a batch to each."""
        Model.compute_metrics(self._model, None, y, y_pred, sample_weight)


def step_eagerly_if_needed(step: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `Runner.step`. TensorFlow's graphs can branch on values and select by them."""

    @functools.wraps(step)
    def wrapped(runner: Any, batch: Any, report: Any) -> Any:
        if setup.has_own_stateful_step(runner._model, runner.mode):
            batch = tree.lists_to_tuples(batch)  # as `tf.data` hands it to such a step
        try:
            return step(runner, batch, report)
        except NEEDS_VALUES as error:
            if runner._model.run_eagerly:
                raise
            warn(why_slow(f"{runner.mode}_step", error))
        runner._model.run_eagerly = True
        return step(runner, batch, report)

    return wrapped


def build_if_possible(build: Callable[[Any, str, Any], None]) -> Callable[[Any, str, Any], None]:
    """Wrap `setup.build_for_batch`. TensorFlow builds a model in its first step, not ahead."""

    @functools.wraps(build)
    def wrapped(model: Any, mode: str, batch: Any) -> None:
        try:
            build(model, mode, batch)
        except NEEDS_VALUES as error:
            if not model._compiles_steps():
                raise
            warn(why_slow(f"{mode}_step", error))
            model.run_eagerly = True
            wrapped(model, mode, batch)
        except (TypeError, ValueError, LookupError):
            # Such a step may never pass the batch to `call`. If it does, it meets the error itself.
            if not setup.has_own_stateful_step(model, mode):
                raise

    return wrapped

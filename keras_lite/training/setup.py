"""Getting a model ready to run on some data: its batches, its weights and its optimizer."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from keras_lite import tree
from keras_lite.core import settings, shapes, traits
from keras_lite.core.arguments import positive_int
from keras_lite.core.frames import Frame
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.traits import Trait
from keras_lite.data.batches import unpack_x_y_sample_weight
from keras_lite.data.feed import feed
from keras_lite.layers.network import producer
from keras_lite.optimizers import Optimizer
from keras_lite.training import host, padding, placement, pure
from keras_lite.training.cursor import Cursor

if TYPE_CHECKING:
    from keras_lite.training.trainer import Trainer


def data_layout(model: Trainer) -> dict[str, Any]:
    """What tells the data's structure: the symbolic inputs and the outputs' names."""
    if (graph := model._node_graph) is None:
        return {"inputs": None, "output_names": None}
    is_dict = isinstance(graph.outputs, dict)
    names = sorted(graph.outputs) if is_dict else list(map(producer, graph.flat_outputs))
    return {"inputs": graph.named_inputs(), "output_names": names}


def cursor_over(
    model: Trainer, mode: str, x: Any, y: Any, weight: Any, steps: int | None, **options: Any
) -> tuple[Cursor, Any]:
    """A cursor over some data, and a sample batch, for which the model is then built."""
    if x is None:
        raise ValueError("`x` is None; pass the input data.")
    steps = None if steps in (None, -1) else positive_int("steps", steps)
    if limit := settings.values.max_steps_per_epoch:
        steps = min(steps or limit, limit)
    options.update(pad_ragged=padding.masks_padding(model), transform=host.transform(model))
    if options.get("class_weight") is not None:
        outputs = tree.flatten(model._symbolic_outputs())
        options["output_shapes"] = [output.shape for output in outputs if output is not None]
    source = feed(x, y, weight, **data_layout(model), **options)
    source.any_length = has_own_stateful_step(model, mode) and not source.class_weight
    sample = source.peek()
    if sample is None or (mode != "predict" and source.num_batches == 0):
        raise ValueError("The data is empty; pass at least one row, or a fresh generator.")
    if model._compiles_steps():
        host.refuse_text(sample)
    with model._build_state.lock:
        build_for_batch(model, mode, sample)
    placement.prepare(model)
    is_stream = not hasattr(tree.flatten(x)[0], "shape") and not tree.is_nested(x)
    if limit and source.num_batches:
        steps = min(steps or limit, source.num_batches)
    return Cursor(source, steps, padding.bucketing(model, mode) if is_stream else None), sample


def _has_own_step(model: Trainer, mode: str) -> bool:
    return not traits.method_has(model, f"{mode}_step", Trait.CONVENTIONAL)


def has_own_stateful_step(model: Trainer, mode: str) -> bool:
    """Such a step creates state as it goes, and may use the model in any way."""
    return _has_own_step(model, mode) and not pure.is_pure(model, mode)


def build_for_batch(model: Trainer, mode: str, batch: Any) -> None:
    """Create the weights, and the metrics' state, so that the step is traced only once."""
    if len(batch) > 3:  # only the user's step knows what these parts are
        return
    x, y, _ = unpack_x_y_sample_weight(batch)
    is_own = has_own_stateful_step(model, mode)
    loss, metrics = model._compile_loss, model._compile_metrics
    is_scored = not is_own and mode != "predict"
    loss = loss if is_scored and loss and not loss.built else None
    metrics = metrics if is_scored and metrics and not metrics.built else None
    needs_weights = model._has_unbuilt_sublayers() or not (model.built or is_own)
    if not (needs_weights or loss or metrics) or not model._can_be_called():
        return
    y_pred = None if needs_weights else model._symbolic_outputs()
    if y_pred is None and model._compiles_steps():
        call = functools.partial(model.__call__, training=mode == "train")
        y_pred = shapes.infer(call, tree.map_structure(_symbolic_like, x))
    elif y_pred is None:
        with Frame():  # which drops its effects
            y_pred = model(x)
    if loss is not None and not _may_rearrange(model, mode, "compute_loss"):
        loss.build(y_pred)
    if metrics is not None and not _may_rearrange(model, mode, "compute_metrics"):
        metrics.build(y, y_pred)


def _may_rearrange(model: Trainer, mode: str, hook: str) -> bool:
    """Whether the user's `hook` may pass on other outputs, so that matching them has to wait.

    A pure step of their own cannot wait, since it is handed the metrics' state.
    """
    return not (traits.method_has(model, hook, Trait.CONVENTIONAL) or _has_own_step(model, mode))


def _symbolic_like(x: Any) -> Any:
    return KerasTensor(x.shape, x.dtype) if hasattr(x, "shape") else x


def ready_optimizer(model: Trainer) -> None:
    """Give the optimizer slots for just the weights that are trainable now."""
    optimizer = model.optimizer
    if optimizer is None:
        if not _has_own_step(model, "train"):
            raise ValueError("The model has no optimizer; pass one to `compile`.")
        return
    may_pick_some = not optimizer.built or len(model._direct_members(Optimizer)) > 1
    if may_pick_some and has_own_stateful_step(model, "train"):
        return
    if variables := model.trainable_variables:
        with model._build_state.lock:
            optimizer._extend(variables)

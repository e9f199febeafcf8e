"""When batches of many lengths may be padded to a few, so that they share compiled steps."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp

from keras_lite import tree
from keras_lite.core import traits
from keras_lite.core.traits import Trait
from keras_lite.data.resident import is_resident
from keras_lite.hostdata.columns import bucket, pad_to_bucket
from keras_lite.layers.call import signature_of_bound

if TYPE_CHECKING:
    from keras_lite.training.trainer import Trainer


def _masks_zeros(layer: Any) -> bool:
    return bool(getattr(layer, "mask_zero", False)) or getattr(layer, "mask_value", None) == 0


def masks_padding(model: Trainer) -> bool:
    """Whether some layer takes zeros for padding."""
    return any(map(_masks_zeros, model._all_layers()))


def _is_sequence(tensor: Any) -> bool:
    return None in tensor.shape[1:]


def _ignores_padding(node: Any) -> bool:
    """Whether more padding is sure to leave what this step computes unchanged."""
    layer, sequences = node.operation, list(filter(_is_sequence, node.input_tensors))
    if not sequences or _masks_zeros(layer):
        return True
    parameters = signature_of_bound(layer.call).parameters
    leading = getattr(layer, "forward_layer", layer)
    is_told = (
        "mask" in parameters
        and len(node.args) == 1
        and len(tree.flatten(node.args)) == len(node.input_tensors)
    )
    is_aware = getattr(layer, "supports_masking", False) or getattr(layer, "_uses_up_mask", False)
    return (
        traits.has(layer, Trait.CONVENTIONAL)
        and all(tensor._keras_mask is not None for tensor in sequences)
        and (is_told if "mask" in parameters else is_aware)
        and not getattr(layer, "_calls_user_code", False)
        and all(map(_is_plain, layer._all_layers()))
        and not hasattr(layer, "_node_graph")
        and not (getattr(leading, "go_backwards", False) and leading.return_sequences)
        and not (hasattr(layer, "layer") and any(map(_keeps_statistics, layer._all_layers())))
        and tree.flatten(getattr(layer, "axis", -1)) in ([-1], [sequences[0].ndim - 1])
    )


def _counts_only_unmasked(model: Trainer) -> bool:
    """Whether the loss and the metrics are sure to pass over masked steps."""
    given = model._compile_arguments or {}
    items = tree.flatten([given.get(name) for name in ("loss", "metrics", "weighted_metrics")])
    return all(
        item is None
        or item in ("accuracy", "acc")
        or (isinstance(item, str) and item is given["loss"])
        or (hasattr(item, "fn") and getattr(item, "reduction", None) == "sum_over_batch_size")
        for item in items
    )


def _is_plain(layer: Any) -> bool:
    """Whether a layer is ours, with no penalty or old file's quirk that may take in padding."""
    is_ours = traits.has(layer, Trait.CONVENTIONAL)
    return is_ours and layer.activity_regularizer is None and not layer._met_quirks & layer._quirks


def _keeps_statistics(layer: Any) -> bool:
    return hasattr(layer, "moving_mean")


def bucketing(model: Trainer, mode: str) -> Callable[[Any], Any] | None:
    """A function that pads a batch to a length bucket, if that provably changes no result."""
    graph = model._node_graph
    if graph is None or len(graph.flat_inputs) != 1 or graph.flat_inputs[0].shape[1:2] != (None,):
        return None
    if not masks_padding(model) or not all(map(_ignores_padding, graph.nodes)):
        return None
    if not traits.has(model, Trait.CONVENTIONAL) or graph.flat_inputs[0].dtype == "string":
        return None
    if not any(map(_is_sequence, graph.flat_outputs)):
        return lambda batch: (tree.map_structure(_padded, batch[0]), *batch[1:])
    if mode == "predict" or len(graph.flat_outputs) != 1 or not _counts_only_unmasked(model):
        return None
    if graph.flat_outputs[0]._keras_mask is None:
        return None
    return lambda batch: tree.map_structure(lambda x: _padded(x) if x.ndim > 1 else x, batch)


def _padded(x: Any) -> Any:
    if not is_resident(x):
        return pad_to_bucket(x)
    return jnp.pad(x, [(0, bucket(n) - n if axis == 1 else 0) for axis, n in enumerate(x.shape)])

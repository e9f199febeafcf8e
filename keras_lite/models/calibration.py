"""Running sample text through a model's blocks, so that GPTQ or AWQ can quantize each in turn."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite import ops, tree
from keras_lite.core.logging import warn
from keras_lite.core.types import Tensor
from keras_lite.layers.forms.form import Form
from keras_lite.layers.forms.layers import Quantizable
from keras_lite.layers.forms.uses import Product, Use
from keras_lite.layers.layer import Layer
from keras_lite.quantizers import calibrated

#: Of a layer's input vectors: their number, and the sums of `x.T @ x` and of `abs(x)`.
Sums = tuple[Any, Any, Any]


class Calibration:
    """The sample sequences of `config`, and the parts of `model` that they pass through."""

    def __init__(self, model: Any, config: Any) -> None:
        structure = config.quantization_layer_structure
        structure = structure or model.get_quantization_layer_structure(config.mode)
        if not isinstance(structure, dict) or not structure.get("sequential_blocks"):
            raise ValueError(
                f"{config.mode.upper()} must know the blocks of '{model.name}'; give the config "
                "`quantization_layer_structure={'pre_block_layers': [...], 'sequential_blocks': "
                "[...]}`, or write the model's `get_quantization_layer_structure`."
            )
        self._config, self._blocks = config, list(structure["sequential_blocks"])
        self._first_layers = list(structure.get("pre_block_layers", ()))
        #: The layers inside the blocks.
        self.layers = {layer for block in self._blocks for layer in block._flatten_layers()}

    def quantize(self, targets: list[Quantizable]) -> None:
        """Quantize `targets`. Each block sees what the quantized ones before it produce."""
        batches, waiting = _batches(self._config), dict.fromkeys(targets)
        for layer in self._first_layers:
            batches = [layer(x) for x in batches]
        for block in self._blocks:
            inside = [layer for layer in block._flatten_layers() if layer in waiting]
            for layer, sums in zip(inside, _observe(block, inside, batches)):
                _quantize(layer, sums, self._config)
                del waiting[layer]
            if not waiting:
                return
            batches = [tree.flatten(block(x))[0] for x in batches]


def _batches(config: Any) -> list[np.ndarray]:
    """`num_samples` windows, evenly spread over all the ids. They overlap if those are few."""
    if config.dataset is None:
        raise ValueError("The config has no `dataset`, which files do not keep; give it one.")
    count, length = config.num_samples, config.sequence_length
    ids = np.concatenate([np.zeros(0, "int32"), *_documents(config, count * length)])
    if not len(ids):
        raise ValueError("`dataset` holds no tokens; give it some text to calibrate on.")
    ids = np.resize(ids, max(len(ids), length))
    starts = np.linspace(0, len(ids) - length, count).astype(int)
    windows, size = ids[starts[:, None] + np.arange(length)], config.calibration_batch_size
    return [windows[i : i + size] for i in range(0, count, size)]


def _documents(config: Any, needed: int) -> Iterator[np.ndarray]:
    """The ids of each item, until there are enough: `dataset` may be endless."""
    tokenize = getattr(config.tokenizer, "tokenize", config.tokenizer)
    for item in [config.dataset] if isinstance(config.dataset, str) else config.dataset:
        if isinstance(item, str) and not callable(tokenize):
            raise ValueError("`dataset` holds strings; give a `tokenizer` that turns one into ids.")
        ids = np.ravel(tokenize(item) if isinstance(item, str) else item)
        if ids.size and ids.dtype.kind not in "iu":
            raise ValueError(
                f"Calibration got {ids.dtype} values for token ids; make `dataset` hold strings or "
                "integers, and `tokenizer` return integers."
            )
        yield ids.astype("int32")
        if (needed := needed - ids.size) <= 0:
            return


def _observe(block: Layer, layers: list[Quantizable], batches: list[Tensor]) -> list[Sums | None]:
    """What each of `layers` multiplies by its kernel while `block` runs."""
    seen: dict[Layer, list[Tensor]] = {}

    class Observed(Form):
        def apply(self, use: Use, x: Tensor) -> Tensor:
            if isinstance(use, Product):
                seen.setdefault(self.layer, []).append(x.reshape(-1, x.shape[-1]))
            return super().apply(use, x)

    @ops.jit
    def run(x: Tensor) -> list[Sums | None]:
        seen.clear()
        block(x)
        return [_sums(seen[layer]) if layer in seen else None for layer in layers]

    for layer in layers:
        layer._float_form = Observed
    totals = run(batches[0])
    for x in batches[1:]:
        totals = jax.tree.map(jnp.add, totals, run(x))
    for layer in layers:
        del layer._float_form
    return totals


def _sums(inputs: list[Tensor]) -> Sums:
    x = jnp.concatenate(inputs).astype("float32")
    return jnp.float32(len(x)), jnp.matmul(x.T, x, precision="highest"), jnp.abs(x).sum(0)


def _quantize(layer: Quantizable, sums: Sums | None, config: Any) -> None:
    if sums is None:
        warn(
            f"No sample reached '{layer.path}' as a plain matrix product, so its weights are "
            "rounded without calibration."
        )
        return layer._quantize(config, type_check=False)
    count, gram, sizes = map(np.asarray, sums)
    if not np.isfinite(gram).all():
        raise ValueError(f"The samples reach '{layer.path}' as NaN or infinity; repair the model.")

    def encode(form: Any, weight: np.ndarray) -> list[Tensor]:
        matrix = weight.reshape(len(gram), -1)
        if config.mode == "gptq":
            return form.values_of(calibrated.gptq(matrix, gram / count, config))
        return form.values_of(calibrated.awq(matrix, gram / count, sizes / count, config))

    layer._quantize(config, type_check=False, encode=encode)

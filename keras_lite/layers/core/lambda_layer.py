"""A function as a layer."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, Self

from keras_lite import tree
from keras_lite.core import masks, serialization
from keras_lite.core.logging import warn
from keras_lite.core.types import Config, Shape
from keras_lite.layers.call import Call
from keras_lite.layers.layer import Layer

_FUNCTIONS = ("function", "output_shape", "mask")
# Keras writes a lambda's parts by name here, and as a list anywhere else.
_PARTS = ("code", "defaults", "closure")


def _is_lambda(value: Any) -> bool:
    return serialization.is_envelope(value) and value["class_name"] == "__lambda__"


class Lambda(Layer):
    """A function without weights as a layer: `function(inputs, **arguments)`.

    A saved `lambda` loads only with `safe_mode=False`. A function that is registered with
    `saving.register_keras_serializable` always does.

    Args:
        function: Computes the output. It also gets `mask` and `training` if it names them.
        output_shape: Needed only if `function` cannot be traced: a shape without the batch axis, or
            a function of the input's shape.
        mask: The output's mask, or a function of the inputs and their mask that returns it.
        arguments: A dict of further keyword arguments for `function`.

    >>> print(layers.Lambda(lambda x: x**2)(np.array([[1.0, 2.0, 3.0]])))
    [[1. 4. 9.]]
    """

    _calls_user_code = True
    _untracked = Layer._untracked | {"function", "arguments", "output_shape"}

    def __init__(
        self,
        function: Callable[..., Any],
        output_shape: Any = None,
        mask: Any = None,
        arguments: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not callable(function):
            raise ValueError(f"`function` is {function!r}; pass something callable.")
        self.function, self.arguments = function, arguments or {}
        self.output_shape, self.mask = output_shape, mask
        self.supports_masking = mask is not None
        self._wanted = {"mask", "training"} & set(inspect.signature(function).parameters)
        if output_shape is not None:
            self.compute_output_shape = self._declared_shape  # type: ignore[method-assign,assignment]

    def call(self, inputs: Any, mask: Any = None, training: bool | None = None) -> Any:
        offered = {"mask": mask, "training": training}
        return self.function(inputs, **{**{n: offered[n] for n in self._wanted}, **self.arguments})

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return self.mask(inputs, mask) if callable(self.mask) else self.mask

    def _warn_if_lost(self, call: Call, outputs: list[Any]) -> None:
        if self.mask is None and "mask" not in self._wanted and masks.masks_of(outputs) is None:
            warn(
                f"Layer '{self.name}' drops its input's mask, so padding is treated as data; give "
                "its function a `mask` parameter, or the layer `mask=lambda x, mask: mask`."
            )

    def _declared_shape(self, input_shape: Shape) -> Shape:
        if callable(self.output_shape):
            return self.output_shape(input_shape)
        batch = tree.flatten(input_shape)[0]
        return tree.map_shape_structure(lambda shape: (batch, *shape), self.output_shape)

    def get_config(self) -> Config:
        config = super().get_config()
        for name in _FUNCTIONS:
            if config.get(name) is None:
                config.pop(name, None)
            elif _is_lambda(config[name]):
                config[name]["config"] = dict(zip(_PARTS, config[name]["config"]["value"]))
        return config

    @classmethod
    def from_config(
        cls,
        config: Config,
        custom_objects: dict[str, Any] | None = None,
        safe_mode: bool | None = None,
    ) -> Self:
        config = dict(config)
        for name in _FUNCTIONS:
            saved: Any = config.get(name)
            if _is_lambda(saved) and "code" in saved["config"]:
                parts = [saved["config"].get(part) for part in _PARTS]
                config[name] = {**saved, "config": {"value": parts}}
        is_safe = safe_mode is not False
        return cls(**serialization.deserialize_keras_object(config, custom_objects, is_safe))

"""The arguments of one call of a layer, matched to the parameters of its `call` method."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from keras_lite import tree
from keras_lite.core import masks, shapes
from keras_lite.core.arguments import BadArgument
from keras_lite.core.configurable import signature_of
from keras_lite.core.types import Shape


def _is_tensor_like(x: Any) -> bool:
    return hasattr(x, "shape") and hasattr(x, "dtype")


def _holds_tensors(value: Any) -> bool:
    leaves = [x for x in tree.flatten(value) if x is not None]
    return bool(leaves) and all(map(_is_tensor_like, leaves))


def shapes_of(structure: Any) -> Shape:
    """The shapes of the tensors in `structure`, with `None` for unknown sizes and for the rest."""
    return tree.map_structure(
        lambda x: shapes.known(x.shape) if _is_tensor_like(x) else None, structure
    )


def signature_of_bound(method: Callable[..., Any]) -> inspect.Signature:
    """The signature of `method`, from a cache unless the user put a function on the instance."""
    return signature_of(method.__func__) if inspect.ismethod(method) else inspect.signature(method)


def required_count(method: Callable[..., Any]) -> int:
    """The number of positional arguments that a call of `method` needs, `training` aside."""
    parameters = [p for p in signature_of_bound(method).parameters.values() if p.name != "training"]
    return sum(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in parameters)


def _lacks_training(parameters: Mapping[str, inspect.Parameter], count: int) -> bool:
    """Whether `training` has no default, and is not among the first `count` arguments."""
    training = parameters.get("training")
    if training is None or training.default is not training.empty:
        return False
    return training.kind is training.KEYWORD_ONLY or list(parameters).index("training") >= count


class Call:
    """Knows which arguments are tensors, and supplies `training` and masks where wanted."""

    def __init__(self, layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        signature = signature_of_bound(layer.call)
        self.parameters = signature.parameters
        self.args, self.kwargs = args, dict(kwargs)
        takes_any = any(p.kind is p.VAR_KEYWORD for p in self.parameters.values())
        # Any layer accepts `training`, for the sake of the layers inside it.
        if "training" not in self.parameters and not takes_any:
            self.kwargs.pop("training", None)
        elif _lacks_training(self.parameters, len(args)):
            self.kwargs.setdefault("training", None)  # `supply` gives it the mode, as in Keras 2
        try:
            self.given = dict(signature.bind(*args, **self.kwargs).arguments)
        except TypeError as error:
            raise BadArgument(
                f"Layer '{layer.name}' cannot be called like this ({error}); its `call` takes "
                f"({', '.join(self.parameters)})."
            ) from None
        self.training = self.given.get("training", kwargs.get("training"))
        self.first = args[0] if args else next(iter(self.kwargs.values()), None)

    @functools.cached_property
    def tensors(self) -> dict[str, Any]:
        """The arguments that are tensors or nests of tensors, by name, apart from masks."""
        return {
            name: value
            for name, value in self.given.items()
            if name not in ("mask", "training") and not name.endswith("_mask")
            if self.parameters[name].kind is not inspect.Parameter.VAR_KEYWORD
            if _holds_tensors(value)
        }

    def shapes(self) -> dict[str, Shape]:
        """The shapes of the tensor arguments, under the names that `build` may use for them."""
        found = {f"{name}_shape": shapes_of(value) for name, value in self.tensors.items()}
        for name, parameter in self.parameters.items():
            key = f"{name}_shape"
            if parameter.kind is parameter.VAR_POSITIONAL and len(found.get(key, ())) == 1:
                found[key] = found[key][0]
        return found

    def mask_shapes(self) -> dict[str, Shape]:
        """Likewise for the masks, which only a `build` that names them is told of."""
        found = {name: x for name, x in self.given.items() if name.endswith("mask")}
        return {f"{name}_shape": shapes_of(x) for name, x in found.items() if _holds_tensors(x)}

    def supply(self, name: str, value: Any) -> None:
        """Pass `value` for `name`, if `call` has that parameter and the caller gave it nothing."""
        if name not in self.parameters or value is None or self.given.get(name) is not None:
            return
        position = list(self.parameters).index(name)
        is_keyword = self.parameters[name].kind is inspect.Parameter.KEYWORD_ONLY
        if position < len(self.args) and not is_keyword:
            self.args = (*self.args[:position], value, *self.args[position + 1 :])
        else:
            self.kwargs[name] = value
        self.given[name] = value

    def default_training(self) -> bool | None:
        """The default of `call`'s own `training` parameter."""
        parameter = self.parameters.get("training")
        return parameter.default if parameter and isinstance(parameter.default, bool) else None

    def supply_masks(self) -> Any:
        """Pass the tensors' masks as `mask` or `<name>_mask`; return the first input's mask."""
        if len(self.tensors) == 1:
            self.supply("mask", masks.masks_of(next(iter(self.tensors.values()))))
        else:
            for name, value in self.tensors.items():
                self.supply(f"{name}_mask", masks.masks_of(value))
        given = self.given.get("mask")
        return masks.masks_of(self.first) if given is None else given

"""What a layer requires of its inputs."""

from __future__ import annotations

from typing import Any

from keras_lite import tree
from keras_lite.core import dtypes, shapes
from keras_lite.core.configurable import Configurable
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import DType, Shape


@declares(Trait.ALL)
class InputSpec(Configurable):
    """What a layer requires of an input. Set it as the layer's `input_spec` to check each call.

    A layer with several inputs takes a list of them. `None` allows anything, for an argument and
    for a size.

    Args:
        dtype: The type that the input must have.
        shape: Its shape, with the batch axis.
        ndim: Its number of axes.
        max_ndim, min_ndim: Bounds on that number.
        axes: A dict from an axis to its size, such as `{-1: 8}`.
        allow_last_axis_squeeze: Whether to accept another number of axes, and compare only those
            that both shapes have.
        name: The input's key, if the inputs come as a dict.
        optional: Whether the input may be `None`.
    """

    # Not worth a look before each step: `build` makes a new spec, and no result depends on it.
    _unwatched = frozenset({"axes"})

    def __init__(
        self,
        dtype: DType = None,
        shape: Shape = None,
        ndim: int | None = None,
        max_ndim: int | None = None,
        min_ndim: int | None = None,
        axes: dict[int, int | None] | None = None,
        allow_last_axis_squeeze: bool = False,
        name: str | None = None,
        optional: bool = False,
    ) -> None:
        self.dtype = None if dtype is None else dtypes.standardize_dtype(dtype)
        self.shape = None if shape is None else tuple(shape)
        self.ndim = ndim if shape is None else len(shape)
        self.max_ndim, self.min_ndim = max_ndim, min_ndim
        self.axes = {int(axis): size for axis, size in (axes or {}).items()}
        self.allow_last_axis_squeeze = allow_last_axis_squeeze
        self.name, self.optional = name, optional

    _config_omit = ("allow_last_axis_squeeze", "name")

    def _unmet(self, x: Any) -> str | None:
        """The first requirement that `x` fails, in words."""
        shape, wanted = shapes.known(x.shape), self.shape
        rank = len(shape)
        if self.dtype is not None and dtypes.standardize_dtype(x.dtype) != self.dtype:
            return f"dtype {self.dtype}"
        if wanted is not None and not _fits(shape, wanted, self.allow_last_axis_squeeze):
            return f"shape {wanted}"
        if self.ndim not in (None, rank) and not self.allow_last_axis_squeeze:
            return f"{self.ndim} axes"
        if self.max_ndim is not None and rank > self.max_ndim:
            return f"at most {self.max_ndim} axes"
        if self.min_ndim is not None and rank < self.min_ndim:
            return f"at least {self.min_ndim} axes"
        for axis, size in self.axes.items():
            if size is not None and (not -rank <= axis < rank or shape[axis] not in (size, None)):
                return f"size {size} on axis {axis}"
        return None

    def __repr__(self) -> str:
        given = [f"{k}={v}" for k, v in self.get_config().items() if v not in (None, False, {})]
        return f"InputSpec({', '.join(given)})"


def _fits(shape: Shape, wanted: Shape, is_loose: bool) -> bool:
    """As in Keras, a loose fit compares only the axes that both shapes have."""
    is_alike = all(None in sizes or sizes[0] == sizes[1] for sizes in zip(shape, wanted))
    return is_alike and (is_loose or len(shape) == len(wanted))


def check_inputs(input_spec: Any, inputs: Any, layer_name: str) -> None:
    """Raise a ValueError unless `inputs` meet `input_spec`, one InputSpec or a nest of them."""
    specs = tree.flatten(input_spec)
    if isinstance(inputs, dict) and all(spec and spec.name in inputs for spec in specs):
        inputs = [inputs[spec.name] for spec in specs]
    values = tree.flatten(inputs)
    if len(values) != len(specs):
        raise ValueError(
            f"Layer '{layer_name}' takes {len(specs)} input(s) but got {len(values)}; "
            "pass one array for each."
        )
    for position, (spec, x) in enumerate(zip(specs, values)):
        if spec is None or (x is None and spec.optional):
            continue
        if not hasattr(x, "shape"):
            raise ValueError(f"Layer '{layer_name}' got a {type(x).__name__}; pass an array.")
        if requirement := spec._unmet(x):
            which = f" as input {spec.name or position!r}" if len(specs) > 1 else ""
            raise ValueError(
                f"Layer '{layer_name}' expects {requirement}{which} but got shape "
                f"{shapes.known(x.shape)} and dtype {x.dtype}; change the input to match."
            )

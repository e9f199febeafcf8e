"""The base of metrics, and the sums and means that most of them are."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp

from keras_lite import dtype_policies, initializers
from keras_lite.core import checks, dtypes, masks, naming, registry, settings
from keras_lite.core.configurable import Configurable
from keras_lite.core.context import context
from keras_lite.core.frames import StatelessScope, paired
from keras_lite.core.tensors import to_tensor
from keras_lite.core.tracking import Tracked
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Config, DType, Identifier, Shape, Tensor
from keras_lite.core.variable import Variable
from keras_lite.losses import pairing
from keras_lite.losses.activation_check import formula_of, takes_logits
from keras_lite.losses.loss import Loss, call_paired, takes_class_numbers
from keras_lite.metrics import inputs

__all__ = ["Mean", "MeanMetricWrapper", "Metric", "Sum"]


@declares(Trait.ALL, family=True)
class Metric(Configurable, Tracked):
    """The base of metrics: scores that add up over batches, and are reported but not trained on.

    Pass one in the `metrics` of `compile`, or use it by hand: `update_state` takes a batch,
    `result` gives the score of all batches so far, and `reset_state` starts afresh. Calling the
    metric does the first two. Most take `(y_true, y_pred, sample_weight=None)`: the targets, the
    predictions and a factor for each sample.

    A subclass adds variables, and writes `update_state` and `result`.

    Args:
        dtype: The metric's dtype, by default `config.floatx()`. Built-in metrics add up in at least
            float32.
        name: The key of its result in the logs and in the history.

    >>> class WorstError(keras.Metric):
    ...     def __init__(self, name="worst_error"):
    ...         super().__init__(name=name)
    ...         self.worst = self.add_weight(name="worst")
    ...     def update_state(self, y_true, y_pred, sample_weight=None):
    ...         self.worst.assign(ops.maximum(self.worst, ops.max(ops.abs(y_true - y_pred))))
    ...     def result(self):
    ...         return self.worst.value
    >>> float(WorstError()(np.zeros(3), np.array([1.0, -4.0, 2.0])))
    4.0
    """

    _is_metric = True
    #: "up" if higher is better, "down" if lower is.
    _direction: str | None = None

    def __init__(self, dtype: DType = None, name: str | None = None) -> None:
        self.name = name or naming.auto_name(type(self).__name__)
        self._dtype = dtype_policies.get(dtype or settings.floatx()).compute_dtype

    @property
    def dtype(self) -> str:
        """The dtype that was asked for. Built-in metrics add up in at least float32."""
        return self._dtype

    @property
    def _state_dtype(self) -> str:
        """What built-in metrics add up in. Integers would overflow, and 16 bits stop counting."""
        return "float64" if self.dtype.endswith("64") else "float32"

    @property
    def _takes_probabilities(self) -> bool:
        """Whether the result would be wrong for logits."""
        return False

    @property
    def variables(self) -> list[Variable]:
        """The state, with that of the metrics kept as attributes."""
        return [
            v for metric in self._nested_members(Metric) for v in metric._direct_members(Variable)
        ]

    def add_variable(
        self,
        shape: Shape,
        initializer: Identifier,
        dtype: DType = None,
        aggregation: str = "sum",
        name: str | None = None,
    ) -> Variable:
        """Create a variable that is part of the state, and that `reset_state` sets to zero.

        Args:
            shape, dtype: Its shape, and its dtype, by default the global floating one.
            initializer: An initializer, or its name, that gives the starting value. `None` is
                zeros.
            aggregation: As in `Variable`.
            name: The last part of its path.
        """
        fill = initializers.get("zeros" if initializer is None else initializer)
        with context.using(path=self.name.replace("/", ">")):
            variable = Variable(fill, shape, dtype, False, False, aggregation, name=name)
        return self._keep_member(variable)

    def add_weight(
        self,
        shape: Shape = (),
        initializer: Identifier = None,
        dtype: DType = None,
        name: str | None = None,
    ) -> Variable:
        """`add_variable` with defaults, which make a scalar that starts at zero.

        `shape`, `initializer`, `dtype` and `name` mean the same there.
        """
        return self.add_variable(shape, initializer, dtype, name=name)

    def _counter(self, name: str, shape: Shape = ()) -> Variable:
        return self.add_variable(shape, "zeros", self._state_dtype, name=name)

    def update_state(self, *args: Any, **kwargs: Any) -> None:
        """Take a batch into account."""
        raise NotImplementedError(f"{type(self).__name__} has no `update_state` method; write one.")

    def result(self) -> Any:
        """The value so far: a tensor, or a dict of them."""
        raise NotImplementedError(f"{type(self).__name__} has no `result` method; write one.")

    def reset_state(self) -> None:
        """Set the state to zero."""
        for variable in self.variables:
            variable.assign(variable._zeros)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self.update_state(*args, **kwargs)
        return self.result()

    def stateless_update_state(
        self, metric_variables: Sequence[Tensor], *args: Any, **kwargs: Any
    ) -> list[Tensor]:
        """`update_state` as a pure function, which returns the new values of `variables`.

        `metric_variables` holds their old values, and the other arguments go to `update_state`.
        """
        with StatelessScope(paired(self.variables, metric_variables, "metric_variables")):
            self.update_state(*args, **kwargs)
            return [variable.value for variable in self.variables]

    def stateless_result(self, metric_variables: Sequence[Tensor]) -> Any:
        """`result` as a pure function of `metric_variables`, a value for each of `variables`."""
        with StatelessScope(paired(self.variables, metric_variables, "metric_variables")):
            result = self.result()
            return result.value if isinstance(result, Variable) else result

    def stateless_reset_state(self) -> list[Tensor]:
        """The values that `reset_state` would give to `variables`."""
        with StatelessScope():
            self.reset_state()
            return [variable.value for variable in self.variables]

    def _base_config(self) -> Config:
        return {"name": self.name, "dtype": self.dtype}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} name={self.name}>"


def _weigh(values: Tensor, weight: Tensor | None, dtype: str) -> tuple[Tensor, Any]:
    """The weighted values, and their weights (`None` for all ones)."""
    values = to_tensor(values, dtype)
    if weight is None:
        return values, None
    if values.ndim == 0:
        values = jnp.broadcast_to(values, weight.shape)
    weight = pairing.spread(weight, values.shape) if weight.ndim else weight
    return pairing.weighted(values, weight), weight


class Sum(Metric):
    """`sum(values * sample_weight)` over all calls of `update_state(values, sample_weight)`."""

    def __init__(self, name: str = "sum", dtype: DType = None) -> None:
        super().__init__(dtype, name)
        self.total = self._counter("total")

    @property
    def _state_dtype(self) -> str:
        return self.dtype if dtypes.is_int_dtype(self.dtype) else super()._state_dtype

    def update_state(self, values: Tensor, sample_weight: Tensor | None = None) -> None:
        weight = pairing.combined(sample_weight, masks.get_mask(values), dtype=self._state_dtype)
        self.total.assign_add(jnp.sum(_weigh(values, weight, self._state_dtype)[0]))

    def result(self) -> Tensor:
        return self.total.value


class Mean(Metric):
    """The running mean `sum(values * sample_weight) / sum(sample_weight)`.

    It takes `update_state(values, sample_weight=None)`, and suits tracking a loss in a step of your
    own. Each sample counts once, however many values it has. Under a mask, each step does.

    >>> mean = Mean()
    >>> mean.update_state(np.array([2.0, 4.0]))
    >>> mean.update_state(9.0)
    >>> float(mean.result())
    5.0
    """

    def __init__(self, name: str | None = "mean", dtype: DType = None) -> None:
        super().__init__(dtype, name)
        self.total, self.count = self._counter("total"), self._counter("count")

    def update_state(self, values: Tensor, sample_weight: Tensor | None = None) -> None:
        self._take(values, sample_weight, masks.get_mask(values))

    def _take(self, values: Tensor, sample_weight: Tensor | None, mask: Tensor | None) -> None:
        weight = pairing.combined(sample_weight, mask, dtype=self._state_dtype)
        values, weight = _weigh(values, weight, self._state_dtype)
        if weight is not None and weight.ndim == 0:  # one weight for the batch as a whole
            values = jnp.mean(values)
        summed = 1 if mask is None else mask.ndim

        def total(x: Tensor) -> Tensor:
            return jnp.sum(jnp.mean(x, tuple(range(summed, x.ndim))) if x.ndim > summed else x)

        self.total.assign_add(total(values))
        self.count.assign_add((*values.shape, 1)[0] if weight is None else total(weight))

    def result(self) -> Tensor:
        return pairing.ratio(self.total.value, self.count.value)


class MeanMetricWrapper(Mean):
    """A function as a metric: the running mean of `fn(y_true, y_pred, **kwargs)`.

    Args:
        fn: A function of the targets and the predictions that gives a value per sample.
        from_logits: Whether `y_pred` holds raw scores, from a last layer without a sigmoid or a
            softmax, in place of probabilities.
        label_smoothing: The share of each target that is spread evenly over the classes.
        axis: The axis along which each sample's values lie.
        k: How many of the highest scores count as a hit.
        **kwargs: Further arguments for `fn`.
    """

    def __init__(
        self, fn: Callable[..., Any], name: str | None = None, dtype: DType = None, **kwargs: Any
    ) -> None:
        super().__init__(name, dtype)
        self._fn, self._options = fn, tuple(kwargs)
        vars(self).update(kwargs)
        if isinstance(fn, Loss) or fn is registry.builtin(
            getattr(fn, "__name__", ""), "keras.losses"
        ):
            self._direction = "down"

    @property
    def fn(self) -> Callable[..., Any]:
        """The function that is averaged."""
        return self._fn

    @property
    def _takes_probabilities(self) -> bool:
        if formula_of(self) == "binary_accuracy":
            return 0 < getattr(self, "threshold", 0.5) < 1
        return bool(formula_of(self)) and takes_logits(self) is False

    @property
    def _compares_ids(self) -> bool:
        """Whether the predictions are ids, which a cast to float may round."""
        return False

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Tensor | None = None) -> None:
        mask, dtype = masks.get_mask(y_pred), None if self._compares_ids else self._state_dtype
        y_true = pairing.converted(y_true, None if takes_class_numbers(self._fn) else dtype)
        y_pred = pairing.converted(y_pred, dtype)
        options = {key: getattr(self, key) for key in self._options}
        with checks.only_where(pairing.counted(sample_weight, mask), self):
            if takes_logits(self):
                inputs.expect_logits(y_pred)
            elif self._takes_probabilities:
                inputs.expect_probabilities(y_pred)
            values = call_paired(self._fn, y_true, y_pred, **options)
            # A Loss has left the masked steps out already.
            is_reduced = isinstance(self._fn, Loss) and jnp.ndim(values) == 0
            mask = None if is_reduced else pairing.mask_for(values, mask, self._fn)
        self._take(values, sample_weight, mask)

    def _base_config(self) -> Config:
        options = {key: getattr(self, key) for key in self._options if key not in self._config_omit}
        return {**super()._base_config(), **options}

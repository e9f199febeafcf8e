"""What a model does with one batch. Subclasses override these methods."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from keras_lite import ops
from keras_lite.callbacks.reporting import flat_logs
from keras_lite.core import seeds, traits
from keras_lite.core.frames import Frame, StatelessScope, paired
from keras_lite.core.logging import warn
from keras_lite.core.tensors import to_tensor
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Tensor
from keras_lite.core.variable import Variable
from keras_lite.data.batches import unpack_x_y_sample_weight
from keras_lite.layers.call import signature_of_bound
from keras_lite.layers.layer import Layer
from keras_lite.training.objectives import CompiledLoss, CompiledMetrics, batch_size_of

_NO_DATA: Any = object()
_Values = Iterable[Tensor]


def _acts_in_training(layer: Layer) -> bool:
    """Whether a built-in layer draws noise or gathers statistics while training."""
    strengths = ("rate", "dropout", "recurrent_dropout", "stddev", "factor", "momentum")
    return traits.has(layer, Trait.CONVENTIONAL) and any(
        vars(layer).get(name) for name in strengths
    )


@declares(Trait.ALL)
class Steps(Layer):
    """Each step has two forms: `step(data)` updates Variables, and `step(state, data)` is pure."""

    optimizer: Any = None
    _loss_tracker: Any = None
    _compile_loss: CompiledLoss | None = None
    _compile_metrics: CompiledMetrics | None = None

    @property
    def metrics(self) -> list[Any]:
        """The loss tracker, the compiled metrics, and those kept as attributes."""
        per_output = self._compile_loss.metrics if self._compile_loss else []
        compiled = [self._loss_tracker, self._compile_metrics, *per_output]
        return list(dict.fromkeys([m for m in compiled if m is not None] + super().metrics))

    @property
    def metrics_names(self) -> list[str]:
        """The name of each value that `evaluate` returns."""
        with Frame():
            return self._in_metric_order(
                dict.fromkeys(self._last_names or self.get_metrics_result())
            )

    _last_names: tuple[str, ...] = ()

    def _in_metric_order(self, logs: dict[str, Any]) -> list[str]:
        """The loss, the outputs' losses, the compiled metrics, and then the rest."""
        inner = self._compile_metrics
        names = [metric.name for metric in self.metrics if metric is not inner]
        per_output = len(self._compile_loss.metrics) if self._compile_loss else 0
        names[1 + per_output : 1 + per_output] = inner.names() if inner else []
        return [name for name in dict.fromkeys([*names, *logs]) if name in logs]

    def reset_metrics(self) -> None:
        """Set every metric back to its starting state."""
        for metric in self.metrics:
            metric.reset_state()

    def get_metrics_result(self) -> dict[str, Tensor]:
        """The current result of every metric, by name."""
        return flat_logs({metric.name: metric.result() for metric in self.metrics})

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        """The compiled losses plus `losses`. Overrides may use `x` and `training`."""
        terms = [to_tensor(loss, "float").sum() for loss in self.losses]
        compiled = self._compile_loss(y, y_pred, sample_weight) if self._compile_loss else None
        terms = terms if compiled is None else [compiled, *terms]
        if not terms:
            raise ValueError(
                "The model has no loss; pass `loss=` to `compile`, or use `add_loss` in a layer."
            )
        return sum(terms[1:], terms[0])

    def compute_metrics(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None
    ) -> dict[str, Tensor]:
        """Update the compiled metrics, and return the results of all metrics."""
        if self._compile_metrics is not None:
            self._compile_metrics.update_state(y, y_pred, sample_weight)
        return self.get_metrics_result()

    def _forward_pass(self, x: Any, training: bool) -> Any:
        """As in Keras, a step tells the model its mode only if `call` has a parameter for it."""
        if (
            traits.method_has(self, "call", Trait.CONVENTIONAL)
            or "training" in signature_of_bound(self.call).parameters
        ):
            return self(x, training=training)
        if training and (idle := next(filter(_acts_in_training, self._flatten_layers()), None)):
            warn(
                f"Layer '{idle.name}' is not put in training mode, because {type(self).__name__}"
                ".call has no `training` parameter; add `training=None` to it."
            )
        return self(x)

    def _loss_of(self, x: Any, y: Any, y_pred: Any, sample_weight: Any, training: bool) -> Tensor:
        takes_training = "training" in signature_of_bound(self.compute_loss).parameters
        extra = {"training": training} if takes_training else {}
        return self.compute_loss(x=x, y=y, y_pred=y_pred, sample_weight=sample_weight, **extra)

    def _tracked_logs(
        self, loss: Tensor, x: Any, y: Any, y_pred: Any, weight: Any
    ) -> dict[str, Tensor]:
        self._loss_tracker.update_state(loss, sample_weight=batch_size_of(x))
        return self.compute_metrics(x, y, y_pred, weight)

    def train_step(self, state: Any, data: Any = _NO_DATA) -> Any:
        """Train on one batch and return the logs. It takes `(data)` or `(state, data)`."""
        if data is not _NO_DATA:
            return self._purely("train", Steps.train_step, state, data)
        x, y, weight = unpack_x_y_sample_weight(state)

        def scaled_loss(_: Any) -> Any:
            y_pred = self._forward_pass(x, training=True)
            loss = self._loss_of(x, y, y_pred, weight, training=True)
            return self.optimizer.scale_loss(loss).sum(), (loss, y_pred)

        variables = self.trainable_variables
        (_, (loss, y_pred)), grads = ops.value_and_grad(scaled_loss, has_aux=True)(variables)
        if variables:
            self.optimizer.apply(grads, variables)
        else:
            warn("The model has no trainable weights, so `fit` changes nothing; unfreeze a layer.")
        return self._tracked_logs(loss, x, y, y_pred, weight)

    def test_step(self, state: Any, data: Any = _NO_DATA) -> Any:
        """Evaluate one batch and return the logs. It takes `(data)` or `(state, data)`."""
        if data is not _NO_DATA:
            return self._purely("test", Steps.test_step, state, data)
        x, y, weight = unpack_x_y_sample_weight(state)
        y_pred = self._forward_pass(x, training=False)
        return self._tracked_logs(self._loss_of(x, y, y_pred, weight, False), x, y, y_pred, weight)

    def predict_step(self, state: Any, data: Any = _NO_DATA) -> Any:
        """The outputs for one batch: `predict_step(data)`, or `predict_step(state, data)`."""
        if data is not _NO_DATA:
            outputs, state = self._purely("predict", Steps.predict_step, state, data)
            return outputs, state[1]
        return self._forward_pass(unpack_x_y_sample_weight(state)[0], training=False)

    # The pure forms

    def _step_state(self, mode: str) -> list[list[Variable]]:
        groups = [self.trainable_variables, self.non_trainable_variables]
        if mode == "train":
            groups.append(self.optimizer.variables if self.optimizer else [])
        return groups if mode == "predict" else [*groups, self.metrics_variables]

    def _in_scope(
        self, groups: list[list[Variable]], values: Iterable[_Values], action: Callable[[], Any]
    ) -> tuple[Any, tuple[list[Tensor], ...]]:
        pairs = [p for group, given in zip(groups, values) for p in paired(group, given, "state")]
        with StatelessScope(pairs) as scope:
            result = action()
        seeds.pass_on_global_state(scope)
        return result, tuple([scope.get_current_value(v) for v in group] for group in groups)

    def _purely(self, mode: str, step: Callable[..., Any], state: Any, data: Any) -> Any:
        return self._in_scope(self._step_state(mode), state, lambda: step(self, data))

    def _has_pure_step(self, mode: str) -> bool:
        """Whether the user wrote this step in the `(state, data)` form."""
        parameters = signature_of_bound(getattr(self, f"{mode}_step")).parameters.values()
        return sum(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in parameters) == 2

    def _dispatch_step(self, mode: str, data: Any) -> Any:
        """Run a step of either form, updating the Variables."""
        step = getattr(self, f"{mode}_step")
        if not self._has_pure_step(mode):
            return step(data)
        groups = self._step_state(mode)
        before = tuple([variable._read() for variable in group] for group in groups)
        with Frame() as frame:  # only the state that it returns counts
            result, after = step(before, data)
        seeds.pass_on_global_state(frame)
        after = (before[0], after) if mode == "predict" else after
        for group, old, new in zip(groups, before, after, strict=True):
            for (variable, value), previous in zip(paired(group, new, "The returned state"), old):
                if value is not previous:
                    variable.assign(value)
        return result

    def stateless_compute_loss(
        self,
        trainable_variables: _Values,
        non_trainable_variables: _Values,
        metrics_variables: _Values,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        """`compute_loss` with the given values; returns the loss and the three updated lists."""
        values = (trainable_variables, non_trainable_variables, metrics_variables)
        return self._in_scope(
            self._step_state("test"),
            values,
            lambda: self._loss_of(x, y, y_pred, sample_weight, training),
        )

    def compute_loss_and_updates(
        self,
        trainable_variables: _Values,
        non_trainable_variables: _Values,
        metrics_variables: _Values,
        x: Any,
        y: Any,
        sample_weight: Any,
        training: bool = False,
        optimizer_variables: _Values | None = None,
    ) -> Any:
        """The forward pass and the loss as a pure function, for `jax.value_and_grad`.

        Returns `(scaled loss, (loss, y_pred, non_trainable_variables, metrics_variables))`.
        """
        groups = self._step_state("test")
        values = [trainable_variables, non_trainable_variables, metrics_variables]
        if optimizer_variables is not None:
            groups, values = [*groups, self.optimizer.variables], [*values, optimizer_variables]

        def forward() -> Any:
            y_pred = self._forward_pass(x, training)
            loss = self._loss_of(x, y, y_pred, sample_weight, training)
            is_scaled = training and self.optimizer is not None
            return self.optimizer.scale_loss(loss) if is_scaled else loss, loss, y_pred

        (scaled, loss, y_pred), after = self._in_scope(groups, values, forward)
        return scaled, (loss, y_pred, after[1], after[2])

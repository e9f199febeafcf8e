"""`compile`, and getting a model ready to run on some data."""

from __future__ import annotations

import functools
from typing import Any

from keras_lite import metrics as metric_classes
from keras_lite import optimizers, tree
from keras_lite.core import seeds, serialization, shapes, traits
from keras_lite.core.arguments import one_of, positive_int
from keras_lite.core.context import context
from keras_lite.core.frames import Frame
from keras_lite.core.logging import warn
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Config, Identifier
from keras_lite.core.variable import Variable
from keras_lite.data.batches import unpack_x_y_sample_weight
from keras_lite.training.objectives import CompiledLoss, CompiledMetrics
from keras_lite.training.runner import Runner
from keras_lite.training.steps import Steps


@declares(Trait.ALL)
class Compilable(Steps):
    """A model's training settings, and the compiled steps that follow from them."""

    _untracked = Steps._untracked | {
        *("loss", "history", "stop_training", "stop_evaluating", "stop_predicting"),
        *("_loss_tracker", "_compile_loss", "_compile_metrics", "_compile_arguments"),
        *("_current_fit", "_last_names"),
    }
    compiled = False
    loss: Any = None
    run_eagerly = False
    steps_per_execution = 1
    _jit_compile: bool | str = "auto"
    _compile_arguments: Config | None = None

    def compile(
        self,
        optimizer: Identifier = "rmsprop",
        loss: Any = None,
        loss_weights: Any = None,
        metrics: Any = None,
        weighted_metrics: Any = None,
        run_eagerly: bool = False,
        steps_per_execution: int = 1,
        jit_compile: bool | str = "auto",
        auto_scale_loss: bool = True,
    ) -> None:
        """Choose how the model is trained.

        With several outputs, `loss`, `loss_weights` and the metrics are lists, dicts by output
        name, or nested like the outputs. Only `weighted_metrics` get the sample weights.
        `run_eagerly=True` or `jit_compile=False` runs steps op by op, for debugging.
        `steps_per_execution` steps are dispatched between two calls of the batch callbacks.
        Under "mixed_float16" the loss is scaled, unless `auto_scale_loss` is off.
        """
        names = getattr(self, "output_names", None)
        compiled_loss = None if loss is None else CompiledLoss(loss, loss_weights, names)
        if loss is None and loss_weights is not None:
            raise ValueError("`loss_weights` needs a `loss`; pass one, or leave the weights out.")
        has_metrics = metrics or weighted_metrics
        compiled_metrics = (
            CompiledMetrics(metrics, weighted_metrics, names, loss) if has_metrics else None
        )
        optimizer = optimizers.get(optimizer)
        is_scaled = optimizer is None or isinstance(optimizer, optimizers.LossScaleOptimizer)
        if auto_scale_loss and self.dtype_policy.name == "mixed_float16" and not is_scaled:
            optimizer = optimizers.LossScaleOptimizer(optimizer, name="loss_scale_optimizer")
        one_of("jit_compile", jit_compile, ("auto", True, False))
        self.steps_per_execution = positive_int("steps_per_execution", steps_per_execution)
        self.optimizer, self.loss = optimizer, loss
        self.run_eagerly, self.jit_compile = run_eagerly, jit_compile
        self._compile_loss, self._compile_metrics = compiled_loss, compiled_metrics
        with context.using(path=""):
            self._loss_tracker = metric_classes.Mean(name="loss")
        self._compile_arguments = {
            "loss": loss,
            "loss_weights": loss_weights,
            "metrics": metrics,
            "weighted_metrics": weighted_metrics,
        }
        self.compiled, self._last_names = True, ()
        self._forget_compiled()

    @property
    def jit_compile(self) -> bool:
        """Whether steps are compiled. "auto" compiles unless a layer has `supports_jit` off."""
        if self._jit_compile == "auto":
            layers = self._flatten_layers()
            return not self.run_eagerly and all(x.supports_jit or x._runs_on_host for x in layers)
        return bool(self._jit_compile)

    @jit_compile.setter
    def jit_compile(self, value: bool | str) -> None:
        self._jit_compile = value

    def get_compile_config(self) -> Config:
        """The arguments of `compile`, as JSON-ready data; empty if it has not been called."""
        if self._compile_arguments is None:
            return {}
        arguments = {"optimizer": self.optimizer, **self._compile_arguments}
        for name in ("run_eagerly", "steps_per_execution", "jit_compile"):
            arguments[name] = getattr(self, name)
        return serialization.serialize_keras_object(arguments)

    def compile_from_config(self, config: Config) -> None:
        """Call `compile` with what `get_compile_config` returned."""
        if not traits.method_has(type(self), "compile", Trait.DERIVED_CONFIG):
            warn(
                f"{type(self).__name__} has its own `compile`, so it is loaded uncompiled; call "
                "`compile`, or write `get_compile_config` and `compile_from_config`."
            )
            return
        self.compile(**serialization.deserialize(config))
        if self.built and self.optimizer is not None:
            self.optimizer._extend(self.trainable_variables)

    def make_train_function(self, force: bool = False) -> None:
        """With `force`, trace the step anew, so that it follows changed Python attributes."""
        if force:
            self._forget_compiled()

    make_test_function = make_predict_function = make_train_function

    def state_sync(self) -> None:
        """Nothing to do here: the Variables always hold the current values, also during `fit`."""

    jax_state_sync = state_sync

    def _runner_for(self, mode: str) -> Runner:
        key = (mode, self.run_eagerly, self._jit_compile)
        cache = self._compiled_functions()
        if (runner := cache.get(key)) is None:
            if mode == "train":
                self._ready_optimizer()
            runner = cache[key] = Runner(self, mode)
        return runner

    def _require_compiled(self, method: str) -> None:
        if not self.compiled:
            raise ValueError(
                f"The model is not compiled; call `compile(optimizer, loss)` before `{method}`."
            )

    def _names_of_inputs(self) -> list[str]:
        """The names of the model's inputs, where it has any."""
        return []

    def _global_seed_state(self) -> Variable:
        return seeds.global_generator().state

    def _counts_only_unmasked(self) -> bool:
        """Whether the loss and the metrics are sure to pass over masked steps."""
        given = self._compile_arguments or {}
        items = tree.flatten([given.get(name) for name in ("loss", "metrics", "weighted_metrics")])
        return all(
            item is None
            or item in ("accuracy", "acc")
            or (isinstance(item, str) and item is given["loss"])
            or (hasattr(item, "fn") and getattr(item, "reduction", None) == "sum_over_batch_size")
            for item in items
        )

    def _build_for_batch(self, mode: str, batch: Any) -> None:
        """Create the weights, and the metrics' state, so that the step is traced only once."""
        x, y, _ = unpack_x_y_sample_weight(batch)
        is_stateful_override = self._overrides_step(mode) and not self._has_pure_step(mode)
        unbuilt = [] if mode == "predict" else [self._compile_loss, self._compile_metrics]
        unbuilt = [part for part in unbuilt if part is not None and not part.built]
        needs_weights = self._has_unbuilt_sublayers() or not (self.built or is_stateful_override)
        if not self._can_be_called() or not (needs_weights or unbuilt and not is_stateful_override):
            return
        y_pred = None if needs_weights else self._symbolic_outputs()
        if y_pred is None:
            if self._runner_is_eager():
                y_pred = self._call_without_effects(x)
            else:
                call = functools.partial(self.__call__, training=mode == "train")
                y_pred = shapes.infer(call, tree.map_structure(symbolic_like, x))
        if is_stateful_override:
            return
        if self._compile_loss in unbuilt and self._compile_loss is not None:
            self._compile_loss.build(y_pred)
        if self._compile_metrics in unbuilt and self._compile_metrics is not None:
            self._compile_metrics.build(y, y_pred)

    def _overrides_step(self, mode: str) -> bool:
        return not traits.method_has(self, f"{mode}_step", Trait.CONVENTIONAL)

    def _runner_is_eager(self) -> bool:
        return self.run_eagerly or not self.jit_compile

    def _call_without_effects(self, x: Any) -> Any:
        with Frame():
            return self(x)

    def _can_be_called(self) -> bool:
        return not traits.method_has(self, "call", Trait.CONVENTIONAL)

    def _symbolic_outputs(self) -> Any:
        """The outputs' shapes, if the model knows them without a trace."""
        return None

    def _ready_optimizer(self) -> None:
        is_stateful_override = self._overrides_step("train") and not self._has_pure_step("train")
        if self.optimizer is None:
            if not self._overrides_step("train"):
                raise ValueError("The model has no optimizer; pass one to `compile`.")
        elif self.trainable_variables and not (
            is_stateful_override and self._picks_own_variables()
        ):
            self.optimizer._extend(self.trainable_variables)

    def _picks_own_variables(self) -> bool:
        """Whether a custom step may be giving the optimizer only some of the variables."""
        return not self.optimizer.built or len(self._direct_members(optimizers.Optimizer)) > 1


def symbolic_like(x: Any) -> Any:
    """A symbolic tensor with the shape and the dtype of an array."""
    return KerasTensor(x.shape, x.dtype) if hasattr(x, "shape") else x

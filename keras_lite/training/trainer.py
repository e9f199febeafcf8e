"""The part of a model that is trained: `compile`, the loops, and the steps that they take."""

from __future__ import annotations

from typing import Any

import numpy as np

from keras_lite import metrics as metric_classes
from keras_lite import ops, optimizers
from keras_lite.callbacks.reporting import History, flat_logs
from keras_lite.core import serialization, settings, traits
from keras_lite.core.arguments import no_more, one_of, positive_int
from keras_lite.core.context import context, is_eager
from keras_lite.core.frames import Frame
from keras_lite.core.logging import warn
from keras_lite.core.tensors import to_tensor
from keras_lite.core.tracebacks import entry_point
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Config, Identifier, Tensor
from keras_lite.data.batches import unpack_x_y_sample_weight
from keras_lite.data.feed import split_validation
from keras_lite.layers.call import signature_of_bound
from keras_lite.layers.layer import Layer
from keras_lite.layers.network import Network, unwrapped
from keras_lite.runtime import views
from keras_lite.training import pure, setup
from keras_lite.training.loops import WHOLE, Loops
from keras_lite.training.objectives import CompiledLoss, CompiledMetrics, batch_size_of
from keras_lite.training.pure import Values

_NO_DATA: Any = object()


def _stop_flag(mode: str, text: str) -> Any:
    return property(
        lambda model: model._training_loops.runners[mode].stop.get(),
        lambda model, value: model._training_loops.runners[mode].stop.set(value),
        doc=text,
    )


@declares(Trait.ALL)
class Trainer(Layer):
    """The base of Model. Data is arrays (or nests of them), a DataFrame, or an iterable of batches.

    Each step has two forms: `step(data)` updates Variables, and `step(state, data)` is pure.
    """

    _unwatched = Layer._unwatched | {"history", "stop_training", "_last_names", "_training_loops"}
    _untracked = Layer._untracked | {
        *("loss", "history", "_last_names", "_node_graph"),
        *("_loss_tracker", "_compile_loss", "_compile_metrics", "_compile_arguments"),
    }
    compiled = False
    optimizer: Any = None
    loss: Any = None
    run_eagerly = False
    steps_per_execution = 1
    history: History | None = None
    stop_training = False
    stop_evaluating = _stop_flag("test", "Set it to end this thread's `evaluate`, or else all.")
    stop_predicting = _stop_flag("predict", "Set it to end this thread's `predict`, or else all.")
    _training_loops: Loops
    _node_graph: Network | None = None
    _jit_compile: bool | str = "auto"
    _compile_arguments: Config | None = None
    _loss_tracker: Any = None
    _compile_loss: CompiledLoss | None = None
    _compile_metrics: CompiledMetrics | None = None
    _last_names: tuple[str, ...] = ()

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        model = super().__new__(cls, *args, **kwargs)
        vars(model)["_training_loops"] = Loops(model)
        return model

    # Compiling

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
        """Choose how the model is trained: by which rule, on which loss, and what is reported.

        Call it before `fit` or `evaluate`. It leaves the weights as they are. With several outputs,
        `loss`, `loss_weights` and the metrics are lists, dicts by output name, or nested like the
        outputs.

        Args:
            optimizer: The rule that turns gradients into changes of the weights: a name such as
                `"adam"`, or an `Optimizer`.
            loss: What training minimizes: a name such as `"mse"`, a `Loss`, or a function
                `(y_true, y_pred)` that gives a value per sample. `"crossentropy"` picks the binary,
                categorical or sparse one by the shapes. With `None`, only regularizers and what
                layers pass to `add_loss` count.
            loss_weights: A factor for each output's loss in the total.
            metrics: A list of scores to report, which don't affect training. Each is a name, a
                `Metric` or a function like a loss. `"accuracy"` picks the kind of accuracy that
                suits the targets and the output.
            weighted_metrics: Like `metrics`, but only these get the sample and class weights.
            run_eagerly: Whether to run steps op by op. That is slow, but `print` and a debugger
                then see real values.
            steps_per_execution: How many steps are dispatched between two calls of the callbacks'
                batch hooks.
            jit_compile: Whether steps are compiled; `False` runs them op by op. `"auto"` compiles
                unless a layer has `supports_jit` off.
            auto_scale_loss: Whether a model under the `"mixed_float16"` policy wraps its optimizer
                in a `LossScaleOptimizer`.

        >>> model = keras.Sequential([keras.Input((4,)), layers.Dense(3, "softmax")])
        >>> model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
        >>> type(model.optimizer).__name__
        'Adam'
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
        self.make_train_function(force=True)

    @property
    def jit_compile(self) -> bool:
        """Whether steps are compiled. "auto" compiles unless a layer has `supports_jit` off."""
        if self._jit_compile == "auto":
            layers = self._all_layers()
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
        """Call `compile` with the `config` that `get_compile_config` returned."""
        if not traits.method_has(type(self), "compile", Trait.DERIVED_CONFIG):
            warn(
                f"{type(self).__name__} has its own `compile`, so it is loaded uncompiled; call "
                "`compile`, or write `get_compile_config` and `compile_from_config`."
            )
            return
        # The saved optimizer is already wrapped, if the loss was scaled.
        self.compile(**{"auto_scale_loss": False, **serialization.deserialize(config)})
        if self.built and self.optimizer is not None:
            self.optimizer._extend(self.trainable_variables)

    def make_train_function(self, force: bool = False) -> None:
        """With `force`, trace the step anew, so that it follows changed global variables."""
        if force:
            self._compiled_cache.clear()
            self._training_loops.forget()

    make_test_function = make_predict_function = make_train_function

    def state_sync(self) -> None:
        """Nothing to do here: the Variables always hold the current values, also during `fit`."""

    jax_state_sync = state_sync

    def _require_compiled(self, method: str) -> None:
        if not self.compiled:
            raise ValueError(
                f"The model is not compiled; call `compile(optimizer, loss)` before `{method}`."
            )

    def _compiles_steps(self) -> bool:
        return not self.run_eagerly and self.jit_compile

    def _has_own_call(self) -> bool:
        owner = next(cls for cls in type(self).__mro__ if "call" in vars(cls))
        is_borrowed = not (issubclass(owner, Trainer) or issubclass(Trainer, owner))
        return is_borrowed or not traits.method_has(self, "call", Trait.CONVENTIONAL)

    def _can_be_called(self) -> bool:
        return self._node_graph is not None or self._has_own_call()

    def _plain_graph(self) -> Network | None:
        """The graph, if calling the model does nothing but run it."""
        return None if self._node_graph is None or self._has_own_call() else self._node_graph

    def _symbolic_outputs(self) -> Any:
        """The outputs' shapes, if the model knows them without a trace."""
        return unwrapped(graph.outputs) if (graph := self._plain_graph()) else None

    # The loops

    @entry_point
    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool | str = True,
        class_weight: dict[Any, Any] | None = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: Any = 1,
    ) -> History:
        """Train the model: go through the data in batches, and update the weights after each.

        One update is a step, and one pass over the data is an epoch. The model must be compiled. A
        second call goes on from the weights and the optimizer's state that the first one left.

        Args:
            x: The inputs, with a row per sample: an array, a DataFrame, or a list or dict of arrays
                for a model with several inputs. It can also be a source of whole batches `(x, y)`
                or `(x, y, sample_weight)`, such as a `Dataset`, a `PyDataset` or a generator. Then
                leave `y` and `sample_weight` out.
            y: The targets, with a row for each row of `x`. For several outputs, a list or a dict.
            batch_size: The number of rows in a step, by default 32. The last batch may be smaller.
                A source of batches keeps its own size.
            epochs: The number of the epoch after which training ends.
            verbose: 0 for silence, 1 or `"auto"` for a progress bar, and 2 for a line per epoch.
            callbacks: A list of `Callback` objects, which can watch, save or stop the run.
            validation_split: The share of the rows to hold out as validation data, unless there is
                `validation_data`. They are the last rows, taken before any shuffling, so shuffle
                sorted data first. It works only for arrays.
            validation_data: Data that is scored after each epoch and never trained on: `(x, y)`,
                `(x, y, sample_weight)` or a source of batches. The names of its results start with
                `val_`.
            shuffle: Whether the rows of arrays, or the batches of a `PyDataset`, come in a new
                order each epoch. `"batch"` keeps the rows of each batch together. Other sources
                keep their own order.
            class_weight: A dict from class number to a factor for the loss of that class's samples,
                to make rare classes count more. For several outputs, a dict of such dicts by output
                name.
            sample_weight: A factor for each sample's loss, of shape `(samples,)`, or
                `(samples, steps)` for a factor per step of a sequence.
            initial_epoch: The number of epochs that count as done, when a run is resumed.
                `epochs - initial_epoch` more are run.
            steps_per_epoch: How many batches make an epoch; the next epoch goes on from there.
                `None` is a whole pass, so endless data needs a number.
            validation_steps: How many batches each validation reads. `None` reads all.
            validation_batch_size: The number of rows in a validation batch, by default
                `batch_size`.
            validation_freq: Validate once in this many epochs, or after the epochs in this list,
                counted from 1.

        Returns:
            A `History`, whose `history` maps the name of each result to its values by epoch.

        >>> x = np.linspace(-1, 1, 40).reshape(40, 1)
        >>> model = keras.Sequential([keras.Input((1,)), layers.Dense(1)])
        >>> model.compile(keras.optimizers.SGD(0.5), "mse")
        >>> run = model.fit(x, 3 * x + 1, epochs=20, validation_split=0.2, verbose=0)
        >>> sorted(run.history), run.history["val_loss"][-1] < 0.1
        (['loss', 'val_loss'], True)
        """
        self._require_compiled("fit")
        limits = settings.values
        epochs = min(epochs, limits.max_epochs or epochs)
        if validation_split and validation_data is None:
            (x, y, sample_weight), validation_data = split_validation(
                x, y, sample_weight, validation_split, **setup.data_layout(self)
            )
        with views.training(self):
            options = {"batch_size": batch_size, "shuffle": shuffle, "class_weight": class_weight}
            data = setup.cursor_over(self, "train", x, y, sample_weight, steps_per_epoch, **options)
            held_out = None
            if validation_data is not None:
                held_out, _ = setup.cursor_over(
                    self,
                    "test",
                    *unpack_x_y_sample_weight(validation_data),
                    validation_steps,
                    batch_size=validation_batch_size or batch_size,
                )
            return self._training_loops.fit(
                *data, held_out, validation_freq, initial_epoch, epochs, verbose, callbacks
            )

    @entry_point
    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
        **kwargs: Any,
    ) -> Any:
        """The loss and the metrics on some data, computed batch by batch without training.

        The model must be compiled. Layers run in inference mode, so dropout is off.

        Args:
            x, y, sample_weight: The inputs, the targets and a factor for each sample, in any of the
                forms that `fit` takes.
            batch_size: The number of rows of arrays to take at a time, by default 32.
            verbose: 0 for silence, 1 or `"auto"` for a progress bar, and 2 for one line.
            steps: How many batches to read. `None` reads all.
            callbacks: A list of `Callback` objects, whose `on_test_...` hooks are called.
            return_dict: Whether to return the results by name.

        Returns:
            The loss, if it is the only result, and else a list in the order of `metrics_names`.
            With `return_dict`, a dict.

        >>> zero = layers.Dense(1, kernel_initializer="zeros")
        >>> model = keras.Sequential([keras.Input((2,)), zero])
        >>> model.compile(loss="mse", metrics=["mae"])
        >>> model.evaluate(np.ones((4, 2)), np.full((4, 1), 3.0), verbose=0)
        [9.0, 3.0]
        """
        no_more("evaluate", kwargs)
        self._require_compiled("evaluate")
        cursor, _ = setup.cursor_over(
            self, "test", x, y, sample_weight, steps, batch_size=batch_size
        )
        logs = self._training_loops.evaluate(cursor, verbose, callbacks)
        return self._logs_as_returned(logs, return_dict)

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> Any:
        """The outputs for all of `x`, computed batch by batch, as NumPy arrays.

        Layers run in inference mode, and the model needn't be compiled. Where you need gradients,
        call the model instead: `model(x)`.

        Args:
            x: The inputs, in any of the forms that `fit` takes. Even a single sample needs the
                batch axis. Targets in a source of batches are not used.
            batch_size: The number of rows of arrays to take at a time, by default 32.
            verbose: 0 for silence, 1 or `"auto"` for a progress bar, and 2 for one line.
            steps: How many batches to read. `None` reads all.
            callbacks: A list of `Callback` objects, whose `on_predict_...` hooks are called.

        Returns:
            An array with a row per sample, or for several outputs such arrays, nested like them.

        >>> model = keras.Sequential([keras.Input((4,)), layers.Dense(3, "softmax")])
        >>> model.predict(np.ones((5, 4)), verbose=0).shape
        (5, 3)
        """
        if type(x) is np.ndarray and verbose == 0 and steps is None and callbacks is None:
            known = self._training_loops.direct.get((x.shape, x.dtype))
            is_plain = context.frame is None and context.view is None
            if known and is_plain and len(x) <= (batch_size or 32) and known[1].hold():
                return known[0](x)
        return self._training_loops.predict(x, batch_size, verbose, steps, callbacks)

    @entry_point
    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: dict[Any, Any] | None = None,
        return_dict: bool = False,
    ) -> Any:
        """Take one training step, and return the loss and the metrics on that batch.

        Args:
            x, y: The inputs and the targets of the batch, as arrays or nests of them.
            sample_weight, class_weight: Factors for the loss by sample and by class, as in `fit`.
            return_dict: Whether to return the results by name, as in `evaluate`.
        """
        self._require_compiled("train_on_batch")
        logs = self._training_loops.logs_on_batch(
            "train", x, y, sample_weight, class_weight=class_weight
        )
        return self._logs_as_returned(logs, return_dict)

    @entry_point
    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        """The loss and the metrics on one batch of inputs `x` and targets `y`, without training.

        `sample_weight` holds a factor for each sample. The result is that of `evaluate`, so it is a
        dict with `return_dict`.
        """
        self._require_compiled("test_on_batch")
        logs = self._training_loops.logs_on_batch("test", x, y, sample_weight)
        return self._logs_as_returned(logs, return_dict)

    def predict_on_batch(self, x: Any) -> Any:
        """The outputs for one batch, as NumPy arrays."""
        return self.predict(x, batch_size=WHOLE, verbose=0)

    def _logs_as_returned(self, logs: dict[str, Any], return_dict: bool) -> Any:
        self._last_names = tuple(logs)
        if return_dict:
            return logs
        values = [logs[name] for name in self._in_metric_order(logs)]
        return values[0] if len(values) == 1 else values

    # Metrics and losses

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
        with views.snapshot(self.metrics_variables if is_eager() else ()):
            return flat_logs({metric.name: metric.result() for metric in self.metrics})

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        """The loss of a batch: the compiled losses plus the sum of `losses`.

        Override it to train on a loss that `compile` cannot express, and keep the rest of `fit`.

        Args:
            x: The inputs. Only overrides use them.
            y: The targets.
            y_pred: The model's outputs for `x`.
            sample_weight: A factor for each sample's loss, or `None`.
            training: Whether this is a training step. Only overrides use it.
        """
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
        """Add a batch to the compiled metrics, and return the results of all metrics by name.

        They compare the outputs `y_pred` with the targets `y`, and the weighted ones get
        `sample_weight`. Only overrides use the inputs `x`.
        """
        if self._compile_metrics is not None:
            self._compile_metrics.update_state(y, y_pred, sample_weight)
        return self.get_metrics_result()

    # The steps

    def _forward_pass(self, x: Any, training: bool) -> Any:
        """As in Keras, a step tells the model its mode only if `call` has a parameter for it."""
        if not self._has_own_call() or "training" in signature_of_bound(self.call).parameters:
            return self(x, training=training)
        if training and (idle := next(filter(_acts_in_training, self._all_layers()), None)):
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
        """Train on one batch, and return the logs: a dict of results by name.

        `fit` compiles this method and calls it for each batch, so override it to change what a step
        does. `data` is `(x,)`, `(x, y)` or `(x, y, sample_weight)`. There are two forms:

        - `train_step(data)` updates the Variables in place, and returns the logs.
        - `train_step(state, data)` is pure, and returns `(logs, state)`. `state` holds four lists
          of values: the trainable, non-trainable, optimizer's and metrics' variables.
        """
        if data is not _NO_DATA:
            return self._purely("train", Trainer.train_step, state, data)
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
            return self._purely("test", Trainer.test_step, state, data)
        x, y, weight = unpack_x_y_sample_weight(state)
        y_pred = self._forward_pass(x, training=False)
        return self._tracked_logs(self._loss_of(x, y, y_pred, weight, False), x, y, y_pred, weight)

    def predict_step(self, state: Any, data: Any = _NO_DATA) -> Any:
        """The outputs for one batch: `predict_step(data)`, or `predict_step(state, data)`."""
        if data is not _NO_DATA:
            outputs, state = self._purely("predict", Trainer.predict_step, state, data)
            return outputs, state[1]
        return self._forward_pass(unpack_x_y_sample_weight(state)[0], training=False)

    def _purely(self, mode: str, step: Any, state: Any, data: Any) -> Any:
        return pure.with_values(pure.state_of(self, mode), state, lambda: step(self, data))

    def stateless_compute_loss(
        self,
        trainable_variables: Values,
        non_trainable_variables: Values,
        metrics_variables: Values,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        """`compute_loss` as a pure function, which reads the given values and changes no Variable.

        Args:
            trainable_variables, non_trainable_variables, metrics_variables: A value for each
                Variable in the model's list of that name, in order.
            x, y, y_pred, sample_weight, training: What `compute_loss` gets.

        Returns:
            The loss, and the three lists with their updated values.
        """
        values = (trainable_variables, non_trainable_variables, metrics_variables)
        return pure.with_values(
            pure.state_of(self, "test"),
            values,
            lambda: self._loss_of(x, y, y_pred, sample_weight, training),
        )

    def compute_loss_and_updates(
        self,
        trainable_variables: Values,
        non_trainable_variables: Values,
        metrics_variables: Values,
        x: Any,
        y: Any,
        sample_weight: Any,
        training: bool = False,
        optimizer_variables: Values | None = None,
    ) -> Any:
        """The forward pass and the loss as a pure function, for `jax.value_and_grad`.

        Args:
            trainable_variables, non_trainable_variables, metrics_variables: A value for each
                Variable in the model's list of that name, in order.
            x, y, sample_weight: The batch. `sample_weight` may be `None`.
            training: Whether layers run in training mode, and the optimizer scales the loss.
            optimizer_variables: The values of the optimizer's variables, from which a dynamic loss
                scale is read.

        Returns:
            `(scaled loss, (loss, y_pred, non_trainable_variables, metrics_variables))`.
        """
        groups = pure.state_of(self, "test")
        values = [trainable_variables, non_trainable_variables, metrics_variables]
        if optimizer_variables is not None:
            groups, values = [*groups, self.optimizer.variables], [*values, optimizer_variables]

        def forward() -> Any:
            y_pred = self._forward_pass(x, training)
            loss = self._loss_of(x, y, y_pred, sample_weight, training)
            is_scaled = training and self.optimizer is not None
            return self.optimizer.scale_loss(loss) if is_scaled else loss, loss, y_pred

        (scaled, loss, y_pred), after = pure.with_values(groups, values, forward)
        return scaled, (loss, y_pred, after[1], after[2])


def _acts_in_training(layer: Layer) -> bool:
    """Whether a built-in layer draws noise or gathers statistics while training."""
    strengths = ("rate", "dropout", "recurrent_dropout", "stddev", "factor", "momentum")
    return traits.has(layer, Trait.CONVENTIONAL) and any(
        vars(layer).get(name) for name in strengths
    )

"""The base class of all layers."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import jax
import numpy as np

from keras_lite import constraints, dtype_policies, initializers, regularizers, tree
from keras_lite.core import (
    dtypes,
    masks,
    naming,
    quirks,
    seeds,
    settings,
    shapes,
    state,
    symbolic,
    tracebacks,
    traits,
)
from keras_lite.core.arguments import BadArgument, flag, no_more, unsupported
from keras_lite.core.configurable import named_parameters
from keras_lite.core.context import context, is_eager
from keras_lite.core.frames import StatelessScope, paired
from keras_lite.core.logging import warn
from keras_lite.core.operation import Operation
from keras_lite.core.serialization import quirks_of_new_layers
from keras_lite.core.tensors import is_tensor
from keras_lite.core.tracking import Tracked
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Config, DType, Identifier, Shape, Tensor
from keras_lite.core.variable import Variable, unwrap
from keras_lite.layers import building, shortcut
from keras_lite.layers.call import Call, required_count, shapes_of
from keras_lite.layers.input_spec import check_inputs
from keras_lite.runtime import views
from keras_lite.runtime.engine import Compiled

# What belongs to this process and to its graphs, and so to no copy or pickle.
_TRANSIENT = frozenset({"_build_state", "_compiled_cache", "_inbound_nodes"})


@declares(Trait.ALL, family=True)
class Layer(Operation, Tracked):
    """The base of all layers and models: a computation, together with the weights that it uses.

    A layer is called like a function, on arrays whose first axis counts the samples of a batch.
    Called on the symbolic tensor that `Input` returns, it adds a step to a model instead.

    To write your own, keep its settings in `__init__`, create the weights that depend on the
    input's shape in `build`, and compute in `call`. Layers, variables and metrics that you keep as
    attributes, also inside lists and dicts, are trained and saved along with it. If `call` has a
    `training` parameter, it is true in `fit`. If it has a `mask` parameter, that is the input's
    mask: booleans that are false at the steps that are only padding, or `None`.

    Args:
        activity_regularizer: A penalty on the layer's output, such as `"l2"`. It is divided by the
            batch size and added to the loss.
        trainable: Whether training updates the weights.
        dtype: The type of the weights and of the computation, or a policy such as
            `"mixed_bfloat16"` that sets them apart. `None` is the global policy, float32 at first.
        autocast: Whether floating inputs are cast to `compute_dtype` before `call` gets them.
        name: Identifies it in summaries and errors. `None` makes one from the class's name.
        **kwargs: What every `Layer` takes, such as `name`, `dtype` and `trainable`. The first layer
            of a `Sequential` may also get `input_shape`, in place of an `Input`.

    >>> class Scale(keras.Layer):
    ...     def build(self, input_shape):
    ...         self.factor = self.add_weight(shape=input_shape[-1:], initializer="ones")
    ...
    ...     def call(self, inputs):
    ...         return inputs * self.factor
    >>> layer = Scale()
    >>> print(layer(np.array([[1.0, 2.0, 3.0]])))
    [[1. 2. 3.]]
    >>> layer.count_params()
    3
    """

    built = False
    input_spec: Any = None
    supports_jit = True
    lora_enabled = False
    _untracked = frozenset({"input_spec", "_build_shapes", "_first_output_shapes"})
    _unwatched = _TRANSIENT | {"_build_shapes", "_first_output_shapes", "_met_quirks"}
    #: True for layers of strings and vocabularies: they take NumPy arrays and are never traced.
    _runs_on_host = False
    #: True for built-in layers that run the user's functions, which must stay debuggable.
    _calls_user_code = False
    #: False if an eager call should compile the inner layers one by one.
    _compiles_whole = True
    #: True for layers that have nothing to build, and that Keras counts as built from the start.
    _starts_built = False
    #: True for layers whose output is sparse if all their inputs are. A trace only has dense ones.
    _keeps_sparse = False
    #: True for layers that skip masked steps and leave no steps, though `call` takes no `mask`.
    _uses_up_mask = False
    #: Keras's switch, which keras-hub sets: if False, `call` gets its arguments as they are given.
    _convert_input_args = True
    _build_state: building.BuildState
    _compiled_cache: dict[Any, Compiled]
    _trainable = True
    _build_shapes: dict[str, Shape] | None = None
    _first_output_shapes: Shape = None  # for the summary of a subclassed model
    _path: str | None = None
    _remat_scope: Any
    _supports_masking: bool | None = None
    #: See `core.quirks`. Only a layer that our first release pickled has no `_quirks` of its own.
    _quirks, _subject_to, _met_quirks = quirks.OF_KERAS_3_16, quirks.NONE, quirks.NONE

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        layer = super().__new__(cls, *args, **kwargs)
        vars(layer).update(_build_state=building.BuildState(), _compiled_cache={})
        return layer

    def __init__(
        self,
        *,
        activity_regularizer: Identifier = None,
        trainable: bool = True,
        dtype: Identifier = None,
        autocast: bool = True,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        Operation.__init__(self, name)
        # Keras 2 gave the first layer of a Sequential its input shape in one of these ways.
        shape, width = kwargs.pop("input_shape", None), kwargs.pop("input_dim", None)
        shape = shape if width is None else (width,)
        batch_shape = None if shape is None else (kwargs.pop("batch_size", None), *shape)
        self._given_batch_shape = kwargs.pop("batch_input_shape", batch_shape)
        unsupported("quantization", quantization_config=kwargs.pop("quantization_config", None))
        no_more(type(self).__name__, kwargs)
        vars(self).update(_remat_scope=context.remat, _quirks=quirks_of_new_layers())
        self.activity_regularizer = regularizers.get(activity_regularizer)
        self.dtype_policy = dtype
        self.autocast = autocast
        self._trainable = flag("trainable", trainable)
        if trainable is None:
            warn(f"`trainable=None` freezes layer '{self.name}'; pass True or False.")
        if self._starts_built and not self._overrides_method("build"):
            self.built = True

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if inspect.isfunction(build := vars(cls).get("build")):
            cls.build = building.marking_built(build)  # type: ignore[method-assign]

    def _overrides_method(self, method: str) -> bool:
        return getattr(getattr(self, method), "__func__", None) is not getattr(Layer, method)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _TRANSIENT}

    # Names and dtypes

    @property
    def path(self) -> str | None:
        """The names of the enclosing layers and of this one, once it is built."""
        return self._path

    def _naming_scope(self) -> AbstractContextManager[None]:
        """In a `with` block, new Variables get paths under this layer's."""
        if "_remat_scope" not in vars(self):
            raise RuntimeError(
                f"{type(self).__name__} was never initialized; start its `__init__` with "
                "`super().__init__(**kwargs)`."
            )
        if self._path is None or not (
            self.built or self._build_state.is_running or self._direct_members(Variable)
        ):
            inside = self._path is not None and context.path == self._path
            vars(self)["_path"] = self._path if inside else naming.scoped(self.name)
        return context.using(path=self._path)

    @property
    def dtype_policy(self) -> dtype_policies.DTypePolicy:
        """The policy, or map of them, that gives `compute_dtype` and `variable_dtype`."""
        return self._dtype_policy

    @dtype_policy.setter
    def dtype_policy(self, value: Identifier) -> None:
        self._set_policy(dtype_policies.get(value))

    def _set_policy(self, policy: dtype_policies.DTypePolicy) -> None:
        is_own = traits.method_has(self, "quantize", Trait.PURE)
        if policy.quantization_mode and self.built and is_own and self.weights:
            raise NotImplementedError(
                f"A policy cannot quantize the built {type(self).__name__} '{self.name}'; call "
                "`quantize` on the model."
            )
        self._store_policy(policy)

    def _store_policy(self, policy: dtype_policies.DTypePolicy) -> None:
        held = vars(self).get("_dtype_policy")
        self._dtype_policy = policy if held is None else held._replaced(self._path, policy)

    @property
    def _own_policy(self) -> dtype_policies.DTypePolicy:
        return self._dtype_policy._for_path(self._path)

    @property
    def compute_dtype(self) -> str:
        """The dtype of the computation."""
        return self._own_policy.compute_dtype

    @property
    def variable_dtype(self) -> str:
        """The dtype of the weights."""
        return self._own_policy.variable_dtype

    @property
    def quantization_mode(self) -> str | None:
        """The mode of a quantized layer, such as "int8"."""
        return self._own_policy.quantization_mode

    dtype = variable_dtype
    input_dtype = compute_dtype

    # Weights, inner layers and added losses

    def add_weight(
        self,
        *args: Any,
        shape: Shape = None,
        initializer: Identifier = None,
        dtype: DType = None,
        trainable: bool = True,
        autocast: bool = True,
        regularizer: Identifier = None,
        constraint: Identifier = None,
        aggregation: str = "none",
        overwrite_with_gradient: bool = False,
        layout: Any = None,
        name: str | None = None,
    ) -> Variable:
        """Create a weight of this layer, in `__init__` or `build`, and return its `Variable`.

        Only `shape`, `initializer` and `dtype` may be given by position.

        Args:
            shape: The sizes of its axes. `None` makes a scalar.
            initializer: Gives its first values: a name, an `Initializer`, or a function of the
                shape and the dtype. `None` is `"glorot_uniform"` for floats, and else zeros.
            dtype: Its type. `None` is the layer's `variable_dtype`.
            trainable: Whether the optimizer updates it. If not, `call` may still `assign` to it.
            autocast: Whether `call` sees it in `compute_dtype` under mixed precision.
            regularizer: Computes a penalty from it, which training adds to the loss.
            constraint: Maps it back to its allowed values after each update.
            aggregation: `"none"`, `"mean"`, `"sum"` or `"only_first_replica"`. All devices share
                one value of a weight, so its only effect is that `DataParallel` never splits a
                `"sum"`.
            overwrite_with_gradient: Whether the optimizer sets it to its gradient instead of taking
                a step, as the scales of float8 training need.
            layout: A `TensorLayout` or a JAX sharding that splits it over devices. `None` leaves
                that to the active distribution.
            name: The last part of its `path`.

        >>> layer = keras.Layer()
        >>> calls = layer.add_weight(shape=(2,), initializer="zeros", trainable=False)
        >>> layer.get_weights()
        [array([0., 0.], dtype=float32)]
        """
        if self._build_state.is_repeat:
            raise ValueError(
                f"Layer '{self.name}' already has its weights, for another shape; create a new "
                "layer, or call `build` only if `built` is false."
            )
        named = (shape, initializer, dtype)
        if (
            len(args) > 3
            or isinstance(args and args[0], str)
            or named[: len(args)].count(None) < len(args)
        ):
            raise BadArgument(
                "`add_weight` takes only shape, initializer and dtype by position, each once; "
                "pass the rest by keyword, as in `add_weight(shape=(3,), name='w')`."
            )
        shape, initializer, dtype = (*args, *named[len(args) :])
        if context.layer is self and not self._build_state.is_running:
            building.note_weight_in_call(self, name, shape)
        dtype = dtype or self.variable_dtype
        if initializer is None:
            initializer = "glorot_uniform" if dtypes.is_float_dtype(dtype) else "zeros"
        with self._naming_scope():
            if self.quantization_mode and not self._overrides_method("quantize"):
                Layer.quantize(self)  # raises, since the policy could not be honoured
            weight = Variable(
                initializers.get(initializer),
                () if shape is None else shape,
                dtype,
                trainable,
                autocast,
                aggregation,
                name=name,
                layout=layout,
            )
        weight.regularizer = regularizers.get(regularizer)
        weight.constraint = constraints.get(constraint)
        weight.overwrite_with_gradient = overwrite_with_gradient
        return self._keep_member(weight)

    def add_variable(
        self,
        shape: Shape,
        initializer: Identifier,
        dtype: DType = None,
        trainable: bool = True,
        autocast: bool = True,
        regularizer: Identifier = None,
        constraint: Identifier = None,
        layout: Any = None,
        name: str | None = None,
    ) -> Variable:
        """Another spelling of `add_weight`.

        Args:
            shape, initializer, dtype, trainable, autocast: As in `add_weight`.
            regularizer, constraint, layout, name: Likewise.
        """
        options = {"trainable": trainable, "autocast": autocast, "layout": layout, "name": name}
        return self.add_weight(
            shape, initializer, dtype, regularizer=regularizer, constraint=constraint, **options
        )

    def _on_new_member(self, member: Any) -> None:
        if not self._trainable and isinstance(member, (Variable, Layer)):
            member.trainable = False

    def _direct_layers(self) -> list[Layer]:
        """The layers that this one holds directly."""
        return self._direct_members(Layer)

    def _all_layers(self) -> list[Layer]:
        """This layer and all those inside it, each once."""
        return self._nested_members(Layer)

    def _flatten_layers(self, include_self: bool = True, recursive: bool = True) -> list[Layer]:
        """Keras's `_all_layers`, which goes backwards below the first level. keras-hub's LoRA
        files number layers by it."""
        found, pending = {self: None}, self._direct_layers()[::-1]
        while pending:
            if (layer := pending.pop()) not in found:
                found[layer] = None
                pending += layer._direct_layers() if recursive else ()
        return list(found)[not include_self :]

    def _own_variables(self) -> list[Variable]:
        """In the order of Keras's files: the ones created trainable come first."""
        return sorted(
            self._direct_members(Variable), key=lambda variable: not variable._born_trainable
        )

    @property
    def _trainable_variables(self) -> list[Variable]:
        """With the next, Keras's names for the two parts of `_own_variables`."""
        return [v for v in self._own_variables() if v._born_trainable]

    @property
    def _non_trainable_variables(self) -> list[Variable]:
        return [v for v in self._own_variables() if not v._born_trainable]

    @property
    def trainable(self) -> bool:
        """Whether training updates this layer's weights. Setting it reaches the inner layers."""
        return self._trainable

    @trainable.setter
    def trainable(self, value: bool) -> None:
        self._trainable = flag("trainable", value)
        for variable in self._direct_members(Variable):
            if variable._born_trainable:
                variable.trainable = self._trainable
        for layer in self._direct_layers():
            layer.trainable = value

    @property
    def weights(self) -> list[Variable]:
        """The weights of this layer and of those inside it."""
        layers = self._all_layers()
        return list(dict.fromkeys(w for layer in layers for w in layer._own_variables()))

    @property
    def variables(self) -> list[Variable]:
        """`weights`, and the states of random generators."""
        found: list[Variable] = []
        for layer in self._all_layers():
            found += layer._own_variables() + [
                g.state for g in layer._direct_members(seeds.SeedGenerator)
            ]
        return list(dict.fromkeys(found))

    def _where_trainable(self, variables: list[Variable], wanted: bool) -> list[Variable]:
        return [v for v in variables if (self._trainable and v.trainable) == wanted]

    @property
    def trainable_weights(self) -> list[Variable]:
        """The weights that training updates."""
        return self._where_trainable(self.weights, True)

    @property
    def non_trainable_weights(self) -> list[Variable]:
        """The weights that the optimizer leaves alone."""
        return self._where_trainable(self.weights, False)

    @property
    def trainable_variables(self) -> list[Variable]:
        """The variables that training updates."""
        return self._where_trainable(self.variables, True)

    @property
    def non_trainable_variables(self) -> list[Variable]:
        """The variables that the optimizer leaves alone."""
        return self._where_trainable(self.variables, False)

    @property
    def metrics(self) -> list[Any]:
        """The metrics kept as attributes, here and in the layers inside."""
        members = (m for layer in self._all_layers() for m in layer._direct_members(Tracked))
        return list(dict.fromkeys(m for m in members if getattr(m, "_is_metric", False)))

    @property
    def metrics_variables(self) -> list[Variable]:
        """The variables of `metrics`."""
        return list(dict.fromkeys(v for metric in self.metrics for v in metric.variables))

    def get_weights(self) -> list[np.ndarray]:
        """Copies of `weights`, as NumPy arrays."""
        with views.snapshot(weights := self.weights):
            return [weight.numpy() for weight in weights]

    def set_weights(self, weights: Sequence[Any]) -> None:
        """Assign arrays to `weights`, in order. If any does not fit, nothing changes.

        >>> layer = layers.Dense(1)
        >>> layer.build((None, 2))
        >>> layer.set_weights([np.array([[2.0], [3.0]]), np.array([1.0])])  # kernel, bias
        >>> print(layer(np.array([[10.0, 100.0]])))
        [[321.]]
        """
        self._assign_all(self.weights, list(weights))

    def _assign_all(self, variables: list[Variable], values: list[Any]) -> None:
        if len(values) != len(variables):
            hint = "pass one array for each" if self.built else "build it first"
            raise ValueError(
                f"Layer '{self.name}' has {len(variables)} weights but got {len(values)}; {hint}."
            )
        views.assign_all(zip(variables, values))

    def count_params(self) -> int:
        """The number of scalars in `weights`."""
        if not self.built:
            raise ValueError(f"Layer '{self.name}' has no weights yet; call or build it first.")
        return sum(int(np.prod(weight.shape)) for weight in self.weights)

    def quantize(
        self, mode: str | None = None, type_check: bool = True, config: Any = None
    ) -> None:
        """Replace the weights of a built Dense, EinsumDense or embedding by codes of few bits.

        Args:
            mode: "int8", "int4", "float8" or "ternary".
            type_check: Whether to refuse a subclass of those layers.
            config: A `QuantizationConfig`, in place of `mode`.
        """
        raise NotImplementedError(
            f"{type(self).__name__} has no quantized form; call `quantize` on a Dense, an "
            "EinsumDense, an embedding, or a model that holds them."
        )

    def save_own_variables(self, store: Any) -> None:
        """Write this layer's own weights to `store`, under the keys "0", "1" and so on."""
        for position, value in enumerate(self._filed().values()):
            store[str(position)] = value

    def load_own_variables(self, store: Any) -> None:
        """Read this layer's own weights from `store`, as `save_own_variables` wrote them."""
        self._assign_all(self._filed_variables(), [store[str(i)] for i in range(len(store.keys()))])
        self._after_loading()

    def _filed_variables(self) -> list[Variable]:
        """The Variables that a weight file has a place for, in its order."""
        return self._own_variables()

    def _filed(self) -> dict[Variable, Tensor]:
        """What a weight file holds for each of `_filed_variables`."""
        return {variable: variable for variable in self._filed_variables()}

    def _after_loading(self, adapter: Sequence[np.ndarray] = ()) -> None:
        """Set what has no place among `_filed_variables`."""

    def add_loss(self, loss: Tensor) -> None:
        """From `call`, add `loss`, a scalar or a list of them, to the loss that training minimizes.

        The values of the latest call are listed in `losses`.

        >>> class Sparse(keras.Layer):
        ...     def call(self, inputs):
        ...         self.add_loss(0.5 * ops.sum(ops.abs(inputs)))
        ...         return inputs
        >>> layer = Sparse()
        >>> outputs = layer(np.array([[1.0, -3.0]]))
        >>> float(layer.losses[0])
        2.0
        """
        for value in tree.flatten(unwrap(loss)):
            if not is_tensor(value):
                raise ValueError(
                    f"`add_loss` got a {type(value).__name__}; call it inside a layer's `call`, "
                    "on a tensor computed there."
                )
            state.add_loss(self, value)

    def add_metric(self, *args: Any, **kwargs: Any) -> None:
        """Gone since Keras 3: keep a metric as an attribute and update it in `call`."""
        raise NotImplementedError(
            "`add_metric` is gone since Keras 3; keep a `keras.metrics.Mean` as an attribute and "
            "call its `update_state` in `call`."
        )

    @property
    def losses(self) -> list[Tensor]:
        """What the last call passed to `add_loss`, then the penalties on trainable weights."""
        added = state.losses_of(self._all_layers())
        weights = [w for w in self.trainable_weights if w.regularizer is not None]
        return added + [w.regularizer(w._read()) for w in weights]  # type: ignore[misc]

    # Building

    def build(self, input_shape: Shape) -> None:
        """Create the weights. It runs by itself before the first call.

        `input_shape` is the shape of the first argument of `call`, with the batch axis, and with
        `None` for unknown sizes. If `call` takes several tensors, an override may ask for the shape
        of each by its name plus `_shape`, as in `build(self, query_shape, value_shape)`.
        """
        is_traceable = input_shape is not None and self._overrides_method("call")
        if is_traceable and not self._build_state.is_running and not self.built:
            building.build_by_tracing(self, {"input_shape": input_shape})
        self.built = True

    def _can_be_called(self) -> bool:
        return True

    def _has_unbuilt_sublayers(self) -> bool:
        return not all(layer.built for layer in self._all_layers()[1:])

    def _build_for(self, call: Call) -> None:
        if self._overrides_method("build"):
            with self._naming_scope():
                given = call.shapes() | call.mask_shapes()
                self.build(**building.arguments_for(self.build, given, self))
        elif found := call.shapes():
            self._build_shapes = self._shapes_to_remember(found)
        self.built = True

    def _shapes_to_remember(self, found: dict[str, Shape]) -> dict[str, Shape]:
        return {"input_shape": next(iter(found.values()))}

    def get_build_config(self) -> Config | None:
        """What `build_from_config` needs to create the weights again."""
        if self._build_shapes is None:
            return None
        if len(self._build_shapes) == 1:
            return {"input_shape": next(iter(self._build_shapes.values()))}
        return {"shapes_dict": self._build_shapes}

    def build_from_config(self, config: Config) -> None:
        """Create the weights from `config`, which `get_build_config` returned."""
        if config.get("shapes_dict") == {} and self._overrides_method("build"):
            return self.build()  # type: ignore[call-arg]
        given = config.get("shapes_dict") or {"input_shape": config.get("input_shape")}
        given = {
            k: v if v is None else tree.map_shape_structure(tuple, v) for k, v in given.items()
        }
        if self._overrides_method("build"):
            self.build(**building.arguments_for(self.build, given, self))
        elif len(given) >= required_count(self.call) and any(given.values()):
            building.build_by_tracing(self, given)
            self.built = True

    # Calling

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            if symbolic.any_symbolic(args, kwargs):
                return self.symbolic_call(*args, **kwargs)
            if is_eager():
                return shortcut.call_eagerly(self, args, kwargs)
            return self._run_call(args, kwargs)
        except Exception as error:
            tracebacks.name_layer(error, self, (args, kwargs))
            if context.layer is None:
                tracebacks.shorten(error)
            raise

    def _run_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with self._naming_scope():
            if context.layer is None:
                state.clear_losses(self._all_layers)
            call = self._bind_and_build(*self._convert_arguments(args, kwargs))
            training = call.training
            training = context.training if training is None else training
            training = call.default_training() if training is None else training
            call.supply("training", training)
            mask = call.supply_masks()
            is_mixed = self.compute_dtype != self.variable_dtype
            casts = (is_mixed or context.autocast) and dtypes.is_float_dtype(self.compute_dtype)
            autocast = self.compute_dtype if casts else None
            with context.using(layer=self, training=training, autocast=autocast):
                with nullcontext() if self._runs_on_host else jax.named_scope(self.name):
                    outputs = unwrap(self._invoke_call(call))
                if self._first_output_shapes is None:
                    self._first_output_shapes = shapes_of(outputs)
                outputs = self._mask_outputs(call, outputs, mask)
                if self.activity_regularizer is not None:
                    self._regularize_activity(outputs)
            if (distribution := settings.values.distribution) is not None:
                outputs = distribution._laid_out(outputs, self.path)
            if context.producers is not None:
                context.producers.setdefault(id(outputs), (outputs, self))
            return outputs

    def _convert_arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if args and isinstance(args[0], Layer) and traits.has(self, Trait.CONVENTIONAL):
            raise ValueError(
                f"Layer '{self.name}' got the layer '{args[0].name}' as its input; call that on a "
                "tensor, and pass the result."
            )
        if not self._convert_input_args:
            return args, kwargs
        if self._runs_on_host:
            return (np.asarray(args[0]), *args[1:]) if args and _is_data(args[0]) else args, kwargs
        if args and _is_data(args[0]):
            args = (np.asarray(args[0]), *args[1:])
        policy, dtype = self.dtype_policy, self.input_dtype
        return tree.map_structure(
            lambda x: policy.convert_input(x, self.autocast, dtype), (args, kwargs)
        )

    def _bind_and_build(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        call = Call(self, args, kwargs)
        if self.input_spec is not None:
            check_inputs(self.input_spec, call.first, self.name)
        if not self.built or self._build_state.is_running:
            with self._build_state.lock:
                if not self.built:
                    self._build_for(call)
        return call

    def _invoke_call(self, call: Call) -> Any:
        if self._remat_scope is not None and context.decoding is None:
            return self._remat_scope._call(self, call)
        return self.call(*call.args, **call.kwargs)

    def _regularize_activity(self, outputs: Any) -> None:
        for x in tree.flatten(outputs):
            if x is not None:
                x = masks.blanked(x, masks.own_mask(x))
                rows = x.shape[0] if x.ndim and x.shape[0] != 0 else 1
                self.add_loss(self.activity_regularizer(x) / rows)

    def stateless_call(
        self,
        trainable_variables: Iterable[Tensor],
        non_trainable_variables: Iterable[Tensor],
        *args: Any,
        return_losses: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Call the layer with the given values for its variables, changing none of them.

        That makes a built layer a pure function, fit for `jax.grad` and `jax.jit`.

        Args:
            trainable_variables: An array for each of the layer's `trainable_variables`.
            non_trainable_variables: An array for each of its `non_trainable_variables`.
            *args: The positional arguments of the call.
            return_losses: Whether to return `losses` too.
            **kwargs: Its keyword arguments.

        Returns:
            The outputs, the updated non-trainable values and, on request, the losses.

        >>> layer = layers.Dense(1, use_bias=False)
        >>> layer.build((None, 2))
        >>> outputs, state = layer.stateless_call([ops.ones((2, 1))], [], ops.ones((1, 2)))
        >>> print(outputs)
        [[2.]]
        """
        if not self.built:
            raise ValueError(f"Layer '{self.name}' has no variables yet; call or build it first.")
        others = self.non_trainable_variables
        values = paired(self.trainable_variables, trainable_variables, "trainable_variables")
        values += paired(others, non_trainable_variables, "non_trainable_variables")
        with StatelessScope(values) as scope:
            outputs = self(*args, **kwargs)
            losses = [self.losses] if return_losses else []
        seeds.pass_on_global_state(scope)
        return outputs, [scope.get_current_value(variable) for variable in others], *losses

    # Masks

    @property
    def supports_masking(self) -> bool:
        """Whether the outputs get a mask: the input's, or the one that `compute_mask` returns."""
        given = self._supports_masking
        return self._overrides_method("compute_mask") if given is None else given

    @supports_masking.setter
    def supports_masking(self, value: bool) -> None:
        self._supports_masking = value

    def compute_mask(self, inputs: Any, previous_mask: Any) -> Any:
        """The mask of the outputs, given the first argument, `inputs`, and its `previous_mask`.

        Override it in a layer that makes a mask, or that changes the number of steps. To pass a
        mask on as it is, setting `supports_masking = True` is enough.
        """
        return previous_mask

    def _mask_outputs(self, call: Call, outputs: Any, mask: Any) -> Any:
        flat = tree.flatten(outputs)
        if mask is not None and not self._uses_up_mask:
            self._warn_if_lost(call, flat)
        if not self.supports_masking or all(masks.get_mask(x) is not None for x in flat):
            return outputs
        inputs = {id(x) for x in tree.flatten(call.given)}
        for i, new in enumerate(tree.flatten(self.compute_mask(call.first, mask))[: len(flat)]):
            if new is not None and flat[i] is not None and masks.get_mask(flat[i]) is None:
                attach = masks.with_mask if id(flat[i]) in inputs else masks.set_mask
                flat[i] = attach(flat[i], new)
        return tree.pack_sequence_as(outputs, flat)

    def _warn_if_lost(self, call: Call, outputs: list[Any]) -> None:
        if "mask" in call.parameters:
            if call.given.get("mask") is None and traits.has(self, Trait.CONVENTIONAL):
                warn(
                    f"Layer '{self.name}' ignores its input's mask because, as in Keras, it is "
                    "called with several tensors; pass `mask=` to apply it."
                )
        elif not (self.supports_masking or self._direct_layers() or masks.masks_of(outputs)):
            warn(
                f"Layer '{self.name}' drops its input's mask, so later layers treat padding as "
                "data; if its output lines up with its input, set `supports_masking = True` on it."
            )

    # Symbolic calls

    def _output_spec(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with self._naming_scope():
            call = self._bind_and_build(args, kwargs)
            call.supply_masks()
            if not self._overrides_method("compute_output_spec"):
                outputs = self.compute_output_spec(*args, **kwargs)
            else:
                outputs = self.compute_output_spec(*call.args, **call.kwargs)
                outputs = building.with_symbolic_masks(self, call, outputs)
            if self._keeps_sparse and all(x.sparse for x in symbolic.tensors_in((args, kwargs))):
                for output in symbolic.tensors_in(outputs):
                    output.sparse = True
            return outputs

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        """The outputs for symbolic arguments: from `compute_output_shape`, or else by tracing."""
        with self._naming_scope():
            call = self._bind_and_build(args, kwargs)
            if not self._overrides_method("compute_output_shape"):
                return shapes.infer(lambda *a, **k: self._run_call(a, k), *args, **kwargs)
            if any(map(building.may_add_weights, self._all_layers()[1:])):
                shapes.infer(lambda *a, **k: self._run_call(a, k), *args, **kwargs)
            return building.spec_by_rule(self, call)

    def compute_output_shape(self, *args: Shape, **kwargs: Shape) -> Shape:
        """The output shapes for these input shapes. Override it only if `call` can't be traced."""
        names = [f"{name}_shape" for name in named_parameters(type(self).call)] or ["input_shape"]
        given = {**dict(zip(names, args)), **kwargs}
        with context.using(defer_initializers=True):
            outputs = building.spec_for_shapes(building.stand_in(self), given, self.input_dtype)
        return tree.map_structure(lambda x: x if x is None else x.shape, outputs)

    def _config_parameters(self, constructor: Any) -> list[str]:
        return [] if constructor is Layer.__init__ else named_parameters(constructor)

    def _base_config(self) -> Config:
        config = {"name": self.name, "trainable": self.trainable, "dtype": self._dtype_policy}
        if self.activity_regularizer is not None:
            config["activity_regularizer"] = self.activity_regularizer
        return config

    def __repr__(self) -> str:
        return f"<{type(self).__name__} name={self.name}, built={self.built}>"


def _is_data(value: Any) -> bool:
    """Whether `value` is a list of plain numbers or strings, as opposed to a list of tensors."""
    while isinstance(value, list) and value:
        if isinstance(value := value[0], (int, float, str, bytes)):
            return not isinstance(value, bool)
    return False

"""Pure JAX functions and Flax modules as layers."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from keras_lite import tree
from keras_lite.core import dtypes
from keras_lite.core.logging import warn
from keras_lite.core.seeds import SeedGenerator, default_seed
from keras_lite.core.types import Config, Shape, Tensor
from keras_lite.core.variable import Variable, unwrap
from keras_lite.layers.layer import Layer


def _parameters(name: str, function: Callable[..., Any], allowed: tuple[str, ...]) -> list[str]:
    names = list(inspect.signature(function).parameters)
    if "inputs" not in names or not set(names) <= set(allowed):
        raise ValueError(
            f"`{name}` takes ({', '.join(names)}); give it `inputs` and, by these names, whichever "
            f"it needs of {', '.join(n for n in allowed if n != 'inputs')}."
        )
    return names


class JaxLayer(Layer):
    """A model written as pure JAX functions, as a layer that can be trained and saved.

    Each function takes `inputs` and, by the names below, whichever other parameters it needs.

    Args:
        call_fn: `call_fn(params, state, rng, inputs, training)` returns the outputs, or
            `(outputs, new state)` if it takes `state`. `rng` is `None` outside training.
        init_fn: `init_fn(rng, inputs, training)` returns `params`, or likewise `(params, state)`.
            It is not needed if you pass those, except to load a saved model.
        params: A nest of arrays that become the trainable weights.
        state: A nest of arrays that become the non-trainable weights.
        seed: An integer that makes the keys in `rng` repeatable.
        native_serialization_platforms: Only kept in the config, for Keras's TensorFlow back end.

    >>> layer = layers.JaxLayer(lambda params, inputs: inputs * params, params=ops.full(2, 3.0))
    >>> print(layer(ops.ones((1, 2))))
    [[3. 3.]]
    """

    _calls_user_code = True
    _config_omit: tuple[str, ...] = ("params", "state", "seed")
    _untracked = Layer._untracked | {"params", "state"}

    def __init__(
        self,
        call_fn: Callable[..., Any],
        init_fn: Callable[..., Any] | None = None,
        params: Any = None,
        state: Any = None,
        seed: int | None = None,
        native_serialization_platforms: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.call_fn, self.init_fn, self.seed = call_fn, init_fn, seed
        self.native_serialization_platforms = native_serialization_platforms
        everything = ("params", "state", "rng", "inputs", "training")
        self._call_names = _parameters("call_fn", call_fn, everything)
        self._init_names = _parameters("init_fn", init_fn, everything[2:]) if init_fn else []
        self._needs_weights = bool({"params", "state"} & set(self._call_names))
        if self._needs_weights and init_fn is None and params is None and state is None:
            raise ValueError("`call_fn` takes `params` or `state`; pass them, or an `init_fn`.")
        self.seed_generator = SeedGenerator(seed) if "rng" in self._call_names else None
        self._hold(params, state)

    def _hold(self, params: Any, state: Any) -> None:
        def weight(value: Any, trainable: bool) -> Any:
            if isinstance(value, (str, bytes)) or callable(value):  # a setting among the arrays
                return value
            if isinstance(value, Variable):
                return self._keep_member(value)
            array = value if hasattr(value, "dtype") else np.asarray(value)
            dtype = None if dtypes.is_float_dtype(array.dtype) else dtypes.jax_dtype(array.dtype)
            return self.add_weight(
                array.shape, lambda shape, dtype: array, dtype, trainable=trainable
            )

        self.params = jax.tree.map(lambda x: weight(x, True), params)
        self.state = jax.tree.map(lambda x: weight(x, False), state)

    def build(self, input_shape: Shape) -> None:
        if self.init_fn is None or self.params is not None or self.state is not None:
            return
        # The far end of the seed's counter, which the keys for `call_fn` never reach.
        seed = default_seed() if self.seed is None else self.seed
        key = jnp.asarray(np.array([seed % 2**32, 2**32 - 1], np.uint32))

        def initialize(dtype: str) -> Any:
            inputs = tree.map_shape_structure(
                lambda shape: jnp.ones([1 if n is None else n for n in shape], dtype), input_shape
            )
            offered = {"rng": key, "inputs": inputs, "training": True}
            return self.init_fn(*(offered[name] for name in self._init_names))  # type: ignore[misc]

        try:
            made = initialize(self.variable_dtype)
        except (TypeError, ValueError) as error:
            try:  # shapes do not tell whether the inputs are ids
                made = initialize("int32")
            except (TypeError, ValueError):
                raise error from None
        self._hold(*(made if "state" in self._call_names else (made, None)))

    def call(self, inputs: Any, training: bool = False) -> Any:
        params, state = jax.tree.map(unwrap, (self.params, self.state))
        rng = self.seed_generator.next() if training and self.seed_generator else None
        offered = dict(params=params, state=state, rng=rng, inputs=inputs, training=training)
        before = jax.tree.leaves(state)
        result = self.call_fn(*(offered[name] for name in self._call_names))
        if "state" not in self._call_names:
            return result
        if not isinstance(result, tuple) or len(result) != 2:
            raise ValueError("`call_fn` takes `state`, so it must return `(outputs, new state)`.")
        layout: Any
        weights, layout = jax.tree.flatten(self.state)
        for weight, old, new in zip(weights, before, layout.flatten_up_to(result[1])):
            if isinstance(weight, Variable):
                if new is not old:
                    weight.assign(new)
            elif new != old:
                raise ValueError(f"`call_fn` changed {old!r} in `state`; change only its arrays.")
        return result[0]

    def get_config(self) -> Config:
        if self._needs_weights and self.init_fn is None:
            warn(
                f"JaxLayer '{self.name}' has no `init_fn`, so `load_model` will not be able to "
                "create its weights; add one, or rebuild the model and use `load_weights`."
            )
        return super().get_config()


class FlaxLayer(JaxLayer):
    """A Flax Linen module as a layer. Its "params" are trained; its other collections are state.

    Args:
        module: An instance of `flax.linen.Module`. To be saved in a model, it needs `get_config`
            and `from_config`.
        method: What to run in place of `__call__`: a method of the module or its name, or a
            function of the module and the inputs. It gets `training` if it has that parameter.
        variables: Values to start from, as `module.init` returns them.
    """

    _config_omit = ("variables",)
    _config_extra = ("native_serialization_platforms",)

    def __init__(
        self, module: Any, method: Any = None, variables: Any = None, **kwargs: Any
    ) -> None:
        if inspect.isclass(module) or not (hasattr(module, "init") and hasattr(module, "apply")):
            raise ValueError(f"`module` is {module!r}; pass an instance of `flax.linen.Module`.")
        self.module = module
        is_own = inspect.ismethod(method) and type(method.__self__) is type(module)
        self.method = method.__name__ if is_own else method
        chosen = self.method or "__call__"
        function = getattr(module, chosen) if isinstance(chosen, str) else chosen
        self._takes_training = "training" in inspect.signature(function).parameters
        params, state = (None, None) if variables is None else _split(variables)
        super().__init__(self._apply, self._initialize, params, state, **kwargs)

    def _options(self, training: bool) -> dict[str, Any]:
        return {"method": self.method, **({"training": training} if self._takes_training else {})}

    def _initialize(self, rng: Tensor, inputs: Any, training: bool) -> Any:
        rngs = dict(zip(("params", "dropout"), jax.random.split(rng)))
        return _split(self.module.init(rngs, inputs, **self._options(training)))

    def _apply(self, params: Any, state: Any, rng: Tensor, inputs: Any, training: bool) -> Any:
        rngs = None if rng is None else {"dropout": rng}
        outputs, state = self.module.apply(
            {**params, **state}, inputs, rngs=rngs, mutable=list(state), **self._options(training)
        )
        return outputs, _plain(state)


def _plain(variables: Any) -> Any:
    """With Flax's frozen dicts as ordinary ones, which it gives or not depending on a setting."""
    is_dict = hasattr(variables, "items")
    return {name: _plain(value) for name, value in variables.items()} if is_dict else variables


def _split(variables: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    state = _plain(variables)
    return {"params": state.pop("params")} if "params" in state else {}, state

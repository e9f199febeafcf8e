"""One layer that prepares every column of a table."""

from __future__ import annotations

import builtins
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from keras_lite import layers
from keras_lite.core import registry, settings
from keras_lite.core.arguments import one_of
from keras_lite.core.configurable import Configurable
from keras_lite.core.logging import message
from keras_lite.core.symbolic import KerasTensor
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Config, Shape
from keras_lite.hostdata import columns
from keras_lite.layers.core.input_layer import Input
from keras_lite.layers.encoding.base import encode, encoded_shape, is_traced, on_host
from keras_lite.layers.image import Rescaling


@declares(Trait.ALL)
class Feature(Configurable):
    """How one column is prepared: its dtype, its layer, and the form of its output."""

    def __init__(self, dtype: str, preprocessor: layers.Layer, output_mode: str) -> None:
        self.dtype, self.preprocessor = dtype, preprocessor
        self.output_mode = one_of("output_mode", output_mode, ("int", "one_hot", "float"))


@declares(Trait.ALL)
class Cross(Configurable):
    """A combination of categorical features, hashed into `crossing_dim` buckets."""

    def __init__(
        self, feature_names: Sequence[str], crossing_dim: int, output_mode: str = "one_hot"
    ) -> None:
        self.feature_names, self.crossing_dim = tuple(feature_names), crossing_dim
        self.output_mode = one_of("output_mode", output_mode, ("int", "one_hot"))
        self.name = "_X_".join(feature_names)


@declares(Trait.ALL)
class TFDIdentity(layers.Layer):
    """Passes a float feature on. Keras's files know it by this name."""

    def call(self, inputs: Any) -> Any:
        return inputs


@declares(Trait.ALL)
class FeatureSpace(layers.Layer):
    """Indexes, hashes, bins, normalizes and crosses the columns of a dict or a DataFrame.

    Call `adapt` on the training data first, so that it learns vocabularies and statistics.

    Args:
        features: Maps each column to the name or the result of one of this class's methods, such as
            "float_normalized" or "string_categorical".
        output_mode: "concat" gives one vector for each row, and "dict" keeps the columns apart.
        crosses: Groups of categorical columns whose combinations become features too: tuples of
            their names, or results of `cross`.
        crossing_dim: The number of buckets of a cross that is given as a tuple.
        hashing_dim: The number of buckets of a hashed feature that is given by name.
        num_discretization_bins: The number of bins of a "float_discretized" feature given by name.
        name: The layer's name. By default one is made up.

    >>> table = {"age": np.array([20.0, 40.0]), "town": np.array(["Oslo", "Rome"])}
    >>> space = keras.utils.FeatureSpace({"age": "float_normalized", "town": "string_categorical"})
    >>> space.adapt(table)
    Adapting age, town
    >>> space(table).shape  # the age, two towns, and one for unknown towns
    (2, 4)
    """

    _runs_on_host = True
    _untracked = layers.Layer._untracked | {"_symbolic"}

    def __init__(
        self,
        features: Mapping[str, Any],
        output_mode: str = "concat",
        crosses: Sequence[Any] | None = None,
        crossing_dim: int = 32,
        hashing_dim: int = 32,
        num_discretization_bins: int = 32,
        name: str | None = None,
    ) -> None:
        super().__init__(name=name)
        if not features:
            raise ValueError("`features` is empty; name at least one column.")
        self.output_mode = one_of("output_mode", output_mode, ("concat", "dict"))
        self.crossing_dim, self.hashing_dim = crossing_dim, hashing_dim
        self.num_discretization_bins = num_discretization_bins
        self.features = {key: self._feature(key, value) for key, value in features.items()}
        self.crosses = [
            c if isinstance(c, Cross) else Cross(c, crossing_dim) for c in crosses or ()
        ]
        for key in itertools.chain.from_iterable(c.feature_names for c in self.crosses):
            if key not in self.features or self.features[key].output_mode == "float":
                raise ValueError(f"A cross names {key!r}; list it as a categorical feature.")
        self.preprocessors: dict[str, Any] = {
            key: f.preprocessor for key, f in self.features.items()
        }
        self.crossers = {c.name: layers.HashedCrossing(c.crossing_dim) for c in self.crosses}
        self._modes = {key: self.features[key].output_mode for key in sorted(self.features)}
        self._modes.update(sorted((c.name, c.output_mode) for c in self.crosses))
        if output_mode == "concat" and "int" in self._modes.values():
            raise ValueError("Ids cannot be concatenated; use output_mode='dict', or 'one_hot'.")
        self._symbolic: Config = {}

    def _feature(self, key: str, value: Any) -> Feature:
        if isinstance(value, Feature):
            return value
        sizes = {
            **dict.fromkeys(["float", "float_normalized", "float_rescaled"], ()),
            **dict.fromkeys(["integer_categorical", "string_categorical"], ()),
            **dict.fromkeys(["integer_hashed", "string_hashed"], (self.hashing_dim,)),
            "float_discretized": (self.num_discretization_bins,),
        }
        return getattr(self, one_of(f"features[{key!r}]", value, sizes))(*sizes[value], name=key)

    @classmethod
    def feature(cls, dtype: str, preprocessor: layers.Layer, output_mode: str) -> Feature:
        """A column prepared by a layer of your own."""
        return Feature(dtype, preprocessor, output_mode)

    @classmethod
    def cross(
        cls, feature_names: Sequence[str], crossing_dim: int, output_mode: str = "one_hot"
    ) -> Cross:
        """A combination of categorical features, for `crosses`."""
        return Cross(feature_names, crossing_dim, output_mode)

    @classmethod
    def float(cls, name: str | None = None) -> Feature:
        """A number, used as it is."""
        return Feature("float32", TFDIdentity(name=_named(name)), "float")

    @classmethod
    def float_normalized(cls, name: str | None = None) -> Feature:
        """A number, brought to mean 0 and variance 1."""
        return Feature("float32", layers.Normalization(name=_named(name)), "float")

    @classmethod
    def float_rescaled(
        cls, scale: builtins.float = 1.0, offset: builtins.float = 0.0, name: str | None = None
    ) -> Feature:
        """A number, times `scale` plus `offset`."""
        return Feature("float32", Rescaling(scale, offset, name=_named(name)), "float")

    @classmethod
    def float_discretized(
        cls,
        num_bins: int,
        bin_boundaries: Any = None,
        output_mode: str = "one_hot",
        name: str | None = None,
    ) -> Feature:
        """A number, put into one of `num_bins` bins."""
        count = num_bins if bin_boundaries is None else None
        layer = layers.Discretization(bin_boundaries, count, name=_named(name))
        if num_bins not in (None, layer._depth):
            raise ValueError(f"{num_bins} bins need {num_bins - 1} `bin_boundaries`.")
        return Feature("float32", layer, output_mode)

    @classmethod
    def integer_categorical(
        cls,
        max_tokens: int | None = None,
        num_oov_indices: int = 1,
        output_mode: str = "one_hot",
        name: str | None = None,
    ) -> Feature:
        """An integer category, looked up in a vocabulary."""
        layer = layers.IntegerLookup(max_tokens, num_oov_indices, name=_named(name))
        return Feature("int32", layer, output_mode)

    @classmethod
    def string_categorical(
        cls,
        max_tokens: int | None = None,
        num_oov_indices: int = 1,
        output_mode: str = "one_hot",
        name: str | None = None,
    ) -> Feature:
        """A text category, looked up in a vocabulary."""
        layer = layers.StringLookup(max_tokens, num_oov_indices, name=_named(name))
        return Feature("string", layer, output_mode)

    @classmethod
    def integer_hashed(
        cls, num_bins: int, output_mode: str = "one_hot", name: str | None = None
    ) -> Feature:
        """An integer category, hashed into `num_bins` buckets."""
        return Feature("int32", layers.Hashing(num_bins, name=_named(name)), output_mode)

    @classmethod
    def string_hashed(
        cls, num_bins: int, output_mode: str = "one_hot", name: str | None = None
    ) -> Feature:
        """A text category, hashed into `num_bins` buckets."""
        return Feature("string", layers.Hashing(num_bins, name=_named(name)), output_mode)

    def adapt(self, dataset: Any, verbose: int = 1) -> None:
        """Learn vocabularies and statistics from a DataFrame, a dict, or a dataset of dicts."""
        todo = [key for key, layer in self.preprocessors.items() if _learns(layer)]
        if verbose and todo:
            message(f"Adapting {', '.join(todo)}")
        for key in todo:
            self.preprocessors[key].adapt(self._column_batches(dataset, key))
        self.built = True

    def _column_batches(self, data: Any, key: str) -> Iterator[np.ndarray]:
        rows: list[np.ndarray] = []
        for item in [data] if isinstance(data, Mapping) or columns.is_frame(data) else data:
            column = self._column(item[0] if isinstance(item, tuple) else item, key)
            rows.append(_as_matrix(column))
            if column.ndim or len(rows) == 32:  # single rows are batched as Keras does
                yield np.concatenate(rows)
                rows = []
        if rows:
            yield np.concatenate(rows)

    def _column(self, data: Any, key: str) -> Any:
        if not hasattr(data, "keys"):
            raise ValueError(
                f"FeatureSpace takes a dict or a DataFrame, not {type(data).__name__}."
            )
        if key not in data:
            raise ValueError(f"The data has no column {key!r}; it has {list(data)}.")
        column, dtype = on_host(data[key]), self.features[key].dtype
        if dtype != "string" and column.dtype == object:
            raise ValueError(f"Column {key!r} holds text; make it a `string_...` feature.")
        return column

    def _convert_arguments(self, args: tuple[Any, ...], kwargs: Config) -> Any:
        return tuple({key: self._column(x, key) for key in self.features} for x in args), kwargs

    def _depth(self, key: str) -> int:
        layer: Any = self.preprocessors.get(key) or self.crossers[key]
        if hasattr(layer, "vocabulary_size"):
            return layer.vocabulary_size()
        return getattr(layer, "num_tokens", None) or layer.num_bins or layer._depth

    def call(self, data: Any) -> Any:
        values = {key: layer(_as_matrix(data[key])) for key, layer in self.preprocessors.items()}
        for cross in self.crosses:
            values[cross.name] = self.crossers[cross.name]([values[k] for k in cross.feature_names])
        single = not any(data[key].ndim for key in self.features)
        parts, dtype = {}, settings.floatx()
        for key, mode in self._modes.items():
            part = on_host(values[key])
            part = encode(part, mode, self._depth(key), dtype) if mode == "one_hot" else part
            part = part.astype(dtype) if mode == "float" else part
            parts[key] = part[0] if single else part
        if self.output_mode == "dict":
            return parts
        xp: Any = jnp if any(map(is_traced, parts.values())) else np
        return xp.concatenate(list(parts.values()), axis=-1)

    def compute_output_spec(self, data: Any) -> Any:
        rows, parts = data[next(iter(self.features))].shape[0], {}
        for key, mode in self._modes.items():
            shape: Shape = (rows, 1)
            if layer := self.preprocessors.get(key):
                column = KerasTensor(
                    (rows, *(data[key].shape[1:] or (1,))), self.features[key].dtype
                )
                shape = layer(column).shape  # which also builds it
                if mode == "one_hot" and hasattr(layer, "vocabulary_size") and self._depth(key) < 2:
                    raise ValueError(f"Feature {key!r} has no vocabulary yet; call `adapt` first.")
            shape = encoded_shape(shape, mode, self._depth(key)) if mode == "one_hot" else shape
            parts[key] = KerasTensor(shape, "int64" if mode == "int" else settings.floatx())
        if self.output_mode == "dict":
            return parts
        return KerasTensor((rows, sum(p.shape[-1] or 0 for p in parts.values())), settings.floatx())

    def get_inputs(self) -> dict[str, KerasTensor]:
        """An `Input` for each column, for a model that takes raw data."""
        if "inputs" not in self._symbolic:
            self._symbolic["inputs"] = {
                key: Input((1,), dtype=f.dtype, name=key) for key, f in self.features.items()
            }
        return self._symbolic["inputs"]

    def get_encoded_features(self) -> Any:
        """The symbolic output for `get_inputs()`."""
        if "outputs" not in self._symbolic:
            self._symbolic["outputs"] = self(self.get_inputs())
        return self._symbolic["outputs"]

    def _base_config(self) -> Config:
        return {"name": self.name}

    def get_build_config(self) -> Config:
        return {key: layer.get_build_config() or {} for key, layer in self.preprocessors.items()}

    def build_from_config(self, config: Config) -> None:
        for key, layer in self.preprocessors.items():
            if config.get(key) and not layer.built:
                layer.build_from_config(config[key])
        self.built = True

    def save(self, filepath: Any) -> None:
        """Save to a `.keras` file, which `load_model` reads."""
        from keras_lite.saving import save_model

        save_model(self, filepath)


def _named(name: str | None) -> str | None:
    return name and f"{name}_preprocessor"


def _as_matrix(column: Any) -> Any:
    return column.reshape((-1, 1)) if column.ndim < 2 else column


def _learns(layer: Any) -> bool:
    """Whether `layer` adapts, and was not given what it would learn."""
    if isinstance(layer, layers.Discretization):
        return layer.num_bins is not None
    given = getattr(getattr(layer, "_lookup_layer", layer), "vocabulary", None)
    return hasattr(layer, "adapt") and given is None and getattr(layer, "input_mean", None) is None


registry.publish(__name__, "keras.utils", ["FeatureSpace"])
registry.publish(
    __name__, "keras.src.layers.preprocessing.feature_space", ["Cross", "Feature", "TFDIdentity"]
)

"""`tf.data`, which is `keras_lite.data`."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import optree

from keras_lite import data
from keras_lite.compat import datasets
from keras_lite.compat.arrays import as_tensor
from keras_lite.compat.tensorflow import _csv, _gfile
from keras_lite.compat.tensorflow._op import Namespace, convert
from keras_lite.core.variable import Variable
from keras_lite.data import *  # noqa: F403
from keras_lite.data.iterators import DatasetIterator
from keras_lite.data.workers import Stream


def _typed(tensors: Any) -> Any:
    """Python's numbers get the 32 bits that TensorFlow gives them."""
    kinds = (int, float, list, range, Variable)
    return optree.tree_map(
        lambda x: convert(x) if isinstance(x, kinds) else x,
        tensors,
        is_leaf=lambda x: isinstance(x, list),
    )


class AutoShardPolicy(enum.IntEnum):
    """How several hosts would share a dataset. With one, all give it the whole."""

    OFF, AUTO, FILE, DATA, HINT = range(-1, 4)


def _hints(names: str) -> Any:
    """A field that holds settings, and refuses names other than these."""
    fields = [(name, Any, None) for name in names.split()]
    return dataclasses.field(
        default_factory=dataclasses.make_dataclass("Hints", fields, slots=True)
    )


@dataclasses.dataclass(slots=True, kw_only=True)
class Options(data.Options):  # type: ignore[no-redef]
    """Also takes the hints on how to run a pipeline, none of which changes its elements."""

    autotune: Any = _hints("enabled cpu_budget ram_budget")
    experimental_distribute: Any = _hints("auto_shard_policy")
    experimental_optimization: Any = _hints(
        "apply_default_optimizations map_and_batch_fusion map_fusion map_parallelization "
        "noop_elimination parallel_batch"
    )
    experimental_slack: bool | None = None
    threading: Any = _hints("max_intra_op_parallelism private_threadpool_size")


class _AnyDataset(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, data.Dataset)


class Dataset(data.Dataset, metaclass=_AnyDataset):  # type: ignore[no-redef]
    """Our Dataset, whose sources convert what they are given as TensorFlow's do."""

    @staticmethod
    def from_tensor_slices(tensors: Any, name: Any = None) -> data.Dataset:
        return data.Dataset.from_tensor_slices(_typed(tensors))

    @staticmethod
    def from_tensors(tensors: Any, name: Any = None) -> data.Dataset:
        return data.Dataset.from_tensors(_typed(tensors))

    @staticmethod
    def from_generator(
        generator: Callable[..., Iterable[Any]],
        output_types: Any = None,
        output_shapes: Any = None,
        args: Any = (),
        output_signature: Any = None,
        name: Any = None,
    ) -> data.Dataset:
        given = datasets.as_numpy([convert(x)[()] for x in (() if args is None else args)])
        return data.Dataset.from_generator(
            generator, output_types, output_shapes, given, output_signature
        )

    @staticmethod
    def list_files(
        file_pattern: Any, shuffle: bool | None = None, seed: int | None = None, name: Any = None
    ) -> data.Dataset:
        patterns = [_gfile.local(x) for x in np.ravel(np.array(file_pattern, object))]
        return data.Dataset.list_files(patterns, shuffle, seed)


def _assert_cardinality(expected_cardinality: int) -> Callable[[data.Dataset], data.Dataset]:
    """For `apply`: tells a dataset its length, and fails on a pass that has another."""
    size = int(expected_cardinality)

    def declare(dataset: data.Dataset) -> data.Dataset:
        def read(run: Any, start: int) -> Stream:
            count = start
            for count, element in enumerate(dataset._elements(run, start), start + 1):
                if count > size >= 0:
                    break
                yield element
            if count != size and start <= size or size == data.INFINITE_CARDINALITY:
                found = "more" if count > size >= 0 else count
                raise ValueError(f"The dataset has {found} elements, not {size}; correct that.")

        return data.Dataset(read, size, [dataset])._like(dataset)

    return declare


def _choose(datasets: Any, choice_dataset: Any, stop_on_empty_dataset: bool = False) -> Any:
    return data.Dataset.choose_from_datasets(datasets, choice_dataset, stop_on_empty_dataset)


def _sample(
    datasets: Any, weights: Any = None, seed: Any = None, stop_on_empty_dataset: bool = False
) -> Any:
    return data.Dataset.sample_from_datasets(datasets, weights, seed, stop_on_empty_dataset)


Iterator = NumpyIterator = DatasetIterator
_CONSTANTS = ("AUTOTUNE", "INFINITE_CARDINALITY", "UNKNOWN_CARDINALITY")
experimental = Namespace(
    "data.experimental",
    **{name: getattr(data, name) for name in _CONSTANTS},
    AutoShardPolicy=AutoShardPolicy,
    Counter=data.Dataset.counter,
    CsvDataset=_csv.CsvDataset,
    assert_cardinality=_assert_cardinality,
    cardinality=lambda dataset: as_tensor(np.int64(dataset.cardinality())),
    choose_from_datasets=_choose,
    get_single_element=lambda dataset: datasets.for_user(dataset.get_single_element()),
    ignore_errors=lambda log_warning=False: lambda dataset: dataset.ignore_errors(log_warning),
    make_csv_dataset=_csv.make_csv_dataset,
    sample_from_datasets=_sample,
)
__all__ = [
    *(set(data.__all__) - {"TFRecordWriter", "TensorSpec"}),
    "Iterator",
    "NumpyIterator",
    "experimental",
]

"""Datasets cut from other data: time-series windows, and a split in two."""

import random
from typing import Any

import numpy as np

from keras_lite.core.arguments import one_of
from keras_lite.core.seeds import shuffle_seed
from keras_lite.data.dataset import Dataset
from keras_lite.data.elements import as_element, copied
from keras_lite.hostdata.columns import as_column


def check_format(format: str) -> None:
    """Accept the two formats that Keras offers; a `Dataset` stands in for both."""
    if format not in ("tf", "grain"):
        raise ValueError(f"`format` must be 'tf' or 'grain', not {format!r}. Both give a Dataset.")


def timeseries_dataset_from_array(
    data: Any,
    targets: Any,
    sequence_length: int,
    sequence_stride: int = 1,
    sampling_rate: int = 1,
    batch_size: int | None = 128,
    shuffle: bool = False,
    seed: int | None = None,
    start_index: int | None = None,
    end_index: int | None = None,
    format: str = "tf",
) -> Dataset:
    """A `Dataset` of sliding windows over `data`, in batches `(windows, targets)`.

    Args:
        data: An array with one row for each time step.
        targets: The window that begins at row `i` gets `targets[i]`. With `None` there are only
            windows.
        sequence_length: The number of rows in a window.
        sequence_stride: How many rows apart the windows begin.
        sampling_rate: How far apart the rows of one window lie.
        batch_size: The number of windows in a batch. `None` gives them one by one.
        shuffle: Gives the windows in a new order on each pass.
        seed: Fixes those orders.
        start_index, end_index: Only `data[start_index:end_index]` is used.
        format: "tf" or "grain". Both give a `Dataset`.

    To predict the value that follows each window, start the targets that much later:

    >>> series = np.arange(5)
    >>> windows = keras.utils.timeseries_dataset_from_array(series, series[3:], sequence_length=3)
    >>> [(x.tolist(), y.tolist()) for x, y in windows]
    [([[0, 1, 2], [1, 2, 3]], [3, 4])]
    """
    check_format(format)
    data = as_column(data)
    targets = None if targets is None else as_column(targets)
    start, end = start_index or 0, len(data) if end_index is None else end_index
    if not 0 <= start < end <= len(data):
        raise ValueError(f"Need 0 <= start_index < end_index <= {len(data)}; got {start}, {end}.")
    if min(sequence_length, sequence_stride, sampling_rate) < 1:
        raise ValueError("`sequence_length`, `sequence_stride` and `sampling_rate` must be >= 1.")
    steps = np.arange(sequence_length) * sampling_rate
    stop = end - steps[-1] if targets is None else min(end - steps[-1], len(targets))
    starts = np.arange(start, stop, sequence_stride)
    if not len(starts):
        raise ValueError(
            f"No window of {steps[-1] + 1} rows, with its target, fits between rows {start} and "
            f"{end}. Shorten `sequence_length`, or pass more data."
        )

    def rows(column: Any, index: np.ndarray) -> np.ndarray:
        found = column[index.ravel()]
        return found.reshape(index.shape + found.shape[1:])

    def windows(first: np.ndarray) -> Any:
        x = rows(data, first[..., None] + steps)
        return x if targets is None else (x, rows(targets, first))

    dataset = Dataset.from_tensor_slices(starts)
    dataset = dataset.shuffle(len(starts), seed) if shuffle else dataset
    return (dataset if batch_size is None else dataset.batch(batch_size)).map(windows)


def split_dataset(
    dataset: Any,
    left_size: float | None = None,
    right_size: float | None = None,
    shuffle: bool = False,
    seed: int | None = None,
    preferred_backend: str | None = None,
) -> tuple[Any, Any]:
    """Split arrays or a dataset into two datasets: its first elements and its last ones.

    A dataset is read into memory once, so the parts never overlap, even if it reshuffles.

    Args:
        dataset: A dataset, an array, or a tuple, list or dict of arrays.
        left_size, right_size: The parts' sizes: an int is a count and a float a fraction. If only
            one is given, the other part takes the rest.
        shuffle: Mixes the elements once before the split.
        seed: Fixes that order.
        preferred_backend: "torch" gives PyTorch's datasets, for its `DataLoader`. `None`, "jax" and
            "tensorflow" each give a `Dataset`.

    >>> train, test = keras.utils.split_dataset(np.arange(10), left_size=0.8)
    >>> len(train), len(test)
    (8, 2)
    """
    one_of("preferred_backend", preferred_backend, (None, "jax", "tensorflow", "torch"))
    if isinstance(dataset, (tuple, list, dict)) or hasattr(dataset, "shape"):
        whole = Dataset.from_tensor_slices(tuple(dataset) if type(dataset) is list else dataset)
        count, table, items = len(whole), whole._table, []
    else:
        if hasattr(dataset, "cardinality") and dataset.cardinality() == -1:
            raise ValueError("An endless dataset cannot be split. Split it before `repeat`.")
        each = (
            dataset if hasattr(dataset, "__iter__") else (dataset[i] for i in range(len(dataset)))
        )
        items = [as_element(item) for item in each]
        count, table = len(items), None
    left, right = _sizes(left_size, right_size, count)
    order = list(range(count))
    if shuffle:
        random.Random(shuffle_seed() if seed is None else seed).shuffle(order)

    def part(rows: list[int]) -> Dataset:
        chosen = Dataset(lambda run, start: rows[start:], len(rows), _table=table)
        return chosen if table is not None else chosen.map(lambda i: copied(items[i]))

    parts = part(order[:left]), part(order[count - right :])
    if preferred_backend != "torch":
        return parts
    from torch.utils.data import Subset

    return Subset(list(parts[0]), range(left)), Subset(list(parts[1]), range(right))


def _sizes(left_size: float | None, right_size: float | None, total: int) -> tuple[int, int]:
    if left_size is None and right_size is None:
        raise ValueError("Pass `left_size`, `right_size` or both.")
    left, right = (round(s * total) if isinstance(s, float) else s for s in (left_size, right_size))
    left = total - (right or 0) if left is None else left
    right = total - left if right is None else right
    if min(left, right) < 1 or left + right > total:
        raise ValueError(
            f"Cannot split {total} elements into {left} and {right}. Each size must be a count or "
            "a fraction between 0 and 1, and together they must fit."
        )
    return left, right

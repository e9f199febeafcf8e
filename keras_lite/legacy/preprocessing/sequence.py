"""Windows of a time series, and word pairs for word2vec."""

from __future__ import annotations

import json
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_lite.core.arguments import positive_int
from keras_lite.data.py_dataset import PyDataset
from keras_lite.hostdata.columns import common_length

_SETTINGS = ("length", "sampling_rate", "stride", "end_index", "shuffle", "reverse", "batch_size")


class TimeseriesGenerator(PyDataset):
    """Batches of the `length` rows of `data` before each row `i`, with `targets[i]`.

    Args:
        data, targets: Arrays of one length, with a row for each time step.
        length: How many rows a window reaches back.
        sampling_rate: The distance between the rows of a window.
        stride: The distance between windows.
        start_index, end_index: The first and the last row to use.
        shuffle: Whether to draw each batch's windows at random, with replacement.
        reverse: Whether windows run backwards in time.
        batch_size: The number of windows in a batch.

    >>> x, y = TimeseriesGenerator([1, 2, 3, 4], [1, 2, 3, 4], length=2)[0]
    >>> x.tolist(), y.tolist()
    ([[1, 2], [2, 3]], [3, 4])
    """

    def __init__(
        self,
        data: Any,
        targets: Any,
        length: int,
        sampling_rate: int = 1,
        stride: int = 1,
        start_index: int = 0,
        end_index: int | None = None,
        shuffle: bool = False,
        reverse: bool = False,
        batch_size: int = 128,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.data, self.targets = np.asarray(data), np.asarray(targets)
        count = common_length((self.data, self.targets), "", ("data", "targets"))
        self.length, self.stride = positive_int("length", length), positive_int("stride", stride)
        self.sampling_rate = positive_int("sampling_rate", sampling_rate)
        self.batch_size = positive_int("batch_size", batch_size)
        self.shuffle, self.reverse = shuffle, reverse
        # The rows of the first and the last target.
        self.start_index = start_index + length
        self.end_index = count - 1 if end_index is None else end_index
        if not length <= self.start_index <= self.end_index < count:
            raise ValueError(
                f"No window of {length} rows, with its target, fits between rows {start_index} and "
                f"{self.end_index} of {count}. Shorten `length`, or correct the indices."
            )

    def _batches(self) -> range:
        return range(self.start_index, self.end_index + 1, self.stride * self.batch_size)

    def __len__(self) -> int:
        return len(self._batches())

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        rows = np.array(
            range(self._batches()[index], self.end_index + 1, self.stride)[: self.batch_size]
        )
        if self.shuffle:
            rows = np.random.randint(self.start_index, self.end_index + 1, self.batch_size)
        steps = np.arange(-self.length, 0, self.sampling_rate)[:: -1 if self.reverse else 1]
        return self.data[rows[:, None] + steps], self.targets[rows]

    def get_config(self) -> dict[str, Any]:
        """The arguments, with the two arrays as JSON text."""
        config = {name: json.dumps(getattr(self, name).tolist()) for name in ("data", "targets")}
        settings = {name: getattr(self, name) for name in _SETTINGS}
        return config | settings | {"start_index": self.start_index - self.length}

    def to_json(self, **kwargs: Any) -> str:
        """The config as text. The arguments go to `json.dumps`."""
        return json.dumps(
            {"class_name": type(self).__name__, "config": self.get_config()}, **kwargs
        )


def make_sampling_table(size: int, sampling_factor: float = 1e-5) -> np.ndarray:
    """The chance of keeping the word of each rank, if frequencies follow Zipf's law.

    It covers `size` ranks. A smaller `sampling_factor` drops more of the frequent words.
    """
    rank = np.arange(size).clip(1)
    rarity = (
        rank * (np.log(rank) + 0.577) + 1 / 2 - 1 / (12 * rank)
    )  # rank times its harmonic number
    return np.sqrt(sampling_factor * rarity).clip(max=1)


def skipgrams(
    sequence: Sequence[int],
    vocabulary_size: int,
    window_size: int = 4,
    negative_samples: float = 1.0,
    shuffle: bool = True,
    categorical: bool = False,
    sampling_table: Any = None,
    seed: int | None = None,
) -> tuple[list[list[int]], list[Any]]:
    """Pairs of ids and their labels: 1 for two within `window_size`, and 0 for random pairs.

    Args:
        sequence: The word ids of a text. The id 0 is skipped.
        vocabulary_size: Random partners are drawn from 1 to just below this.
        window_size: How many places apart the words of a true pair may be.
        negative_samples: The number of random pairs for each true one.
        shuffle: Mixes the pairs; otherwise the true ones come first.
        categorical: Gives the labels as `[0, 1]` and `[1, 0]` instead of 1 and 0.
        sampling_table: The chance that each id is used, as from `make_sampling_table`.
        seed: Fixes how the pairs are mixed.
    """
    ids, pairs = np.asarray(sequence, int).tolist(), []
    for at, word in enumerate(ids):
        if word and (sampling_table is None or random.random() <= sampling_table[word]):
            around = ids[max(at - window_size, 0) : at] + ids[at + 1 : at + 1 + window_size]
            pairs += [[word, other] for other in around if other]
    rows = [(pair, 1) for pair in pairs]
    if negative_samples > 0:
        random.shuffle(pairs)
        for i in range(int(len(pairs) * negative_samples)):
            rows.append(([pairs[i % len(pairs)][0], random.randrange(1, vocabulary_size)], 0))
    if shuffle:
        (random if seed is None else random.Random(seed)).shuffle(rows)
    return [pair for pair, _ in rows], [[1 - x, x] if categorical else x for _, x in rows]

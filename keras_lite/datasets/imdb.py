"""IMDB movie reviews labelled by sentiment, by Andrew Maas and others, as lists of word ids."""

from typing import Any

import numpy as np

from keras_lite.core.arguments import no_more
from keras_lite.datasets import _shared

__all__ = ["get_word_index", "load_data"]

_HASH = "69664113be75683a8fe16e3ed0ab59fda8886cb3cd7ada244f7d9544e4676b9f"
_INDEX_HASH = "bfafd718b763782e994055a2d397834f"


def load_data(
    path: str = "imdb.npz",
    num_words: int | None = None,
    skip_top: int = 0,
    maxlen: int | None = None,
    seed: int = 113,
    start_char: int | None = 1,
    oov_char: int | None = 2,
    index_from: int = 3,
    **kwargs: Any,
) -> _shared.Splits:
    """Return 25,000 training and 25,000 test reviews, labelled 0 (negative) or 1 (positive).

    The result is `(x_train, y_train), (x_test, y_test)`, as NumPy arrays. A review is a list of
    word ids.

    Args:
        path: The name of the downloaded file in the cache of `utils.get_file`.
        num_words: Ids from this one up become `oov_char`, which keeps only the frequent words.
        skip_top: Ids below this one become `oov_char`, which hides the most frequent words.
        maxlen: Leaves out the reviews that have this many ids or more.
        seed: Fixes the order of the reviews.
        start_char: The id that is put before each review, or `None` for none.
        oov_char: The id for words that are left out. With `None` they are dropped.
        index_from: A word's id is its frequency rank plus this.
    """
    no_more("imdb.load_data", kwargs)
    file, rng = _shared.fetch("imdb.npz", _HASH, path), np.random.RandomState(seed)

    def read(part: str) -> tuple[list[list[int]], np.ndarray]:
        x, y = _shared.arrays(file, f"x_{part}", f"y_{part}")
        return _shared.renumber(*_shared.shuffled(x, y, rng), start_char, index_from, maxlen)

    (train, y), (test, test_y) = read("train"), read("test")
    x = _shared.restrict(train + test, skip_top, num_words, oov_char)
    return (x[: len(train)], y), (x[len(train) :], test_y)


def get_word_index(path: str = "imdb_word_index.json") -> dict[str, int]:
    """Return each word's frequency rank.

    The file is downloaded once, into the cache of `utils.get_file`, under the name `path`.
    """
    return _shared.word_index(_shared.fetch("imdb_word_index.json", _INDEX_HASH, path))

"""Reuters newswires labelled by topic, as lists of word ids."""

import numpy as np

from keras_lite.datasets import _shared

__all__ = ["get_label_names", "get_word_index", "load_data"]

_HASH = "d6586e694ee56d7a4e65172e12b3e987c03096cb01eab99753921ef915959916"
_INDEX_HASH = "4d44cc38712099c9e383dc6e5f11a921"
_TOPICS = """
    cocoa grain veg-oil earn acq wheat copper housing money-supply coffee sugar trade reserves ship
    cotton carcass crude nat-gas cpi money-fx interest gnp meal-feed alum oilseed gold tin
    strategic-metal livestock retail ipi iron-steel rubber heat jobs lei bop zinc orange pet-chem
    dlr gas silver wpi hog lead
"""


def load_data(
    path: str = "reuters.npz",
    num_words: int | None = None,
    skip_top: int = 0,
    maxlen: int | None = None,
    test_split: float = 0.2,
    seed: int = 113,
    start_char: int | None = 1,
    oov_char: int | None = 2,
    index_from: int = 3,
) -> _shared.Splits:
    """Return 11,228 newswires in 46 topics, shuffled and split. Each is a list of word ids.

    The result is `(x_train, y_train), (x_test, y_test)`, as NumPy arrays.

    Args:
        test_split: The fraction of the newswires that is kept for testing.
        path, num_words, skip_top, maxlen, seed: As in `imdb.load_data`.
        start_char, oov_char, index_from: As in `imdb.load_data`.
    """
    x, y = _shared.arrays(_shared.fetch("reuters.npz", _HASH, path), "x", "y")
    x, y = _shared.shuffled(x, y, np.random.RandomState(seed))
    rows, y = _shared.renumber(x, y, start_char, index_from, maxlen)
    return _shared.split(_shared.restrict(rows, skip_top, num_words, oov_char), y, test_split)


def get_word_index(path: str = "reuters_word_index.json") -> dict[str, int]:
    """Return each word's frequency rank.

    The file is downloaded once, into the cache of `utils.get_file`, under the name `path`.
    """
    return _shared.word_index(_shared.fetch("reuters_word_index.json", _INDEX_HASH, path))


def get_label_names() -> tuple[str, ...]:
    """Return the topic of each label."""
    return tuple(_TOPICS.split())

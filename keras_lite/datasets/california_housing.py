"""California house values from the 1990 census, by Pace and Barry."""

import numpy as np

from keras_lite.datasets import _shared

__all__ = ["load_data"]

_HASH = "1a2e3a52e0398de6463aebe6f4a8da34fb21fbb6b934cf88c3425e766f2a1a6f"


def load_data(
    version: str = "large",
    path: str = "california_housing.npz",
    test_split: float = 0.2,
    seed: int = 113,
) -> _shared.Splits:
    """Return 20,640 (`"large"`) or 600 (`"small"`) districts of 8 features, shuffled and split.

    `version` picks between the two. The result is `(x_train, y_train), (x_test, y_test)`, as NumPy
    arrays. `seed` fixes the order, and `test_split` is the fraction of the rows that is kept for
    testing. The file is downloaded once, into the cache of `utils.get_file`, under the name `path`.
    """
    if version not in ("small", "large"):
        raise ValueError(f"`version` must be 'small' or 'large', not {version!r}.")
    x, y = _shared.arrays(_shared.fetch("california_housing.npz", _HASH, path), "x", "y")
    if version == "small":
        x, y = x[:600], y[:600]
    return _shared.split(*_shared.shuffled(x, y, np.random.RandomState(seed)), test_split)

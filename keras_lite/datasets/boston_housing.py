"""Boston house prices of the 1970s, by Harrison and Rubinfeld.

One feature encodes the racial make-up of each town; prefer `california_housing`.
"""

import numpy as np

from keras_lite.datasets import _shared

__all__ = ["load_data"]

_HASH = "f553886a1f8d56431e820c5b82552d9d95cfcb96d1e678153f8839538947dff5"


def load_data(
    path: str = "boston_housing.npz", test_split: float = 0.2, seed: int = 113
) -> _shared.Splits:
    """Return 506 rows of 13 features with their median prices, shuffled and split.

    The result is `(x_train, y_train), (x_test, y_test)`, as NumPy arrays. `seed` fixes the order,
    and `test_split` is the fraction of the rows that is kept for testing. The file is downloaded
    once, into the cache of `utils.get_file`, under the name `path`.
    """
    x, y = _shared.arrays(_shared.fetch("boston_housing.npz", _HASH, path), "x", "y")
    return _shared.split(*_shared.shuffled(x, y, np.random.RandomState(seed)), test_split)

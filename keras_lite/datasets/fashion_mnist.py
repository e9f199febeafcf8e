"""Fashion-MNIST: ten kinds of clothing, by Zalando Research."""

import gzip

import numpy as np

from keras_lite.datasets import _shared

__all__ = ["load_data"]

_HASHES = {
    "train-images-idx3": "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
    "train-labels-idx1": "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
    "t10k-images-idx3": "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
    "t10k-labels-idx1": "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
}


def load_data() -> _shared.Splits:
    """Return 60,000 training and 10,000 test images (28 x 28, uint8), each with its labels.

    The result is `(x_train, y_train), (x_test, y_test)`, as NumPy arrays. Pixels run from 0 to 255,
    and labels from 0 to 9.
    """
    x, y, test_x, test_y = map(_read, _HASHES)
    return (x, y), (test_x, test_y)


def _read(name: str) -> np.ndarray:
    file = _shared.fetch(f"{name}-ubyte.gz", _HASHES[name], folder="datasets/fashion-mnist")
    with gzip.open(file) as stream:
        rank = stream.read(4)[3]  # an IDX header gives the rank, then each size
        shape = np.frombuffer(stream.read(4 * rank), ">u4")
        return np.frombuffer(stream.read(), "uint8").reshape(shape).copy()

"""MNIST: handwritten digits, by Yann LeCun, Corinna Cortes and Christopher Burges."""

from keras_lite.datasets import _shared

__all__ = ["load_data"]

_HASH = "731c5ac602752760c8e48fbffcf8c3b850d9dc2a2aedcf2cc48468fc17b673d1"


def load_data(path: str = "mnist.npz") -> _shared.Splits:
    """Return 60,000 training and 10,000 test images (28 x 28, uint8), each with its labels.

    The result is `(x_train, y_train), (x_test, y_test)`, as NumPy arrays. Pixels run from 0 to 255,
    and a label is the digit shown. The file is downloaded once, into the cache of `utils.get_file`,
    under the name `path`.
    """
    file = _shared.fetch("mnist.npz", _HASH, path)
    x, y, test_x, test_y = _shared.arrays(file, "x_train", "y_train", "x_test", "y_test")
    return (x, y), (test_x, test_y)

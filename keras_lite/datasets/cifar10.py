"""CIFAR-10: small photos in ten classes, by Alex Krizhevsky, Vinod Nair and Geoffrey Hinton."""

from keras_lite.datasets import _shared

__all__ = ["load_data"]

_HASH = "6d958be074577803d12ecdefd02955f39262c83c16fe9348329d7fe0b5c001ce"


def load_data() -> _shared.Splits:
    """Return 50,000 training and 10,000 test images (32 x 32 x 3), with labels of shape (n, 1).

    The result is `(x_train, y_train), (x_test, y_test)`, as NumPy arrays. Pixels are uint8, and
    labels run from 0 to 9.
    """
    file = _shared.fetch("cifar-10-python.tar.gz", _HASH, "cifar-10-batches-py-target_archive")
    train = [f"data_batch_{i}" for i in range(1, 6)]
    return _shared.cifar(file, train, "test_batch", "labels", "uint8")

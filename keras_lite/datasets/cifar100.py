"""CIFAR-100: small photos in 100 classes, by Alex Krizhevsky, Vinod Nair and Geoffrey Hinton."""

from keras_lite.datasets import _shared

__all__ = ["load_data"]

_HASH = "85cd44d02ba6437773c5bbd22e183051d648de2e7d6b014e1ef29b855ba677a7"


def load_data(label_mode: str = "fine") -> _shared.Splits:
    """Return 50,000 training and 10,000 test images, in 100 `"fine"` or 20 `"coarse"` classes.

    `label_mode` picks between the two. The result is `(x_train, y_train), (x_test, y_test)`, as
    NumPy arrays.
    """
    if label_mode not in ("fine", "coarse"):
        raise ValueError(f"`label_mode` must be 'fine' or 'coarse', not {label_mode!r}.")
    file = _shared.fetch("cifar-100-python.tar.gz", _HASH, "cifar-100-python-target_archive")
    return _shared.cifar(file, ["train"], "test", f"{label_mode}_labels", "int64")

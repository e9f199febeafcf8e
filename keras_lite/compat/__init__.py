"""Lets programs written for Keras run on keras_lite."""

import sys
from typing import Any

from keras_lite.compat import arrays, datasets, keras_names, tensorflow_names

__all__ = ["install"]


def install(no_tensorflow: bool = False) -> None:
    """From now on, let `keras` and `tensorflow` mean keras_lite, and give arrays `.numpy()`.

    Call it before anything imports Keras. It holds for this process and its `multiprocessing`
    children; `python -m keras_lite script.py` calls it for a script.

    Args:
        no_tensorflow: Where TensorFlow is installed, `tf.*` names outside `tf.keras` are its own,
            unless this is set.
    """
    if (loaded := sys.modules.get("keras")) is None:
        from keras_lite.compat import keras2_names, keras_private  # which brings the facade's ops

        keras_names.install()
        keras2_names.install()
        keras_private.install()
        tensorflow_names.install()
        arrays.install()
        datasets.install()
        _reach_child_processes()
    elif loaded.__name__ != "keras_lite":
        raise RuntimeError(
            "Keras itself is already imported; restart Python, and call "
            "`keras_lite.compat.install()` before anything imports Keras or TensorFlow."
        )
    if no_tensorflow:
        tensorflow_names.ignore_installed()


class _InstallsWhenUnpickled:
    def __reduce__(self) -> Any:
        return install, (not tensorflow_names.uses_installed(),)


def _reach_child_processes() -> None:
    """A child that is not forked imports the script again, just after unpickling its settings."""
    import multiprocessing.spawn

    settings = multiprocessing.spawn.get_preparation_data
    multiprocessing.spawn.get_preparation_data = lambda name: {
        **settings(name),
        "keras_lite": _InstallsWhenUnpickled(),
    }
    if "forkserver" in multiprocessing.get_all_start_methods():
        multiprocessing.set_forkserver_preload(["keras_lite"])  # by default it is the script

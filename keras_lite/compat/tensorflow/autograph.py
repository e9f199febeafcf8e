"""`tf.autograph`. No code is ever converted here, so switching that off leaves all as it is."""

from typing import Any

from keras_lite.compat.tensorflow._op import Namespace


def set_verbosity(level: int, alsologtostdout: bool = False) -> None:
    """There is no conversion to report on."""


def _do_not_convert(func: Any = None) -> Any:
    return _do_not_convert if func is None else func


experimental = Namespace("autograph.experimental", do_not_convert=_do_not_convert)
__all__ = ["experimental", "set_verbosity"]

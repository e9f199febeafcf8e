"""Makes `tensorflow` mean our facade, or the installed TensorFlow with our `keras` in it.

This hooks the `import` statement and leaves `sys.modules` alone: Flax, Orbax and others look there
for TensorFlow, and would take a stand-in for the real thing.
"""

import builtins
import functools
import importlib
import importlib.util
import re
import sys
from types import ModuleType
from typing import Any

_KERAS = re.compile(r"tensorflow(?:\.python|\.compat\.v[12])?\.(keras(?:\..*)?)")
_use_installed = False


def install() -> None:
    """Wrap Python's `__import__`."""
    global _use_installed
    _use_installed = importlib.util.find_spec("tensorflow") is not None
    plain_import = builtins.__import__

    def resolve(name: str, importer: dict[str, Any], wanted: Any) -> Any:
        below = name.split(".")[1:]
        keras = _KERAS.fullmatch(name)
        is_dependency = _is_dependency(importer)
        if is_dependency and (below[:1] or list(wanted)) != ["keras"]:
            return plain_import(name, fromlist=wanted)
        if is_dependency or _use_installed:
            root: Any = _keras_only()
            if not name.startswith("tensorflow.keras"):
                module = plain_import(name, fromlist=wanted) if below else root
                return module if wanted else root
        else:
            root = _facade()
        if keras:
            module = plain_import(keras[1], fromlist=wanted)
            return module if wanted else root
        try:
            module = functools.reduce(getattr, below, root)
            for item in set(wanted) - {"*"}:
                getattr(module, item)
        except AttributeError as error:
            raise ModuleNotFoundError(str(error), name="tensorflow") from None
        return module if wanted else root

    def __import__(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        try:
            if level or not globals or name.partition(".")[0] != "tensorflow":
                return plain_import(name, globals, locals, fromlist, level)
            return resolve(name, globals, fromlist or ())
        except Exception as error:
            # Python hides its own import machinery, so this frame should not show either.
            error.__traceback__ = error.__traceback__.tb_next  # type: ignore[union-attr]
            raise

    builtins.__import__ = __import__


def ignore_installed() -> None:
    """Give the program our facade even where TensorFlow is installed."""
    global _use_installed
    _use_installed = False


def uses_installed() -> bool:
    """Whether `import tensorflow` reaches TensorFlow itself."""
    return _use_installed


def _is_dependency(importer: dict[str, Any]) -> bool:
    """Whether a module is of an installed package other than the one being run."""
    running = getattr(sys.modules.get("__main__"), "__package__", None) or ""
    own = ("__main__", "__mp_main__", running.partition(".")[0])
    is_own = importer.get("__name__", "").partition(".")[0] in own
    return "-packages" in str(importer.get("__file__")) and not is_own


@functools.cache
def _facade() -> ModuleType:
    from keras_lite.compat import habits
    from keras_lite.compat.tensorflow import root

    habits.install()
    return root()


@functools.cache
def _keras_only() -> ModuleType:
    module = _Installed("tensorflow")
    vars(module)["keras"] = sys.modules["keras"]
    return module


class _Installed(ModuleType):
    """What `import tensorflow` gives where it is installed: all of it that can work beside JAX."""

    def __getattr__(self, name: str) -> Any:
        if name in ("GradientTape", "gradients"):
            raise AttributeError(
                f"TensorFlow's own `tf.{name}` cannot see into keras_lite's layers; run with "
                "`python -m keras_lite --no-tensorflow`, or use `keras.ops.value_and_grad`."
            )
        if name.startswith("__") and not _use_installed:
            raise AttributeError(name)
        return getattr(importlib.import_module("tensorflow"), name)

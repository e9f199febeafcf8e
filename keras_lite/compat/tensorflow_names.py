"""Makes `tensorflow.keras` resolve to ours, and explains the rest of TensorFlow.

This hooks the `import` statement and leaves `sys.modules` alone: Flax, Orbax and others look there
for TensorFlow, and would take a stand-in for the real thing.
"""

import builtins
import importlib
import importlib.util
import sys
from types import ModuleType
from typing import Any

from keras_lite.compat import absent

#: Patterns of names below `tensorflow`, and what to use instead. The first that matches counts.
_ADVICE = {
    "GradientTape gradients": "`keras.ops.value_and_grad`",
    "function": "`keras.ops.jit`",
    "data": "`keras.data`, which has the same `Dataset`",
    "random*": "`keras.random`, and `keras.utils.set_random_seed`",
    "Variable": "`keras.Variable`",
    "constant convert_to_tensor": "`keras.ops.convert_to_tensor`",
    "float* bfloat16 int* uint* bool string dtypes": 'the name of the dtype, such as "float32"',
    "image": "`keras.ops.image`",
    "nest": "`keras.tree`",
    "config test device distribute": "`keras.distribution`",
    "summary": "`keras.callbacks.TensorBoard`",
    "saved_model lite": "`Model.export`",
    "train": "`Model.save` and `keras.callbacks.BackupAndRestore`",
    "losses metrics optimizers initializers": "the module of that name in `keras`",
    "io strings ragged": "Python and NumPy",
    "python compat": "`tensorflow.keras`",
    "__version__ version": "`keras.__version__`",
    "*": "`keras.ops`",
}


def install() -> None:
    """Wrap Python's `__import__`."""
    plain_import = builtins.__import__
    is_installed = importlib.util.find_spec("tensorflow") is not None
    stand_in = _Installed("tensorflow") if is_installed else _Missing("tensorflow")
    vars(stand_in)["keras"] = sys.modules["keras"]

    def resolve(name: str, importer: dict[str, Any], wanted: Any) -> Any:
        below = name.partition(".")[2]
        if absent.matches(below, "keras"):
            module = plain_import(below, fromlist=wanted)
            return module if wanted else stand_in
        if _is_dependency(importer) and (below or tuple(wanted) != ("keras",)):
            return plain_import(name, fromlist=wanted)
        if is_installed:
            module = plain_import(name, fromlist=wanted) if below else stand_in
            return module if wanted else stand_in
        if lacking := below or next((x for x in wanted if x not in ("keras", "*")), None):
            raise ModuleNotFoundError(_explain(lacking), name="tensorflow")
        return stand_in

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


def _is_dependency(importer: dict[str, Any]) -> bool:
    """Whether a module is of an installed package other than the one being run."""
    running = getattr(sys.modules.get("__main__"), "__package__", None) or ""
    own = ("__main__", "__mp_main__", running.partition(".")[0])
    is_own = importer.get("__name__", "").partition(".")[0] in own
    return "-packages" in (importer.get("__file__") or "") and not is_own


def _explain(name: str) -> str:
    advice = next(text for patterns, text in _ADVICE.items() if absent.matches(name, patterns))
    return f"keras_lite provides `tf.keras` but not `tf.{name}`; use {advice}."


class _Missing(ModuleType):
    """What `import tensorflow` gives where there is none."""

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(_explain(name))


class _Installed(ModuleType):
    """What `import tensorflow` gives where it is installed: all of it that can work beside JAX."""

    def __getattr__(self, name: str) -> Any:
        if name in ("GradientTape", "gradients"):
            raise AttributeError(_explain(name))
        return getattr(importlib.import_module("tensorflow"), name)

"""The names of Keras that we lack, and errors that say what to use in their place."""

from __future__ import annotations

import dis
import fnmatch
import sys
from collections.abc import Callable
from typing import Any

#: Patterns of dotted names below `keras`, with advice. A namespace stands for all in it.
KERAS_3 = {
    "layers.TFSMLayer layers.TorchModuleWrapper": "wrap JAX code in `layers.JaxLayer`",
    "export.ExportArchive": "use `Model.export`",
    "optimizers.legacy": "use the optimizer of the same name in `optimizers`",
}
# Names that Keras 3 dropped too, but that scripts still use.
_KERAS_2 = {
    "backend.Variable": "use `keras.Variable`",
    "backend.function": "make a `keras.Model(inputs, outputs)` and call it",
    "backend.gradients": "use `tf.GradientTape` or `keras.ops.grad`",
    "backend.*learning_phase* backend.in_*_phase": "pass `training=` to the model or layer",
    "backend.*_session backend.placeholder backend.get_graph": "there are no graphs; drop the call",
    "backend.ctc_label_dense_to_sparse": "`keras.ops.ctc_loss` takes dense labels",
    "backend.*": "write it with the functions of `keras.ops`",
    "layers.experimental": "its preprocessing layers are in `layers` itself",
    "experimental": "its schedules are in `optimizers.schedules`",
    "utils.np_utils utils.vis_utils": "import the function from `utils` itself",
    "wrappers.scikit_learn": "use `wrappers.SKLearnClassifier` or `wrappers.SKLearnRegressor`",
    "optimizers.experimental mixed_precision.experimental": "drop `experimental` from the name",
}


def explain(name: str) -> str | None:
    """Why there is no `keras.<name>` and what to use, if that is a name we are known to lack."""
    if _comes_with_the_runner(name):
        return (
            f"keras_lite has no `{name}`; run the program with `python -m keras_lite`, or call "
            "`keras_lite.compat.install()` first, which adds it."
        )
    for patterns, advice in (*KERAS_3.items(), *_KERAS_2.items()):
        if matches(name, patterns) and not name.rpartition(".")[2].startswith("_"):
            return f"keras_lite has no `{name}`; {advice}."
    return None


def _comes_with_the_runner(name: str) -> bool:
    module, _, last = name.rpartition(".")
    if module not in ("backend", "layers", "losses", "metrics") or last.startswith("_"):
        return False
    from keras_lite.compat import keras2_names

    return last in keras2_names.by_module()[sys.modules[f"keras_lite.{module}"]]


def matches(name: str, patterns: str) -> bool:
    """Whether one of the space-separated `patterns` covers `name` or a namespace that holds it."""
    return any(fnmatch.fnmatchcase(f"{name}.", f"{pattern}.*") for pattern in patterns.split())


def explain_in_loaded_modules() -> None:
    """Give each of our modules a `__getattr__` that explains the names it lacks."""
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "keras_lite":
            vars(module).setdefault("__getattr__", _getattr(name))


def _getattr(module_name: str) -> Callable[[str], Any]:
    def missing(name: str) -> Any:
        message, caller = explain(f"{module_name}.{name}".partition(".")[2]), sys._getframe(1)
        # `from module import name` would replace an AttributeError by a message of its own, while
        # `hasattr` needs one. No class can be both errors, and only the opcode tells the two apart.
        if message and dis.opname[caller.f_code.co_code[caller.f_lasti]] == "IMPORT_FROM":
            raise ImportError(message)
        raise AttributeError(message or f"module '{module_name}' has no attribute '{name}'")

    return missing

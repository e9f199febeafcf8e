"""Makes `keras` and the modules below it resolve to ours."""

import importlib
import importlib.util
import re
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from keras_lite.compat import absent

#: The release of Keras whose API this is. Programs test it to tell Keras 3 from Keras 2.
KERAS_VERSION = "3.16.0"
# Keras holds its API again under these, and editors write such imports into scripts.
_ROOT = re.compile(r"keras(?:\.(?:src|api|_tf_keras|keras))*(?:\.(.*))?")


def install() -> None:
    """Put `keras` in `sys.modules`, and a finder for its submodules ahead of Python's own."""
    package = sys.modules["keras_lite"]
    # A module apart, for its version's sake. It keeps our name, by which pickles refer to it.
    keras = ModuleType(package.__name__)
    vars(keras).update(vars(package), __version__=KERAS_VERSION, version=lambda: KERAS_VERSION)
    sys.modules["keras"] = keras
    sys.meta_path.insert(0, _Aliases())


def _resolve(below: str | None) -> ModuleType:
    if below is None:
        return sys.modules["keras"]
    if importlib.util.find_spec(f"keras_lite.{below}") is None:
        raise ModuleNotFoundError(
            absent.explain(below)
            or f"keras_lite has no module `{below}`; import from a public one, such as "
            "`keras.layers`.",
            name=f"keras.{below}",
        )
    return importlib.import_module(f"keras_lite.{below}")


class _Aliases:
    """A finder and loader that gives each of our modules a second name, and never a second copy."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if (match := _ROOT.fullmatch(name)) is None:
            return None
        return ModuleSpec(name, self, loader_state=_resolve(match[1]))  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        sys.modules[module.__name__] = module.__spec__.loader_state

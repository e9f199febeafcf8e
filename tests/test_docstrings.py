"""Every public name has a docstring, and it stays in step with the arguments."""

import inspect
import re
from pathlib import Path

import pytest

import keras_lite as keras
from keras_lite.core import docstrings

#: A function's operands, which need no words beyond its formula.
OBVIOUS = {"x", "x1", "x2", "args", "kwargs"}
#: Classes whose public methods are checked too.
WITH_METHODS = [keras.Layer, keras.Model, keras.Sequential, keras.Optimizer, keras.Metric]
PUBLIC = docstrings.public(keras) | {
    method: f"{kind.__name__}.{name}"
    for kind in reversed(WITH_METHODS)
    for name, method in inspect.getmembers(kind, inspect.isfunction)
    if not name.startswith("_")
}


def faults(item):
    text = item.__doc__ if inspect.isclass(item) else inspect.getdoc(item)
    listed, names = set(docstrings.entries(text)), set(docstrings.parameters(item))
    # A short function may explain its arguments in its sentences instead of in a list.
    is_short = not inspect.isclass(item) and not listed and len(names - OBVIOUS) <= 4
    spoken = set(re.findall(r"\w+", " ".join(re.findall("`(.*?)`", text or "", re.DOTALL))))
    missing = names - listed - OBVIOUS - (spoken if is_short else set())
    own = vars(item).get("__doc__")
    stale = set(docstrings.entries(getattr(own, "own", text))) - names
    is_base = inspect.isclass(item) and item.__subclasses__()  # which explains for its subclasses
    return [
        *["no docstring"] * (not text),
        *(f"`{name}` is not explained" for name in sorted(missing)),
        *(
            f"`{name}` is no argument"
            for name in sorted(stale)
            if not is_base and "kwargs" not in names
        ),
    ]


def home(item):
    return ".".join(item.__module__.split(".")[1:3])


@pytest.mark.parametrize("module", sorted(set(map(home, PUBLIC))))
def test_each_argument_is_explained(module):
    found = {path: faults(item) for item, path in PUBLIC.items() if home(item) == module}
    assert not any(found.values()), "\n".join(f"{p}: {', '.join(f)}" for p, f in found.items() if f)


def test_help_shows_the_shared_arguments_in_the_order_of_the_signature():
    assert list(docstrings.entries(keras.layers.Dense.__doc__))[:2] == ["units", "activation"]
    assert "kernel_initializer" in docstrings.entries(inspect.getdoc(keras.layers.Conv2D))


def test_the_reference_lists_every_namespace():
    listed = (Path(__file__).parents[1] / "docs/reference.md").read_text().split()
    repeats = {"keras_lite.ops.nn", "keras_lite.ops.numpy", "keras_lite.applications.resnet50"}
    assert {path for path, _ in docstrings.namespaces(keras)} - set(listed) == repeats

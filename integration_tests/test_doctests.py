"""The examples in docstrings. Each starts with `keras`, `layers`, `ops`, `np` and its namespace."""

import doctest
import inspect

import numpy as np
import pytest

import keras_lite as keras
from keras_lite.core import docstrings

NAMESPACES = dict(docstrings.namespaces(keras))
ITEMS = docstrings.public(keras)
ITEMS = {
    method: f"{path}.{name}"
    for item, path in sorted(ITEMS.items(), key=lambda pair: -pair[1].count("."))
    if inspect.isclass(item)
    for name, method in inspect.getmembers(item, inspect.isfunction)
    if method.__module__.startswith("keras_lite")
} | ITEMS
EXAMPLES = {path: item for item, path in ITEMS.items() if ">>> " in (item.__doc__ or "")}


@pytest.mark.parametrize("path", sorted(EXAMPLES))
def test_an_example(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keras.utils.set_random_seed(0)
    item, report = EXAMPLES[path], []
    own = next(x for space, x in reversed(NAMESPACES.items()) if path.startswith(f"{space}."))
    names = {**own, "keras": keras, "layers": keras.layers, "ops": keras.ops, "np": np}
    test = doctest.DocTestParser().get_doctest(item.__doc__, names, path, None, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    assert not runner.run(test, out=report.append).failed, "".join(report)

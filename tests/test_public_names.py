"""Every public name is declared and documented."""

import inspect

import keras_lite
from keras_lite.core import docstrings


def test_the_top_level_declares_all_that_it_imports():
    imported = {name for name in vars(keras_lite) if not name.startswith("_")}
    assert imported - {"core", "export", "hostdata", "kernels", "runtime", "training"} == set(
        keras_lite.__all__
    )


def test_every_public_method_has_a_docstring():
    missing = [
        f"{path}.{name}"
        for kind, path in docstrings.public(keras_lite).items()
        if inspect.isclass(kind)
        for name, member in inspect.getmembers(kind)
        if not name.startswith("_") and not inspect.getdoc(member)
        if inspect.isfunction(member) or isinstance(member, property)
        if not any(
            inspect.getdoc(getattr(base, name, None))
            for base in kind.__mro__[1:]
            if name in vars(base)
        )
    ]
    assert missing == []

"""Every public name is declared, documented and in the API reference."""

import inspect

import keras_lite
from docs import generate_api

NAMES = {
    f"{path}.{name}": item
    for path, items in generate_api.namespaces()
    for name, item in items.items()
    if callable(item)
}


def test_the_top_level_declares_all_that_it_imports():
    imported = {name for name in vars(keras_lite) if not name.startswith("_")}
    assert imported - {"core", "export", "hostdata", "kernels", "runtime", "training"} == set(
        keras_lite.__all__
    )


def test_every_name_and_method_has_a_docstring():
    found = dict(NAMES)
    for path, kind in NAMES.items():
        if inspect.isclass(kind):
            found |= {f"{path}.{name}": member for name, member in generate_api.members(kind)}
    assert [name for name, item in found.items() if not generate_api.summary(item)] == []


def test_the_reference_shows_every_name():
    text = generate_api.render()
    names = {path.rpartition(".")[2] for path in NAMES}
    assert [name for name in names if f"`{name}(" not in text and f"`{name}`" not in text] == []
    assert " at 0x" not in text

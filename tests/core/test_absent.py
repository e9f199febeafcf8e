"""Names that we lack say what to use."""

import operator

import pytest

import keras_lite as keras


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("layers.TFSMLayer", "JaxLayer"),
        ("backend.int_shape", "python -m keras_lite"),
        ("backend.learning_phase", "training="),
        ("losses.kullback_leibler_divergence", "compat.install"),
    ],
)
def test_attributes_and_imports_explain_themselves(name, advice):
    message = f"keras_lite has no `{name}`; .*{advice}"
    with pytest.raises(AttributeError, match=message):
        operator.attrgetter(name)(keras)
    module, _, last = f"keras_lite.{name}".rpartition(".")
    with pytest.raises(ImportError, match=message):
        exec(f"from {module} import {last}", {})


def test_other_names_fail_as_usual():
    assert not hasattr(keras.backend, "__wrapped__")
    with pytest.raises(AttributeError, match="'keras_lite.layers' has no attribute 'Dence'"):
        keras.layers.Dence  # noqa: B018


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("keras.layers", "TFSMLayer"),
    ],
)
def test_a_file_that_needs_one_is_told_so(module, name):
    config = {"module": module, "class_name": name, "config": {}, "registered_name": None}
    with pytest.raises(TypeError, match=f"keras_lite has no class '{name}'"):
        keras.saving.deserialize_keras_object(config)

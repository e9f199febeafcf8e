import jax
import pytest

import keras_lite as keras


@pytest.mark.parametrize("name", ["cpu", "CPU:0", jax.devices("cpu")[0]])
def test_device_sets_jaxs_default(name):
    with keras.device(name):
        assert jax.config.jax_default_device == jax.devices("cpu")[0]
    assert jax.config.jax_default_device is None


@pytest.mark.parametrize("name, words", [("cpu:999", "no device 'cpu:999'"), (3, "like 'gpu:0'")])
def test_a_missing_device_is_refused(name, words):
    with pytest.raises(ValueError, match=words):
        keras.device(name)


@pytest.mark.parametrize(
    "options, path",
    [
        ({"caller": jax}, "net/w"),
        ({"caller": pytest}, "net/net/w"),
        ({"caller": jax, "deduplicate": False}, "net/net/w"),
        ({"override_parent": "a/b"}, "a/b/net/w"),
    ],
)
def test_a_name_scope_inside_another(options, path):
    with keras.name_scope("net", caller=jax), keras.name_scope("net", **options):
        assert keras.Variable(0.0, name="w").path == path

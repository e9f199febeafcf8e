"""Meshes, layouts and their errors, as far as one device shows them."""

import numpy as np
import pytest

import keras_lite as keras
from keras_lite import distribution, layers


def layout_map(rules):
    layouts = distribution.LayoutMap(distribution.DeviceMesh((1, 1), ["batch", "model"]))
    layouts.update(rules)
    return layouts


def scope(rules):
    return distribution.ModelParallel(layout_map=layout_map(rules)).scope()


def test_a_rule_matches_whole_paths_and_an_exact_one_wins():
    layouts = layout_map({"a/kernel": ("batch",), ".*kernel": ("model",), "b.*": (None,)})
    assert layouts["a/kernel"].axes == ("batch",)
    assert layouts["top/a/kernel"].axes == ("model",)
    assert layouts["a/kernel_scale"] is None
    with pytest.raises(ValueError, match="'b/kernel' matches each of the layout rules"):
        layouts["b/kernel"]


@pytest.mark.parametrize(
    ("axes", "cause"),
    [
        ((None, "modle"), "names the missing axis 'modle'"),
        (("model", "model"), "uses the axis 'model' twice"),
        ((None, None, "model"), "is too long for the shape"),
    ],
)
def test_a_bad_layout_names_the_variable(axes, cause):
    with scope({".*kernel": axes}), pytest.raises(ValueError, match=f"'head/kernel' {cause}"):
        layers.Dense(2, name="head").build((None, 2))
    assert distribution.distribution() is None


def test_a_rule_that_matches_nothing_warns_once():
    with scope({".*head/kernel": (None, "model"), ".*/head/output": (None,), "bias": (None,)}):
        model = keras.Sequential([keras.Input((2,)), layers.Dense(2, name="head")])
        with pytest.warns(UserWarning, match=r"rules \['bias'\] match no variable") as caught:
            for _ in range(2):
                model.predict(np.ones((1, 2)), verbose=0)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda: distribution.DeviceMesh((1, 1), ["a", "a"]), "its own name"),
        (lambda: distribution.DeviceMesh((3, 33), ["a", "b"]), "needs 99 devices"),
        (lambda: distribution.DeviceMesh((1,), ["a"], ["cpu:99"]).backend_mesh, "no device"),
        (lambda: distribution.TensorLayout(["a"]).backend_layout, "has no mesh"),
        (lambda: layout_map({"(": (None,)}), "no regular expression"),
        (lambda: layout_map({"a": "model"}), "use a tuple"),
        (lambda: distribution.ModelParallel(layout_map={}), "pass a LayoutMap"),
        (lambda: distribution.ModelParallel(layout_map=layout_map({}), batch_dim_name="x"), "'x'"),
        (lambda: distribution.set_distribution("data"), "is no distribution"),
        (lambda: distribution.initialize("127.0.0.1:1,127.0.0.1:2", 3), "2 addresses for 3"),
    ],
)
def test_bad_arguments(action, cause):
    with pytest.raises(ValueError, match=cause):
        action()


def test_a_layout_refuses_a_mesh_that_lacks_its_axis():
    mesh = distribution.DeviceMesh((2,), ["rows"], ["tpu:0", "tpu:1"])
    assert distribution.DataParallel(mesh).num_model_replicas == 2  # with no look at the devices
    with pytest.raises(ValueError, match="missing axis 'columns'"):
        distribution.TensorLayout([("rows", "columns")], mesh)

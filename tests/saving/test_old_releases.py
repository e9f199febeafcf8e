"""What earlier releases wrote in ways of their own. `integration_tests/files/` loads the rest."""

import json
import shutil

import h5py
import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers
from keras_lite.core import serialization
from keras_lite.saving import keras2, keras2_training, keras3
from tests.saving.releases import TF_KERAS, assert_next_step_is_the_writers, listed, load
from tests.saving.samples import (
    FIXTURES,
    X,
    assert_recorded_outputs,
    filled,
    first_line,
    same,
    state_of,
    unseal,
)

pytestmark = pytest.mark.filterwarnings("error:Skipping", "error:The names")
# Abstract classes, and those that docs/saving.md lists as refused.
LEFT_OUT = {
    *("AbstractRNNCell", "ConvRecurrent2D", "PreprocessingLayer", "Recurrent"),
    *("CategoryCrossing", "ConvLSTM2DCell", "MeanRelativeError", "MeanTensor"),
    "MaxNumBoundingBoxes",
}
CONFIGS = [
    x
    for x in json.loads((FIXTURES / "configs.json").read_text())
    if x["class_name"] not in LEFT_OUT
]


@pytest.mark.parametrize("release", sorted({x["release"] for x in CONFIGS}))
def test_every_key_that_a_release_wrote_is_understood(release):
    for entry in (x for x in CONFIGS if x["release"] == release):
        space, envelope = entry["space"], {key: entry[key] for key in ("class_name", "config")}
        if release.startswith("keras_3"):
            keras3.upgrade(envelope)
        elif space == "initializers":
            holder = {"class_name": "Dense", "config": {"bias_initializer": envelope}}
            envelope = keras2.upgrade(holder)["config"]["bias_initializer"]
        elif space in ("losses", "metrics", "optimizers"):
            role = "optimizer" if hasattr(keras.optimizers, entry["class_name"]) else "loss"
            role = "optimizer" if entry["class_name"].startswith("LossScale") else role
            envelope = keras2_training.upgrade_compile({role: keras2.upgrade(envelope)})[role]
        else:
            envelope = keras2.upgrade(envelope)
        assert hasattr(serialization.deserialize(envelope, f"keras.{space}"), "get_config")


@pytest.mark.parametrize("name", listed("custom", "frozen", "row"))
def test_outputs_are_the_writers(old, name):
    assert_recorded_outputs(load(old / name), old / name)


@pytest.mark.filterwarnings("ignore:Layer 'batch_norm.*training=True")
@pytest.mark.parametrize("name", listed("augmented"))
def test_augmentation_is_off_in_predict_and_on_in_training(old, name):
    assert_recorded_outputs(model := load(old / name), old / name)
    x = np.load((old / name).with_suffix(".npz"))["x0"]
    first = keras.Model(model.input, model.outputs[0])
    assert not np.allclose(first(x, training=True), x)


def test_a_flag_that_the_writer_ignored_is_named(old):
    with pytest.warns(UserWarning, match="'batch_normalization' was given `training=True`"):
        load(old / "keras_3.8.0/augmented.keras")


def test_a_loss_that_was_added_to_the_graph_is_named(old):
    with pytest.warns(UserWarning, match="'add_loss'.* is left out"):
        assert_recorded_outputs(load(path := old / TF_KERAS / "penalized.h5"), path)


def nested(names=(None, None), frozen=None):
    """The architecture of the fixture `frozen`."""
    inner = [layers.Dense(3, name=name, trainable=i != frozen) for i, name in enumerate(names)]
    x, row = keras.Input((3,)), keras.Sequential([keras.Input((3,)), *inner])
    return keras.Model(x, layers.Dense(3)(row(layers.Dense(3, "tanh")(x))))


@pytest.mark.parametrize("frozen", [None, 1])
@pytest.mark.parametrize(
    "name",
    [
        *(f"{TF_KERAS}/frozen.{ending}" for ending in ("h5", "hdf5", "ckpt")),
        *("keras_2.0.2/frozen.hdf5", "tf_2.3.4/frozen.savedmodel"),
    ],
)
def test_nested_weights_find_their_layers_whatever_was_frozen(old, name, frozen):
    (model := nested(frozen=frozen)).load_weights(old / name)
    assert_recorded_outputs(model, old / name)


def test_renamed_layers_go_by_the_config_or_else_warn(old, tmp_path):
    (model := nested("ab")).load_weights(path := old / TF_KERAS / "frozen.h5")
    assert_recorded_outputs(model, path)
    with pytest.warns(UserWarning, match="do not tell the layers .* apart"):
        model.load_weights(path.with_suffix(".hdf5"))
    (ours := filled(nested("cd", frozen=0))).save(tmp_path / "m.h5")
    model.load_weights(tmp_path / "m.h5")
    assert same(model.get_weights(), ours.get_weights())


def edited(path, folder, attribute, old, new, group="/"):
    with h5py.File(copy := shutil.copy(path, folder), "r+") as file:
        text = np.array(file[group].attrs[attribute]).astype(str).item()
        assert old in text
        file[group].attrs[attribute] = text.replace(old, new)
    return copy


def test_slots_follow_their_weights_if_layers_were_frozen_after_training(old, tmp_path):
    path, name = old / TF_KERAS / "Adadelta.h5", '"name": "dense_3", "trainable": '
    model = load(edited(path, tmp_path, "model_config", name + "true", name + "false"))
    model.get_layer("dense_3").trainable = True
    assert_next_step_is_the_writers(model, path)


@pytest.mark.parametrize(
    "name, optimizer",
    [
        ("tf_2.3.4/RMSprop_centered.ckpt", keras.optimizers.RMSprop(0.05, 0.9, 0.5, centered=True)),
        (f"{TF_KERAS}/Adam.ckpt", keras.optimizers.Adam(0.05)),
    ],
)
def test_a_checkpoint_restores_a_compiled_optimizer(old, name, optimizer):
    (model := nested(frozen=0)).compile(optimizer, "mse")
    model.load_weights(old / name)
    assert_next_step_is_the_writers(model, old / name)


def test_an_early_keras_3_listed_its_slots_in_another_order(tmp_path):
    def compiled():
        model = keras.Sequential([keras.Input((3,)), layers.Dense(2)])
        model.compile(keras.optimizers.Nadam(use_ema=True, gradient_accumulation_steps=2), "mse")
        model.optimizer.build(model.weights)
        return model

    (model := compiled()).optimizer.set_weights(
        [np.full(v.shape, i) for i, v in enumerate(model.optimizer.variables)]
    )
    model.save_weights(path := tmp_path / "m.weights.h5")
    with h5py.File(path, "r+") as file:
        unseal(file)
        arrays = [file["optimizer/vars"].pop(str(i))[()] for i in range(11)]
        # As seen in 3.1.1 and 3.8.0.
        for new, i in enumerate([0, 1, 2, 4, 3, 5, 10, 6, 7, 8, 9]):
            file[f"optimizer/vars/{new}"] = arrays[i]
    (loaded := compiled()).load_weights(path)
    assert same(state_of(loaded), state_of(model))


def test_theanos_kernels_are_mirrored(tmp_path):
    path = FIXTURES / "keras2/conv.h5"
    mirrored = load(edited(path, tmp_path, "backend", "tensorflow", "theano", "model_weights"))
    plain = load(path).layers[0].get_weights()
    assert same(mirrored.layers[0].get_weights(), [plain[0][::-1, ::-1], plain[1]])


def test_keras_1_is_named(old, tmp_path):
    path = edited(old / "keras_2.0.2/frozen.h5", tmp_path, "keras_version", "2.0.2", "1.2.2")
    dense = {"class_name": "Dense", "config": {"output_dim": 2, "batch_input_shape": [None, 3]}}
    text = json.dumps({"class_name": "Sequential", "config": [dense]})
    for action in (lambda: load(path), lambda: keras.models.model_from_json(text)):
        with pytest.raises(ValueError, match="is from Keras 1.*Keras 2.2"):
            action()


def test_sizes_in_a_graph_follow_the_input():
    def op(name, function, first, **kwargs):
        config = {"name": name, "function": function}
        nodes = [[[first, 0, 0, kwargs]]] if function == "stack" else [[first, 0, 0, kwargs]]
        return {"class_name": "TFOpLambda", "name": name, "config": config, "inbound_nodes": nodes}

    start = {"name": "x", "batch_input_shape": [None, None, 3]}
    graph = [
        {"class_name": "InputLayer", "name": "x", "config": start, "inbound_nodes": []},
        op("shape", "compat.v1.shape", "x"),
        op("sizes", "unstack", "shape"),
        op("y", "reshape", "x", shape=[["sizes", 0, 0], ["sizes", 0, 2], ["sizes", 0, 1]]),
    ]
    config = {"layers": graph, "input_layers": [["x", 0, 0]], "output_layers": [["y", 0, 0]]}
    model = keras.models.model_from_json(json.dumps({"class_name": "Model", "config": config}))
    assert model.output_shape == (None, 3, None)
    for x in (X.reshape(2, 2, 3), X[None]):
        np.testing.assert_array_equal(model.predict_on_batch(x), x.reshape(len(x), 3, -1))


def test_a_stretch_moves_pixels_along_its_own_axis():
    ramp = np.broadcast_to(np.arange(5.0)[:, None, None], (1, 5, 5, 1))
    for kind, column in (("RandomHeight", [1, 1.5, 2, 2.5, 3]), ("RandomWidth", range(5))):
        layer = layers.deserialize(
            keras2.upgrade({"class_name": kind, "config": {"factor": [1, 1]}})
        )
        np.testing.assert_allclose(layer(ramp, training=True)[0, :, 0, 0], column, atol=1e-6)


@pytest.mark.parametrize(
    "name, message",
    [
        ("variables/variables.data-00000-of-00001", "damaged.*checksum"),
        ("variables/variables.index", "damaged"),
        ("keras_metadata.pb", "no Keras metadata.*load_weights"),
    ],
)
def test_a_damaged_saved_model_is_refused(old, tmp_path, name, message):
    folder = shutil.copytree(old / TF_KERAS / "Adam_legacy.savedmodel", tmp_path / "m")
    data = bytearray((folder / name).read_bytes())
    data[3] ^= 1
    (folder / name).unlink() if name.endswith(".pb") else (folder / name).write_bytes(data)
    with pytest.raises(ValueError, match=message) as raised:
        load(folder)
    assert str(folder) in first_line(raised)

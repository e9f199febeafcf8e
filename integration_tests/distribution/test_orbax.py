"""What OrbaxCheckpoint writes and when, on one device."""

import json

import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers
from keras_lite.callbacks import LambdaCallback, OrbaxCheckpoint

X = np.arange(12, dtype="float32").reshape(6, 2) / 12


def build(units=2):
    model = keras.Sequential([keras.Input((2,)), layers.Dropout(0.3), layers.Dense(units)])
    model.compile(keras.optimizers.Adam(0.1), "mse")
    return model


def fit(model, *callbacks, epochs=1):
    model.fit(X, X, 2, epochs, 0, list(callbacks), shuffle=False)
    return model


def numbers(folder):
    return sorted(int(path.name) for path in folder.iterdir())


def assert_equal(found, expected):
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_array_equal(a, b)


@pytest.fixture(scope="module")
def model():
    return build()


def test_each_holds_its_own_step_although_training_goes_on(model, tmp_path):
    seen, first = {}, int(model.optimizer.iterations)

    def note(batch, logs):
        seen[int(model.optimizer.iterations)] = model.get_weights()

    checkpoint = OrbaxCheckpoint(tmp_path, save_freq=2, max_to_keep=2)
    fit(model, checkpoint, LambdaCallback(on_train_batch_end=note), epochs=2)
    assert numbers(tmp_path) == [first + 4, first + 6]
    for number in numbers(tmp_path):
        assert_equal(keras.saving.load_model(tmp_path / str(number)).get_weights(), seen[number])


def test_two_runs_and_a_reader_share_a_folder(model, tmp_path):
    def read(epoch, logs):
        assert_equal(keras.saving.load_model(tmp_path).get_weights(), model.get_weights())

    runs = OrbaxCheckpoint(tmp_path), OrbaxCheckpoint(tmp_path)
    fit(model, *runs, LambdaCallback(on_epoch_end=read), epochs=2)
    assert numbers(tmp_path) == [3]
    assert not (tmp_path / "3/keras_lite").exists()  # no weight is stored twice


def test_a_model_with_other_layer_names_resumes_exactly(model, tmp_path):
    fit(model, OrbaxCheckpoint(tmp_path))
    (other := build()).load_weights(tmp_path)
    assert other.weights[0].path != model.weights[0].path
    assert_equal(fit(other).get_weights(), fit(model).get_weights())


def test_a_second_run_numbers_on_and_only_good_models_are_kept(model, tmp_path):
    (tmp_path / "7.orbax-checkpoint-tmp").mkdir()  # what a killed save leaves
    fit(model, OrbaxCheckpoint(tmp_path, save_on_background=False), epochs=2)
    scores = iter([1.0, 2.0])
    score = LambdaCallback(on_epoch_end=lambda epoch, logs: logs.update(loss=next(scores)))
    fit(model, score, OrbaxCheckpoint(tmp_path, "loss", save_best_only=True), epochs=2)
    assert numbers(tmp_path) == [2]

    checkpoint, diverged = OrbaxCheckpoint(tmp_path), build()
    diverged.weights[1].assign([np.nan, 0])
    checkpoint.set_model(diverged)
    with pytest.warns(UserWarning, match="OrbaxCheckpoint did not write"):
        checkpoint.on_epoch_end(5)
    assert numbers(tmp_path) == [2]


def test_the_folder_is_there_before_any_checkpoint(model, tmp_path):
    checkpoint = OrbaxCheckpoint(tmp_path / "new")
    checkpoint.set_model(model)
    checkpoint.on_train_begin()
    assert not list((tmp_path / "new").iterdir())


def save(model, folder, **options):
    checkpoint = OrbaxCheckpoint(folder, **options)
    checkpoint.set_model(model)
    checkpoint.on_epoch_end(0)
    checkpoint.on_train_end()


def test_vocabularies_empty_weights_and_twin_paths_survive(tmp_path):
    class Odd(keras.Model):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.lookup = layers.StringLookup()
            self.twins = [self.add_weight((n,), "normal", "bfloat16", name="w") for n in (0, 1, 2)]
            self.built = True

    (model := Odd()).lookup.adapt(["a", "b", "b"])
    save(model, tmp_path)
    loaded = keras.saving.load_model(tmp_path, {"Odd": Odd})
    assert loaded.lookup.get_vocabulary() == ["[UNK]", "b", "a"]
    assert_equal(loaded.get_weights(), model.get_weights())


def test_what_cannot_be_loaded_is_refused_and_changes_nothing(model, tmp_path):
    save(model, tmp_path, save_weights_only=True)
    with pytest.raises(ValueError, match="holds only weights; build the model"):
        keras.saving.load_model(tmp_path)
    with pytest.raises(ValueError, match=r"kernel' has shape \(2, 3\), in the file \(2, 2\)"):
        build(3).load_weights(tmp_path)

    before = (other := build()).get_weights()
    for file in tmp_path.glob("0/pytree/**/d/*"):
        file.write_bytes(b"")
    with pytest.raises(ValueError, match="truncated or damaged"):
        other.load_weights(tmp_path)
    assert_equal(other.get_weights(), before)


def test_a_newer_format_is_refused(model, tmp_path):
    save(model, tmp_path)
    metadata = json.loads((file := tmp_path / "0" / "_CHECKPOINT_METADATA").read_text())
    metadata["custom_metadata"]["keras_lite"]["version"] += 1
    file.write_text(json.dumps(metadata))
    with pytest.raises(ValueError, match="from a newer keras_lite"):
        model.load_weights(tmp_path)


@pytest.mark.parametrize("options", [{"max_to_keep": 0}, {"save_freq": "batch"}])
def test_bad_arguments(options, tmp_path):
    with pytest.raises(ValueError, match=next(iter(options))):
        OrbaxCheckpoint(tmp_path, **options)

"""Failed saves lose nothing, and damaged files give no wrong weight."""

import itertools
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers
from keras_lite.saving import atomic
from tests.saving.samples import (
    FIXTURES,
    FORMATS,
    X,
    filled,
    first_line,
    rezip,
    same,
    save,
    small,
    state_of,
)

load_model = keras.saving.load_model


def read(path):
    (model := small(9)).load_weights(path)
    return state_of(model)


@pytest.mark.parametrize("name", FORMATS)
def test_ctrl_c_at_any_sync_or_rename_leaves_the_old_model_or_the_new(tmp_path, monkeypatch, name):
    old, new, outcomes = small(0), small(1), []
    for stop in itertools.count():
        calls = itertools.count()

        def interrupted(*args, stop=stop, calls=calls, real=os.replace):
            if next(calls) == stop:
                raise KeyboardInterrupt
            return real(*args) if len(args) == 2 else None

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", lambda descriptor: None)
            path = save(old, tmp_path / name)
            patch.setattr(os, "fsync", interrupted)
            patch.setattr(os, "replace", interrupted)
            try:
                save(new, path)
                break
            except KeyboardInterrupt:
                found = read(path)
        outcomes.append("old" if same(found, state_of(old)) else same(found, state_of(new)))
    assert outcomes[0] == "old" and outcomes[-1] is True and all(outcomes)
    assert same(read(path), state_of(new))
    assert not list(tmp_path.rglob(".*")) and len(list(tmp_path.iterdir())) <= 4


@pytest.mark.parametrize("name", FORMATS[:3])
def test_a_config_that_cannot_be_saved_leaves_the_good_file(tmp_path, name):
    path = save(small(), tmp_path / name)
    (bad := small(1)).layers[0].activation = object()
    with pytest.raises(TypeError, match="`activation` of Dense cannot be saved"):
        save(bad, path)
    assert same(read(path), state_of(small())) and not list(tmp_path.rglob(".*"))


@pytest.mark.parametrize("name", FORMATS)
def test_permissions_stay(tmp_path, name):
    save(small(), tmp_path / name)
    for file in filter(os.path.isfile, tmp_path.rglob("*")):
        file.chmod(0o640)
    save(small(1), tmp_path / name)
    files = filter(os.path.isfile, tmp_path.rglob("*"))
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o640}


def test_a_link_stays_a_link_and_overwriting_can_be_declined(tmp_path, monkeypatch):
    (link := tmp_path / "link.keras").symlink_to(target := save(small(), tmp_path / "m.keras"))
    small(1).save(link)
    monkeypatch.setattr("builtins.input", lambda prompt: "n")
    small(2).save(link, overwrite=False)
    assert link.is_symlink() and same(read(target), state_of(small(1)))


def test_what_a_killed_save_left_is_swept_and_what_a_running_one_holds_is_not(tmp_path):
    empty, half, held = (tmp_path / f".m.keras.{c * 12}.tmp" for c in "abc")
    empty.touch(), half.write_text("x"), held.write_text("x")
    os.utime(empty, (0, 0))
    with atomic.locked(held):
        small().save(tmp_path / "m.keras")
    assert sorted(os.listdir(tmp_path)) == [held.name, "m.keras"]


@pytest.mark.parametrize("name", FORMATS)
def test_two_savers_and_a_reader_always_meet_one_whole_model(tmp_path, name):
    """Locks belong to open files, so threads meet each other as processes do."""
    models, reader, path = [small(0), small(1)], small(2), save(small(0), tmp_path / name)
    states = list(map(state_of, models))
    with ThreadPoolExecutor(2) as pool:
        saves = [pool.submit(save, model, path) for model in models * 4]
        for _ in range(8):
            reader.load_weights(path)
            assert any(same(state_of(reader), state) for state in states)
    assert [done.result() for done in saves] and not list(tmp_path.rglob(".*"))
    assert any(same(read(path), state) for state in states)


def test_shards_of_two_saves_do_not_mix(tmp_path):
    path, shard = save(small(0), tmp_path / "m.weights.json"), tmp_path / "m_00001.weights.h5"
    earlier = shard.read_bytes()
    save(small(1), path)
    shard.write_bytes(earlier)
    with pytest.raises(ValueError, match="not those of one save"):
        read(path)


@pytest.mark.parametrize("name", FORMATS)
def test_a_flipped_bit_is_refused_by_the_name_of_its_weight(tmp_path, name):
    path, kernel = save(small(1), tmp_path / name), state_of(small(1))[2].tobytes()
    for file in filter(os.path.isfile, tmp_path.rglob("*")):
        file.write_bytes(file.read_bytes().replace(kernel, kernel[:-1] + bytes([kernel[-1] ^ 64])))
    with pytest.raises(ValueError, match="weight 'small/b/kernel'.* is damaged"):
        (model := small(0)).load_weights(path)
    assert same(state_of(model), state_of(small(0)))


@pytest.mark.parametrize("name", ["m.keras", "m.h5", "m.weights.h5"])
@pytest.mark.parametrize("kept", [0, 0.5, 0.99])
def test_a_truncated_file_is_called_that(tmp_path, name, kept):
    path = save(small(), tmp_path / name)
    os.truncate(path, int(path.stat().st_size * kept))
    with pytest.raises(ValueError, match="is truncated or damaged"):
        read(path)


def test_weights_that_are_summed_on_other_threads_come_back(tmp_path):
    wide = 2**20  # one weight of 12 MB, and two of 4 MB
    path = save(small(1, (wide, 1)), tmp_path / "m.weights.h5")
    (model := small(0, (wide, 1))).load_weights(path)
    assert same(state_of(model), state_of(small(1, (wide, 1))))


def test_a_damaged_heap_of_strings_does_not_hang_the_hdf5_library(tmp_path):
    data = bytearray((FIXTURES / "keras2/adam.h5").read_bytes())
    data[data.index(b"GCOL") + 2744] ^= 128  # an entry now ends among zeros
    (tmp_path / "m.h5").write_bytes(data)
    with pytest.raises(ValueError, match="damaged.*heap of strings"):
        load_model(tmp_path / "m.h5")


def test_a_damaged_config_in_a_folder_is_refused(tmp_path):
    config = save(small(), tmp_path / "folder") / "config.json"
    config.write_text(config.read_text().replace('"linear"', '"relu"'))
    with pytest.raises(ValueError, match="config.json .* is damaged"):
        load_model(config.parent)


def test_a_newer_format_is_refused_by_its_version(tmp_path):
    with h5py.File(path := save(small(), tmp_path / "m.weights.h5"), "r+") as file:
        file.attrs["keras_lite_format"] = 2
    archive = rezip(save(small(), tmp_path / "m.keras"), {"model.weights.h5": path.read_bytes()})
    for action in (lambda: read(path), lambda: load_model(archive)):
        with pytest.raises(ValueError, match="format version 2.*upgrade keras_lite"):
            action()


@pytest.mark.parametrize("name", FORMATS)
def test_a_mismatch_changes_nothing_and_lists_every_weight(tmp_path, name):
    model = small(0, (5, 2))
    with pytest.raises(ValueError, match="skip_mismatch") as raised:
        model.load_weights(save(small(1), tmp_path / name))
    assert all(f"small/{x}" in str(raised.value) for x in ("a/kernel", "a/bias", "b/kernel"))
    assert same(state_of(model), state_of(small(0, (5, 2))))


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_a_layer_shared_with_a_sub_model_stays_shared(tmp_path, name):
    shared, a, b = layers.Dense(3, name="shared"), keras.Input((3,)), keras.Input((3,))
    inner = keras.Model(a, shared(a), name="inner")
    model = filled(keras.Model(b, shared(inner(shared(b)) * 2)))
    loaded = load_model(save(model, tmp_path / name))
    assert loaded.get_layer("inner").get_layer("shared") is loaded.get_layer("shared")
    np.testing.assert_array_equal(loaded(X), model(X))


def test_a_reloaded_sequential_has_its_input_and_output(tmp_path):
    loaded = load_model(save(small(), tmp_path / "m.keras"))
    assert (loaded.input.shape, loaded.output.shape) == ((None, 3), (None, 2))
    assert keras.Model(loaded.input, loaded.layers[0].output).output_shape == (None, 4)


def test_an_unknown_class_is_named_first_with_the_fix(tmp_path):
    class Mine(layers.Identity):
        pass

    model = keras.Sequential([keras.Input((3,)), keras.Sequential([Mine()])])
    with pytest.raises(TypeError) as raised:
        load_model(save(model, tmp_path / "m.keras"))
    assert first_line(raised).startswith("Unknown class 'Mine': pass it in `custom_objects`")

"""A compiled `map` against plain calls, and the functions that must not be compiled."""

import functools
import itertools
import random

import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers, ops
from keras_lite.data import AUTOTUNE, Dataset, rows
from keras_lite.data.dataset import Pass

X = np.random.default_rng(0).integers(0, 256, (300, 4, 4, 3), "uint8")
Y = np.arange(300) % 7


def is_compiled(dataset):
    return "compiled," in dataset.explain_maps()


def assert_same(found, expected):
    for a, b in zip(keras.tree.flatten(found), keras.tree.flatten(expected), strict=True):
        if isinstance(b, str):
            assert a == b
        else:
            np.testing.assert_allclose(a, np.asarray(b), rtol=1e-6, strict=True)


@pytest.mark.parametrize("threads", [None, 2, AUTOTUNE])
@pytest.mark.parametrize("step", [lambda d: d, lambda d: d.cache()], ids=["table", "stream"])
def test_blocks_give_what_plain_calls_give(step, threads):
    def prepare(x, y, name):
        return {"x": ops.cast(x, "float32") / 255, "hot": ops.one_hot(y, 7)}, y - 2**40, name, 1.5

    source = step(Dataset.from_tensor_slices((X, Y, [f"n{i}" for i in Y])))
    mapped = source.map(prepare, threads)
    whole = list(mapped)
    assert is_compiled(mapped), mapped.explain_maps()
    assert_same(whole[::23], [prepare(*row) for row in list(source)[::23]])
    assert len(whole) == 300 and whole[0][0]["x"].flags.writeable
    assert_same(list(mapped._elements(Pass((0,), (0,)), 295)), whole[295:])


def test_64_bits_are_kept_until_the_function_drops_them():
    times = Dataset.from_tensor_slices(1.7e9 + np.arange(40))
    mapped = times.map(lambda t: ops.cast(t - 1.7e9, "float32"))
    assert list(mapped) == list(range(40)) and is_compiled(mapped)


def test_random_layers_draw_as_in_plain_calls_however_far_a_map_reads_ahead():
    fast, plain = (layers.GaussianNoise(1.0, seed=3) for _ in range(2))
    zeros = np.zeros((300, 2), "float32")
    mapped = Dataset.from_tensor_slices(zeros).map(lambda x: fast(x, training=True))
    found = [*mapped.take(3), *mapped]
    assert is_compiled(mapped), mapped.explain_maps()
    np.testing.assert_allclose(found, [plain(zeros[0], training=True) for _ in found], atol=1e-6)


@pytest.mark.parametrize("count", [5, 300])
def test_each_row_and_pass_has_keys_of_its_own(count):
    mapped = Dataset.range(count).map(
        lambda _: ops.stack([rows.key(), rows.key(), rows.key(4), rows.key(4)]), 2
    )
    keys = np.array([*mapped, *mapped])
    assert is_compiled(mapped) == (count > 5)
    assert len(np.unique(keys[:, :3].reshape(-1, 2), axis=0)) == 6 * count
    assert (keys[:, 2] == keys[:, 3]).all()


def impure_functions():
    rng, counter, calls, last = np.random.default_rng(0), itertools.count(), [], np.zeros(1)

    class Noisy(layers.Layer):
        def call(self, x):
            return x + np.random.rand()

    def counts(x):
        last[0] += 1
        return ops.add(x, last[0])

    def aliased(x):
        held = calls
        held.append(0)
        return ops.add(x, len(held))

    def imports(x):
        import random

        return ops.add(x, random.random())

    noisy, total = keras.Sequential([Noisy()]), keras.Variable(0.0)
    return [
        lambda x: ops.add(x, np.random.rand()),
        lambda x: ops.add(x, random.random()),
        lambda x, rng=rng: ops.add(x, rng.random()),
        functools.partial(lambda numbers, x: ops.add(x, next(numbers)), counter),
        lambda x: ops.add(x, keras.initializers.RandomNormal()((1,))),
        lambda x: layers.GaussianNoise(1.0)(x, training=True),
        lambda x: total.assign_add(1.0) + x,
        lambda x: noisy(x[None]),
        counts,
        aliased,
        imports,
    ]


@pytest.mark.parametrize("function", impure_functions())
def test_effects_and_python_randomness_happen_for_each_row(function):
    mapped = Dataset.from_tensor_slices(np.zeros((40, 1), "float32")).map(function)
    assert len({x.item() for x in mapped}) == 40 and not is_compiled(mapped)


def test_a_branch_on_a_value_runs_row_by_row():
    mapped = Dataset.range(40).map(lambda x: ops.add(x, 1) if x % 2 else ops.add(x, 0))
    assert list(mapped) == [x + x % 2 for x in range(40)]
    assert "needs the values" in mapped.explain_maps()


def test_changed_settings_and_weights_are_seen_within_a_pass():
    settings, weight, layer = {"add": 0.0}, keras.Variable(0.0), layers.Rescaling(1.0)
    ones = Dataset.from_generator(lambda: itertools.repeat(np.float32(1)))
    mapped = ones.map(lambda x: layer(x) + settings["add"] + weight)
    values = iter(mapped)
    assert [next(values) for _ in range(3)] == [1, 1, 1]
    settings["add"] = 10.0
    assert next(values) == 11
    weight.assign(100.0)
    assert next(values) == 111
    layer.scale = 2.0
    assert next(values) == 112 and is_compiled(mapped)


def test_errors_come_at_their_row():
    embed = layers.Embedding(35, 2)
    checked = Dataset.range(40).map(lambda i: embed(ops.cast(i, "int32")))
    failing = Dataset.range(40).map(lambda i: 1 // (35 - int(i))).map(lambda x: ops.add(x, 1))
    for dataset, error in [(checked, ValueError), (failing, ZeroDivisionError)]:
        seen = []
        with pytest.raises(error):
            seen.extend(dataset)
        assert len(seen) == 35 and is_compiled(dataset)


def test_elements_of_other_shapes_keep_their_place():
    batches = Dataset.range(99).batch(2).map(lambda x: ops.sum(x))
    assert list(batches) == [*range(1, 195, 4), 98] and is_compiled(batches)
    uneven = Dataset.range(40).map(lambda i: np.ones(i % 2 + 1, "float32")).map(ops.sum)
    assert list(uneven) == [1, 2] * 20 and "differ in shape" in uneven.explain_maps()

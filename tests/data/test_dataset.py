import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_lite import layers
from keras_lite.data import AUTOTUNE, Dataset, TensorSpec
from keras_lite.data.dataset import Pass
from keras_lite.data.slicing import split_dataset

# Each step, and the same on a list. None stands for a step whose order a list cannot predict.
STEPS = [
    (lambda d: d.map(lambda x: x + 1), lambda v: [x + 1 for x in v]),
    (lambda d: d.map(lambda x: x * 2, 2), lambda v: [x * 2 for x in v]),
    (lambda d: d.filter(lambda x: x % 3), lambda v: [x for x in v if x % 3]),
    (lambda d: d.take(5), lambda v: v[:5]),
    (lambda d: d.skip(2), lambda v: v[2:]),
    (lambda d: d.shard(2, 1), lambda v: v[1::2]),
    (lambda d: d.repeat(2), lambda v: v * 2),
    (lambda d: d.repeat().take(9), lambda v: (v * 9)[:9]),
    (lambda d: d.concatenate(Dataset.range(3)), lambda v: [*v, 0, 1, 2]),
    (lambda d: d.batch(3).map(np.sum), lambda v: [sum(v[i : i + 3]) for i in range(0, len(v), 3)]),
    (lambda d: d.batch(2, True, 2).unbatch(), lambda v: v[: len(v) // 2 * 2]),
    (lambda d: Dataset.zip(d, d.skip(1)).map(max), lambda v: list(map(max, v, v[1:]))),
    (lambda d: d.flat_map(lambda x: [x, x]), lambda v: [x for x in v for _ in "ab"]),
    (
        lambda d: d.window(3, 2, 2).flat_map(lambda w: w.batch(3)).map(np.sum),
        lambda v: [sum(v[i : i + 5 : 2]) for i in range(0, len(v), 2)],
    ),
    (
        lambda d: d.window(2, 3, drop_remainder=True).map(lambda w: w.reduce(0, np.add)),
        lambda v: [v[i] + v[i + 1] for i in range(0, len(v) - 1, 3)],
    ),
    (
        lambda d: d.interleave(lambda x: Dataset.range(x, x + 2), 2, num_parallel_calls=1),
        lambda v: [x + j for i in range(0, len(v), 2) for j in (0, 1) for x in v[i : i + 2]],
    ),
    (lambda d: d.batch(3).rebatch([2, 4]).unbatch(), list),
    (lambda d: d.unique(), lambda v: list(dict.fromkeys(v))),
    (lambda d: d.scan(0, lambda s, x: (s + x, s)), lambda v: [sum(v[:i]) for i in range(len(v))]),
    (lambda d: Dataset.sample_from_datasets([d, d.take(2)], [1, 3]), None),
    (lambda d: d.map(lambda x: x, AUTOTUNE), list),
    (lambda d: d.cache(), list),
    (lambda d: d.prefetch(AUTOTUNE), list),
    (lambda d: d.shuffle(4), None),
    (lambda d: d.shuffle(100, seed=1), None),
]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 12), st.lists(st.sampled_from(STEPS), max_size=5), st.integers(0, 14))
def test_any_chain_matches_lists_knows_its_length_and_resumes(size, steps, start):
    dataset, values = Dataset.from_tensor_slices(np.arange(size)), list(range(size))
    threads = threading.active_count()
    for step, reference in steps:
        dataset = step(dataset)
        values = reference(values) if reference and values is not None else None
    run = Pass((3,), (7,))
    resumed, whole = list(dataset._elements(run, start)), list(dataset._elements(run, 0))
    assert resumed == whole[start:]
    assert values is None or whole == values
    assert dataset.cardinality() in (-2, len(whole))
    assert threading.active_count() == threads


def test_shuffle_gives_a_new_order_each_pass_unless_told_not_to():
    numbers = Dataset.range(30)
    for shuffled in (numbers.shuffle(30), numbers.shuffle(8, seed=1)):
        first, second = list(shuffled.skip(0)), list(shuffled.skip(0))
        assert first != second and sorted(first) == sorted(second) == list(range(30))
    fixed = numbers.shuffle(30, reshuffle_each_iteration=False)
    assert list(fixed) == list(fixed) != list(numbers)
    twice = list(numbers.shuffle(30).repeat(2))
    assert twice[:30] != twice[30:]


def test_zipped_shuffles_agree_only_when_they_share_a_seed():
    for seed in (None, 1):
        pairs = Dataset.zip(
            Dataset.range(30).shuffle(30, seed), Dataset.range(30).shuffle(30, seed)
        )
        assert all(a == b for a, b in pairs) == (seed is not None)


def test_an_error_in_a_worker_reaches_the_caller_and_threads_end():
    before = threading.active_count()
    failing = Dataset.range(9).map(lambda x: 1 // (int(x) - 4), AUTOTUNE).batch(2).prefetch(2)
    with pytest.raises(ZeroDivisionError):
        list(failing)
    for _ in Dataset.range(9).repeat().map(abs, 3).prefetch(2).filter(lambda x: True):
        break
    assert threading.active_count() == before


def test_a_random_layer_on_several_threads_never_repeats_a_draw():
    layer, ones = layers.Dropout(0.5), Dataset.from_tensors(np.ones((64, 64), "float32"))
    dropped = ones.repeat(200).map(lambda x: layer(x, training=True), 4)
    assert len({x.tobytes() for x in dropped}) == 200


def test_work_in_place_changes_neither_the_source_nor_the_cache():
    def halve(x):
        x /= 2
        return x

    data = np.ones((2, 1))
    rows = Dataset.from_tensor_slices(data)
    for dataset in (rows, rows.batch(2), rows.cache(), Dataset.from_generator(lambda: data)):
        assert [np.sum(list(dataset.map(halve))) for _ in range(3)] == [1, 1, 1]


def test_cache_computes_once_and_skipping_computes_nothing():
    seen = []
    mapped = Dataset.range(4).map(lambda x: seen.append(x) or x)
    assert list(mapped.batch(2).skip(1))[0].tolist() == seen == [2, 3]
    cached = mapped.cache()
    assert list(cached.take(1)) == [0] and list(cached) == list(cached) == [0, 1, 2, 3]
    assert seen == [2, 3, 0, 0, 1, 2, 3]


@pytest.mark.parametrize("drop_remainder", [False, True])
def test_large_rows_form_the_batches_that_small_ones_do(drop_remainder):
    def row(i):
        return {"x": np.full(2**15, i, "int8" if i != 4 else "int16"), "y": (i, f"n{i}")}

    batches = list(Dataset.range(7).map(row).batch(3, drop_remainder))
    assert len(batches) == 3 - drop_remainder
    for batch, ids in zip(batches, [range(3), range(3, 6), [6]]):
        np.testing.assert_array_equal(batch["x"], [row(i)["x"] for i in ids], strict=True)
        assert list(zip(*batch["y"])) == [row(i)["y"] for i in ids]
    with pytest.raises(ValueError, match="padded_batch"):
        list(Dataset.range(2).map(lambda i: np.ones(2**15 + i)).batch(2))


def test_items_read_ahead_arrive_before_the_error_that_follows_them():
    seen = []
    with pytest.raises(ZeroDivisionError):
        seen.extend(Dataset.range(9).map(lambda x: 8 // (4 - int(x))).map(abs, 3))
    assert seen == [2, 2, 4, 8]


def test_a_cache_on_disk_appears_whole_and_serves_a_later_run(tmp_path):
    def make(count, function):
        return Dataset.range(count).map(function).cache(tmp_path / "rows")

    def row(i):
        return {"x": np.full((2, i), i, "float16"), "more": (i, "é", b"\xff", np.array(["a"], "O"))}

    assert len(list(make(3, row).take(2))) == 2 and not list(tmp_path.iterdir())
    first = list(make(3, row).take(3))
    later = make(3, lambda i: 1 // 0)
    assert repr(list(later)) == repr(first) and repr(list(later.skip(2))) == repr(first[2:])
    with pytest.raises(ValueError, match="holds 3 elements, and this dataset has 4"):
        list(make(4, row))
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(ValueError, match="cut short. Delete it"):
        list(later)


def test_element_spec_follows_the_steps():
    rows = Dataset.from_tensor_slices({"x": np.ones((5, 2), "float32"), "text": list("abcde")})
    assert rows.element_spec == {"x": TensorSpec([2]), "text": TensorSpec([], "string")}
    assert rows.batch(2, True).shuffle(2).element_spec["x"].shape == (2, 2)
    doubled = rows.batch(8).map(lambda row: np.tile(row["x"], 2)).prefetch(1)
    assert doubled.element_spec.shape.as_list() == [None, 4]
    assert doubled.unbatch().element_spec.shape == (4,)
    assert Dataset.range(5).map(np.arange).padded_batch(2).element_spec.shape == (None, None)


def test_a_signature_casts_what_a_generator_yields():
    signature = TensorSpec([None]), {"y": TensorSpec([], "int32")}
    rows = Dataset.from_generator(lambda: [([1, 2], {"y": 3})], output_signature=signature)
    x, more = rows.as_numpy_iterator().next()
    assert (x.dtype, more["y"].dtype, rows.element_spec) == ("float32", "int32", signature)
    assert rows.cardinality().numpy() == -2


def test_the_parts_of_a_reshuffling_dataset_never_overlap():
    left, right = split_dataset(Dataset.range(10).shuffle(10), 0.7)
    assert len(left) == 7 and sorted([*left, *right]) == list(range(10))


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: Dataset.from_tensor_slices(([1, 2], [3])), r"\[0\] has 2, .*\[1\] has 1"),
        (lambda: Dataset.range(3).map(np.arange).batch(3), "padded_batch"),
        (lambda: Dataset.range(4).map(np.arange).padded_batch(4, [2]), "does not fit"),
        (lambda: Dataset.range(3).batch(0), "at least 1"),
        (lambda: split_dataset(Dataset.range(3).repeat(), 1), "endless"),
        (lambda: split_dataset(np.arange(3), 2, 2), "into 2 and 2"),
        (lambda: Dataset([1, 2]), "from_tensor_slices"),
        (lambda: Dataset.zip(Dataset.range(2), np.arange(2)), "not a ndarray"),
        (lambda: Dataset.range(2).concatenate([2]), "not a list"),
        (lambda: Dataset.range(5).take(0.8 * 5), "whole number"),
        (lambda: Dataset.range(2).map(abs, 0), "num_parallel_calls"),
        (lambda: Dataset.range(2).cache("no/folder"), "folder 'no' is missing"),
        (lambda: Dataset.range(4).window(2).batch(2), "flat_map"),
        (lambda: Dataset.range(2).get_single_element(), "more than one"),
        (lambda: Dataset.list_files("no/*.txt"), "No file matches"),
        (lambda: Dataset.counter().reduce(0, max), "endless"),
        (lambda: Dataset.sample_from_datasets([Dataset.range(1)], [0]), "weights"),
        (lambda: Dataset.from_generator(lambda: [[1]], "int32", [2]), "was declared"),
        (lambda: Dataset.from_generator(list, output_signature="int32"), "TensorSpec"),
        (lambda: Dataset.range(2).filter(lambda x: next(iter([]))), "StopIteration"),
    ],
)
def test_misuse_is_named(make, message):
    with pytest.raises((ValueError, TypeError, OSError, RuntimeError), match=message):
        list(make())

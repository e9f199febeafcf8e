import itertools
import os
import threading
import time
import tracemalloc
from types import SimpleNamespace

import h5py
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from keras_lite import Variable
from keras_lite.data import Dataset
from keras_lite.data.feed import feed, split_validation
from keras_lite.data.py_dataset import PyDataset
from keras_lite.hostdata.columns import pad_to_bucket

X, Y = np.arange(20.0).reshape(10, 2), np.arange(10)
FRAME = pd.DataFrame({"age": [3, 4], "city": ["Oslo", "Köln"], "size": [0.5, 1.5]})


def spec(name, *shape, dtype="float32"):
    return SimpleNamespace(name=name, shape=(None, *shape), dtype=dtype)


def labels(batches):
    return [batch[1].ravel().tolist() for batch in batches]


@pytest.fixture(params=["numpy", "jax", "list", "frame", "sparse", "memmap", "h5py"])
def source(request, tmp_path):
    np.save(tmp_path / "x.npy", X)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        yield {
            "numpy": X,
            "jax": jnp.asarray(X),
            "list": X.tolist(),
            "frame": pd.DataFrame(X),
            "sparse": scipy.sparse.coo_matrix(X),
            "memmap": np.load(tmp_path / "x.npy", mmap_mode="r"),
            "h5py": file.create_dataset("x", data=X),
        }[request.param]


@pytest.mark.parametrize("shuffle", [False, True, "batch"])
def test_every_array_source_gives_its_rows(source, shuffle):
    train, held = split_validation(source, Y, None, 0.3)
    for part, rows in [(train, range(7)), (held, range(7, 10))]:
        batches = list(feed(*part, batch_size=2, shuffle=shuffle).epoch(0))
        assert sorted(sum(labels(batches), [])) == list(rows)
        for x, y in batches:
            assert (x.dtype, y.dtype) == ("float32", "int32")
            np.testing.assert_array_equal(x, X[y])


def test_data_on_disk_is_read_one_batch_at_a_time():
    class Disk:
        shape, dtype, chunks, attrs, reads = X.shape, X.dtype, None, {}, []

        def __getitem__(self, index):
            self.reads.append(len(X[index]))
            return X[index]

    for part in split_validation(Disk(), Y, None, 0.5):
        list(feed(*part, batch_size=2, shuffle=True).epoch(0))
    assert Disk.reads == [2, 2, 1] * 2


class Counted(PyDataset):
    def __init__(self, **options):
        super().__init__(**options)
        self.events = []

    def __len__(self):
        return 5

    def __getitem__(self, i):
        return np.array([[os.getpid(), len(self.events), np.random.rand()]]), Y[i : i + 1]

    def on_epoch_begin(self):
        self.events.append("begin")

    def on_epoch_end(self):
        self.events.append("end")


RESUMABLE = {
    "arrays": lambda: feed(X, Y, batch_size=2, shuffle=True),
    "py_dataset": lambda: feed(Counted(workers=2), shuffle=True),
    "unseeded": lambda: feed(Dataset.from_tensor_slices((X, Y)).shuffle(10).batch(2).prefetch(1)),
    "seeded": lambda: feed(Dataset.from_tensor_slices((X, Y)).shuffle(4, seed=1).batch(2)),
}


@pytest.mark.parametrize("make", RESUMABLE.values(), ids=RESUMABLE)
def test_order_depends_on_seed_and_index_alone(make):
    np.random.seed(0)
    first, second = make(), make()
    passes = [labels(first.epoch(i)) for i in range(2)]
    assert passes[0] != passes[1] and first.num_batches == 5
    second.seed = first.seed
    second.peek()
    assert labels(second.epoch(1, start=2)) == passes[1][2:]


def test_a_second_feed_continues_a_seeded_shuffle():
    dataset = Dataset.from_tensor_slices((X, Y)).shuffle(10, seed=1).batch(10)
    assert labels(feed(dataset).epoch(0)) != labels(feed(dataset).epoch(0))


@pytest.mark.filterwarnings("ignore:os.fork")
def test_process_workers_see_each_epoch_and_draw_their_own_numbers():
    source = Counted(workers=2, use_multiprocessing=True)
    data = feed(source)
    x = np.concatenate([x for i in range(2) for x, _ in data.epoch(i)])
    assert os.getpid() not in x[:, 0] and len(set(x[:, 2])) == 10
    assert x[:, 1].tolist() == [1] * 5 + [3] * 5


def test_a_pass_closed_early_runs_its_hooks_and_leaves_no_thread():
    source, before = Counted(workers=3), threading.active_count()
    data = feed(source)
    data.peek()
    next(batches := data.epoch(0))
    batches.close()
    assert source.events == ["begin", "end"] and threading.active_count() == before


def test_a_generator_goes_on_where_it_stopped():
    data = feed((X[i : i + 1], Y[i : i + 1]) for i in range(4))
    assert data.one_shot and data.num_batches is None and data.peek()[1] == [0]
    assert labels(itertools.islice(first := data.epoch(0), 2)) == [[0], [1]]
    first.close()
    assert labels(data.epoch(1)) == [[2], [3]]
    assert labels(data.epoch(2)) == [] and data.peek() is None


@pytest.mark.parametrize("stateful", [False, True])
def test_a_slow_generator_gets_a_thread_unless_it_uses_variables(stateful):
    weight, readers = Variable(np.ones(1)), set()

    def slow():
        for i in range(8):
            time.sleep(0.002)
            readers.add(threading.current_thread())
            yield weight.numpy() if stateful else X[:1], Y[i : i + 1]

    data = feed(slow())
    seen = labels(itertools.islice(first := data.epoch(0), 5))
    first.close()
    assert [thread.is_alive() for thread in readers].count(False) == (not stateful)
    assert seen + labels(data.epoch(1)) == [[i] for i in range(8)]


def test_frame_columns_meet_inputs_by_name():
    inputs = [spec("size", 1), spec("city", dtype="string")]
    size, city = feed(FRAME, inputs=inputs).peek()[0]
    assert size.tolist() == [[0.5], [1.5]] and city.tolist() == ["Oslo", "Köln"]
    assert feed(FRAME, inputs={"age": spec("other", 1)}).peek()[0]["age"].tolist() == [[3], [4]]
    assert feed(FRAME, inputs=spec("city", dtype="string")).peek()[0].shape == (2,)


def test_lists_are_rows_or_inputs_as_the_model_says():
    rows = [np.zeros(2), np.ones(2)]
    assert feed(rows, inputs=spec("a", 2)).peek()[0].shape == (2, 2)
    assert len(feed([[1, 2, 3], [4, 5, 6]], inputs=[spec("a"), spec("b")]).peek()[0][0]) == 3
    assert feed(np.zeros((0, 2))).peek()[0].shape == (0, 2)
    assert feed([({"a": np.ones((3, 2))}, {"b": np.ones(3)})]).peek()[0][0][1]["b"].shape == (3,)


def test_unequal_rows_are_padded_to_a_few_lengths():
    rows = [list(range(1, n + 1)) for n in range(70)]
    batches = list(feed(rows, rows, batch_size=1, pad_ragged=True).epoch(0))
    assert {x.shape[1] for x, _ in batches} == {16, 32, 64, 69}
    assert all(x[x > 0].tolist() == row and (x == y).all() for (x, y), row in zip(batches, rows))
    assert pad_to_bucket(np.ones((1, 17), "int32")).tolist() == [[1] * 17 + [0] * 15]


def test_class_weights():
    table, y = {0: 2.0, 2: 5.0}, np.array([0, 1, 2])
    for target in (y, y[:, None], np.eye(3)):
        assert feed(y, target, class_weight=table).peek()[2].tolist() == [2, 1, 5]
    assert feed(y, y, y + 1.0, class_weight=table).peek()[2].tolist() == [2, 2, 15]
    assert feed(y[:1], y[None], class_weight=table).peek()[2].tolist() == [[2, 1, 5]]
    several = feed(y, [y, y], class_weight={"b": table}, output_names=["a", "b"]).peek()[2]
    assert np.array(several).tolist() == [[1, 1, 1], [2, 1, 5]]


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: feed(X, Y[:7]), "x has 10, y has 7"),
        (lambda: split_validation({"a": X}, Y[:7], None, 0.5), r"x\['a'\] has 10, y has 7"),
        (lambda: split_validation(iter(X), None, None, 0.5), "needs arrays"),
        (lambda: feed(np.array([2**40])), "1099511627776 does not fit"),
        (lambda: feed(iter([np.array([-(2**40)])])), "does not fit"),
        (lambda: feed([[1], [1, 2]]), r"unequal length \(1 to 2\)"),
        (lambda: feed(FRAME, inputs=spec("all", 3)), "Column 'city' holds text"),
        (lambda: feed(FRAME, inputs=[spec("age"), spec("zip")]), "no column 'zip'"),
        (lambda: feed(pd.Series(["a", None], name="t")), "Column 't' has no text in row 1"),
        (lambda: feed(iter([X]), Y), "leave `y`"),
        (lambda: feed(X, [Y, Y], class_weight={0: 1}), "one dict per output"),
        (lambda: feed(iter([(X, X, X, X)])), "not 4 items"),
        (lambda: feed(object()), "holds a object"),
    ],
)
def test_bad_data_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make().peek()


def test_a_generator_may_reuse_its_buffer():
    def batches(buffer):
        for i in range(3):
            buffer[:] = i
            yield buffer, np.full(2, i)

    source = feed(batches(np.zeros(2, "float32")))
    source.peek()
    assert [(x[0], y[0]) for x, y in source.epoch(0)] == [(0, 0), (1, 1), (2, 2)]


@pytest.mark.parametrize("workers", [0, 1, 2])
def test_a_stop_iteration_in_a_batch_does_not_end_the_pass(workers):
    class Reader(PyDataset):
        num_batches = 4

        def __getitem__(self, index):
            return next(iter([X] if index != 2 else []))

    with pytest.raises(RuntimeError, match="StopIteration"):
        list(feed(Reader(workers)).epoch(0))


def test_class_weights_are_looked_up_for_any_label():
    y = np.array([-1, 0, 2.2, 3, 10**9, 2e9, np.nan])
    weights = feed(y, y, class_weight={10**9: 5, "2": 3, -1: 0}).peek()[2]
    assert weights.tolist() == [0, 1, 3, 1, 5, 1, 1]


@pytest.mark.parametrize(
    "make, dtype",
    [
        (lambda x: x * 2**32, "float32"),
        (lambda x: x, "int32"),
        (lambda x: pd.DataFrame(x / 2), "float32"),
        (lambda x: pd.DataFrame(x), "float32"),
        (lambda x: pd.DataFrame({i: x[:, i] * [1, 0.5][i % 2] for i in range(8)}), "float32"),
    ],
    ids=["large ints", "ids", "one block", "one block of ints", "mixed columns"],
)
def test_large_inputs_are_converted_a_batch_at_a_time(make, dtype):
    x = make(np.arange(2**23).reshape(-1, 8))
    inputs = spec("x", 8, dtype=dtype)
    tracemalloc.start()
    _, (held_out, _, _) = split_validation(x, None, None, 0.5, inputs=inputs)
    (first,), (later,) = (feed(part, inputs=inputs).peek() for part in (x, held_out))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22
    expected = np.asarray(x)[np.r_[:32, 2**19 : 2**19 + 32]].astype(dtype)
    np.testing.assert_array_equal(np.r_[first, later], expected, strict=True)

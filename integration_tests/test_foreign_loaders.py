"""Loaders of other libraries go straight into the feed."""

import numpy as np
import pytest

import keras_lite as keras
from keras_lite.data.feed import feed

X, Y = np.arange(10.0).reshape(5, 2), np.arange(5)


def torch_loader(torch):
    rows = torch.utils.data.TensorDataset(torch.tensor(X), torch.tensor(Y))
    return torch.utils.data.DataLoader(rows, batch_size=2)


def grain_loader(grain):
    return grain.MapDataset.source(list(zip(X, Y))).batch(2)


def tf_loader(tf):
    return tf.data.Dataset.from_tensor_slices((X, Y)).batch(2)


@pytest.mark.parametrize(
    "library, make", [("torch", torch_loader), ("grain", grain_loader), ("tensorflow", tf_loader)]
)
def test_batches_arrive_as_numpy(library, make):
    data = feed(make(pytest.importorskip(library)))
    assert data.num_batches == 3 and not data.one_shot and len(data.peek()[0]) == 2
    for start in (0, 1):
        x, y = map(np.concatenate, zip(*data.epoch(start, start)))
        assert (x.dtype, y.dtype) == ("float32", "int32")
        assert (x == X[2 * start :]).all() and (y == Y[2 * start :]).all()


def test_a_layer_inside_tf_data_says_where_it_belongs():
    batches = tf_loader(pytest.importorskip("tensorflow"))
    for layer in (keras.layers.Rescaling(2.0), keras.layers.Discretization([1.0])):
        with pytest.raises(TypeError, match="Move the layer into the model"):
            batches.map(lambda x, y, layer=layer: layer(x))


def test_a_split_for_torch_goes_into_its_loader():
    data = pytest.importorskip("torch").utils.data
    _, last = keras.utils.split_dataset((X, Y), right_size=2, preferred_backend="torch")
    ((x, y),) = data.DataLoader(last, batch_size=4)
    assert isinstance(last, data.Dataset) and (x.tolist(), y.tolist()) == (X[3:].tolist(), [3, 4])

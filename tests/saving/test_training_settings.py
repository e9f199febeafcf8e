"""What is frozen, and what is spared weight decay, stays so after a reload."""

import copy

import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers, optimizers
from tests.saving.samples import X, same, save, small, state_of

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def reloaded(model, folder, name="m.keras", **options):
    if name == "copy":
        return copy.deepcopy(model)
    return keras.saving.load_model(save(model, folder / name), **options)


@pytest.mark.parametrize("name", ["m.keras", "m.h5", "copy"])
def test_training_goes_on_alike(tmp_path, name):
    model, decaying = small(), optimizers.AdamW(0.1, weight_decay=1)
    first, second = model.layers
    first.kernel.trainable = False
    decaying.exclude_from_weight_decay([second.kernel], ["bias"])
    model.compile(optimizers.LossScaleOptimizer(decaying), "mse")
    model.optimizer.build(model.trainable_weights)
    loaded = reloaded(model, tmp_path, name)
    assert same(state_of(loaded), state_of(model))
    assert [w.trainable for w in loaded.weights] == [False, True, True, True]
    loaded.optimizer.apply([np.zeros(w.shape) for w in loaded.trainable_weights])
    assert same(loaded.get_weights(), model.get_weights())


class Tuned(keras.Model):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.base, self.head = layers.Dense(2, trainable=False), layers.Dense(2)

    def call(self, x):
        return self.head(self.base(x))


def test_layers_that_no_config_lists_keep_their_flags(tmp_path):
    model = Tuned()
    model(X)
    model.base.trainable, model.head.trainable = True, False
    loaded = reloaded(model, tmp_path, custom_objects={"Tuned": Tuned})
    assert (loaded.base.trainable, loaded.head.trainable) == (True, False)
    assert [w.trainable for w in loaded.weights] == [True, True, False, False]


def test_an_unscaled_loss_stays_unscaled(tmp_path):
    model = small()
    model.dtype_policy = "mixed_float16"
    model.compile("sgd", "mse", auto_scale_loss=False)
    assert type(reloaded(model, tmp_path).optimizer) is optimizers.SGD

"""Dropped models do not pile up while Python's collector sleeps."""

import gc
import weakref

import pytest

import keras_lite as keras
from keras_lite import layers


def functional(layer):
    x = keras.Input((4096,))
    return keras.Model(x, layer(x))


def deferred(layer):
    model = keras.Sequential([layer])
    model.build((None, 4096))
    return model


@pytest.mark.parametrize("make", [functional, deferred])
def test_a_large_dropped_model_is_gone_once_the_next_is_made(make, request):
    request.addfinalizer(gc.enable)
    gc.disable()
    kernel = weakref.ref(make(layers.Dense(2048, kernel_initializer="zeros")).weights[0])
    make(layers.Dense(1))
    assert kernel() is None

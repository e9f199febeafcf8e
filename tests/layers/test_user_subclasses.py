"""A layer, an initializer, a regularizer and a constraint of the user's own train and reload."""

import numpy as np

import keras_lite as keras
from keras_lite import ops

register = keras.saving.register_keras_serializable("user_subclasses")


@register
class Jitter(keras.initializers.Initializer):
    def __init__(self, centre):
        self.centre = centre

    def __call__(self, shape, dtype=None):
        return keras.random.normal(shape, self.centre, 0.01, dtype)

    def get_config(self):
        return {"centre": self.centre}


@register
class Quartic(keras.regularizers.Regularizer):
    def __init__(self, strength=0.0):  # its config is derived
        self.strength = strength

    def __call__(self, x):
        return self.strength * ops.sum(x**4)


@register
class Capped(keras.constraints.Constraint):
    def __init__(self, cap):
        self.cap = cap

    def __call__(self, w):
        return ops.minimum(w, self.cap)

    def get_config(self):
        return {"cap": self.cap}


@register
class Gain(keras.layers.Layer):
    def __init__(self, initializer, regularizer=None, constraint=None, **kwargs):
        super().__init__(**kwargs)
        self.initializer = keras.initializers.get(initializer)
        self.regularizer = keras.regularizers.get(regularizer)
        self.constraint = keras.constraints.get(constraint)
        self.noise = keras.layers.Dropout(0.01)
        self.steps = self.add_weight(shape=(), initializer="zeros", trainable=False)

    def build(self, input_shape):
        self.gain = self.add_weight(
            shape=input_shape[-1:],
            initializer=self.initializer,
            regularizer=self.regularizer,
            constraint=self.constraint,
        )

    def call(self, inputs, training=None):
        if training:
            self.steps.assign_add(1)
        return self.noise(inputs) * self.gain

    def get_config(self):
        return {
            **super().get_config(),
            "initializer": keras.initializers.serialize(self.initializer),
            "regularizer": keras.regularizers.serialize(self.regularizer),
            "constraint": keras.constraints.serialize(self.constraint),
        }


def test_they_take_effect_before_and_after_a_reload(tmp_path):
    x = np.ones((4, 2), "float32")
    model = keras.Sequential([keras.Input((2,)), Gain(Jitter(1.0), Quartic(0.01), Capped(1.5))])
    np.testing.assert_allclose(model(x), 1, atol=0.1)
    model.compile(keras.optimizers.SGD(0.5), "mse")
    model.save(tmp_path / "model.keras")
    for each in (model, keras.saving.load_model(tmp_path / "model.keras")):
        each.fit(x, 9 * x, batch_size=2, verbose=0)
        layer = each.layers[0]
        assert (layer.gain.numpy().tolist(), int(layer.steps)) == ([1.5, 1.5], 2)
        np.testing.assert_allclose(each.losses, [0.01 * 2 * 1.5**4], rtol=1e-6)
        assert layer.initializer.centre == 1.0


def test_a_training_parameter_without_a_default_gets_the_mode(tmp_path):
    @register
    class Doubles(keras.Model):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.dense = keras.layers.Dense(1, kernel_initializer="ones")

        def call(self, x, training):
            return self.dense(x) * (2 if training else 1)

    x, inner = np.ones((1, 1)), Doubles()
    inputs = keras.Input((1,))
    model = keras.Model(inputs, inner(inputs))
    assert [inner(x), inner(x, True), model(x), model(x, training=True)] == [1, 2, 1, 2]
    inner.save(tmp_path / "inner.keras")
    assert keras.saving.load_model(tmp_path / "inner.keras").predict(x, verbose=0) == 1


def test_an_unknown_size_may_have_to_equal_one_that_call_works_out():
    class Numbered(keras.Layer):
        def call(self, image, pixels):
            return pixels + np.arange(image.shape[1] * image.shape[2], dtype="float32")[:, None]

    inputs = [keras.Input((None, None)), keras.Input((None, 2))]
    model = keras.Model(inputs, Numbered()(*inputs))
    assert model.output_shape == (None, None, 2)
    assert model([np.zeros((1, 2, 2)), np.ones((1, 4, 2))])[0, :, 0].tolist() == [1, 2, 3, 4]


def test_a_model_without_call_can_be_marked_as_built():
    class Pair(keras.Model):
        def __init__(self):
            super().__init__()
            self.critic = keras.layers.Dense(1)

    model = Pair()
    model.build((None, 3))
    assert model.built and not model.critic.built

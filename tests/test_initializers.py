import jax
import numpy as np
import pytest

import keras_lite as keras
from keras_lite import initializers, layers


def test_building_a_model_compiles_nothing(caplog):
    with jax.log_compiles():
        keras.Sequential(
            [
                keras.Input((None,), dtype="int32"),
                layers.Embedding(13, 11, mask_zero=True),
                layers.Dense(17, kernel_initializer="he_normal", bias_initializer="ones"),
                layers.Dropout(0.1),
                layers.Dense(19, kernel_initializer="orthogonal", bias_initializer="normal"),
            ]
        )
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(1)
    assert "Compiling" in caplog.text, "the test must be able to see a compile"


@pytest.mark.parametrize("name", ["GlorotUniform", "HeNormal", "RandomNormal", "Orthogonal"])
def test_a_trace_gives_what_the_host_does(name):
    initializer = getattr(initializers, name)(seed=5)
    traced = jax.jit(lambda: initializer((3, 4)))()
    np.testing.assert_allclose(initializer((3, 4)), traced, atol=1e-6)


def test_an_instance_repeats_itself_unless_it_has_a_generator():
    fixed, flowing = initializers.HeUniform(), initializers.HeUniform(keras.random.SeedGenerator(1))
    np.testing.assert_array_equal(fixed((4,)), fixed((4,)))
    assert not np.array_equal(fixed((4,)), fixed.clone()((4,)))
    assert not np.array_equal(flowing((4,)), flowing((4,)))


@pytest.mark.parametrize(
    "attempt, words",
    [
        (lambda: initializers.get("glorot_unifrom"), "did you mean 'glorot_uniform'"),
        (lambda: initializers.VarianceScaling(0), "`scale` is 0"),
        (lambda: initializers.VarianceScaling(mode="fan"), "`mode` is 'fan'"),
        (lambda: initializers.HeNormal(input_axes=[0]), "pass both"),
        (lambda: initializers.Orthogonal()((3,)), "two axes"),
        (lambda: initializers.Identity()((3, 3, 3)), "matrix"),
        (lambda: initializers.RandomNormal()((3,), "int32"), "`dtype` is 'int32'"),
        (lambda: initializers.STFT(window=[1, 2])((4, 1, 3)), "4 values"),
    ],
)
def test_errors(attempt, words):
    with pytest.raises(ValueError, match=words):
        attempt()


@pytest.mark.parametrize(
    "kind, arguments, shape",
    [
        (layers.Dense, [3], (3,)),
        (layers.Conv1D, [3, 1], (2, 3)),
        (layers.EinsumDense, ["ab,bc->ac", 3], (3,)),
        (layers.GRUCell, [3], (3,)),
    ],
)
@pytest.mark.parametrize("seed", [None, 1])
def test_layers_that_share_an_initializer_start_alike_only_if_it_has_a_seed(
    kind, arguments, shape, seed
):
    shared = initializers.GlorotUniform(seed)
    pair = [kind(*arguments, kernel_initializer=shared) for _ in range(2)]
    for layer in pair:
        layer.build((None, *shape))
    assert np.array_equal(*(layer.get_weights()[0] for layer in pair)) == (seed is not None)

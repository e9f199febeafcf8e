"""Padding never changes what a masked model computes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_lite as keras
from keras_lite import layers, ops
from keras_lite.core import masks

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
SEQUENCES = dict(return_sequences=True)
STEPS = np.float32([[[1], [2], [0]]])


def summing(**options):
    ones = dict(kernel_initializer="ones", recurrent_initializer="ones")
    return layers.SimpleRNN(1, activation=None, **ones, **options)


def masked(*stack):
    return keras.Sequential([keras.Input((None, 1)), layers.Masking(), *stack])


def with_states(x):
    _, state = layers.GRU(2, return_state=True)(x)
    return layers.GRU(2, **SEQUENCES)(x, initial_state=state)


def both_directions(x):
    return layers.Add()(layers.Bidirectional(layers.SimpleRNN(2, **SEQUENCES), None)(x))


def as_frames(x):
    frames = layers.TimeDistributed(layers.Reshape((2, 1)))(layers.Dense(2)(x))
    frames = layers.ConvLSTM1D(1, 1, **SEQUENCES)(layers.BatchNormalization()(frames))
    return layers.TimeDistributed(layers.Flatten())(frames)


ALONG_STEPS = [
    lambda x: layers.LSTM(2, **SEQUENCES)(x),
    lambda x: layers.GRU(2, go_backwards=True, reset_after=False, **SEQUENCES)(x),
    lambda x: layers.RNN([layers.GRUCell(2), layers.SimpleRNNCell(2)], **SEQUENCES)(x),
    lambda x: layers.Bidirectional(layers.SimpleRNN(2, go_backwards=True, **SEQUENCES))(x),
    lambda x: layers.TimeDistributed(layers.Dense(2, "tanh"))(x),
    lambda x: keras.Sequential([layers.SimpleRNN(2, **SEQUENCES), layers.PReLU(shared_axes=1)])(x),
    lambda x: layers.Dense(2, activity_regularizer="l2")(x),
    lambda x: layers.GroupNormalization(1)(x),
    lambda x: layers.Softmax(axis=1)(x),
    lambda x: layers.MultiHeadAttention(1, 2)(x, x),
    lambda x: layers.Attention()([x, x]),
    lambda x: layers.Concatenate()([x, layers.Multiply()([x, x])]),
    with_states,
    both_directions,
    as_frames,
]
OVER_STEPS = [
    layers.GlobalAveragePooling1D,
    layers.GlobalMaxPooling1D,
    lambda: layers.SimpleRNN(2, zero_output_for_mask=True),
    lambda: layers.Bidirectional(layers.SimpleRNN(2)),
    lambda: layers.RNN(layers.GRUCell(2, reset_after=False), zero_output_for_mask=True),
]


def spread_out(x, length, random):
    """`x` with rows of zeros put in at random places: first, last or between."""
    padded = np.zeros((len(x), length, *x.shape[2:]), x.dtype)
    for row, steps in zip(padded, x):
        row[np.sort(random.permutation(length)[: len(steps)])] = steps
    return padded


@pytest.mark.parametrize("number", range(len(OVER_STEPS)))
def test_padding_changes_no_output_loss_or_metric(number):
    keras.utils.set_random_seed(number)
    random = np.random.default_rng(number)
    steps = layers.Masking()(start := keras.Input((None, 2)))
    for i in np.random.default_rng(0).permutation(len(ALONG_STEPS))[number :: len(OVER_STEPS)]:
        steps = ALONG_STEPS[i](steps)
    model = keras.Model(start, [layers.Dense(1)(steps), OVER_STEPS[number]()(steps)])
    model.compile(loss=["huber", "mse"], metrics=[["mae", "root_mean_squared_error"], None])

    @ops.jit
    def forward(x):
        each, whole = y_pred = model(x, training=True)
        y = [masks.blanked(ops.ones_like(each), masks.get_mask(each), np.nan), ops.ones_like(whole)]
        return each, whole, model.compute_loss(x, y, y_pred), model.compute_metrics(x, y, y_pred)

    def results(x):
        model.reset_metrics()
        each, *rest = forward(x)
        return keras.tree.flatten([np.asarray(each)[np.asarray(masks.get_mask(each))], rest])

    x = random.normal(size=(3, 4, 2)).astype("float32")
    for found, expected in zip(results(spread_out(x, 7, random)), results(x), strict=True):
        assert_allclose(found, expected, rtol=1e-3, atol=1e-4, equal_nan=False)


@pytest.mark.parametrize(
    "stack, steps, expected",
    [
        (lambda: [summing(**SEQUENCES), summing()], [1, 2, 0], 4),
        (lambda: [summing(go_backwards=True, zero_output_for_mask=True)], [0, 1, 2], 3),
        (
            lambda: [summing(go_backwards=True, **SEQUENCES), layers.GlobalAveragePooling1D()],
            [1, 2, 0],
            2.5,
        ),
        (lambda: [layers.GlobalMaxPooling1D()], [-1, -2, 0], -1),
    ],
)
def test_worked_values(stack, steps, expected):
    assert masked(*stack())(np.float32(steps).reshape(1, 3, 1)).item() == expected


def test_a_tagger_is_scored_on_its_real_steps_alone():
    head = layers.TimeDistributed(layers.Dense(1, kernel_initializer="ones"))
    model = masked(layers.Bidirectional(summing(**SEQUENCES)), head)
    model.compile(loss="mae", metrics=["mse"])
    # The outputs are 1 + 3 and 3 + 2.
    assert_allclose(model.evaluate(STEPS, np.float32([[1, 1, 100]]), verbose=0), [3.5, 12.5], 1e-6)


def test_a_mask_made_inside_time_distributed_goes_on():
    words = layers.TimeDistributed(layers.Embedding(3, 1, "ones", mask_zero=True))
    model = keras.Sequential([words, layers.TimeDistributed(summing()), summing()])
    assert model(np.int32([[[1, 0], [2, 1], [0, 0]]])).item() == 3


def test_nan_can_be_the_padding():
    model = keras.Sequential([layers.Masking(np.nan), layers.GlobalAveragePooling1D()])
    assert model(np.where(STEPS, STEPS, np.nan)).item() == 1.5


def test_ctc_trains_behind_a_mask_and_skips_the_padded_frames():
    model = masked(layers.SimpleRNN(3, **SEQUENCES))
    model.compile(keras.optimizers.SGD(0.1), "ctc")
    labels = np.int32([[1, 2]])
    plain = keras.losses.CTC()(labels, np.asarray(model(STEPS[:, :2])))
    first, second = (model.train_on_batch(STEPS[:, [2, 0, 2, 1]], labels) for _ in range(2))
    assert first == pytest.approx(float(plain), rel=1e-5) and second < first


def test_a_dot_product_along_the_steps_skips_the_masked_ones():
    x = layers.Dense(1, kernel_initializer="ones", bias_initializer="ones")(layers.Masking()(STEPS))
    assert layers.Dot(1)([x, x]).item() == 2 * 2 + 3 * 3


@pytest.mark.parametrize(
    "apply",
    [
        lambda x: layers.TimeDistributed(layers.BatchNormalization())(x, training=True),
        lambda x: layers.LayerNormalization([1, 2])(x),
        lambda x: layers.UnitNormalization(1)(x),
        lambda x: layers.Lambda(ops.square)(x),
        lambda x: layers.Add()([x, keras.Input((3, 1))]),
        lambda x: layers.Concatenate()([x, keras.Input((3, 1))]),
        lambda x: layers.Dot(2)([x, x]),
        lambda x: layers.Conv1D(1, 2)(x),
    ],
)
def test_a_layer_that_lets_padding_in_says_so(apply):
    with pytest.warns(UserWarning, match="masked steps|padding"):
        apply(layers.Masking()(keras.Input((3, 1))))

import numpy as np
import pytest

from integration_tests.parity.layer_harness import Case, X, covered, suite
from tests.kernels.cases import MASK

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PLAIN, MASKED = X(4, 5, 2, unknown=(0, 1)), X(4, 5, 2, mask=MASK, unknown=(0, 1))
FIXED, STATE, FLAGS = X(4, 5, 2, mask=MASK), X(4, 3), X(value=MASK, unknown=(0, 1))
ALL = dict(return_sequences=True, return_state=True)
FRAMES = X(4, 5, 3, 2, mask=MASK)


def own_cell(keras):
    """A cell with two states, whose output is neither of them."""

    class Leaky(keras.layers.Layer):
        state_size, output_size = [3, 3], 3

        def __init__(self):
            super().__init__()
            self.mix = keras.layers.Dense(3)

        def build(self, input_shape):
            self.mix.build(input_shape)

        def call(self, inputs, states):
            fast, slow = 0.5 * states[0] + self.mix(inputs), 0.9 * states[1] + states[0]
            return fast * slow, [fast, slow]

    return Leaky()


def bidirectional(name, merge_mode="concat", **options):
    return lambda keras: dict(
        layer=getattr(keras.layers, name)(3, **options), merge_mode=merge_mode
    )


def distributed(name, *args, **options):
    return lambda keras: dict(layer=getattr(keras.layers, name)(*args, **options))


# Keras gives these outputs no mask, so only their values and gradients can agree.
OUR_MASK = dict(skip=["mask"])
CASES = [
    Case("LSTM", dict(units=3), PLAIN),
    Case(
        "LSTM",
        dict(units=3, **ALL),
        PLAIN,
        call=dict(initial_state=[STATE, STATE], mask=FLAGS),
        **OUR_MASK,
    ),
    Case(
        "LSTM",
        dict(units=3, go_backwards=True, use_bias=False, return_sequences=True),
        MASKED,
        **OUR_MASK,
    ),
    Case("LSTM", dict(units=3, unroll=True, unit_forget_bias=False, **ALL), FIXED, **OUR_MASK),
    Case(
        "LSTM",
        dict(units=3, activation="softsign", recurrent_activation="hard_sigmoid", dropout=0.5)
        | dict(recurrent_regularizer="l2", activity_regularizer="l1", zero_output_for_mask=True),
        MASKED,
        as_saved=True,
    ),
    Case("LSTM", dict(units=3, stateful=True), X(4, 5, 2, unknown=()), skip=["file"]),
    Case("GRU", dict(units=3, zero_output_for_mask=True, **ALL), MASKED, **OUR_MASK),
    Case("GRU", dict(units=3, go_backwards=True, **ALL), PLAIN, call=dict(initial_state=STATE)),
    Case("GRU", dict(units=3, reset_after=False, go_backwards=True, **ALL), MASKED, as_saved=True),
    Case("GRU", dict(units=3, use_bias=False, recurrent_dropout=0.5), MASKED, skip=["mixed"]),
    Case("SimpleRNN", dict(units=3, activation="relu", **ALL), MASKED, as_saved=True),
    Case("SimpleRNN", dict(units=3, unroll=True, zero_output_for_mask=True), FIXED),
    Case("LSTMCell", dict(units=3), X(4, 2), [STATE, STATE], skip=["file"]),
    Case("GRUCell", dict(units=3), X(4, 2), [STATE], skip=["file"]),
    Case("SimpleRNNCell", dict(units=3), X(4, 2), [STATE], skip=["file"]),
    Case("RNN", lambda keras: dict(cell=keras.layers.GRUCell(3), **ALL), MASKED, **OUR_MASK),
    Case(
        "RNN",
        lambda k: dict(cell=[k.layers.GRUCell(3), k.layers.LSTMCell(3)], **ALL),
        MASKED,
        **OUR_MASK,
    ),
    Case(
        "RNN",
        lambda keras: dict(cell=own_cell(keras), **ALL),
        MASKED,
        skip=["file", "config", "mask"],
    ),
    # Keras's ConvLSTM fails on a mask.
    Case("ConvLSTM1D", dict(filters=2, kernel_size=2, go_backwards=True, **ALL), X(4, 5, 3, 2)),
    Case(
        "ConvLSTM2D",
        dict(
            filters=2, kernel_size=(2, 3), strides=2, padding="same", data_format="channels_first"
        ),
        X(2, 3, 2, 4, 5),
    ),
    Case("ConvLSTM3D", dict(filters=1, kernel_size=2, dilation_rate=2), X(2, 2, 3, 3, 4, 2)),
    Case("Bidirectional", bidirectional("LSTM", **ALL), MASKED, **OUR_MASK),
    Case("Bidirectional", bidirectional("SimpleRNN", "sum"), MASKED, skip=["init"]),
    Case(
        "Bidirectional",
        bidirectional("SimpleRNN", "mul", unroll=True, **ALL),
        FIXED,
        skip=["init", "mask"],
    ),
    Case("Bidirectional", bidirectional("GRU", None, return_sequences=True), MASKED, as_saved=True),
    Case(
        "Bidirectional",
        bidirectional("GRU", "ave", return_state=True),
        PLAIN,
        call=dict(initial_state=[STATE, STATE]),
    ),
    Case(
        "Bidirectional",
        lambda k: dict(layer=k.layers.LSTM(3), backward_layer=k.layers.GRU(3, go_backwards=True)),
        MASKED,
    ),
    Case("TimeDistributed", distributed("Dense", 3), MASKED, as_saved=True),
    Case("TimeDistributed", distributed("Conv1D", 2, 2), FRAMES, **OUR_MASK),
    Case(
        "TimeDistributed",
        distributed("SimpleRNN", 3),
        X(4, 2, 5, 2, mask=np.stack([MASK, ~MASK], 1)),
        **OUR_MASK,
    ),
    Case(
        "TimeDistributed", distributed("BatchNormalization"), X(4, 5, 2), call=dict(training=True)
    ),
]
COVERED = covered(CASES) | {"layers.StackedRNNCells"}
test_layer, test_files = suite(CASES)

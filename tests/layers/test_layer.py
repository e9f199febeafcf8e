"""The contract of the base class."""

import copy
import traceback
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers

X = np.ones((2, 3), "float32")
IDS = np.array([[1, 2, 0]])


class Scale(layers.Layer):
    def __init__(self, factor=2.0, **kwargs):
        super().__init__(**kwargs)
        self.factor = factor

    def build(self, input_shape):
        self.calls = self.add_weight(shape=(), initializer="zeros", trainable=False, name="calls")
        self.gain = self.add_weight(shape=input_shape[-1:], initializer="ones", name="gain")

    def call(self, x):
        self.calls.assign_add(1)
        self.add_loss(jnp.sum(x))
        return jnp.tanh(x) * self.gain * self.factor


class Spy(layers.Layer):
    def call(self, x, training=None, mask=None):
        self.seen = {"training": training, "mask": mask, "dtype": x.dtype}
        return x


class Holder(layers.Layer):
    def __init__(self, inner, **kwargs):
        super().__init__(**kwargs)
        self.inner = inner

    def call(self, x):
        return self.inner(x)


def test_weights_are_made_at_the_first_call_trainable_ones_first():
    layer = Holder(Scale(name="scale"), name="outer")
    assert not layer.built and layer.weights == []
    layer(X)
    assert [w.path for w in layer.weights] == ["outer/scale/gain", "outer/scale/calls"]
    assert layer.count_params() == 4


def test_a_symbolic_call_builds_but_updates_nothing():
    layer = Scale()
    assert layer(keras.Input((3,))).shape == (None, 3)
    assert float(layer.calls) == 0 and layer.losses == []


def test_losses_are_those_of_the_last_call():
    shared = Scale()
    layer = Holder(lambda x: shared(shared(x * 0) + x))
    layer.shared = shared
    layer(X), layer(X)
    assert [float(loss) for loss in layer.losses] == [0, 6]


def test_regularizers_count_once_and_only_while_trainable():
    layer = layers.Dense(1, kernel_initializer="ones", kernel_regularizer=keras.regularizers.L2(1))
    layer(X), layer(X)
    assert [float(loss) for loss in layer.losses] == [3]
    layer.trainable = False
    assert layer.losses == [] and layer.trainable_weights == []


def test_members_are_tracked_in_order_through_containers_and_dropped_with_them():
    layer, (a, b, c, d) = layers.Layer(), [layers.Dense(1) for _ in range(4)]
    layer.left, layer.right = [], {"deep": []}
    layer.left.append(a)
    layer.right["deep"] += [b]
    layer.left.extend([c])
    layer.pair = (d,)
    assert layer._direct_layers() == [a, b, c, d]
    layer.left.pop(0)
    del layer.right["deep"]
    layer.pair = None
    assert layer._direct_layers() == [c]


def test_a_frozen_wrapper_freezes_what_it_is_given():
    layer = Holder(layers.Dense(1), trainable=False)
    layer(X)
    assert not layer.inner.trainable and len(layer.non_trainable_weights) == 2


def test_training_reaches_inner_layers_through_one_that_does_not_name_it():
    layer = Holder(Spy())
    layer(X, training=True)
    assert layer.inner.seen["training"] is True
    layer(X)
    assert layer.inner.seen["training"] is None


def test_masks_reach_layers_and_a_pass_through_does_not_tag_its_input():
    spy = Spy()
    spy(layers.Dense(2)(layers.Embedding(3, 2, mask_zero=True)(IDS)))
    assert spy.seen["mask"].tolist() == [[True, True, False]]

    class Tag(layers.Layer):
        def call(self, x):
            return x

        def compute_mask(self, inputs, previous_mask):
            return inputs > 0

    x = jnp.ones(2)
    assert Tag()(x)._keras_mask is not None and not hasattr(x, "_keras_mask")


def test_only_a_mask_that_is_really_lost_warns():
    masked = layers.Embedding(3, 2, mask_zero=True)(keras.Input((3,), dtype="int32"))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        layers.LSTM(2)(masked)
    with pytest.warns(UserWarning, match="drops its input's mask"):
        layers.Flatten()(masked)


def test_mixed_precision_casts_inputs_and_weights_but_stores_float32():
    layer, spy = Scale(dtype="mixed_bfloat16"), Spy(dtype="mixed_float16", autocast=False)
    assert layer(X).dtype == "bfloat16" and layer.gain.value.dtype == "float32"
    spy(X)
    assert spy.seen["dtype"] == "float32"


def test_stateless_call_is_pure():
    layer = Scale()
    layer.build((None, 3))

    def loss(gain):
        y, (calls,), losses = layer.stateless_call([gain], [7.0], X, return_losses=True)
        return y.sum() + sum(losses), calls

    gradient, calls = jax.jit(jax.grad(loss, has_aux=True))(jnp.ones(3))
    np.testing.assert_allclose(gradient, 4 * np.tanh(1), rtol=1e-6)
    assert calls == 8 and float(layer.calls) == 0


def test_a_users_config_is_the_arguments_unless_get_config_is_overridden():
    class Explicit(Scale):
        def get_config(self):
            return super().get_config()

    assert Scale.from_config(Scale(3.0, name="a").get_config()).factor == 3
    assert set(Explicit(3.0).get_config()) == {"name", "trainable", "dtype"}
    with pytest.raises(TypeError, match="argument `factor` of Scale cannot be saved"):
        Scale(object()).get_config()


def test_the_compiled_shortcut_follows_edits_and_keeps_out_of_user_code():
    layer = layers.Dense(1, kernel_initializer="ones")
    layer(X)
    assert layer(-X)[0, 0] == -3
    layer.activation = keras.activations.relu
    assert layer(-X)[0, 0] == 0
    seen = []
    layer.activation = lambda x: seen.append(float(x[0, 0])) or x
    layer(X), layer(2 * X)
    assert seen == [3, 6]


def test_a_deep_copy_has_its_own_weights():
    layer = Holder(layers.Dense(1, kernel_initializer="ones"))
    layer(X), layer(X)
    twin = copy.deepcopy(layer)
    twin.inner.kernel.assign(np.zeros((3, 1)))
    assert layer(X)[0, 0] == 3 and twin(X)[0, 0] == 0 and len(twin.weights) == 2


def test_set_weights_is_all_or_nothing():
    layer = layers.Dense(1, kernel_initializer="ones")
    layer(X)
    with pytest.raises(ValueError, match="bias"):
        layer.set_weights([np.zeros((3, 1)), np.zeros(2)])
    assert layer.kernel.numpy().all()


def test_errors_name_the_cause():
    class Forgetful(layers.Layer):
        def __init__(self):
            pass

    dense = layers.Dense(1, name="head")
    dense(X)
    with pytest.raises(
        ValueError, match=r"'head' expects size 3 on axis -1 but got shape \(2, 4\)"
    ):
        dense(np.ones((2, 4)))
    with pytest.raises(ValueError, match="has no argument `unit`"):
        layers.Dense(1, unit=2)
    with pytest.raises(RuntimeError, match=r"super\(\).__init__"):
        Forgetful()(X)


def test_a_traceback_shows_the_users_line_and_the_layer():
    class Broken(layers.Layer):
        def call(self, x):
            return x @ x

    model = keras.Sequential([Holder(Broken(name="broken"))])
    with pytest.raises(TypeError) as caught:
        model.predict(X, verbose=0)
    frames = traceback.extract_tb(caught.tb)
    assert frames[-1].line == "return x @ x"
    assert sum(frame.filename != __file__ for frame in frames) <= 1
    assert any("In layer 'broken' (Broken)" in note for note in caught.value.__notes__)


def test_building_again_never_adds_weights():
    layer = layers.Dense(2)
    layer.build((None, 3))
    kernel = layer.kernel
    layer.build(input_shape=(None, 3))
    with pytest.raises(ValueError, match="already has its weights"):
        layer.build((None, 4))
    assert layer.kernel is kernel and len(layer.weights) == 2


def test_a_layer_appended_to_plain_data_is_tracked():
    outer = Scale()
    outer.steps, outer.table = [jnp.tanh], {"width": 2}
    outer.steps.append(layers.Dense(1))
    outer.table["head"] = layers.Dense(1)
    assert outer._direct_layers() == [outer.steps[1], outer.table["head"]]


def test_an_activation_can_be_taken_off():
    layer = layers.Dense(1, "sigmoid", kernel_initializer="ones")
    assert layer(X).max() < 1 and layer(X).max() < 1
    layer.activation = None
    assert layer(X).max() == 3 and layer.get_config()["activation"] == "linear"


@pytest.mark.parametrize(
    "mistake, fix",
    [
        (lambda x: layers.Lambda(np.exp)(x), "use `keras.ops`"),
        (lambda x: layers.Lambda(lambda a: a if a.sum() else -a)(x), "`ops.cond`"),
        (lambda x: layers.Lambda(lambda a: jnp.sum(keras.Variable(1.0)))(X), "`.value`"),
        (lambda x: layers.Dropout(0.1)(layers.Dense(2)), "call that on a tensor"),
        (lambda x: layers.Concatenate([x, x]), "in a second call"),
        (lambda x: keras.Sequential(x, layers.Dense(2)), "brackets"),
    ],
)
def test_beginners_mistakes_get_the_fix_in_the_first_line(mistake, fix):
    with pytest.raises((TypeError, ValueError)) as caught:
        mistake(keras.Input((3,)))
    assert fix in str(caught.value).splitlines()[0]


def test_an_integer_layer_inside_a_mixed_one_reads_its_float_weights_whole():
    class Outer(layers.Wrapper):
        def call(self, x):
            return self.layer(x)

    class Offset(layers.Layer):
        def call(self, x):
            return self.offset.value

    inner = Offset(dtype="int32")
    inner.offset = keras.Variable(0.25)
    assert Outer(inner, dtype="mixed_bfloat16")(X) == 0.25


def test_an_empty_batch_costs_no_activity_penalty():
    layer = layers.ReLU(activity_regularizer="l1")
    layer(X[:0])
    assert layer.losses == [0]


def test_a_layer_that_only_holds_others_can_be_built():
    holder = layers.Layer()
    holder.inner = layers.Dense(1)
    holder.build((None, 3))
    assert holder.built and not holder.inner.built


def test_likely_slips_in_a_layer_are_pointed_out():
    class Misspelt(layers.Layer):
        def build(self, x_shape, contxt_shape):
            pass

        def call(self, x, context):
            return x

    with pytest.warns(UserWarning, match="`contxt_shape`, which gets no shape"):
        Misspelt()(X, X)
    with pytest.warns(UserWarning, match="freezes"):
        layers.Dense(1, trainable=None)


def test_mistakes_can_be_caught_by_the_type_that_keras_gives_them():
    with pytest.raises(TypeError, match="by keyword"):
        Scale().add_weight((), "ones", None, False)
    with pytest.raises(ValueError, match="cannot be called like this"):
        Scale()(X, X)
    with pytest.raises(NotImplementedError, match="`factor` of Scale cannot be saved"):
        Scale(object()).get_config()


def test_a_policy_alone_cannot_calibrate_a_built_layer():
    layer = layers.Dense(2)
    layer.build((None, 4))
    with pytest.raises(ValueError, match="needs samples"):
        layer.dtype_policy = "awq/4/2_from_float32"
    assert layer.quantization_mode is None

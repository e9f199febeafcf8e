import jax
import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers

X = np.arange(6, dtype="float32").reshape(2, 3)


def ones(units=1, **options):
    return layers.Dense(units, kernel_initializer="ones", **options)


def two_towers():
    left, right, shared = keras.Input((3,), name="left"), keras.Input((3,), name="right"), ones()
    return keras.Model([left, right], {"gap": shared(left) - shared(right), "left": left * 2})


def test_inputs_come_as_a_list_or_by_name_and_a_layer_can_be_shared():
    model = two_towers()
    assert len(model.weights) == 2
    assert model([X, 0 * X])["gap"].tolist() == [[3], [12]]
    assert model({"right": X, "left": 0 * X})["gap"].tolist() == [[-3], [-12]]
    with pytest.raises(ValueError, match="got no input 'right'"):
        model({"left": X})
    with pytest.raises(ValueError, match=r"'left' .* expects shape \(None, 3\) but got \(2, 2\)"):
        model([X[:, :2], X])


def test_a_model_can_be_cut_at_inner_tensors():
    whole = keras.Sequential([keras.Input((3,)), ones(2, name="a"), ones(name="b")])
    head = keras.Model(whole.input, whole.get_layer("a").output)
    tail = keras.Model(whole.get_layer("a").output, whole.output)
    assert tail(head(X)).tolist() == whole(X).tolist() == [[6], [24]]
    assert keras.Model.from_config(tail.get_config()).input_shape == (None, 2)


def test_graph_errors():
    a, b = keras.Input((1,), name="a"), keras.Input((1,), name="b")
    with pytest.raises(ValueError, match="depend on 'b'; add it to `inputs`"):
        keras.Model(a, a + b)
    with pytest.raises(ValueError, match="Several layers are named 'same'"):
        keras.Model(a, ones(name="same")(ones(name="same")(a)))


def test_an_explicit_training_argument_in_the_graph_wins():
    x = keras.Input((3,))
    model = keras.Model(x, layers.Dropout(0.9)(x, training=False))
    assert model(X, training=True).tolist() == X.tolist()


def test_optional_inputs_may_be_left_out():
    class Shift(layers.Layer):
        def call(self, x, by=None):
            return x if by is None else x + by

    inputs = {"x": keras.Input((3,)), "by": keras.Input((3,), optional=True)}
    model = keras.Model(inputs, Shift()(inputs["x"], inputs["by"]))
    assert model({"x": X}).tolist() == X.tolist()


def test_sequential_grows_and_shrinks():
    model = keras.Sequential()
    model.add(ones(2, input_shape=(3,)))
    model.add(ones(4))
    assert model.output_shape == (None, 4)
    with pytest.raises(ValueError, match="expects"):
        model.add(layers.Conv2D(1, 1))
    model.pop()
    assert model.output_shape == (None, 2) and len(model.weights) == 2


def test_a_sequential_without_input_takes_its_shape_from_the_data_and_keeps_ids_whole():
    model = keras.Sequential([layers.Embedding(4, 2), layers.GlobalAveragePooling1D()])
    model(np.ones((2, 3), "int32"))
    assert model.input.dtype == "int32" and model(np.ones((1, 5), "int32")).shape == (1, 2)


def test_a_subclass_builds_from_a_shape_or_may_wrap_a_graph():
    class Plain(keras.Model):
        def __init__(self):
            super().__init__()
            self.head = ones()

        def call(self, x):
            return self.head(x)

    class Wrapped(keras.Model):
        def __init__(self, units, **kwargs):
            x = keras.Input((3,))
            super().__init__(x, ones(units)(x), **kwargs)

    plain = Plain()
    plain.build((None, 3))
    assert plain.count_params() == 4
    assert Wrapped.from_config(Wrapped(2).get_config())(X).shape == (2, 2)


def test_a_model_works_inside_jax_transforms():
    model = keras.Sequential([keras.Input((3,)), ones(), layers.Dropout(0.5)])
    per_row = jax.jit(jax.vmap(jax.grad(lambda row: model(row[None]).sum())))
    assert per_row(X).tolist() == np.ones((2, 3)).tolist()


def test_a_clone_is_compiled_like_its_original_with_state_of_its_own():
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    assert not keras.models.clone_model(model).compiled
    model.compile(keras.optimizers.SGD(0.5), "mae")
    clone = keras.models.clone_model(model)
    assert clone.loss == "mae" and float(clone.optimizer.learning_rate) == 0.5
    assert clone.optimizer is not model.optimizer


def test_clones_have_new_weights_and_keep_sharing():
    model = two_towers()
    clone = keras.models.clone_model(model)
    assert len(clone.weights) == 2 and not set(clone.weights) & set(model.weights)

    def doubled(layer, *args, **kwargs):
        return 2 * layer(*args, **kwargs)

    changed = keras.models.clone_model(model, clone_function=lambda x: x, call_function=doubled)
    assert changed([X, 0 * X])["gap"].tolist() == [[6], [24]]


def test_summary_and_the_notebook_table():
    inner = keras.Sequential([keras.Input((3,)), ones(2, name="<deep>")], name="inner")
    x = keras.Input((3,))
    model, lines = keras.Model(x, inner(x)), []
    model.summary(print_fn=lines.append, expand_nested=True, show_trainable=True)
    assert "<deep> (Dense)" in lines[0] and "Total params: 8 (32.00 B)" in lines[0]
    assert "&lt;deep&gt; (Dense)" in inner._repr_html_()


def test_a_subclass_may_use_the_obvious_private_names():
    names = "step run graph shortcut sublayers members callbacks results cursor scope test feed"

    class Cluttered(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = layers.Dense(1)
            for name in names.split():
                setattr(self, f"_{name}", name)

        def call(self, x):
            return self.dense(x)

    model, x = Cluttered(), np.ones((4, 2), "float32")
    model.compile("sgd", "mse")
    history = model.fit(x, x[:, :1], epochs=2, validation_split=0.5, verbose=0).history
    assert history["val_loss"][1] < history["val_loss"][0]
    np.testing.assert_allclose(model(x), model.predict(x, verbose=0), rtol=1e-6)


def test_an_input_from_a_tensor_takes_the_arguments_that_agree_with_it():
    for given in ({"batch_size": 5}, {"shape": (2,)}):
        assert keras.Input(tensor=keras.KerasTensor((5, 2)), **given).shape == (5, 2)
    with pytest.raises(ValueError, match="make the other arguments match"):
        keras.Input(tensor=keras.KerasTensor((5, 2)), sparse=True)


def test_a_sequential_runs_a_layer_that_refuses_to_tell_its_shape():
    class Opaque(layers.Layer):
        def call(self, x):
            return x[:, :1]

        def compute_output_shape(self, shape):
            raise NotImplementedError

    assert keras.Sequential([Opaque()])(X).tolist() == [[0], [3]]


def test_from_config_reads_a_graph_of_keras_2():
    def entry(kind, name, nodes, **config):
        config["name"] = name
        return {"class_name": kind, "name": name, "inbound_nodes": nodes, "config": config}

    start = entry("InputLayer", "x", [], batch_input_shape=[None, 3])
    end = entry("Dense", "y", [[["x", 0, 0, {}]]], units=7)
    ends = {"input_layers": [["x", 0, 0]], "output_layers": [["y", 0, 0]]}
    assert keras.Model.from_config({"layers": [start, end], **ends}).output_shape == (None, 7)


def test_the_summary_has_the_shapes_of_layers_that_were_built_but_not_called():
    model, lines = keras.Model(), []
    model.head = layers.Dense(9)
    model.head.build((None, 6, 3))
    model.summary(print_fn=lines.append)
    assert "(None, 6, 9)" in lines[0]


def test_one_loss_for_all_outputs_beside_one_for_each():
    def gap(y, predicted):
        return predicted["low"] - predicted["high"]

    x = keras.Input((1,))
    model = keras.Model(x, {"low": x * 1, "high": x * 3})
    model.compile(loss=[gap, {"high": "mae"}], loss_weights=[10, {"high": 2}])
    y = np.ones((2, 1))
    logs = model.evaluate(y, {"low": y, "high": y}, return_dict=True, verbose=0)
    assert logs == {"high_low_loss": -2, "high_loss": 2, "loss": -16}
    model.compile(loss={"middle": "mae"})
    with pytest.raises(KeyError, match=r"^`loss` names the unknown output 'middle'"):
        model.evaluate(y, {"low": y, "high": y}, verbose=0)


def test_losses_and_metrics_meet_the_outputs_that_an_override_passes_on():
    class ScoresLast(keras.Model):
        def call(self, x):
            return x, 2 * x

        def compute_loss(self, x, y, y_pred, sample_weight=None, training=True):
            return super().compute_loss(x, y, y_pred[1])

        def compute_metrics(self, x, y, y_pred, sample_weight=None):
            return super().compute_metrics(x, y, y_pred[0])

    model = ScoresLast()
    model.compile(loss="mae", metrics=["mae"])
    assert model.evaluate(X, 0 * X, return_dict=True, verbose=0) == {"loss": 5, "mae": 2.5}

"""What a Distiller trains, what it leaves alone, and what it saves."""

import numpy as np
import pytest

import keras_lite as keras
from keras_lite import layers
from keras_lite.distillation import Distiller, FeatureDistillation, LogitsDistillation

X = np.random.default_rng(0).normal(size=(16, 3)).astype("float32") + 2
Y = np.zeros((16, 2), "float32")


def network(**options):
    steps = [layers.BatchNormalization(momentum=0.5), layers.Dense(4, name="hidden", **options)]
    return keras.Sequential([keras.Input((3,)), *steps, layers.Dense(2)])


def test_the_student_learns_without_labels_and_the_whole_reloads(tmp_path):
    keras.utils.set_random_seed(0)
    teacher, student = network(), network()
    before = teacher.get_weights()
    terms = [LogitsDistillation(), FeatureDistillation("mae", "hidden", "hidden")]
    distiller = Distiller(teacher, student, terms, [1, 2], student_loss_weight=0)
    distiller.compile(keras.optimizers.Adam(0.1))
    distiller.fit(X, verbose=0)
    # One step moves the average once, although the features take a second pass.
    np.testing.assert_allclose(student.layers[0].moving_mean, X.mean(0) / 2, rtol=1e-5)
    history = distiller.fit(X, epochs=30, verbose=0).history["distillation_loss"]
    assert history[-1] < history[0] / 2
    np.testing.assert_equal(teacher.get_weights(), before)
    distiller.save(tmp_path / "distiller.keras")
    loaded = keras.saving.load_model(tmp_path / "distiller.keras")
    assert not loaded.teacher.trainable_weights
    assert loaded.evaluate(X, verbose=0) == distiller.evaluate(X, verbose=0)


def test_sample_weights_and_the_students_regularizers_count():
    teacher, student = (network(kernel_regularizer="l2") for _ in range(2))
    distiller = Distiller(teacher, student, FeatureDistillation(), student_loss_weight=0.25)
    distiller.compile(loss="mse")
    logs = distiller.evaluate(X, Y, sample_weight=np.full(16, 3.0), verbose=0, return_dict=True)
    own, distilled = 3 * np.mean(student(X) ** 2), np.mean((student(X) - teacher(X)) ** 2)
    expected = 0.25 * own + 0.75 * distilled + student.losses[0]
    np.testing.assert_allclose([logs["loss"], logs["student_loss"]], [expected, own], rtol=1e-5)


def test_mistakes_are_named():
    teacher, student, logits = network(), network(), LogitsDistillation()
    for attempt, message in [
        (lambda: Distiller(teacher, student, "mse"), "use a DistillationLoss"),
        (lambda: Distiller(teacher, student, logits, [1, 2]), "give one each"),
        (lambda: Distiller(teacher, student, FeatureDistillation("mse", "no")), "named 'no'"),
        (lambda: Distiller(teacher, student, logits).compile(), "student_loss_weight=0"),
        (lambda: logits.compute_loss(X, Y), "make them equal"),
        (lambda: logits.validate_outputs([X, Y], {"x": X, "y": Y}), "structure"),
        (lambda: LogitsDistillation(0), "temperature"),
    ]:
        with pytest.raises(ValueError, match=message):
            attempt()

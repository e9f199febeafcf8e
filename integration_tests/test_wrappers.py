"""The scikit-learn wrappers give what Keras's give."""

import keras
import numpy as np
import pytest

import keras_lite

X = np.random.default_rng(0).normal(size=(12, 3))


@pytest.mark.parametrize(
    "name, y, methods",
    [
        ("SKLearnClassifier", list("ba" * 6), ["predict", "decision_function"]),
        ("SKLearnRegressor", X.sum(1), ["predict"]),
        ("SKLearnTransformer", X.sum(1), ["predict", "transform"]),
    ],
)
def test_same_results(name, y, methods):
    def results(library):
        def make(X, y):
            dense = library.layers.Dense(y.shape[1], kernel_initializer="zeros")
            model = library.Sequential([library.Input(X.shape[1:]), dense])
            model.compile("sgd", "mse")
            return model

        estimator = getattr(library.wrappers, name)(make, fit_kwargs={"epochs": 3, "verbose": 0})
        estimator.fit(X, y)
        return [getattr(estimator, method)(X) for method in methods]

    for ours, theirs in zip(results(keras_lite), results(keras)):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert ours.ravel().tolist() == pytest.approx(theirs.ravel().tolist(), abs=1e-6)


@pytest.mark.parametrize("kind", ["Classifier", "Regressor"])
def test_same_promises_to_scikit_learn(kind):
    made = [getattr(library.wrappers, f"SKLearn{kind}")(None) for library in (keras_lite, keras)]
    ours, theirs = (getattr(x.__sklearn_tags__(), f"{kind.lower()}_tags") for x in made)
    assert ours == theirs

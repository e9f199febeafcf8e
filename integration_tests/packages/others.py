"""keras-rs, scikeras and KerasTuner."""

import pickle

import keras
import keras_rs
import keras_tuner
import numpy as np
from scikeras.wrappers import KerasRegressor

keras.utils.set_random_seed(0)
x = np.random.default_rng(0).normal(size=(32, 2)).astype("float32")
y = x.sum(1)

retrieval = keras_rs.layers.BruteForceRetrieval(np.eye(3, 2, dtype="float32"), k=1)
assert retrieval(np.float32([[0, 1]]))[1].tolist() == [[1]]
crossed = keras.Sequential([keras_rs.layers.FeatureCross(), keras.layers.Dense(1)])
crossed.compile("sgd", "mse")
first, last = crossed.fit(x, y, epochs=2, verbose=0).history["loss"]
assert last < first


def line(rate=0.3):
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, kernel_initializer="zeros")])
    model.compile(keras.optimizers.SGD(rate), "mse")
    return model


regressor = KerasRegressor(line, epochs=15, verbose=0).fit(x, y)
assert pickle.loads(pickle.dumps(regressor)).score(x, y) > 0.99

TUNERS = {
    keras_tuner.GridSearch: {},
    keras_tuner.RandomSearch: {"max_trials": 2},
    keras_tuner.BayesianOptimization: {"max_trials": 3, "num_initial_points": 2},
    keras_tuner.Hyperband: {"max_epochs": 2, "factor": 2},
}
for kind, options in TUNERS.items():
    tuner = kind(
        lambda hp: line(hp.Choice("rate", [1e-6, 0.3])), "loss", seed=1, overwrite=True, **options
    )
    tuner.search(x, y, epochs=2, batch_size=8, verbose=0)
    assert tuner.get_best_hyperparameters()[0]["rate"] == 0.3, kind
    assert tuner.get_best_models()[0].evaluate(x, y, verbose=0) < np.var(y)
for kind in (keras_tuner.applications.HyperResNet, keras_tuner.applications.HyperXception):
    built = kind(input_shape=(32, 32, 3), classes=2).build(keras_tuner.HyperParameters())
    assert built.output_shape == (None, 2)

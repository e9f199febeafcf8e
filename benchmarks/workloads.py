"""The race's workloads: their data, their arithmetic, and their models in the Keras API."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

CLASSES, VOCABULARY, HEADS = 10, 5000, 4
#: Runs epochs. After each it calls its argument, and stops if that returns False.
Epochs = Callable[[Callable[[], bool]], None]


class Workload(NamedTuple):
    model: str
    batch: int
    #: Steps in an epoch.
    steps: int
    #: Units, filters, or the size of an embedding.
    width: int
    #: The shape of one example, and the number of distinct ids if it holds ids.
    shape: tuple[int, ...]
    ids: int | None = None
    #: "fit", "predict", or "call" for `model(x)`.
    task: str = "fit"


_PHOTO = (224, 224, 3)
#: The same models at the usual powers of two and at sizes that fill no vector; then published ones.
SETS = {
    "usual": {
        "mlp": Workload("mlp", 32, 400, 128, (784,)),
        "cnn": Workload("cnn", 128, 12, 32, (28, 28, 1)),
        "resnet": Workload("resnet", 64, 6, 32, (32, 32, 3)),
        "separable": Workload("separable", 64, 6, 32, (32, 32, 3)),
        "lstm": Workload("lstm", 64, 10, 128, (100,), VOCABULARY),
        "gru": Workload("gru", 64, 10, 128, (100,), VOCABULARY),
        "bilstm_masked": Workload("bilstm_masked", 32, 10, 128, (200,), VOCABULARY),
        "transformer": Workload("transformer", 32, 8, 128, (128,), VOCABULARY),
        "embedding": Workload("embedding", 256, 40, 64, (20,), 100_000),
        "predict": Workload("mlp", 1, 40, 128, (784,), task="predict"),
        "call": Workload("transformer", 1, 10, 128, (128,), VOCABULARY, "call"),
    },
    "other": {
        "mlp": Workload("mlp", 20, 400, 300, (500,)),
        "cnn": Workload("cnn", 50, 12, 24, (36, 36, 3)),
        "resnet": Workload("resnet", 20, 6, 48, (30, 30, 3)),
        "separable": Workload("separable", 20, 6, 48, (30, 30, 3)),
        "lstm": Workload("lstm", 20, 20, 100, (70,), VOCABULARY),
        "gru": Workload("gru", 20, 20, 100, (70,), VOCABULARY),
        "bilstm_masked": Workload("bilstm_masked", 50, 10, 100, (150,), VOCABULARY),
        "transformer": Workload("transformer", 20, 8, 96, (75,), VOCABULARY),
        "embedding": Workload("embedding", 100, 40, 100, (50,), 30_000),
        "predict": Workload("mlp", 20, 40, 300, (500,), task="predict"),
        "call": Workload("transformer", 3, 10, 96, (75,), VOCABULARY, "call"),
    },
    "real": {
        "resnet50": Workload("ResNet50", 8, 2, 0, _PHOTO),
        "mobilenet_v2": Workload("MobileNetV2", 16, 2, 0, _PHOTO),
        "resnet50_predict": Workload("ResNet50", 1, 4, 0, _PHOTO, task="predict"),
        "mobilenet_v2_predict": Workload("MobileNetV2", 1, 10, 0, _PHOTO, task="predict"),
    },
}


def pooled_side(side: int) -> int:
    """What one of the cnn's convolutions and poolings leaves of a side."""
    return (side - 2) // 2


def _products(workload: Workload) -> float:
    """Multiply-adds in the products of one example's forward pass, padding left out."""
    n, side, channels = workload.width, workload.shape[0], workload.shape[-1]
    match workload.model:
        case "ResNet50" | "MobileNetV2":
            return {"ResNet50": 3.86e9, "MobileNetV2": 0.3e9}[workload.model]
        case "mlp":
            return n * (side + CLASSES)
        case "cnn":
            second = pooled_side(side)
            convolutions = (side - 2) ** 2 * channels + (second - 2) ** 2 * 2 * n
            return 9 * n * convolutions + pooled_side(second) ** 2 * 2 * n * CLASSES
        case "resnet":
            return side**2 * 9 * n * (channels + 4 * n)
        case "separable":
            return side**2 * n * (9 * channels + 4 * (9 + n))
        case "lstm" | "gru" | "bilstm_masked":
            gates = {"gru": 3, "lstm": 4, "bilstm_masked": 8}[workload.model]
            return np.count_nonzero(data(workload)[0], 1).mean() * gates * 2 * n * n
        case "transformer":
            return 2 * side * (12 * n * n + 2 * side * n)
    return n * CLASSES


def flops(workload: Workload) -> float:
    """The arithmetic of one step's products. A backward pass counts as two forward ones."""
    return 2 * _products(workload) * workload.batch * (3 if workload.task == "fit" else 1)


def data(workload: Workload) -> tuple[np.ndarray, np.ndarray]:
    """An epoch of random inputs and labels, the same for every contender."""
    rng, rows = np.random.default_rng(0), workload.batch * workload.steps
    if workload.ids is None:
        x = rng.random((rows, *workload.shape), np.float32)
    else:
        x = rng.integers(1, workload.ids, (rows, *workload.shape), np.int32)
    if workload.model == "bilstm_masked":
        x *= np.arange(x.shape[1]) < rng.lognormal(3.7, 0.6, (rows, 1))
    return x, rng.integers(0, CLASSES, rows, np.int32)


def _chain(x: Any, *layers: Callable[[Any], Any]) -> Any:
    for layer in layers:
        x = layer(x)
    return x


def _features(workload: Workload, keras: Any, x: Any) -> Any:
    name, width, layers = workload.model, workload.width, keras.layers
    match name:
        case "ResNet50" | "MobileNetV2":
            network = getattr(keras.applications, name)
            return network(include_top=False, weights=None, input_tensor=x, pooling="avg").output
        case "mlp":
            return layers.Dense(width, activation="relu")(x)
        case "cnn":
            for filters in (width, 2 * width):
                x = _chain(x, layers.Conv2D(filters, 3, activation="relu"), layers.MaxPooling2D())
            return _chain(x, layers.Flatten(), layers.Dropout(0.5))
        case "resnet" | "separable":
            conv = layers.Conv2D if name == "resnet" else layers.SeparableConv2D
            x = layers.Conv2D(width, 3, padding="same")(x)
            for _ in range(2):
                y = x
                for _ in range(2):
                    y = _chain(y, conv(width, 3, padding="same"), layers.BatchNormalization())
                    y = layers.ReLU()(y)
                x = layers.Add()([x, y])
            return layers.GlobalAveragePooling2D()(x)
        case "lstm" | "gru":
            recurrent = getattr(layers, name.upper())(width)
            return _chain(x, layers.Embedding(VOCABULARY, width), recurrent)
        case "bilstm_masked":
            x = layers.Embedding(VOCABULARY, width, mask_zero=True)(x)
            return layers.Bidirectional(layers.LSTM(width))(x)
        case "transformer":
            x = layers.Embedding(VOCABULARY, width)(x)
            for _ in range(2):
                y = layers.MultiHeadAttention(HEADS, width // HEADS)(x, x, use_causal_mask=True)
                x = layers.LayerNormalization()(x + y)
                y = _chain(x, layers.Dense(4 * width, activation="gelu"), layers.Dense(width))
                x = layers.LayerNormalization()(x + y)
            return layers.GlobalAveragePooling1D()(x)
    return _chain(x, layers.Embedding(workload.ids, width), layers.GlobalAveragePooling1D())


def repeated(epoch: Callable[[], object]) -> Epochs:
    """Run `epoch` for as long as asked."""

    def run(goes_on: Callable[[], bool]) -> None:
        epoch()
        while goes_on():
            epoch()

    return run


def keras_epochs(keras: Any, workload: Workload) -> Epochs:
    """Build the model with `keras` (Keras or keras_lite) and return what runs its epochs."""
    x, y = data(workload)
    inputs = keras.Input(tuple(workload.shape), dtype=x.dtype.name)
    outputs = keras.layers.Dense(CLASSES)(_features(workload, keras, inputs))
    model, batches = keras.Model(inputs, outputs), np.split(x, workload.steps)
    if workload.task == "predict":
        return repeated(lambda: [model.predict(batch, verbose=0) for batch in batches])
    if workload.task == "call":
        return repeated(lambda: [keras.ops.convert_to_numpy(model(batch)) for batch in batches])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile("adam", loss, metrics=["accuracy"])

    def fit(goes_on: Callable[[], bool]) -> None:
        def decide(epoch: int, logs: dict[str, float]) -> None:
            model.stop_training = not goes_on()

        clock = keras.callbacks.LambdaCallback(on_epoch_end=decide)
        model.fit(x, y, batch_size=workload.batch, epochs=10**6, verbose=0, callbacks=[clock])

    return fit

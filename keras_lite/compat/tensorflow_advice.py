"""What to use in place of the parts of TensorFlow that we lack."""

from keras_lite.compat import absent

_BRIDGE = 'use `model.export(path, format="onnx")` or "stablehlo", and convert or serve that file'
#: Patterns of names below `tensorflow`, with advice. The first that matches counts.
_ADVICE = {
    "lite": _BRIDGE,
    "saved_model": 'use `model.save("model.keras")` and `keras.saving.load_model`; to deploy, '
    + _BRIDGE,
    "ragged Ragged* *ragged_*": "pad with `Dataset.padded_batch` or `keras.utils.pad_sequences`, "
    "and mask",
    "sparse Sparse* IndexedSlices* sets edit_distance *.*_sparse": "use dense tensors",
    "gradients hessians autodiff": "use `tf.GradientTape`, or `keras.ops.jvp` for forward mode",
    "Session InteractiveSession placeholder Graph get_default_graph get_variable variable_scope "
    "global_variables_initializer contrib layers compat.v1 train.*Optimizer": "that is TensorFlow "
    "1; write the model with `tf.keras`",
    "set_random_seed": "use `tf.random.set_seed`",
    "make_tensor_proto make_ndarray": "send the values as JSON lists instead",
    "train.*_decay": "use `keras.optimizers.schedules`",
    "train": "use `tf.train.Checkpoint`, or `model.save` and `keras.saving.load_model`",
    "distribute.cluster_resolver distribute.*MultiWorker* distribute.*ParameterServer*": "for "
    "several hosts use `keras.distribution.initialize` and `keras.distribution.DataParallel`",
    "feature_column estimator": "use `keras.utils.FeatureSpace` and a Keras model",
    "distribute": "use `tf.distribute.MirroredStrategy`",
    "python": "import from the public `tensorflow` and `tensorflow.keras`",
    "queue": "use Python's `queue`",
    "profiler summary.trace_*": "use `jax.profiler`",
    "autograph": "`tf.function` traces the Python code as it stands, so there is no generated code",
    "quantization quint* qint*": "use `keras.mixed_precision`",
    "data io strings lookup audio": "do that step in Python; `Dataset.map` takes any function",
    "image": "look in `keras.ops.image`, or use Pillow in `Dataset.map`, which takes any function",
    "config test sysconfig": "devices are set up through `jax.config` and the `XLA_*` variables",
    "*": "write it with the `tf.*` ops that exist, or with `jax.numpy`",
}


def explain(name: str, near: str | None = None) -> str:
    """Why there is no `tf.<name>`, and what to do. `near` is a name that may have been meant."""
    advice = next(text for patterns, text in _ADVICE.items() if absent.matches(name, patterns))
    if near is not None and advice == _ADVICE["*"]:
        return f"keras_lite has no `tf.{name}`; did you mean `tf.{near}`? If not, {advice}."
    return f"keras_lite has no `tf.{name}`; {advice}."

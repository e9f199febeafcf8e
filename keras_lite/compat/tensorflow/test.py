"""`tf.test`: the questions that programs ask about GPUs."""

from keras_lite.compat.tensorflow import config


def gpu_device_name() -> str:
    """The name of the first GPU, or "" if there is none."""
    return next((device.name for device in config.list_logical_devices("GPU")), "")


def is_gpu_available() -> bool:
    """Whether JAX has a GPU."""
    return bool(config.list_physical_devices("GPU"))


is_built_with_cuda = is_built_with_gpu_support = is_gpu_available
__all__ = ["gpu_device_name", "is_built_with_cuda", "is_built_with_gpu_support", "is_gpu_available"]

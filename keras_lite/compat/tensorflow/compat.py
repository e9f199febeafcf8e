"""`tf.compat`: text helpers, and the lines of TensorFlow 1 that programs of 2 still start with."""

import dataclasses
import logging
from typing import Any

from keras_lite import backend
from keras_lite.compat.tensorflow import config as settings
from keras_lite.compat.tensorflow import debugging, random
from keras_lite.compat.tensorflow._op import Namespace
from keras_lite.compat.tensorflow._session import get_logger
from keras_lite.core.logging import warn


def as_bytes(bytes_or_text: Any, encoding: str = "utf-8") -> bytes:
    """Text as bytes; bytes as they are."""
    return (
        bytes_or_text.encode(encoding) if isinstance(bytes_or_text, str) else bytes(bytes_or_text)
    )


def as_text(bytes_or_text: Any, encoding: str = "utf-8") -> str:
    """Bytes as text; text as it is."""
    return as_bytes(bytes_or_text, encoding).decode(encoding)


@dataclasses.dataclass(slots=True, kw_only=True)
class _GPUOptions:
    """How to take a GPU's memory."""

    allow_growth: bool = False
    per_process_gpu_memory_fraction: float = 0.0


@dataclasses.dataclass(slots=True, kw_only=True)
class _ConfigProto:
    """The settings of a session."""

    gpu_options: _GPUOptions = dataclasses.field(default_factory=_GPUOptions)
    allow_soft_placement: bool = False
    log_device_placement: bool = False
    inter_op_parallelism_threads: int = 0
    intra_op_parallelism_threads: int = 0


class _Session:
    """Applies `config`, which is all that programs of TensorFlow 2 open a session for."""

    def __init__(self, *, config: _ConfigProto | None = None) -> None:
        config = config or _ConfigProto()
        if config.allow_soft_placement:
            settings.set_soft_device_placement(True)
        debugging.set_log_device_placement(config.log_device_placement)
        settings.threading.set_intra_op_parallelism_threads(
            config.intra_op_parallelism_threads or config.inter_op_parallelism_threads
        )
        for gpu in settings.list_physical_devices("GPU")[:1]:
            if config.gpu_options.allow_growth:
                settings.experimental.set_memory_growth(gpu, True)
            if share := config.gpu_options.per_process_gpu_memory_fraction:
                warn(
                    f"To limit GPU memory, set XLA_PYTHON_CLIENT_MEM_FRACTION={share} in the shell."
                )

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *error: Any) -> None:
        self.close()

    def close(self) -> None:
        """A session holds nothing here."""

    def run(self, *args: Any, **kwargs: Any) -> Any:
        """There are no graphs to run."""
        raise NotImplementedError(
            "`Session.run` is TensorFlow 1; tensors have their values at once, so call `.numpy()`."
        )


def _enable_eager_execution() -> None:
    """Execution is always eager."""


as_str = as_text
v1 = Namespace(
    "compat.v1",
    logging=Namespace(
        "compat.v1.logging",
        set_verbosity=lambda v: get_logger().setLevel(v),
        **{level: getattr(logging, level) for level in ("DEBUG", "INFO", "WARN", "ERROR", "FATAL")},
    ),
    ConfigProto=_ConfigProto,
    GPUOptions=_GPUOptions,
    InteractiveSession=_Session,
    Session=_Session,
    enable_eager_execution=_enable_eager_execution,
    set_random_seed=random.set_seed,
    reset_default_graph=backend.clear_session,
)
__all__ = ["as_bytes", "as_str", "as_text", "v1"]

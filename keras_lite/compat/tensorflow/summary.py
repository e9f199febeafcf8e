"""`tf.summary`: logs for TensorBoard, written by tensorboardX. Needs the `tensorboard` extra."""

from __future__ import annotations

import os
import time
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from keras_lite.compat.tensorflow import _control
from keras_lite.compat.tensorflow._op import Namespace, defined
from keras_lite.core.extras import require

_default = types.SimpleNamespace(writer=None, step=None)


class SummaryWriter:
    """An event file. Each summary goes to the writer that is the default at the time."""

    def __init__(self, logdir: Any, **options: Any) -> None:
        self._file = require("tensorboardX", "tensorboard").SummaryWriter(
            os.fspath(logdir), **options
        )

    def set_as_default(self, step: Any = None) -> None:
        """Make this the default writer, and `step` the default step."""
        _default.writer, _default.step = self, _default.step if step is None else step

    @contextmanager
    def as_default(self, step: Any = None) -> Iterator[SummaryWriter]:
        """`set_as_default`, for the length of a `with` block."""
        outer = dict(vars(_default))
        self.set_as_default(step)
        try:
            yield self
        finally:
            vars(_default).update(outer)
            self.flush()

    def flush(self) -> None:
        """Write what is waiting."""
        self._file.flush()

    def close(self) -> None:
        """Flush, and close the file."""
        self._file.close()


def create_file_writer(
    logdir: Any,
    max_queue: int | None = None,
    flush_millis: int | None = None,
    filename_suffix: str | None = None,
    name: str | None = None,
) -> SummaryWriter:
    """A writer of a new event file in `logdir`."""
    # Files are named by the second, so a quick second writer would overwrite the first's.
    suffix = f".{time.time_ns()}{filename_suffix or ''}"
    seconds = (flush_millis or 120_000) / 1000
    return SummaryWriter(
        logdir, max_queue=max_queue or 10, flush_secs=seconds, filename_suffix=suffix
    )


def _write(name: str, data: Any, step: Any, add: Callable[[Any, np.ndarray, int], Any]) -> bool:
    writer, step = _default.writer, _default.step if step is None else step
    if writer is not None and step is None:
        raise ValueError(f"The summary '{name}' has no step; pass `step=`.")
    if writer is not None:
        _control.later(
            lambda data, step: add(writer._file, np.asarray(data), int(step)), data, step
        )
    return writer is not None


def _numbered(name: str, items: np.ndarray, most: int) -> list[tuple[str, np.ndarray]]:
    return [(f"{name}/{i}" if i else name, item) for i, item in enumerate(items[:most])]


def scalar(name: str, data: Any, step: Any = None, description: str | None = None) -> bool:
    """Log one number. Like the others, it returns whether there is a writer."""
    return _write(
        name,
        data,
        step,
        lambda file, x, n: file.add_scalar(
            name, x.item(), n, summary_description=description or ""
        ),
    )


def histogram(name: str, data: Any, step: Any = None, buckets: int | None = None) -> bool:
    """Log how values are spread."""
    return _write(
        name, data, step, lambda file, x, n: file.add_histogram(name, x, n, buckets or 30)
    )


def text(name: str, data: Any, step: Any = None) -> bool:
    """Log text, which TensorBoard shows as Markdown."""

    def add(file: Any, texts: np.ndarray, step: int) -> None:
        lines = [x.decode() if isinstance(x, bytes) else x for x in texts.ravel().tolist()]
        file.add_text(name, "\n\n".join(lines), step)

    return _write(name, data, step, add)


def image(name: str, data: Any, step: Any = None, max_outputs: int = 3) -> bool:
    """Log the first of some pictures (count, height, width, channels), uint8 or from 0 to 1."""
    require("PIL.Image", "image")

    def add(file: Any, images: np.ndarray, step: int) -> None:
        images = images if images.dtype == np.uint8 else np.clip(images, 0, 1)
        for tag, picture in _numbered(name, images, max_outputs):
            file.add_image(tag, picture, step, dataformats="HWC")

    return _write(name, data, step, add)


def audio(name: str, data: Any, sample_rate: int, step: Any = None, max_outputs: int = 3) -> bool:
    """Log the first clips of a batch (count, samples, channels), from -1 to 1."""
    from tensorboardX.proto.summary_pb2 import Summary

    from keras_lite.compat.tensorflow.audio import encode_wav

    def add(file: Any, clips: np.ndarray, step: int) -> None:
        for tag, clip in _numbered(name, clips, max_outputs):
            sound = Summary.Audio(
                sample_rate=int(sample_rate),
                num_channels=clip.shape[1],
                length_frames=len(clip),
                encoded_audio_string=bytes(encode_wav(clip, sample_rate)),
                content_type="audio/wav",
            )
            file._get_file_writer().add_summary(
                Summary(value=[Summary.Value(tag=tag, audio=sound)]), step
            )

    return _write(name, data, step, add)


def flush(writer: SummaryWriter | None = None) -> None:
    """Write what is waiting in `writer`, or in the default one."""
    if (writer := writer or _default.writer) is not None:
        writer.flush()


def _set_step(step: Any) -> None:
    _default.step = step


experimental = Namespace("summary.experimental", set_step=_set_step, get_step=lambda: _default.step)
__all__ = defined(globals(), "experimental")

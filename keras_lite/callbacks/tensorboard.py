"""Logs for TensorBoard, written by tensorboardX."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

from keras_lite.callbacks.callback import Callback, Logs
from keras_lite.callbacks.callback_list import host_logs
from keras_lite.core.arguments import int_tuple, positive_int
from keras_lite.core.extras import require
from keras_lite.core.logging import warn
from keras_lite.hostdata.textfiles import read_text
from keras_lite.layers import Embedding


class TensorBoard(Callback):
    """Logs a run's results for TensorBoard to plot. It needs the `tensorboard` extra.

    Args:
        log_dir: The folder for the logs, which go to `train` and `validation` inside it.
        histogram_freq: Logs the weights' histograms once in this many epochs; 0 is never.
        write_graph: Whether to log the model's architecture.
        write_images: Whether each histogram comes with a picture of the weight. It needs the
            `image` extra.
        write_steps_per_second: Whether to log the speed of training too.
        update_freq: Results are logged after each epoch. "batch" or a number of steps also logs
            them that often, and "epoch" does not.
        profile_batch: A step, counted from 1, or a `(first, last)` pair, to run under JAX's
            profiler; 0 is none.
        embeddings_freq: Logs the tables of `Embedding` layers once in this many epochs; 0 is never.
        embeddings_metadata: A file with a label per row of those tables, absolute or in `log_dir`,
            or a dict from layer name to such a file.
    """

    _resume_attributes = ("_step", "_last_batch")
    _takes_device_logs = True

    def __init__(
        self,
        log_dir: str | os.PathLike[str] = "logs",
        histogram_freq: int = 0,
        write_graph: bool = True,
        write_images: bool = False,
        write_steps_per_second: bool = False,
        update_freq: str | int = "epoch",
        profile_batch: Any = 0,
        embeddings_freq: int = 0,
        embeddings_metadata: Any = None,
    ) -> None:
        require("tensorboardX", "tensorboard")
        if write_images:
            require("PIL.Image", "image")
        self.log_dir, self.write_graph = os.fspath(log_dir), write_graph
        self.histogram_freq, self.write_images = histogram_freq, write_images
        self.embeddings_freq, self.embeddings_metadata = embeddings_freq, embeddings_metadata
        self.write_steps_per_second = write_steps_per_second
        self.update_freq: Any = 1 if update_freq == "batch" else update_freq
        if update_freq != "epoch":
            positive_int("update_freq", self.update_freq)
        if isinstance(profile_batch, str):
            steps = [int(part) for part in profile_batch.split(",")]
            profile_batch = steps[0] if len(steps) == 1 else steps
        self._profiled = int_tuple("profile_batch", profile_batch, 2, minimum=0)
        if self._profiled[0] > self._profiled[1]:
            raise ValueError(f"`profile_batch` is {profile_batch!r}; put the earlier step first.")
        self._writers: dict[str, Any] = {}
        self._step, self._last_batch = 0, -1
        self._in_fit = self._profiling = False

    def _writer(self, run: str) -> Any:
        if run not in self._writers:
            folder = os.path.join(self.log_dir, run)
            # Files are named by the second, so a quick second writer would overwrite the first's.
            self._writers[run] = require("tensorboardX", "tensorboard").SummaryWriter(
                folder, filename_suffix=f".{time.time_ns()}"
            )
        return self._writers[run]

    def _scalars(self, run: str, pattern: str, logs: dict[str, Any], step: int) -> None:
        for name, value in logs.items() if self._is_chief else ():
            if isinstance(value, (int, float)):
                self._writer(run).add_scalar(pattern.format(name), value, step)

    def _close(self) -> None:
        while self._writers:
            self._writers.popitem()[1].close()

    def _flush(self) -> None:
        for writer in self._writers.values():
            writer.flush()

    def on_train_begin(self, logs: Logs = None) -> None:
        self._stop_profiling()
        self._in_fit = True
        self._step = self._first_step = self._iterations()
        if self.embeddings_freq:
            self._labels = self._read_labels()
        if self.write_graph and self._is_chief:
            self._write_graph()

    def _iterations(self) -> int:
        optimizer = getattr(self.model, "optimizer", None)
        return 0 if optimizer is None else int(optimizer.iterations)

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._last_batch, self._timed_steps = -1, 0
        self._started = self._ended = time.perf_counter()

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        first, last = self._profiled
        is_due = first <= self._step - self._first_step + self.model.steps_per_execution
        if (
            is_due
            and self._step - self._first_step < last
            and not self._profiling
            and self._is_chief
        ):
            jax.profiler.start_trace(self.log_dir)
            self._profiling = True

    def _stop_profiling(self) -> None:
        if self._profiling:
            self._profiling = False
            jax.profiler.stop_trace()

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        before, steps = self._step, batch - self._last_batch
        self._step, self._last_batch = before + steps, batch
        self._timed_steps, self._ended = self._timed_steps + steps, time.perf_counter()
        if self._profiling and self._step - self._first_step >= self._profiled[1]:
            jax.block_until_ready(logs)
            self._stop_profiling()
        every = self.update_freq
        if every != "epoch" and self._step // every > before // every:
            self._scalars("train", "batch_{}", {**host_logs(logs), **self._speed()}, self._step)

    def _speed(self) -> dict[str, float]:
        if not (self.write_steps_per_second and self._timed_steps):
            return {}
        return {"steps_per_second": self._timed_steps / (self._ended - self._started)}

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        results = host_logs(logs)
        held_out = {
            name[4:]: results.pop(name) for name in list(results) if name.startswith("val_")
        }
        if (optimizer := getattr(self.model, "optimizer", None)) is not None:
            results.setdefault("learning_rate", float(optimizer.learning_rate))
        self._scalars("train", "epoch_{}", {**results, **self._speed()}, epoch)
        self._scalars("validation", "epoch_{}", held_out, epoch)
        if self.histogram_freq and epoch % self.histogram_freq == 0:
            self._write_weights(epoch)
        if self.embeddings_freq and epoch % self.embeddings_freq == 0:
            self._write_embeddings(epoch)
        self._flush()

    def on_test_end(self, logs: Logs = None) -> None:
        pattern = "evaluation_{}_vs_iterations"
        self._scalars("validation", pattern, host_logs(logs), self._iterations())
        if not self._in_fit:
            self._close()

    def on_train_end(self, logs: Logs = None) -> None:
        self._in_fit = False
        self._stop_profiling()
        self._close()

    def _write_graph(self) -> None:
        """The model's config, which TensorBoard draws under the tag "keras"."""
        try:
            config = self.model.to_json()
        except (TypeError, NotImplementedError) as error:
            return warn(f"TensorBoard cannot draw the model; pass `write_graph=False`.\n{error}")
        summary = require("tensorboardX.proto.summary_pb2", "tensorboard").Summary()
        summary.value.add(
            tag="keras",
            metadata={"plugin_data": {"plugin_name": "graph_keras_model", "content": b"1"}},
            tensor={"dtype": "DT_STRING", "string_val": [config.encode()]},
        )
        self._writer("train").file_writer.add_summary(summary, 0)

    def _write_weights(self, epoch: int) -> None:
        for weight in self.model.weights:
            values = weight.numpy().astype("float32")  # every process takes part in gathering it
            finite = values[np.isfinite(values)]
            if not (finite.size and self._is_chief):
                continue
            self._writer("train").add_histogram(f"{weight.path}/histogram", finite, epoch, bins=30)
            if self.write_images and values.ndim:
                grey = np.nan_to_num((values - finite.min()) / (np.ptp(finite) or 1)).clip(0, 1)
                grey = grey.reshape(-1, values.shape[-1])
                self._writer("train").add_image(
                    f"{weight.path}/image", grey, epoch, dataformats="HW"
                )

    def _embeddings(self) -> list[Embedding]:
        return [layer for layer in self.model._all_layers() if isinstance(layer, Embedding)]

    def _read_labels(self) -> dict[str, list[str]]:
        """At the start of `fit`, so that a wrong file costs no epoch."""
        sizes = {layer.name: layer.input_dim for layer in self._embeddings()}
        files = self.embeddings_metadata or {}
        labels = {}
        for name, file in (
            files if isinstance(files, dict) else dict.fromkeys(sizes, files)
        ).items():
            if name not in sizes:
                raise ValueError(f"`embeddings_metadata` names '{name}'; use any of {list(sizes)}.")
            labels[name] = read_text(Path(self.log_dir, file)).removesuffix("\n").split("\n")
            if len(labels[name]) != sizes[name] + ("\t" in labels[name][0]):
                raise ValueError(
                    f"'{file}' has {len(labels[name])} lines; give it one for each of the "
                    f"{sizes[name]} ids of '{name}', after a header if it has several columns."
                )
        return labels

    def _write_embeddings(self, epoch: int) -> None:
        for layer in self._embeddings():
            table = np.asarray(layer._form().floats(), "float32")
            labels: Any = self._labels.get(layer.name)
            header = None
            if labels and "\t" in labels[0]:
                header, *labels = [line.split("\t") for line in labels]
            if self._is_chief:
                self._writer("train").add_embedding(
                    table, labels, global_step=epoch, tag=layer.name, metadata_header=header
                )

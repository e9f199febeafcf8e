"""Checkpoints that stay sharded, written while training goes on."""

from __future__ import annotations

import os
from typing import Any

import jax

from keras_lite.callbacks.callback import Logs
from keras_lite.callbacks.monitoring import Checkpointing
from keras_lite.core import extras
from keras_lite.core.arguments import positive_int
from keras_lite.saving import atomic, files, orbax


class OrbaxCheckpoint(Checkpointing):
    """Saves the model during `fit` to numbered folders, each process writing its own parts.

    `load_model` and `load_weights` take `directory` (for the latest) or one of its folders, under
    any distribution. It needs the `orbax` extra.

    Args:
        directory: The folder that holds the numbered ones.
        max_to_keep: How many of the latest checkpoints are kept. `None` keeps all.
        save_on_background: Whether training goes on while a checkpoint is being written.
    """

    def __init__(
        self,
        directory: str | os.PathLike[str],
        monitor: str = "val_loss",
        verbose: int = 0,
        save_best_only: bool = False,
        mode: str = "auto",
        save_freq: str | int = "epoch",
        initial_value_threshold: float | None = None,
        max_to_keep: int | None = 1,
        save_on_background: bool = True,
        save_weights_only: bool = False,
    ) -> None:
        super().__init__(monitor, mode, verbose, save_best_only, save_freq, initial_value_threshold)
        extras.require("orbax.checkpoint", "orbax")
        self.directory, self._folder = directory, files.local_path(directory)
        self.max_to_keep = None if max_to_keep is None else positive_int("max_to_keep", max_to_keep)
        self.save_on_background, self.save_weights_only = save_on_background, save_weights_only
        self._writer: orbax.Writer | None = None

    def on_train_begin(self, logs: Logs = None) -> None:
        super().on_train_begin(logs)
        atomic.check_folder(self._folder, "OrbaxCheckpoint")
        self._folder.mkdir(parents=True, exist_ok=True)

    def _target(self, fields: dict[str, Any]) -> Any:
        return self._folder

    def _write(self, target: Any) -> Any:
        optimizer = self.model.optimizer
        by_epoch = self.save_freq == "epoch" or optimizer is None
        number = self._epoch if by_epoch else int(optimizer.iterations)
        self._writer = self._writer or orbax.Writer(target, self.max_to_keep)
        number = self._writer.start(self.model, number, self.save_weights_only)
        if not self.save_on_background:
            self.wait_until_finished()
        return target / str(number)

    def on_train_end(self, logs: Logs = None) -> None:
        writer, self._writer = self._writer, None
        if writer is not None:
            writer.close()

    def wait_until_finished(self) -> None:
        """Wait for the checkpoint that is being written. The end of `fit` does so too."""
        if self._writer is not None:
            self._writer.wait()

    def is_multihost_enabled(self) -> bool:
        """Whether several processes write each checkpoint together."""
        return jax.process_count() > 1

    def is_primary_host(self) -> bool:
        """Whether this is the process that finishes checkpoints and deletes old ones."""
        return jax.process_index() == 0

"""Resuming a `fit` that was killed."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np

from keras_lite.callbacks.callback import Callback, Logs
from keras_lite.core import settings
from keras_lite.core.arguments import positive_int
from keras_lite.core.logging import warn
from keras_lite.distribution.processes import exchanged
from keras_lite.saving import arrays, atomic, files

_PATTERN = "backup-" + "[0-9]" * 10 + ".h5"


class BackupAndRestore(Callback):
    """Backs a run up, so that the same program, started again after a crash, carries it on.

    A backup holds the weights, the optimizer's state, the random state and the place in the data.
    The one before the latest is kept too, in case the latest is damaged.

    Args:
        backup_dir: The folder for the backups, which no other run may share.
        save_freq: "epoch" backs up after each epoch, and a number also after that many steps.
            `False` makes no new backups.
        double_checkpoint: Whether to keep one more backup, and so three.
        delete_checkpoint: Whether to delete all backups when `fit` completes.
    """

    _rank = 2  # after the callbacks whose state it saves
    _takes_device_logs = True

    def __init__(
        self,
        backup_dir: str | os.PathLike[str],
        save_freq: str | int = "epoch",
        double_checkpoint: bool = False,
        delete_checkpoint: bool = True,
    ) -> None:
        if not backup_dir:
            raise ValueError("`backup_dir` is empty; name a folder for this run's backups.")
        self.backup_dir = backup_dir
        is_word = save_freq is False or save_freq == "epoch"
        self.save_freq = save_freq if is_word else positive_int("save_freq", save_freq)
        self.double_checkpoint, self.delete_checkpoint = double_checkpoint, delete_checkpoint

    def _backups(self) -> list[Path]:
        return sorted(Path(self.backup_dir).glob(_PATTERN))

    def on_train_begin(self, logs: Logs = None) -> None:
        self._run: Any = self.model._training_loops.current_fit
        if self._run is None:
            raise ValueError("BackupAndRestore works only in `fit`; save checkpoints in your loop.")
        if self.save_freq and self._is_chief:
            atomic.check_folder(files.local_path(self.backup_dir), "BackupAndRestore")
        found = self._backups()
        self._number = int(found[-1].stem[-10:]) if found else 0
        for path in reversed(found):
            try:
                snapshot = arrays.read(path)
            except ValueError as error:
                if path == found[0]:
                    raise ValueError(
                        f"No backup in {self.backup_dir} can be read; move them away to train "
                        f"from the start.\n{error}"
                    ) from error
                warn(f"The backup {path} is damaged, so the one before it is used.\n{error}")
                continue
            self._run.restore(*snapshot)
            self._kept = [p for p in found if p <= path]
            break
        else:
            self._kept = []
        self._saved_at = self._run.total_steps
        if settings.values.distribution and len(set(exchanged(np.int32(self._saved_at)))) > 1:
            raise ValueError(
                f"The processes found different backups in {self.backup_dir}; use a folder that "
                "all of them share."
            )

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        every = self.save_freq
        if every and isinstance(every, int) and self._run.total_steps - self._saved_at >= every:
            self._save()

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if self.save_freq:
            self._save()

    def on_train_end(self, logs: Logs = None) -> None:
        if self._is_chief and (folder := Path(self.backup_dir)).is_dir():
            atomic.sweep(folder, r"backup-\d{10}\.h5", patient=False)
            if self.delete_checkpoint:
                self._delete_all_but([])
                if not any(folder.iterdir()):
                    folder.rmdir()

    def _save(self) -> None:
        snapshot = self._run.snapshot()  # every process takes part in gathering it
        self._saved_at, self._number = self._run.total_steps, self._number + 1
        if self._is_chief:
            path = Path(self.backup_dir) / f"backup-{self._number:010}.h5"
            path.parent.mkdir(parents=True, exist_ok=True)
            arrays.write(path, *snapshot)
            self._kept = [*self._kept, path][-3 if self.double_checkpoint else -2 :]
            self._delete_all_but(self._kept)

    def _delete_all_but(self, kept: list[Path]) -> None:
        for path in self._backups():
            if path not in kept:
                path.unlink()

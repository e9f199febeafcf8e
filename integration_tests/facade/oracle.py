"""Runs a script on TensorFlow itself and on keras_lite, side by side."""

import os
import pathlib
import subprocess
import sys

HERE = pathlib.Path(__file__).parent
ROOT = HERE.parent.parent
TENSORFLOW = ROOT / ".venv-tensorflow/bin/python"
OURS = [sys.executable, "-m", "keras_lite"]


def start(command, **variables):
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "TF_CPP_MIN_LOG_LEVEL": "2", **variables}
    if command[0] == TENSORFLOW:
        environment.pop("XLA_FLAGS", None)  # its own XLA may not know conftest.py's
    pipe = subprocess.PIPE
    return subprocess.Popen(
        command, env=environment, stdin=pipe, stdout=pipe, stderr=pipe, text=True
    )


def finish(process, given=""):
    output, errors = process.communicate(given)
    assert process.returncode == 0, output + errors
    return output


def on_tensorflow(*arguments, **variables):
    assert TENSORFLOW.exists(), "Run `make .venv-tensorflow/installed` first."
    return start([TENSORFLOW, *arguments], KERAS_BACKEND="tensorflow", **variables)


def on_ours(*arguments, **variables):
    # The programs are tiny, so nearly all of their time would go to optimizing them.
    return start([*OURS, *arguments], JAX_DISABLE_MOST_OPTIMIZATIONS="1", **variables)

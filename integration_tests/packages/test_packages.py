"""Packages that are built on Keras run unchanged under the runner, with no TensorFlow."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
pytestmark = pytest.mark.skipif(
    not (ROOT / ".venv-packages").is_dir(), reason="run `make .venv-packages/installed`"
)


def run(folder, program, *arguments, runner=("-m", "keras_lite")):
    paths = os.pathsep.join([str(ROOT), str(ROOT / ".venv-packages")])
    command = [sys.executable, *runner, HERE / program, *arguments]
    environment = os.environ | {"PYTHONPATH": paths}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]


def test_kerass_backbones_and_adapters_load(tmp_path):
    run(tmp_path, "hub_backbones.py", "write", tmp_path, runner=())
    run(tmp_path, "hub_backbones.py", "read", tmp_path)


@pytest.mark.parametrize("program", ["hub_tasks.py", "others.py"])
def test_a_program_runs(tmp_path, program):
    run(tmp_path, program)


@pytest.mark.skipif(not os.environ.get("DOWNLOAD"), reason="set DOWNLOAD=1 to fetch 700 MB")
def test_published_checkpoints(tmp_path):
    run(tmp_path, "hub_checkpoints.py")

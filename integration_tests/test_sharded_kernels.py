"""Checks of the vendor kernels that need a process of their own."""

import os
import subprocess
import sys
from pathlib import Path


def run(*arguments, **variables):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"JAX_PLATFORMS": "cpu", **variables},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_vendor_kernels_split_the_batch_over_devices():
    chosen = ["tests/kernels/test_cudnn.py", "-k", "own_rows and stand_in"]
    assert "3 passed" in run("-m", "pytest", "-q", *chosen, JAX_NUM_CPU_DEVICES="4")

"""Every build of the native kernels: no warnings, no stray access, and the same results.

The calls of the unit tests' cases are recorded from the installed build, which those tests compare
with the plain kernels. replay.cc runs them again in each build.
"""

import platform
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import jax
import numpy as np
import pytest

from keras_lite.kernels import choice
from keras_lite.kernels.native import library
from tests.kernels.native_cases import MAKERS, case, needs_native, with_gradients

pytestmark = needs_native
ROOT = Path(__file__).parents[2]
SOURCES = [path for path in sorted(ROOT.glob("native/*.cc")) if path.name != "xla.cc"]
SEEDS = 8


@pytest.fixture(scope="module")
def setup():
    return runpy.run_path(ROOT / "setup.py")


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """A file of calls, as replay.cc reads it."""
    fields, names, real = [], set(), jax.ffi.ffi_call

    def recording(target, shapes, input_output_aliases):
        def call(*arrays, **settings):
            run = real(target, shapes, input_output_aliases=input_output_aliases)
            results = run(*arrays, **settings)

            def record(arrays, results):
                sources = {result: array for array, result in input_output_aliases.items()}
                names.add(settings["kernel"])
                fields.extend([settings["kernel"].encode(), settings["names"].encode()])
                fields.extend([settings["values"].tobytes(), np.int64(len(arrays)).tobytes()])
                fields.extend(f for x in arrays for f in with_shape(x))
                fields.append(np.int64([sources.get(i, -1) for i in range(len(results))]).tobytes())
                fields.extend(f for x in results for f in with_shape(x))

            jax.debug.callback(record, arrays, results)
            return results

        return call

    def with_shape(x):
        return np.int64(x.shape).tobytes(), np.asarray(x).tobytes()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jax.ffi, "ffi_call", recording)
        patch.setattr(choice, "_NARROW", "")
        for name in MAKERS:
            for seed in range(SEEDS):
                function, args = case(name, seed)
                if name == "optimizer" or seed % 4 == 3:
                    jax.jit(function)(*args)
                else:
                    jax.jit(lambda args, f=function: with_gradients(f, args))(args)
                jax.effects_barrier()
    assert {*names, "reserve"} == set(
        re.findall(r"NAMED\((\w+)\),", (ROOT / "native/kernels.cc").read_text())
    )
    path = tmp_path_factory.mktemp("native") / "calls"
    path.write_bytes(b"".join(np.int64(len(field)).tobytes() + field for field in fields))
    return path


def replay(compile_command, calls, program, threads, emulator=()):
    sources = [*SOURCES, Path(__file__).with_name("replay.cc")]
    command = [*compile_command, "-Werror", "-pthread", f"-I{ROOT}/native", *sources]
    subprocess.run([*command, "-o", program], check=True)
    with calls.open("rb") as file:
        command = [*emulator, program, str(threads)]
        done = subprocess.run(command, stdin=file, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(done.stdout.split()[0]) > len(MAKERS) * SEEDS


@pytest.mark.parametrize("build", ["avx512", "avx2", "neon"])
def test_under_the_address_sanitizer(build, setup, calls, tmp_path):
    if build not in library.usable_builds():
        pytest.skip(f"this processor has no {build}")
    flags = [*setup["FLAGS"], *setup["BUILDS"][platform.machine()][build], "-O0"]
    command = ["c++", *flags, "-fsanitize=address"]
    replay(command, calls, tmp_path / "replay", threads=5)


def test_neon_under_an_emulator(setup, calls, tmp_path):
    compiler, emulator = map(shutil.which, ["aarch64-linux-gnu-g++", "qemu-aarch64"])
    if not compiler or not emulator:
        pytest.skip("needs Debian's g++-aarch64-linux-gnu and qemu-user")
    command = [compiler, *setup["FLAGS"], "-static"]
    replay(command, calls, tmp_path / "replay", threads=1, emulator=[emulator])

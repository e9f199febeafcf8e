"""Builds the native CPU kernels. If that fails the install goes on, and XLA's kernels serve."""

import importlib.util
import os
import platform
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

#: The flags of each build of the kernels, by architecture. One is chosen at run time.
BUILDS = {
    "x86_64": {"avx512": ["-mavx512f", "-mavx512dq", "-mfma"], "avx2": ["-mavx2", "-mfma"]},
    "aarch64": {"neon": []},
    "arm64": {"neon": []},
}
FLAGS = ["-std=c++17", "-O2", "-ffp-contract=fast", "-fno-math-errno", "-Wall", "-Wextra"]
BRIDGE = "native/xla.cc"
KERNELS = sorted(str(path) for path in Path("native").glob("*.cc") if str(path) != BRIDGE)


def library(name, sources, flags):
    headers = sorted(map(str, Path("native").glob("*.h")))
    path = f"keras_lite.kernels.native.lib{name}"
    return Extension(path, sources, depends=headers, extra_compile_args=flags, optional=True)


class BuildLibraries(build_ext):
    """Makes plain shared libraries, which ctypes loads into any version of Python."""

    def get_ext_filename(self, fullname):
        return os.path.join(*fullname.split(".")) + ".so"

    def build_extension(self, ext):
        jaxlib = importlib.util.find_spec("jaxlib")
        if jaxlib is None:
            raise CompileError("XLA's headers come with jaxlib, which is not installed")
        compiler = shlex.split(os.environ.get("CXX", "c++"))
        flags = [*FLAGS, *ext.extra_compile_args, *shlex.split(os.environ.get("CXXFLAGS", ""))]
        flags += ["-fPIC", "-fvisibility=hidden", f"-isystem{Path(jaxlib.origin).parent}/include"]
        target, folder = Path(self.get_ext_fullpath(ext.name)), Path(self.build_temp, ext.name)
        for needed in (target.parent, folder):
            needed.mkdir(parents=True, exist_ok=True)

        def compiled(source):
            result = folder / f"{Path(source).stem}.o"
            subprocess.run([*compiler, *flags, "-c", source, "-o", result], check=True)
            return result

        target.unlink(missing_ok=True)  # an older build must not outlive a failed one
        try:
            with ThreadPoolExecutor(os.cpu_count()) as threads:
                objects = list(threads.map(compiled, ext.sources))
            subprocess.run([*compiler, "-shared", *objects, "-o", target], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise CompileError(str(error)) from error


if __name__ == "__main__":
    builds = BUILDS.get(platform.machine(), {})
    libraries = [library(name, KERNELS, flags) for name, flags in builds.items()]
    setup(
        ext_modules=[library("bridge", [BRIDGE], []), *libraries] if builds else [],
        cmdclass={"build_ext": BuildLibraries},
        options={"bdist_wheel": {"py_limited_api": "cp311"}},
    )

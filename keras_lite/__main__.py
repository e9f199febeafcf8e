"""Run a Keras program on keras_lite, unchanged.

usage: python -m keras_lite [--no-tensorflow] script.py [args]
       python -m keras_lite [--no-tensorflow] -m module [args]

--no-tensorflow   use keras_lite's own `tf.*` names even where TensorFlow is installed
"""

import os
import runpy
import sys

from keras_lite import compat


def main(arguments: list[str]) -> None:
    """Run the program that `arguments` name, as `python` itself would."""
    if arguments[:1] in (["-h"], ["--help"]):
        print(__doc__, end="")
        return
    no_tensorflow = arguments[:1] == ["--no-tensorflow"]
    arguments = arguments[no_tensorflow:]
    is_module = arguments[:1] == ["-m"]
    sys.argv[:] = arguments[is_module:]
    if not sys.argv or sys.argv[0].startswith("-"):
        sys.exit(f"Name a script or a module; Python's own options go first.\n\n{__doc__}")
    target = sys.argv[0]
    if not is_module and not os.path.exists(target):
        sys.exit(f"There is no script '{target}'; check the path, or put `-m` before a module.")
    compat.install(no_tensorflow)
    try:
        if is_module:
            runpy.run_module(target, run_name="__main__", alter_sys=True)
        else:
            if not sys.flags.safe_path:
                sys.path[0] = os.path.dirname(os.path.realpath(target))
            runpy.run_path(os.path.abspath(target), run_name="__main__")
    except Exception as error:  # noqa: BLE001 - shown as Python shows it, from the program's own line
        trace = error.__traceback__
        while trace and trace.tb_frame.f_globals.get("__spec__") in (__spec__, runpy.__spec__):
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        sys.exit(1)


if __name__ == "__main__":
    main(sys.argv[1:])

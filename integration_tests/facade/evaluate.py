"""Evaluates tables on whatever `import tensorflow` gives, and pickles the results.

usage: evaluate.py RESULTS TABLE...

A table is a Python file in which each expression at the top level is a case; its other statements
set things up. It runs in an empty folder. It may import from `helpers`, and may set:

- `TOLERANCE`, for its floating results. `close(value, tolerance)` sets one case's own.
- `EVERYWHERE = True`, to have keras_lite also trace each case, and compute it in NumPy as in the
  rows of a `map`. `eager(value)` excuses a case from the trace.
"""

import ast
import contextlib
import pathlib
import pickle
import sys
import tempfile
import traceback

import names
import numpy as np
import tensorflow as tf
from helpers import Close

IS_OURS = "keras_lite" in sys.modules


def plain(x):
    """`x` in dicts, lists, NumPy arrays and Python values. Text is bytes."""
    if isinstance(x, Close):
        return Close(plain(x.value), x.tolerance)
    if isinstance(x, tf.DType):
        return x.name.encode()
    if isinstance(x, tf.TensorShape):
        return x.as_list()
    if isinstance(x, tf.TensorSpec):
        return {"shape": plain(x.shape), "dtype": plain(tf.as_dtype(x.dtype))}
    if isinstance(x, dict):
        return {key: plain(value) for key, value in x.items()}
    if isinstance(x, (list, tuple)):
        return [plain(item) for item in x]
    if isinstance(x, (str, bytes)):
        return x.encode() if isinstance(x, str) else bytes(x)
    if hasattr(x, "__array__"):
        array = np.asarray(x)
        if array.dtype.kind in "OUST":
            return plain(array.tolist())
        return {"bfloat16": array.astype("float32")} if array.dtype.name == "bfloat16" else array
    if x is None or isinstance(x, (int, float)):
        return x
    raise TypeError(f"A case gave a {type(x).__name__}, which cannot be compared.")


def traced(case):
    """Compiling each case would take a minute, so what the trace leaves open has no values."""
    import jax

    from keras_lite import StatelessScope

    found = []

    def outline(x):
        is_open = isinstance(x, jax.core.Tracer)
        return Close(np.zeros(x.shape, x.dtype), np.inf) if is_open else x

    with StatelessScope():
        jax.eval_shape(lambda: found.append(jax.tree.map(outline, case())))
    return found[0]


def in_a_row(case):
    from keras_lite.data import rows

    return rows.Row(rows.Draws((0,)), 0).run(case)


def cases(path):
    """For each case its place, its table's tolerance, and its result in each mode."""
    scope = {"__name__": "__main__", "__file__": str(path)}
    for node in ast.parse(path.read_text()).body[1:]:  # after the docstring
        if not isinstance(node, ast.Expr):
            exec(compile(ast.Module([node], []), path, "exec"), scope)
            continue
        code, source = compile(ast.Expression(node.value), path, "eval"), ast.unparse(node)
        modes = {"eager": lambda case: case()}
        if IS_OURS and scope.get("EVERYWHERE"):
            is_excused = source.startswith(("eager(", "raises(", "close("))
            modes |= {"row": in_a_row} | ({} if is_excused else {"traced": traced})
        results = {}
        for mode, run in modes.items():
            try:
                results[mode] = plain(run(lambda code=code: eval(code, scope)))
            except Exception:  # noqa: BLE001  (the test reports it)
                results[mode] = RuntimeError(traceback.format_exc(limit=-2))
        yield f"{path.name}:{node.lineno}: {source}", scope.get("TOLERANCE", 1e-5), results


if __name__ == "__main__":
    output, *tables = (pathlib.Path(name).resolve() for name in sys.argv[1:])
    found = {}
    for table in tables:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            found[table.stem] = list(cases(table))
    # TensorFlow is asked about the names that keras_lite has.
    listed = list(names.facade_names()) if IS_OURS else sys.stdin.read().split()
    found["signatures"] = {name: names.parameters(name) for name in listed}
    found["unreached"] = names.unreached() if IS_OURS else None
    output.write_bytes(pickle.dumps(found))

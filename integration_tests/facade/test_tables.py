"""Each case in tables/ gives TensorFlow's values, shapes and dtypes. `-k NAME` runs one table.

PYTEST_DONT_REWRITE: the messages below say more than the rewritten ones.
"""

import pickle

import numpy as np
import pytest

from integration_tests.facade.oracle import HERE, finish, on_ours, on_tensorflow
from keras_lite.compat.absent import matches

TABLES = sorted(path.stem for path in (HERE / "tables").glob("*.py"))
# Names without a case, since they need an accelerator or would change TensorFlow for other tables.
# inside.py tests `summary`; and `errors` are Python's own.
ELSEWHERE = """errors summary tpu *TPUStrategy *connect_to_cluster *get_memory_growth
    config.threading *enable_op_determinism *enable_numpy_behavior"""


@pytest.fixture(scope="module")
def results(request, tmp_path_factory):
    """One process for each library, since TensorFlow takes seconds to start."""
    items = [item for item in request.session.items if item.originalname == "test_table"]
    tables = [HERE / "tables" / f"{item.callspec.params['table']}.py" for item in items]
    files = [tmp_path_factory.mktemp("results") / name for name in ("theirs", "ours")]
    oracle = on_tensorflow(HERE / "evaluate.py", files[0], *tables)
    with oracle, pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(HERE)  # the pickles name `helpers`
        finish(on_ours(HERE / "evaluate.py", files[1], *tables))
        ours = pickle.loads(files[1].read_bytes())
        finish(oracle, " ".join(ours["signatures"]))
        return pickle.loads(files[0].read_bytes()), ours


def compare(ours, theirs, tolerance):
    for side, result in (("TensorFlow", theirs), ("keras_lite", ours)):
        assert not isinstance(result, Exception), f"{side} failed: {result}"
    if hasattr(ours, "tolerance"):
        theirs = theirs.value if hasattr(theirs, "tolerance") else theirs
        compare(ours.value, theirs, ours.tolerance)
    elif isinstance(theirs, dict):
        assert isinstance(ours, dict) and ours.keys() == theirs.keys(), f"{ours} for {theirs}"
        for key in theirs:
            compare(ours[key], theirs[key], tolerance)
    elif isinstance(theirs, list):
        assert isinstance(ours, list) and len(ours) == len(theirs), f"{ours} for {theirs}"
        for index, pair in enumerate(zip(ours, theirs)):
            try:
                compare(*pair, tolerance)
            except AssertionError as error:
                raise AssertionError(f"[{index}] {error}") from None
    elif isinstance(theirs, (np.ndarray, float)):
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        kinds = [f"{x.dtype}{list(x.shape)}" for x in (ours, theirs)]
        assert kinds[0] == kinds[1], " for ".join(kinds)
        if tolerance == np.inf:
            return
        is_exact = theirs.dtype.kind not in "fc" and tolerance < 1
        rtol, atol = (0, 0) if is_exact else (tolerance * (tolerance < 1), tolerance)
        np.testing.assert_allclose(ours * 1.0, theirs * 1.0, rtol, atol)
    else:
        assert np.shape(ours) == () and ours == theirs, f"{ours!r} for {theirs!r}"


@pytest.mark.parametrize("table", TABLES)
def test_table(results, table):
    theirs, ours = (side[table] for side in results)
    faults = []
    for (place, tolerance, expected), (_, _, found) in zip(theirs, ours, strict=True):
        for mode, result in found.items():
            try:
                compare(result, expected["eager"], tolerance)
            except AssertionError as error:
                faults.append(f"{place} [{mode}]\n    {error}")
                break
    assert theirs
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


def signature_faults(ours, theirs):
    """An argument may be absent, and so refused, but has no other name, place or default."""
    names, defaults = [name for name, _, _ in theirs], {name: x for name, _, x in theirs}
    if "VAR_POSITIONAL" in (kind for _, kind, _ in theirs[:1]):
        return
    for place, (name, kind, default) in enumerate(ours):
        if (
            kind == "POSITIONAL_OR_KEYWORD"
            and name != "name"
            and names[place : place + 1] not in ([name], [])
        ):
            yield f"`{name}` is in the place of {names[place : place + 1]}"
        elif None not in (default, defaults.get(name)) and default != defaults[name]:
            yield f"`{name}` defaults to {default!r}, not {defaults[name]!r}"


def test_names_and_arguments_are_tensorflows(results):
    theirs, ours = (side["signatures"] for side in results)
    assert len(ours) > 600
    faults = [f"{name} is not in TensorFlow" for name in ours if theirs[name] == "missing"]
    for name in ours:
        if name in ("data.Dataset", "data.NumpyIterator"):  # which programs never construct
            continue
        if ours[name] and isinstance(theirs[name], list):
            faults += [f"{name}: {x}" for x in signature_faults(ours[name], theirs[name])]
    assert not faults, "\n".join(faults)


def test_every_name_has_a_case(results):
    lacking = [name for name in results[1]["unreached"] if not matches(name, ELSEWHERE)]
    assert not lacking, " ".join(lacking)

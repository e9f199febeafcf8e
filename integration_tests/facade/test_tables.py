"""Each case in tables/ gives TensorFlow's values, shapes and dtypes. `-k NAME` runs one table.

PYTEST_DONT_REWRITE: the messages below say more than the rewritten ones.
"""

import pickle

import numpy as np
import pytest

from integration_tests.facade.oracle import HERE, finish, on_ours, on_tensorflow

TABLES = sorted(path.stem for path in (HERE / "tables").glob("*.py"))


@pytest.fixture(scope="module")
def results(request, tmp_path_factory):
    """One process for each library, since TensorFlow takes seconds to start."""
    items = [item for item in request.session.items if item.originalname == "test_table"]
    tables = [HERE / "tables" / f"{item.callspec.params['table']}.py" for item in items]
    files = [tmp_path_factory.mktemp("results") / name for name in ("theirs", "ours")]
    starters = (on_tensorflow, on_ours)
    for process in [run(HERE / "evaluate.py", file, *tables) for run, file in zip(starters, files)]:
        finish(process)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(HERE)  # the pickles name `helpers`
        return [pickle.loads(file.read_bytes()) for file in files]


def compare(ours, theirs, tolerance):
    for side, result in (("TensorFlow", theirs), ("keras_lite", ours)):
        assert not isinstance(result, Exception), f"{side} failed: {result}"
    if hasattr(theirs, "tolerance"):
        compare(ours.value, theirs.value, theirs.tolerance)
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

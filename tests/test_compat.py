import sys
import types

import jax
import numpy as np
import pytest

import keras_lite
from keras_lite.__main__ import main
from keras_lite.compat.arrays import as_tensor


def test_importing_redirects_nothing():
    assert getattr(sys.modules.get("keras"), "__name__", None) != "keras_lite"
    assert not hasattr(jax.Array, "numpy")


def test_host_arrays_that_stand_in_for_tensors_count_as_such():
    assert keras_lite.ops.is_tensor(as_tensor(np.arange(3)))
    assert not keras_lite.ops.is_tensor(np.arange(3))


def test_it_is_too_late_once_keras_is_imported(monkeypatch):
    monkeypatch.setitem(sys.modules, "keras", types.ModuleType("keras"))
    with pytest.raises(RuntimeError, match="already imported; restart"):
        keras_lite.compat.install()


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "usage"),
        (["-m"], "usage"),
        (["-u", "a.py"], "go first"),
        (["a.py"], "no script 'a.py'"),
    ],
)
def test_bad_command_lines(monkeypatch, arguments, message):
    monkeypatch.setattr(sys, "argv", [])
    with pytest.raises(SystemExit, match=message):
        main(arguments)

"""What a compiled step does to its Variables around a value check."""

import re

import numpy as np
import pytest

import keras_lite as keras
from keras_lite.core import checks
from keras_lite.runtime.engine import Compiled


@pytest.mark.parametrize("flags", [(True, False), (False, True)])
def test_a_failed_check_undoes_the_writes_before_and_after_it(flags):
    variables = [keras.Variable(1.0) for _ in range(3)]

    @keras.ops.jit
    def step(flags):
        for variable, flag in zip(variables, flags):
            variable.assign_add(1.0)
            checks.require(flag, flag, "refused")
        variables[2].assign_add(1.0)

    step(np.array([True, True]))
    with pytest.raises(ValueError, match="refused"):
        step(np.array(flags))
    assert [float(variable) for variable in variables] == [2, 2, 2]


@pytest.mark.parametrize(("name", "options"), [("Adam", {}), ("SGD", {"momentum": 0.9})])
def test_slots_are_updated_without_a_copy(name, options):
    weight, optimizer = keras.Variable(np.ones((30, 8))), getattr(keras.optimizers, name)(**options)
    optimizer.build([weight])

    def step(gradient):
        checks.require(gradient[0, 0] > 0, gradient[0, 0], "refused")
        optimizer.apply([gradient], [weight])

    program, arrays = Compiled(step).prepare(np.ones((30, 8), "float32"))
    state = [
        [v.value for v in group] for group in (program._written, program._flags, program._kept)
    ]
    text = program._run.lower(*state, arrays).compile().as_text()
    assert re.search(r"f32\[30,8\].* (fusion|custom-call)\(", text)
    assert not re.search(r"f32\[30,8\]\S* copy\(", text)

"""Compares layers with Keras's, one table row each. A test module needs only this:

    CASES = [
        Case("Dense", dict(units=3), X(2, 5, 4, mask=True)),
        Case("Add", {}, [X(2, 4), X(2, 4)]),
        Case("Attention", {}, [X(2, 3, 4), X(2, 5, 4)], call=dict(use_causal_mask=True)),
        Case("Bidirectional", lambda keras: dict(layer=keras.layers.GRU(2)), X(2, 5, 4)),
    ]
    COVERED = covered(CASES)
    test_layer, test_files = suite(CASES)

A row compiles one program. Keras compiles more for each new weight shape, so reuse shapes.
"""

import functools
import gc
import json
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import keras
import numpy as np
import pytest
from jax import tree as trees

import keras_lite
from keras_lite.core import quirks, serialization
from keras_lite.core.seeds import set_random_seed

CHECKS = {"init", "config", "symbolic", "values", "gradients", "mask", "mixed", "file"}


class X:
    """An input tensor, anywhere in a row's arguments.

    Its values are uniform from `low` to `high`, unless `value` gives them. `mask` is an array, or
    True for padding at the end of axis 1. Axes in `unknown` are `None` in the symbolic call.
    """

    def __init__(
        self, *shape, dtype="float32", low=None, high=None, value=None, mask=None, unknown=(0,)
    ):
        self.value = None if value is None else np.asarray(value)
        self.shape = shape if value is None else self.value.shape
        self.dtype = dtype if value is None else keras.backend.standardize_dtype(self.value.dtype)
        self.dtype = self.dtype.replace("64", "32")
        self.low = low if low is not None else -1 if "float" in self.dtype else 0
        self.high = high if high is not None else 1 if "float" in self.dtype else 2
        self.mask, self.unknown = mask, unknown

    def sample(self, rng):
        """The values and the mask."""
        value, mask = self.value, self.mask
        if value is None:
            value = rng.uniform(self.low, self.high, self.shape)
            value = value if "float" in self.dtype else np.floor(value)
        if mask is True:
            rows, steps = self.shape[:2]
            mask = np.arange(steps) < (steps - 1 - np.arange(rows)[:, None]) % steps + 1
        value = value if self.dtype == "string" else value.astype(self.dtype)
        return value, None if mask is None else np.asarray(mask, bool)

    def symbolic(self, library):
        shape = [None if axis in self.unknown else n for axis, n in enumerate(self.shape)]
        return library.Input(batch_shape=shape, dtype=self.dtype)


class Case:
    """The layer `name(**kwargs)`, called as `layer(*args, **call)`.

    `kwargs` may be a function of the library, for arguments that are its objects. `prepare(layer)`
    runs before the layer is built, for `adapt`. `eager` is for layers that cannot be jitted: it
    leaves out gradients and mixed precision. `skip` names those of `CHECKS` that do not apply, such
    as "values" and "gradients" where the noise differs from Keras's. With `as_saved`, our layer is
    made as from a file of Keras's, and so keeps the results that we otherwise correct.
    """

    def __init__(
        self, name, kwargs, *args, call=None, prepare=None, eager=False, skip=(), tolerance=2e-5,
        as_saved=False,
    ):  # fmt: skip
        self.quirks = quirks.OF_KERAS_3_16 if as_saved else quirks.NONE
        assert set(skip) <= CHECKS, f"unknown checks in {skip}"
        self.name, self.kwargs, self.arguments = name, kwargs, (args, call or {})
        self.prepare, self.eager, self.tolerance = prepare, eager, tolerance
        self.checks = CHECKS - set(skip) - ({"gradients", "mixed"} if eager else set())
        self.specs = [x for x in trees.leaves(self.arguments) if isinstance(x, X)]
        rng = np.random.default_rng(0)
        self.samples = [spec.sample(rng) for spec in self.specs]

    def filled(self, tensors):
        """The arguments, with `tensors` in place of the specs."""
        tensors = iter(tensors)
        return trees.map(lambda x: next(tensors) if isinstance(x, X) else x, self.arguments)

    def build(self, library, policy="float32"):
        """The layer, after a call on symbolic inputs."""
        (keras.utils.set_random_seed if library is keras else set_random_seed)(0)
        policies = keras.config if library is keras else keras_lite.dtype_policies
        policies.set_dtype_policy(policy)
        try:
            with serialization.session("reading", current_quirks=self.quirks):
                kwargs = self.kwargs(library) if callable(self.kwargs) else self.kwargs
                layer = getattr(library.layers, self.name)(**kwargs)
            if self.prepare:
                self.prepare(layer)
            inputs = [spec.symbolic(library) for spec in self.specs]
            args, kwargs = self.filled(inputs)
            outputs = layer(*args, **kwargs)
        finally:
            policies.set_dtype_policy("float32" if library is keras else None)
        return SimpleNamespace(
            library=library, layer=layer, inputs=inputs, outputs=outputs, init=layer.get_weights()
        )

    @functools.cached_property
    def twins(self):
        """Our layer and Keras's, with the same weights, none of them a plain 0 or 1."""
        ours, theirs = self.build(keras_lite), self.build(keras)
        rng = np.random.default_rng(1)
        weights = [
            value + rng.uniform(-0.3, 0.3, value.shape).astype(value.dtype)
            if weight.trainable or ("float" in weight.dtype and not self.prepare)
            else value
            for weight, value in zip(theirs.layer.weights, theirs.init)
        ]
        ours.layer.set_weights(weights)
        theirs.layer.set_weights(weights)
        return ours, theirs


def covered(cases):
    """The public names that `cases` check. The harness itself puts a few to work."""
    used = ["Input", "InputLayer", "Layer", "serialize"]
    return {f"layers.{name}" for name in [*used, *(case.name for case in cases)]}


def suite(cases):
    """A test for each row, and one that puts them all in a file for each direction."""

    @pytest.mark.parametrize("case", cases, ids=[f"{i}-{c.name}" for i, c in enumerate(cases)])
    def test_layer(case):
        check_layer(case)

    @pytest.mark.parametrize("writer", ["keras_lite", "keras"])
    def test_files(writer, tmp_path):
        check_file([c for c in cases if "file" in c.checks], writer, tmp_path / "model.keras")

    return test_layer, test_files


@functools.cache
def _mask_layers(library):
    """Layers that attach and read a mask, which is how to do it with public names alone."""

    class Attach(library.layers.Layer):
        def call(self, x):
            return x.copy()

        def compute_mask(self, x, previous):
            return self.held()

    class Read(library.layers.Layer):
        def call(self, x, mask=None):
            self.report(mask)
            return x

        def compute_mask(self, x, previous):
            return previous

    attach, read = Attach(autocast=False), Read(autocast=False)
    attach.built = read.built = True

    def with_mask(x, mask):
        attach.held = lambda: jnp.asarray(mask)
        return x if mask is None else attach(x)

    def mask_of(x):
        found = []
        read.report = found.append
        read(x)
        return found[-1]

    return with_mask, mask_of


def _is_float(x):
    return jnp.issubdtype(x.dtype, jnp.floating)


def _program(case, side, with_gradients):
    """A pure function that gives all that is compared, and its arguments."""
    layer, (with_mask, mask_of) = side.layer, _mask_layers(side.library)
    groups = (layer.trainable_variables, layer.non_trainable_variables)

    def forward(trainable, floats, state, values):
        floats = iter(floats)
        values = [next(floats) if _is_float(x) else x for x in values]
        args, kwargs = case.filled(with_mask(x, m) for x, (_, m) in zip(values, case.samples))
        # Not `stateless_call`, which in Keras loses masks and activity penalties.
        mapping = list(zip(groups[0] + groups[1], trainable + state))
        with side.library.StatelessScope(mapping, collect_losses=True):
            outputs, losses = layer(*args, **kwargs), layer.losses
            state = [weight.value for weight in layer.non_trainable_weights]
        found = {
            "values": {
                "outputs": outputs,
                "state": state,
                "losses": sum(x.astype("float32") for x in losses) if losses else None,
            },
            "mask": trees.map(mask_of, outputs),
        }
        rng = np.random.default_rng(2)
        scored = [x for x in trees.leaves((outputs, found["values"]["losses"])) if _is_float(x)]
        return sum(((x * rng.uniform(-1, 1, x.shape)).sum() for x in scored), 0.0), found

    def program(trainable, state, values):
        arguments = (trainable, [x for x in values if _is_float(x)], state, values)
        if not with_gradients:
            return forward(*arguments)[1]
        gradients, found = jax.grad(forward, (0, 1), has_aux=True)(*arguments)
        return {**found, "gradients": dict(zip(["weights", "inputs"], gradients))}

    return program, (*([v.value for v in group] for group in groups), [x for x, _ in case.samples])


def _run_eagerly(case, side):
    with_mask, mask_of = _mask_layers(side.library)
    args, kwargs = case.filled(with_mask(*sample) for sample in case.samples)
    outputs = side.layer(*args, **kwargs)
    mask = trees.map(lambda x: mask_of(x) if isinstance(x, jax.Array) else None, outputs)
    return {"values": {"outputs": outputs}, "mask": mask}


def _flat(nest):
    """Leaves by path. Lists and tuples are alike, since files do not tell them apart."""
    return {jax.tree_util.keystr(path): x for path, x in trees.flatten_with_path(nest)[0]}


def assert_same(ours, theirs, tolerance, label, values=True):
    """Require equal structures, shapes and dtypes, and close values."""
    ours, theirs = _flat(ours), _flat(theirs)
    assert list(ours) == list(theirs), f"{label}: we have {list(ours)}, Keras {list(theirs)}"
    for path in ours:
        a, b = np.asarray(ours[path]), np.asarray(theirs[path])
        assert (a.shape, a.dtype) == (b.shape, b.dtype), f"{label}{path}: {a!r} against {b!r}"
        if values and _is_float(a):
            a, b = a.astype(float), b.astype(float)
            scale = max(1, np.abs(b[np.isfinite(b)]).max(initial=0))
            np.testing.assert_allclose(a, b, 0, tolerance * scale, err_msg=f"{label}{path}")
        elif values:
            np.testing.assert_array_equal(a, b, err_msg=f"{label}{path}")


def plain_config(item):
    """The config as a file holds it, without what differs from one instance to the next."""

    def clean(entries):
        if "trainable" in entries or "dtype" in entries:
            entries.pop("name", None)
        incidental = "shared_object_id", "build_config", "keras_lite_quirks"
        return {k: v for k, v in entries.items() if k not in incidental}

    library = keras_lite if type(item).__module__.startswith("keras_lite") else keras
    text = json.dumps(library.layers.serialize(item))
    # Keras rounds some hyperparameters to float32.
    return json.loads(text, object_hook=clean, parse_float=lambda x: float(np.float32(x)))


def _assert_same_config(ours, theirs):
    a, b = (
        _flat(trees.map(repr, plain_config(x), is_leaf=lambda v: v is None)) for x in (ours, theirs)
    )
    differences = {k: (a.get(k), b.get(k)) for k in {*a, *b} if a.get(k) != b.get(k)}
    assert not differences, f"{type(ours).__name__} config, (ours, Keras's): {differences}"


def _check_symbolic(ours, theirs, real):
    """Our shape may know more than Keras's, but never less, and must be the real one."""
    ours, theirs, real = _flat(ours), _flat(theirs), _flat(real)
    assert list(ours) == list(real), f"symbolic outputs {list(ours)}, real ones {list(real)}"
    for path, x in ours.items():
        report = f"symbolic {x}, Keras's {theirs.get(path)}, real {real[path].shape}"
        assert x.dtype == keras.backend.standardize_dtype(real[path].dtype), report
        assert len(x.shape) == real[path].ndim, report
        claimed = theirs[path].shape if path in theirs else x.shape
        for n, known, size in zip(x.shape, claimed, real[path].shape):
            assert n == size or (n is None and known != size), report


def check_mixed(case, policy, with_gradients):
    """Traced only. Keras is asked if an output is not in the compute dtype."""

    def dtypes(library, with_gradients):
        program, arguments = _program(case, case.build(library, policy), with_gradients)
        assert all(x.dtype == "float32" for x in arguments[0]), "weights must stay in float32"
        outputs = jax.eval_shape(program, *arguments)["values"]["outputs"]
        return [x.dtype.name for x in trees.leaves(outputs) if _is_float(x)]

    found = dtypes(keras_lite, with_gradients)
    if set(found) - {policy.removeprefix("mixed_")}:
        assert found == dtypes(keras, False), f"under {policy} we give {found}, Keras does not"


def check_layer(case):
    """All that one row promises, apart from files."""
    ours, theirs = sides = case.twins
    described = [[(w.shape, w.dtype, w.trainable) for w in side.layer.weights] for side in sides]
    assert described[0] == described[1], f"weights: {described}"
    if "init" in case.checks:
        assert_same(ours.init, theirs.init, 2e-5, "initial weights")
    if "config" in case.checks:
        _assert_same_config(ours.layer, theirs.layer)
    if case.eager:
        found, expected = (_run_eagerly(case, side) for side in sides)
    else:
        programs, arguments = zip(*(_program(case, s, "gradients" in case.checks) for s in sides))
        both = jax.jit(lambda arguments: [run(*a) for run, a in zip(programs, arguments)])
        found, expected = both(arguments)
    for part in found:
        if part == "values" or part in case.checks:
            assert_same(found[part], expected[part], case.tolerance, part, part in case.checks)
    if "symbolic" in case.checks:
        _check_symbolic(ours.outputs, theirs.outputs, found["values"]["outputs"])
    if "mixed" in case.checks:
        check_mixed(case, "mixed_float16", "gradients" in case.checks)
        check_mixed(case, "mixed_bfloat16", False)


def check_file(cases, writer, path):
    """One library saves a model of all `cases`; the other must load its configs and weights."""
    sides = [case.twins[writer == "keras"] for case in cases]
    model = sides[0].library.Model(
        [x for side in sides for x in side.inputs], trees.leaves([side.outputs for side in sides])
    )
    model.save(path)
    reader = keras_lite if writer == "keras" else keras
    gc.disable()  # what Keras loads can depend on when garbage is collected
    try:
        loaded = reader.saving.load_model(path)
    finally:
        gc.enable()
    for case, side in zip(cases, sides):
        layer, expected = loaded.get_layer(side.layer.name), case.twins[reader is keras]
        _assert_same_config(layer, expected.layer)
        assert_same(layer.get_weights(), side.layer.get_weights(), 0, f"{case.name} weights")
        shapes = [[x.shape for x in trees.leaves(y)] for y in (layer.output, expected.outputs)]
        assert sorted(shapes[0], key=str) == sorted(shapes[1], key=str), f"{case.name}: {shapes}"
        if case.eager and "values" in case.checks:
            found = _run_eagerly(case, SimpleNamespace(library=reader, layer=layer))
            assert_same(found, _run_eagerly(case, side), case.tolerance, case.name)

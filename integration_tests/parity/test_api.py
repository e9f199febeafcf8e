"""Our public names and signatures against Keras's, and whether the parity suite covers them.

The exceptions are the first columns of the tables in docs/compatibility.md.
"""

import functools
import importlib
import inspect
import operator
import re
import types
from pathlib import Path

import keras
import pytest

import keras_lite
from keras_lite.compat import absent
from keras_lite.core.docstrings import namespaces

HERE = Path(__file__).parent
MANUAL = HERE.parents[1] / "docs" / "compatibility.md"

# Of the names that we lack, these are whole features that were left out on purpose.
OUT_OF_SCOPE = "layers.TFSMLayer layers.TorchModuleWrapper"
# Where each name needs a case in this folder.
TESTED = ["activations", "constraints", "initializers", "layers", "losses", "metrics", "ops"]
TESTED += ["optimizers", "random", "regularizers", "mixed_precision"]
# These take shapes or tensors under whatever names `call` has.
DERIVED = ("compute_output_shape", "compute_output_spec")


def listed(heading):
    """The patterns in the first column of the table under `heading`."""
    section = MANUAL.read_text(encoding="utf-8").split(f"# {heading}\n")[1].split("\n#")[0]
    cells = re.findall(r"^\|([^|]*)\|", section, re.MULTILINE)
    return " ".join(re.findall(r"`([^`]+)`", " ".join(cells)))


def public(module, prefix=""):
    for name in getattr(module, "__all__", None) or dir(module):
        item = getattr(module, name)
        if name.startswith("_") or name == "src":
            continue
        if not isinstance(item, types.ModuleType):
            yield prefix + name, item
        elif item.__name__ == f"{module.__name__}.{name}":
            yield from public(item, f"{prefix}{name}.")


def ours(name):
    try:
        return operator.attrgetter(name)(keras_lite)
    except AttributeError:
        return None


THEIRS = dict(public(keras))
MISSING = {name for name in THEIRS if ours(name) is None}
SHARED = {name: (ours(name), item) for name, item in THEIRS.items() if name not in MISSING}


def assert_listed(found, patterns):
    """`patterns` cover all of `found`, and none of them is stale."""
    assert sorted(name for name in found if not absent.matches(name, patterns)) == []
    assert [p for p in patterns.split() if not any(absent.matches(n, p) for n in found)] == []


def test_the_missing_names_are_the_listed_ones():
    patterns = listed("Missing names")
    assert_listed(MISSING, patterns)
    assert [name for name in SHARED if absent.matches(name, patterns)] == []
    assert set(patterns.split()) == set(" ".join(absent.KERAS_3).split())


def test_at_least_97_percent_of_the_names_in_scope_exist():
    lacking = [name for name in MISSING if not absent.matches(name, OUT_OF_SCOPE)]
    assert len(SHARED) / (len(SHARED) + len(lacking)) >= 0.97


def test_aliases_are_aliases_here_too():
    first = {}
    for name, (our_item, their_item) in SHARED.items():
        twin, twin_item = first.setdefault(id(their_item), (name, our_item))
        assert our_item is twin_item or not callable(our_item), f"{name} and {twin}"


def parameters(item):
    if inspect.isclass(item):
        item = item.__init__
    try:
        found = list(inspect.signature(item).parameters.values())
    except (TypeError, ValueError):
        return []
    return [p for p in found if p.name not in ("self", "cls")]


def default(parameter):
    value = parameter.default
    if isinstance(value, (list, tuple)):
        return list(value)
    return getattr(value, "__name__", value) if callable(value) else value


def signature_fault(our_item, their_item):
    """Why some call that suits Keras's signature would not mean the same here, if there is one."""
    mine, theirs = parameters(our_item), parameters(their_item)
    by_name = {p.name: p for p in mine}
    for position, wanted in enumerate(theirs):
        if wanted.kind in (wanted.VAR_POSITIONAL, wanted.VAR_KEYWORD):
            continue
        given = by_name.pop(wanted.name, None)
        if given is None:
            return f"no `{wanted.name}`"
        if wanted.kind is not wanted.KEYWORD_ONLY and (
            mine.index(given) != position or given.kind is given.KEYWORD_ONLY
        ):
            return f"`{wanted.name}` is not in place {position}"
        if wanted.default is not wanted.empty and default(given) != default(wanted):
            return f"`{wanted.name}` defaults to {given.default!r}, not {wanted.default!r}"
    if any(p.kind is p.VAR_POSITIONAL for p in theirs):
        return None
    extra = [p for p in by_name.values() if p.default is p.empty and "VAR" not in p.kind.name]
    return f"`{extra[0].name}` is required" if extra else None


@functools.cache
def classes():
    """Each class once, under its shortest name, base classes first."""
    pairs = [(name, *pair) for name, pair in SHARED.items() if inspect.isclass(pair[1])]
    pairs.sort(key=lambda row: (len(row[2].__mro__), len(row[0]), row[0]))
    return list({row[2]: row for row in reversed(pairs)}.values())[::-1]


@functools.cache
def members():
    """`(name, ours, theirs)` for each public member, at the first class that has that one."""
    rows = {}
    for name, our_class, their_class in classes():
        for member in dir(their_class):
            if not member.startswith("_"):
                pair = [inspect.getattr_static(c, member, None) for c in (our_class, their_class)]
                if not hasattr(our_class, member) and is_set_on_instances(our_class, member):
                    continue
                key = (member, *map(id, pair))
                rows.setdefault(key, (f"{name}.{member}", our_class, their_class, member))
    return list(rows.values())


def is_set_on_instances(kind, member):
    """Many of Keras's properties are plain attributes here, or are read from an RNN's cell."""
    if issubclass(kind, keras_lite.layers.RNN) and member in [p.name for p in parameters(kind)]:
        return True
    return any(
        member in getattr(function, "__code__", inspect.unwrap).co_names
        for base in kind.__mro__[:-1]
        for function in map(inspect.unwrap, filter(inspect.isfunction, vars(base).values()))
    )


def test_classes_have_their_public_members():
    lacking = {name for name, kind, _, member in members() if not hasattr(kind, member)}
    assert_listed(lacking, listed("Missing members"))


def test_signatures():
    pairs = {name: pair for name, pair in SHARED.items() if callable(pair[1])}
    for name, our_class, their_class, member in members():
        pair = getattr(our_class, member, None), getattr(their_class, member)
        is_derived = member in DERIVED and pair[0] is getattr(keras_lite.Layer, member)
        if all(map(inspect.isroutine, pair)) and not is_derived:
            pairs[name] = pair
    faults = {name: fault for name, pair in pairs.items() if (fault := signature_fault(*pair))}
    patterns = listed("Other signatures")
    assert {name: why for name, why in faults.items() if not absent.matches(name, patterns)} == {}
    assert_listed(faults, patterns)


def test_our_own_names_are_listed_and_kerass_are_declared():
    declared = {
        f"{path}.{n}".partition(".")[2] for path, names in namespaces(keras_lite) for n in names
    }
    assert_listed(declared - THEIRS.keys(), listed("New names"))
    assert sorted(SHARED.keys() - declared) == []


@functools.cache
def covered():
    modules = [f"integration_tests.parity.{path.stem}" for path in HERE.glob("test_*.py")]
    return {name for m in modules for name in getattr(importlib.import_module(m), "COVERED", ())}


@pytest.mark.parametrize("namespace", TESTED)
def test_every_name_has_a_parity_case(namespace):
    tested = {ours(name) for name in covered()}
    names = [name for name in SHARED if name.startswith(f"{namespace}.")]
    assert [name for name in names if ours(name) not in tested] == []

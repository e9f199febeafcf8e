"""The names that the facade adds, their signatures, and which of them the tables reach."""

import ast
import functools
import inspect
import pathlib
import pkgutil
import types

import tensorflow as tf

HERE = pathlib.Path(__file__).parent


def facade_names():
    """On keras_lite: each object by its dotted name below `tf`."""
    from keras_lite.compat import keras2_names, tensorflow

    def below(path, namespace):
        for name, item in list(vars(namespace).items()):
            if type(item) is type(tf) and item is not tf:
                yield from below(f"{path}{name}.", item)
            elif name in namespace.__all__ and not isinstance(item, types.ModuleType):
                yield path + name, item

    for file in pathlib.Path(tensorflow.__file__).parent.glob("[a-z]*.py"):
        getattr(tf, file.stem)
    found = dict(below("", tf))
    for module, names in keras2_names.by_module().items():
        found |= {f"keras.{module.__name__.split('.')[1]}.{n}": x for n, x in names.items()}
    return found


def _written_in(path):
    """The objects that a file names through `tf`, or through short names for its modules."""
    nodes, scope = list(ast.walk(ast.parse(path.read_text()))), {}
    for node in nodes:
        is_import = isinstance(node, (ast.Import, ast.ImportFrom))
        is_alias = isinstance(node, ast.Assign) and "tf." in ast.unparse(node.value)
        for target, value in _pairs(node) if is_alias else ():
            scope[ast.unparse(target)] = _looked_up(value, scope)
        if is_import and "tensorflow" in ast.unparse(node):
            exec(ast.unparse(node), {"__name__": "__main__"}, scope)
    return [_looked_up(node, scope) for node in nodes if isinstance(node, ast.Attribute)]


def _pairs(assignment):
    sides = assignment.targets[0], assignment.value
    return zip(*(x.elts for x in sides)) if all(type(x) is ast.Tuple for x in sides) else [sides]


def _looked_up(node, scope):
    if isinstance(node, ast.Attribute):
        return getattr(_looked_up(node.value, scope), node.attr, None)
    return scope.get(getattr(node, "id", None))


def unreached():
    """On keras_lite: the names that no table and no program has. Aliases count as one."""
    items = [x for path in HERE.glob("*/*.py") for x in _written_in(path)]
    reached = set(map(id, items))
    return sorted(name for name, item in facade_names().items() if id(item) not in reached)


def parameters(name):
    """(name, kind, default) for each; `None` without a signature, and "missing" for no name."""
    try:
        is_hidden = not hasattr(tf, "python") and name.startswith("python.")
        item = (
            pkgutil.resolve_name(f"tensorflow.{name}")
            if is_hidden
            else functools.reduce(getattr, name.split("."), tf)
        )
    except AttributeError:
        return "missing"
    try:
        found = inspect.signature(item).parameters.values()
    except (TypeError, ValueError):
        return None
    return [(p.name, p.kind.name, _literal(p.default)) for p in found]


def _literal(default):
    if isinstance(default, tf.DType):
        return default.name
    return default if type(default) in (bool, int, float, str) else None

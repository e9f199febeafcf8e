"""`tf.nest`."""

from typing import Any

from keras_lite import tree
from keras_lite.tree import flatten, map_structure, pack_sequence_as


def is_nested(seq: Any) -> bool:
    """Whether `seq` is a list, a tuple or a dict."""
    return tree.is_nested(seq)


def assert_same_structure(nest1: Any, nest2: Any) -> None:
    """Raise unless the two are nested alike."""
    tree.assert_same_structure(nest1, nest2)


__all__ = ["assert_same_structure", "flatten", "is_nested", "map_structure", "pack_sequence_as"]

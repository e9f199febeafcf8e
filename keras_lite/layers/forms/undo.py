"""Putting layers back as they were when a change of form fails."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from keras_lite.core.watch import revision
from keras_lite.dtype_policies import DTypePolicyMap
from keras_lite.layers.layer import Layer


@contextmanager
def undone_on_error(layers: Iterable[Layer]) -> Iterator[None]:
    """A block that may replace the layers' Variables and policies, but assigns to no Variable."""
    tables: list[dict] = []
    for layer in layers:
        tables += [vars(layer), layer._tracked_members]
        if isinstance(layer.dtype_policy, DTypePolicyMap):
            tables.append(layer.dtype_policy._policies)
    before = [dict(table) for table in tables]
    try:
        yield
    except BaseException:
        for table, items in zip(tables, before):
            table.clear()
            table.update(items)
        revision.advance()
        raise

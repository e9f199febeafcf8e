"""What the running code is inside of, per thread."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from jax.extend import core as jax_core

if TYPE_CHECKING:
    from keras_lite.core.frames import Frame
    from keras_lite.core.watch import Listener
    from keras_lite.runtime.views import View


class _Context(threading.local):
    frame: Frame | None = None  # the innermost state frame
    layer: Any = None  # the layer whose `call` is running
    training: bool | None = None
    autocast: str | None = None  # the dtype that floating Variables read as
    path: str = ""  # the prefix of the paths of new Variables
    name_scope: Any = None  # the innermost `name_scope`
    probes: tuple[int, ...] = ()  # sizes that stand in for unknown ones
    excused: Any = None  # False where value checks do not apply
    objective: Any = None  # the loss or the metric that is being computed
    defer_initializers: bool = False
    used_state = False  # set by any use of a Variable; the feed resets it to watch a loader
    producers: Any = None  # in a step: by the id of each layer output, it and its layer
    decoding: Any = None  # the run of a model on new positions only (layers/decoding.py)
    remat: Any = None  # the active RematScope
    held_keys: dict[Any, Any] = {}  # by cell and kind, the dropout keys for a whole sequence
    listener: Listener | None = None  # hears what a trace reads
    view: View | None = None  # this thread's own view of Variables

    def __init__(self) -> None:
        #: What each layer's last call outside all frames passed to `add_loss`.
        self.losses: WeakKeyDictionary[Any, list[Any]] = WeakKeyDictionary()

    @contextmanager
    def using(self, **values: Any) -> Iterator[None]:
        """Set some fields for the length of a block."""
        previous = {name: getattr(self, name) for name in values}
        try:
            vars(self).update(values)
            yield
        finally:
            vars(self).update(previous)


context = _Context()


trace_state = jax_core.get_opaque_trace_state
_UNTRACED_STATE = trace_state()
with jax_core.take_current_trace() as _UNTRACED:
    pass


def is_eager() -> bool:
    """Whether code runs on real values, inside no JAX transform and no state frame."""
    return context.frame is None and trace_state() == _UNTRACED_STATE


@contextmanager
def eagerly() -> Iterator[None]:
    """Step out of every transform and frame, so that what the block makes outlives them."""
    with (
        context.using(frame=None, autocast=None, decoding=None, listener=None),
        jax_core.set_current_trace(_UNTRACED),
    ):
        yield

"""Frees the weights of dropped models before the next model makes its own.

A layer and its graph node refer to each other, as do a model and its compiled steps, so only
Python's cycle collector can free them. That one counts objects and not bytes: left to itself, it
lets a search over large models pile up dead ones.
"""

import gc

# A collection takes about as long as initializing this many bytes.
_WORTH_A_COLLECTION = 2**25
_new_bytes = 0


def note_allocation(size: int) -> None:
    """Count a new Variable of `size` bytes."""
    global _new_bytes
    _new_bytes += size


def before_new_model() -> None:
    """Collect now, if enough Variables have been made since the last time."""
    global _new_bytes
    if _new_bytes >= _WORTH_A_COLLECTION:
        _new_bytes = 0
        gc.collect()

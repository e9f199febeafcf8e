"""Results of other releases that we have corrected, which a layer from one of their files keeps.

A layer takes its quirks from the file that is being loaded as it is created. It names those that
can concern it in `_subject_to`, and asks `keeps` wherever one would make a difference.
"""

from __future__ import annotations

import enum
import functools
import operator
from collections.abc import Iterable
from typing import Any


class Quirk(enum.Flag):
    """One result each. Files hold these names."""

    #: Recurrent layers, Bidirectional and TimeDistributed give their outputs no mask.
    MASK_STOPS = enum.auto()
    #: The outputs of `go_backwards` are reversed, and their mask is not.
    MASK_NOT_REVERSED = enum.auto()
    #: A recurrent layer that is given `initial_state` ignores its input's mask.
    STATES_HIDE_MASK = enum.auto()
    #: The final output is that of the last step even if it is masked, such as zeros.
    MASKED_LAST_STEP = enum.auto()
    #: TimeDistributed passes on its input's mask as it is, not the one that its layer makes.
    INNER_MASK_LOST = enum.auto()
    #: Maxima, group statistics and dot products take in masked steps.
    MASK_IGNORED = enum.auto()
    #: Multiply, Maximum and Minimum take in masked steps.
    MERGE_IGNORES_MASK = enum.auto()
    #: A merged tensor has no mask.
    MERGE_DROPS_MASK = enum.auto()
    #: A merged step is masked if it is in any input, not only if it is in all.
    MERGE_INTERSECTS_MASKS = enum.auto()
    #: Normalization divides a constant feature by epsilon.
    TINY_SPREAD = enum.auto()
    #: Outside training, RandomCrop does nothing.
    CROP_IDLES = enum.auto()
    #: Outside training, RandomCrop scales the largest central part to its size.
    CROP_RESIZES = enum.auto()
    #: Outside training, RandomCrop takes the top left corner of that part.
    CROP_OFF_CENTRE = enum.auto()


NONE = Quirk(0)
#: What every release of Keras has.
OF_ALL_KERAS = (
    Quirk.MASK_NOT_REVERSED | Quirk.MASKED_LAST_STEP | Quirk.MASK_IGNORED | Quirk.TINY_SPREAD
)
OF_KERAS_3 = OF_ALL_KERAS | Quirk.STATES_HIDE_MASK | Quirk.INNER_MASK_LOST
#: Our first release has these too.
OF_KERAS_3_16 = OF_KERAS_3 | Quirk.MASK_STOPS | Quirk.CROP_IDLES


def union(each: Iterable[Quirk]) -> Quirk:
    """All of `each`, as one."""
    return functools.reduce(operator.or_, each, NONE)


def keeps(layer: Any, quirk: Quirk) -> bool:
    """Whether `layer` has `quirk`. Asking also notes that it makes a difference to this layer."""
    vars(layer)["_met_quirks"] = layer._met_quirks | quirk
    return quirk in layer._quirks


def to_names(layer: Any) -> list[str]:
    """The quirks of `layer` that can concern it or a layer inside it."""
    inside = layer._all_layers() if getattr(layer, "_quirks", None) else ()
    possible = union(layer._subject_to for layer in inside)
    return [str(quirk.name).lower() for quirk in possible if quirk in layer._quirks]


def from_names(names: list[str]) -> Quirk:
    """The inverse of `to_names`."""
    if unknown := [name for name in names if name.upper() not in Quirk.__members__]:
        raise ValueError(f"The file needs the behaviour '{unknown[0]}'; upgrade keras_lite.")
    return union(Quirk[name.upper()] for name in names)

"""Where a result has changed between releases, a file keeps that of its writer."""

from __future__ import annotations

from keras_lite.core import quirks
from keras_lite.core.logging import warn_once
from keras_lite.core.quirks import Quirk
from keras_lite.core.serialization import Writer
from keras_lite.layers.layer import Layer

#: The releases of Keras that have each quirk: the first, and the first one after them.
_RELEASES: dict[Quirk, tuple[tuple[int, ...], tuple[int, ...]]] = {
    quirks.OF_ALL_KERAS: ((0,), (99,)),
    Quirk.STATES_HIDE_MASK | Quirk.INNER_MASK_LOST: ((3,), (99,)),
    Quirk.MASK_STOPS: ((3, 16), (99,)),
    Quirk.MERGE_DROPS_MASK: ((3,), (3, 4)),
    Quirk.MERGE_INTERSECTS_MASKS: ((0,), (3,)),
    Quirk.MERGE_IGNORES_MASK: ((0,), (3, 4)),
    Quirk.CROP_RESIZES: ((0,), (3, 6)),
    Quirk.CROP_OFF_CENTRE: ((3, 6), (3, 8)),
    Quirk.CROP_IDLES: ((3, 8), (99,)),
}


def quirks_of(writer: Writer) -> Quirk:
    """Those of the layers in a file that name none. From revision 2 on, our files name theirs."""
    if writer.revision:
        return quirks.OF_KERAS_3_16 if writer.revision == 1 else quirks.NONE
    return quirks.union(q for q, (first, end) in _RELEASES.items() if first <= writer.keras < end)


def warn_if_keras_differs(model: Layer) -> None:
    """Say once which layers of a model that is being saved would give other results in Keras."""
    names = [
        f"'{layer.name}'"
        for layer in model._all_layers()
        if layer._met_quirks & (layer._quirks ^ quirks.OF_KERAS_3_16)
    ]
    if names:
        warn_once(
            model,
            f"Keras 3.16 would compute {', '.join(names[:3])}{' and others' * (len(names) > 3)} "
            "otherwise (see docs/compatibility.md); load the file with keras_lite to keep the "
            "model's results.",
        )

"""Where a result has changed between releases, a file keeps that of its writer."""

from __future__ import annotations

from keras_lite.core.serialization import Writer
from keras_lite.core.types import Config
from keras_lite.saving import keras2

_MERGES = ("Add", "Average", "Concatenate", "Maximum", "Minimum", "Multiply", "Subtract")


def pin(config: Config, writer: Writer, notes: Config) -> dict[str, list[bool]]:
    """The `supports_masking` that each layer of `config` had, by name, where it may differ today.

    `notes` are those of the weight file.
    """
    masking = notes.get("masking", {})
    for x in keras2.envelopes(config) if writer.keras < (3, 16) else ():
        if (flag := _kept_masks(x, writer)) is not None:
            masking.setdefault(str(x["config"].get("name")), []).append(flag)
    return masking


def _kept_masks(envelope: Config, writer: Writer) -> bool | None:
    """Whether a layer passed its mask on in the writer's release, if that has changed since."""
    if keras2.is_recurrent(envelope) or envelope["class_name"] == "TimeDistributed":
        return True
    return False if (3, 0) <= writer.keras < (3, 4) and envelope["class_name"] in _MERGES else None

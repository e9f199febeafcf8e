"""What `Model.quantize` did to each layer."""

from __future__ import annotations


class QuantizationReport:
    """The layers that were quantized and those that were not.

    `quantized` lists (path, mode, policy name), and `skipped` lists (path, reason).

    Args:
        mode: The mode that was asked for.
    """

    SKIP_ALREADY_QUANTIZED = "already quantized"
    SKIP_FILTERED = "filtered out"
    SKIP_NO_SUPPORT = "no quantize support"
    SKIP_OUTSIDE_STRUCTURE = "outside quantization structure"
    SKIP_SHARED = "another layer holds its weight"

    def __init__(self, mode: str | None = None) -> None:
        self.mode = mode
        self.quantized: list[tuple[str, str, str]] = []
        self.skipped: list[tuple[str, str]] = []

    def add_quantized(self, path: str, mode: str, scheme: str) -> None:
        """Note that the layer at `path` now has the dtype policy named `scheme`."""
        self.quantized.append((path, mode, scheme))

    def add_skipped(self, path: str, reason: str) -> None:
        """Note that the layer at `path` was left alone, for one of the `SKIP_` reasons."""
        self.skipped.append((path, reason))

    @property
    def num_quantized(self) -> int:
        """How many layers were quantized."""
        return len(self.quantized)

    @property
    def num_skipped(self) -> int:
        """How many layers were left alone."""
        return len(self.skipped)

    def skipped_by_reason(self, reason: str) -> list[str]:
        """The paths of the layers that were left alone for `reason`."""
        return [path for path, why in self.skipped if why == reason]

    def summary_warning(self, max_examples: int = 5) -> str | None:
        """A sentence that names up to `max_examples` layers that lack the mode, if any does."""
        if not (paths := self.skipped_by_reason(self.SKIP_NO_SUPPORT)):
            return None
        shown = [f"'{path}'" for path in paths[:max_examples]] + ["..."] * (
            len(paths) > max_examples
        )
        return (
            f"{self.num_quantized} layer(s) are now {self.mode}, and {len(paths)} layer(s) were "
            f"skipped, as they do not support it ({', '.join(shown)})."
        )

    def render(self) -> str:
        """The report as text, with a line for each layer."""
        lines = [f"Quantized to {self.mode}: {self.num_quantized} layer(s)"]
        lines += [f"  {path}: {scheme}" for path, _, scheme in self.quantized]
        lines += [f"Skipped: {self.num_skipped} layer(s)"] if self.skipped else []
        return "\n".join(lines + [f"  {path}: {reason}" for path, reason in self.skipped])

    def __repr__(self) -> str:
        counts = f"quantized={self.num_quantized}, skipped={self.num_skipped}"
        return f"QuantizationReport(mode={self.mode!r}, {counts})"

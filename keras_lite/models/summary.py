"""The table of a model's layers, for a terminal, a log or a notebook."""

from __future__ import annotations

import contextlib
import html
import io
import math
import re
import shutil
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from keras_lite.core import symbolic, traits
from keras_lite.core.logging import message
from keras_lite.core.operation import OpCall
from keras_lite.core.traits import Trait


def _printable(text: str) -> str:
    """Control characters in a name, such as a terminal's escape codes, are spelt out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


class Summary:
    """The rows and the totals that describe `model`."""

    def __init__(
        self,
        model: Any,
        expand_nested: bool = False,
        show_trainable: bool = False,
        layer_range: list[str] | None = None,
    ) -> None:
        self._expand, self._show_trainable = expand_nested, show_trainable
        self._show_links = model._is_functional and not _is_a_row(model._node_graph)
        self.title = _printable(f'Model: "{model.name}"')
        self.header = ["Layer (type)", "Output Shape", "Param #"]
        self.header += ["Connected to"] * self._show_links + ["Trainable"] * show_trainable
        self.rows = list(self._rows(model, _in_range(_parts(model), layer_range), ""))
        optimizer = model.optimizer.variables if model.optimizer is not None else []
        slots = optimizer if optimizer and model.optimizer.built else []
        totals = {
            "Total": model.weights + slots,
            "Trainable": model.trainable_weights,
            "Non-trainable": model.non_trainable_weights,
            **({"Optimizer": slots} if slots else {}),
        }
        self.totals = [f"{name} params: {_amount(group)}" for name, group in totals.items()]

    def _rows(self, model: Any, parts: list[Any], indent: str) -> Iterator[list[str]]:
        in_graph = set(model._node_graph.nodes) if model._node_graph else None
        for part in parts:
            nodes = [n for n in part._inbound_nodes if in_graph is None or n in in_graph]
            weights = getattr(part, "weights", [])
            kind = part.function.__name__ if isinstance(part, OpCall) else type(part).__name__
            count = f"{sum(math.prod(w.shape) for w in weights):,}"
            is_built = getattr(part, "built", True)
            row = [f"{indent}{part.name} ({kind})", _output_shape(part, nodes)]
            row.append(count if is_built else f"{count} (unbuilt)")
            if self._show_links:
                sources = (t._keras_history for node in nodes for t in node.input_tensors)
                row.append(", ".join(f"{op.name}[{n}][{i}]" for op, n, i in sources) or "-")
            if self._show_trainable:
                row.append("-" if not weights else "Y" if part.trainable else "N")
            yield list(map(_printable, row))
            if self._expand and hasattr(part, "layers"):
                yield from self._rows(part, _parts(part), "   " * (indent.count("   ") + 1) + "└ ")

    def print(
        self,
        line_length: int | None,
        positions: list[float] | None,
        print_fn: Callable[[str], Any] | None,
    ) -> None:
        """Write the table as text."""
        from rich.console import Console
        from rich.table import Table
        from rich.text import Text

        width = line_length or min(max(shutil.get_terminal_size().columns, 80), 120)
        edges = [0, *(p * width if p <= 1 else p for p in positions or ())]
        table = Table(width=line_length, expand=bool(positions))
        for i, name in enumerate(self.header):
            ratio = round(edges[i + 1] - edges[i]) if i + 1 < len(edges) else None
            justify: Any = "right" if name == "Param #" else "left"
            table.add_column(name, justify=justify, ratio=ratio, overflow="fold")
        for row in self.rows:
            table.add_row(*map(Text, row))
        text = io.StringIO()
        Console(file=text, width=width, color_system=None, force_jupyter=False).print(table)
        (print_fn or message)("\n".join([self.title, text.getvalue().rstrip(), *self.totals]))

    def html(self) -> str:
        """The table as HTML."""

        def row(cells: list[str], tag: str) -> str:
            sides = ["right" if name == "Param #" else "left" for name in self.header]
            parts = [
                f'<{tag} style="text-align:{side}">{html.escape(cell)}</{tag}>'
                for cell, side in zip(cells, sides)
            ]
            return f"<tr>{''.join(parts)}</tr>"

        body = "".join(row(cells, "td") for cells in self.rows)
        return (
            f"<table><caption><b>{html.escape(self.title)}</b></caption>"
            f"<thead>{row(self.header, 'th')}</thead><tbody>{body}</tbody></table>"
            f"<p>{'<br>'.join(self.totals)}</p>"
        )


def _parts(model: Any) -> list[Any]:
    return model._node_graph.operations if getattr(model, "_is_functional", False) else model.layers


def _is_a_row(graph: Any) -> bool:
    """Whether each step takes only the step before it, so that links would add nothing."""
    pairs = zip(graph.nodes, graph.nodes[1:])
    is_chain = all(node.parent_nodes == [previous] for previous, node in pairs)
    return is_chain and len(graph.nodes) == len(graph.operations)


def _in_range(parts: list[Any], layer_range: list[str] | None) -> list[Any]:
    if layer_range is None:
        return parts
    found = [[i for i, p in enumerate(parts) if re.match(name, p.name)] for name in layer_range]
    if len(found) != 2 or not all(found):
        names = [part.name for part in parts]
        raise ValueError(
            f"`layer_range` is {layer_range}; give two patterns that match in {names}."
        )
    return parts[min(found[0] + found[1]) : max(found[0] + found[1]) + 1]


def _output_shape(layer: Any, nodes: list[Any]) -> str:
    def text(outputs: Any) -> str:
        return str(symbolic.substitute(outputs, lambda tensor: tensor.shape))

    found = {text(node.outputs) for node in nodes}
    if not found and (seen := getattr(layer, "_first_output_shapes", None)) is not None:
        return str(seen)
    given = None if found else getattr(layer, "_build_shapes", None)
    # A summary must not run the user's `call`, and a shape that cannot be had is no failure.
    if given and (traits.has(layer, Trait.PURE) or layer._overrides_method("compute_output_shape")):
        with contextlib.suppress(NotImplementedError, TypeError, ValueError):
            return str(layer.compute_output_shape(*given.values()))
    return "?" if not found else found.pop() if len(found) == 1 else "multiple"


def _amount(variables: list[Any]) -> str:
    count = sum(math.prod(v.shape) for v in variables)
    size = float(sum(math.prod(v.shape) * np.dtype(v._storage_dtype).itemsize for v in variables))
    power = min(int(math.log(max(size, 1), 1024)), 4)
    return f"{count:,} ({size / 1024**power:.2f} {['B', 'KB', 'MB', 'GB', 'TB'][power]})"

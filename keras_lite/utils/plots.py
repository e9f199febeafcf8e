"""Pictures of a model's graph, drawn by Graphviz."""

from __future__ import annotations

import html
import itertools
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from keras_lite import tree
from keras_lite.core import symbolic
from keras_lite.core.arguments import in_range, no_more, one_of
from keras_lite.core.extras import require
from keras_lite.core.logging import warn
from keras_lite.core.operation import OpCall
from keras_lite.layers import Layer
from keras_lite.layers.core.input_layer import InputLayer
from keras_lite.models import Model, Sequential

_SPLINES = ("ortho", "curved", "spline", "polyline", "line", "none", "true", "false")


def plot_model(
    model: Model,
    to_file: Any = "model.png",
    show_shapes: bool = False,
    show_dtype: bool = False,
    show_layer_names: bool = False,
    rankdir: str = "TB",
    expand_nested: bool = False,
    dpi: float = 200,
    show_layer_activations: bool = False,
    show_trainable: bool = False,
    splines: str = "ortho",
    **kwargs: Any,
) -> Any:
    """Draw a model's graph into a file, and return the picture if a notebook can show it.

    It needs the `plot` extra and Graphviz's program `dot`.

    Args:
        to_file: The file, whose extension picks the format. `None` writes no file.
        model, rankdir, expand_nested, dpi, splines: As in `model_to_dot`.
        show_shapes, show_dtype, show_layer_names: As in `model_to_dot`.
        show_layer_activations, show_trainable: As in `model_to_dot`.
    """
    no_more("plot_model", kwargs)
    dot = model_to_dot(
        model,
        show_shapes,
        show_dtype,
        show_layer_names,
        rankdir,
        expand_nested,
        dpi,
        show_layer_activations=show_layer_activations,
        show_trainable=show_trainable,
        splines=splines,
    )
    kind = Path(to_file or "").suffix[1:].lower() or "png"
    if kind == "svg":
        dot.set("dpi", 72)  # at any other, Graphviz cuts the drawing off
    picture = _render(dot.to_string(), kind)
    if to_file is not None:
        Path(to_file).write_bytes(picture)
    if "IPython" not in sys.modules or kind not in ("png", "jpg", "jpeg", "svg"):
        return None
    display = require("IPython.display", "plot")
    return display.SVG(picture) if kind == "svg" else display.Image(picture, retina=True)


def model_to_dot(
    model: Model,
    show_shapes: bool = False,
    show_dtype: bool = False,
    show_layer_names: bool = True,
    rankdir: str = "TB",
    expand_nested: bool = False,
    dpi: float = 200,
    subgraph: bool = False,
    show_layer_activations: bool = False,
    show_trainable: bool = False,
    splines: str = "ortho",
    **kwargs: Any,
) -> Any:
    """A model's graph as a `pydot.Dot`, with a box for each layer or op.

    Args:
        model: A model that is built.
        show_shapes: Adds the shapes of the inputs and outputs to each box.
        show_dtype: Adds the dtypes of the outputs.
        show_layer_names: Adds each layer's name to its class.
        rankdir: The direction: "TB" is top to bottom, "LR" left to right, and "BT" and "RL" back.
        expand_nested: Opens the Functional and Sequential models among the layers.
        dpi: The resolution, in dots per inch.
        subgraph: Returns a `pydot.Cluster`, to put into a graph of your own.
        show_layer_activations: Adds the activation of each layer that has one.
        show_trainable: Adds whether each layer that has weights is trainable.
        splines: Graphviz's style for the arrows, such as "ortho", "curved" or "line".
    """
    no_more("model_to_dot", kwargs)
    pydot = require("pydot", "plot")
    if not isinstance(model, Layer):
        raise TypeError(f"Only a model can be drawn, not {model!r}; pass a model instance.")
    if not model.built:
        raise ValueError(f"'{model.name}' is not built; give it an Input, or call it on a batch.")
    drawing = _Drawing(
        pydot,
        show_shapes,
        show_dtype,
        show_layer_names,
        show_layer_activations,
        show_trainable,
        expand_nested,
    )
    options = {
        "rankdir": one_of("rankdir", rankdir, ("TB", "BT", "LR", "RL")),
        "dpi": in_range("dpi", dpi, 1),
        "splines": one_of("splines", str(splines).lower(), _SPLINES),
    }
    # Names in a graph are global, and the user may put the clusters of several models into one.
    drawing.prefix = f"m{id(model)}_" if subgraph else "n"
    dot = drawing.cluster(model) if subgraph else pydot.Dot(graph_type="digraph", **options)
    if _has_graph(model):
        drawing.fill(dot, model)
    else:
        drawing.part(dot, model, model._inbound_nodes)
    return dot


class _Ends(NamedTuple):
    """The boxes at which each input enters a part of the drawing, and each output leaves it."""

    entries: list[str]
    exits: list[str]


@dataclass
class _Drawing:
    pydot: Any
    shapes: bool
    dtypes: bool
    names: bool
    activations: bool
    trainable: bool
    expand: bool
    prefix: str = "n"
    serials: Any = field(default_factory=itertools.count)

    def cluster(self, model: Layer) -> Any:
        name, label = f"{self.prefix}{next(self.serials)}", f"<{_escaped(model.name)}>"
        return self.pydot.Cluster(
            name, label=label, labeljust="l", fontname="Helvetica", style="dashed"
        )

    def fill(self, dot: Any, model: Any) -> _Ends:
        """Draw the layers of a Functional or Sequential model, and the arrows between them."""
        graph, is_row = model._node_graph, isinstance(model, Sequential)
        calls: dict[Any, list[Any]] = {
            part: [] for part in (model.layers if is_row else graph.operations)
        }
        for node in graph.nodes if graph else ():
            calls.get(node.operation, []).append(node)
        drawn = {part: self.part(dot, part, nodes) for part, nodes in calls.items()}
        arrows = []
        if is_row:
            row = [drawn[layer] for layer in model.layers]
            for before, after in itertools.pairwise(row):
                for i in range(max(len(before.exits), len(after.entries))):
                    arrows.append((_at(before.exits, i), _at(after.entries, i)))
            ends = _Ends(row[0].entries, row[-1].exits)
        else:

            def source(tensor: Any) -> str:
                part, _, position = tensor._keras_history
                return _at(drawn[part].exits, position)

            for node in graph.nodes:
                entries, tensors = drawn[node.operation].entries, node.input_tensors
                if len(entries) > 1 and node.args and node.operation._node_graph:
                    tensors = node.operation._node_graph.flattened(node.args[0])
                arrows += [
                    (source(x), _at(entries, i))
                    for i, x in enumerate(tensors)
                    if symbolic.is_keras_tensor(x)
                ]
            ends = _Ends([*map(source, graph.flat_inputs)], [*map(source, graph.flat_outputs)])
        for arrow in dict.fromkeys(arrows):
            dot.add_edge(self.pydot.Edge(*arrow))
        return ends

    def part(self, dot: Any, part: Any, calls: list[Any]) -> _Ends:
        """Draw one layer or op, given the nodes at which it is called."""
        if self.expand and _has_graph(part):
            dot.add_subgraph(cluster := self.cluster(part))
            return self.fill(cluster, part)
        kind = part.function.__name__ if isinstance(part, OpCall) else type(part).__name__
        title = f"<b>{_escaped(part.name)}</b> ({_escaped(kind)})" if self.names else None
        shade = "#eeeeee" if isinstance(part, (OpCall, InputLayer)) else "#d6e4f5"
        rows = [
            f'<tr><td colspan="2" bgcolor="{shade}">{title or f"<b>{_escaped(kind)}</b>"}</td></tr>'
        ]
        for name, value in self.facts(part, calls).items():
            rows.append(
                f'<tr><td align="left">{name}</td><td align="left">{_escaped(value)}</td></tr>'
            )
        table = '<table border="0" cellborder="1" cellspacing="0" cellpadding="5">'
        box, label = f"{self.prefix}{next(self.serials)}", f"<{table}{''.join(rows)}</table>>"
        dot.add_node(self.pydot.Node(box, label=label, shape="plain", fontname="Helvetica"))
        return _Ends([box], [box])

    def facts(self, part: Any, calls: list[Any]) -> dict[str, str]:
        facts = {}
        if self.activations and (activation := getattr(part, "activation", None)) is not None:
            facts["Activation"] = getattr(activation, "__name__", type(activation).__name__)
        outputs = [call.outputs for call in calls]
        if self.shapes:
            if not isinstance(part, InputLayer):
                facts["Input shape"] = _described([call.input_tensors for call in calls], "shape")
            seen = None if calls else part._first_output_shapes  # a subclassed model has no calls
            facts["Output shape"] = str(seen or _described(outputs, "shape"))
        if self.dtypes:
            facts["Output dtype"] = _described(outputs, "dtype")
        if self.trainable and getattr(part, "weights", None):
            facts["Trainable"] = "yes" if part.trainable else "no"
        return facts


def _has_graph(part: Any) -> bool:
    return (
        bool(part.layers)
        if isinstance(part, Sequential)
        else getattr(part, "_is_functional", False)
    )


def _at(boxes: list[str], position: int) -> str:
    """A closed box stands for all of its inputs and outputs."""
    return boxes[min(position, len(boxes) - 1)]


def _described(calls: list[Any], attribute: str) -> str:
    """The shapes or dtypes of the tensors in each call, or "?" where nothing was recorded."""
    each = (
        ", ".join(str(getattr(x, attribute)) for x in tree.flatten(tensors) if x is not None)
        for tensors in calls
    )
    return " or ".join(dict.fromkeys(each)) or "?"


def _escaped(text: str) -> str:
    """`text` for an HTML-like label, in which Graphviz still expands backslashes."""
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    return html.escape(shown).replace("\\", "\\\\").replace("]", "&#93;")


def _render(source: str, kind: str) -> bytes:
    if (program := shutil.which("dot")) is None:
        raise ImportError(
            "Drawing needs Graphviz's program `dot` on the PATH; install it, for example with "
            "`apt install graphviz` or `brew install graphviz`."
        )
    done = subprocess.run([program, f"-T{kind}"], input=source.encode(), capture_output=True)
    complaint = done.stderr.decode(errors="replace").strip()
    if done.returncode:
        raise ValueError(
            f"Graphviz could not draw the model as '{kind}'; use a .png, .svg or .pdf file, or "
            f"try `splines='spline'`.\n{complaint}"
        )
    if complaint:
        warn(f"Graphviz says: {complaint}")
    return done.stdout

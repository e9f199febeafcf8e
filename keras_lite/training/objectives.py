"""The losses and the metrics given to `compile`, applied to a model's outputs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from keras_lite import losses, metrics, tree
from keras_lite.core import registry, traits
from keras_lite.core.context import context, eagerly
from keras_lite.core.tensors import to_tensor
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Tensor
from keras_lite.core.variable import Variable
from keras_lite.training import scoring
from keras_lite.training.outputs import Outputs, Path, at


def batch_size_of(data: Any) -> int:
    """The number of rows in a batch."""
    return next((x.shape[0] for x in tree.flatten(data) if getattr(x, "shape", ())), 1)


def _name_of(given: Any) -> str:
    if isinstance(given, str):
        return given
    name = getattr(given, "name", None) or getattr(given, "__name__", type(given).__name__)
    return "lambda" if name == "<lambda>" else name


def _is_any_crossentropy(given: Any) -> bool:
    return isinstance(given, str) and given.lower() in ("crossentropy", "ce")


class _AnyCrossentropy(losses.Loss):
    """Holds the place of "crossentropy" until the shapes are known."""


def _crossentropy_for(y: Tensor, y_pred: Tensor) -> losses.Loss:
    """The loss that "crossentropy" stands for."""
    if y_pred.ndim < 2 or y_pred.shape[-1] == 1:
        return losses.BinaryCrossentropy()
    if y.ndim < y_pred.ndim or y.shape[-1] == 1:
        return losses.SparseCategoricalCrossentropy()
    return losses.CategoricalCrossentropy()


def _as_loss(given: Any) -> losses.Loss:
    if _is_any_crossentropy(given):
        return _AnyCrossentropy(name=given)
    found = losses.get(given)
    if isinstance(found, losses.Loss):
        return found
    return losses.loss.LossFunctionWrapper(found, name=_name_of(given))


def _target(outputs: Outputs, y: Any, path: Path, needed_by: str) -> Any:
    target = outputs.pick(y, path, "y")
    if target is None:
        which = f" for the output '{outputs.label(path, str(path))}'" if y is not None else ""
        raise ValueError(
            f"The data has no targets{which}, which {needed_by} needs; pass `y`, or batches of "
            "(x, y)."
        )
    return target


class CompiledLoss:
    """The weighted sum of the outputs' losses. With several, each is also tracked on its own."""

    def __init__(self, loss: Any, weights: Any, output_names: Sequence[str] | None) -> None:
        self._given, self._weights, self._names = loss, weights, output_names
        for item in tree.flatten(loss):  # a misspelt name should fail in `compile`
            if item is not None and not _is_any_crossentropy(item):
                losses.get(item)
        self.built = False
        self.metrics: list[metrics.Metric] = []

    def build(self, y_pred: Any) -> None:
        """Match the losses to outputs that are nested like `y_pred`."""
        outputs = self._outputs = Outputs(y_pred, self._names)
        weights = dict(outputs.spread(self._weights, "loss_weights"))
        self._terms = []
        for path, given in outputs.spread(self._given, "loss"):
            found = [item for item in tree.flatten(given) if item is not None]
            factors = tree.flatten(weights.get(path))
            factors = factors * len(found) if len(factors) == 1 else factors
            self._terms += [
                (path, _as_loss(item), w) for item, w in zip(found, factors, strict=True)
            ]
        outputs.scored = list(dict.fromkeys(path for path, _, _ in self._terms))
        if len(self._terms) > 1:
            labels = _distinct([outputs.label(path, loss.name) for path, loss, _ in self._terms])
            with eagerly(), context.using(path=""):
                self.metrics = [_mean(f"{label}_loss") for label in labels]
        self.built = True

    def __call__(self, y: Any, y_pred: Any, sample_weight: Any = None) -> Tensor | None:
        if not self.built:
            self.build(y_pred)
        total = None
        for i, (path, loss, factor) in enumerate(self._terms):
            prediction = at(y_pred, path)
            if y is None and _needs_targets(loss):
                _target(self._outputs, y, path, "the loss")
            target = None if y is None else _target(self._outputs, y, path, "the loss")
            if isinstance(loss, _AnyCrossentropy):
                loss = _crossentropy_for(_target(self._outputs, y, path, "the loss"), prediction)
            value = loss(
                target, prediction, self._outputs.pick(sample_weight, path, "sample_weight")
            )
            if self.metrics:
                self.metrics[i].update_state(value, sample_weight=batch_size_of(prediction))
            value = to_tensor(value if factor is None else value * factor, "float")
            total = value if total is None else total + value
        return total


def _needs_targets(loss: losses.Loss) -> bool:
    """False for a class or a wrapped function of the user's, which may do without them."""
    wrapped = getattr(loss, "fn", None)
    return traits.has(loss, Trait.CONVENTIONAL) and bool(wrapped is None or registry.home(wrapped))


def _mean(name: str) -> metrics.Metric:
    metric = metrics.Mean(name=name.replace("/", "_"))
    metric.name = name
    return metric


def _distinct(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        result.append(f"{name}_{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return result


def _only_losses(outputs: Outputs, given: Any) -> dict[Path, Any]:
    """The loss of each output that has exactly one."""
    try:
        parts = outputs.spread(given, "loss")
    except ValueError:  # a step of the user's own may arrange its losses in any way
        return {}
    single = {path: x[0] for path, item in parts if len(x := tree.flatten(item)) == 1}
    return {p: _as_loss(x) if _is_any_crossentropy(x) else losses.get(x) for p, x in single.items()}


def _as_metric(given: Any, y: Any, y_pred: Any, loss: Any) -> metrics.Metric:
    if scoring.is_accuracy(given):
        return scoring.accuracy_for(y, y_pred, loss)(name=given)
    found = metrics.get(given)
    if not isinstance(found, metrics.Metric):
        return metrics.MeanMetricWrapper(found, name=_name_of(given))
    if isinstance(given, str):
        found.name = given
    return found


@declares(Trait.ALL)
class CompiledMetrics(metrics.Metric):
    """All the metrics given to `compile`, as one whose result is a dict."""

    def __init__(
        self, plain: Any, weighted: Any, output_names: Sequence[str] | None, loss: Any = None
    ) -> None:
        super().__init__(name="compile_metrics")
        for argument, given in (("metrics", plain), ("weighted_metrics", weighted)):
            if given is not None and not tree.is_nested(given):
                raise ValueError(f"`{argument}` is {given!r}; put it in a list: [{given!r}].")
            for item in tree.flatten(given):
                if item is not None and not scoring.is_accuracy(item):
                    metrics.get(item)
        vars(self).update(_given=(plain, weighted), _names=output_names, _terms=[], _loss=loss)
        self.built = False

    _given: tuple[Any, Any]
    _loss: Any
    _losses: dict[Path, Any]
    _names: Sequence[str] | None
    _terms: list[tuple[Path, str, metrics.Metric, bool]]

    def build(self, y_true: Any, y_pred: Any) -> None:
        """Match the metrics to the outputs, whose shapes say what "accuracy" means."""
        outputs = self._outputs = Outputs(y_pred, self._names)
        vars(self)["_losses"] = _only_losses(outputs, self._loss)
        outputs.scored = [path for path, loss in self._losses.items() if loss is not None]
        terms = []
        for is_weighted, given in enumerate(self._given):
            argument = "weighted_metrics" if is_weighted else "metrics"
            for path, items in outputs.spread(given or None, argument):
                for item in (item for item in tree.flatten(items) if item is not None):
                    target = _target(outputs, y_true, path, "a metric")
                    with eagerly(), context.using(path=""):
                        metric = _as_metric(item, target, at(y_pred, path), self._losses.get(path))
                    terms.append((path, metric, is_weighted))
        names: list[str] = []
        for path, metric, is_weighted in terms:
            prefix = outputs.metric_label(path)
            prefix = f"{prefix}_" if prefix else ""
            is_clash = is_weighted and prefix + metric.name in names
            names.append(f"{prefix}{'weighted_' * is_clash}{metric.name}")
        self._terms.extend((p, n, m, bool(w)) for (p, m, w), n in zip(terms, _distinct(names)))
        self.built = True

    @property
    def metrics(self) -> list[metrics.Metric]:
        """The metrics inside."""
        return [metric for _, _, metric, _ in self._terms]

    @property
    def variables(self) -> list[Variable]:
        return list(dict.fromkeys(v for metric in self.metrics for v in metric.variables))

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        if not self.built:
            self.build(y_true, y_pred)
        for path, _, metric, is_weighted in self._terms:
            target, prediction = _target(self._outputs, y_true, path, "a metric"), at(y_pred, path)
            weight = self._outputs.pick(sample_weight, path, "sample_weight")
            weight = weight if is_weighted else None
            scoring.update(metric, target, prediction, weight, self._losses.get(path))

    def reset_state(self) -> None:
        for metric in self.metrics:
            metric.reset_state()

    def result(self) -> dict[str, Tensor]:
        results: dict[str, Tensor] = {}
        for _, name, metric, _ in self._terms:
            value = metric.result()
            prefix = name.removesuffix(metric.name)
            is_dict = isinstance(value, dict)
            results |= {prefix + k: v for k, v in value.items()} if is_dict else {name: value}
        return results

    def names(self) -> list[str]:
        """The metrics' names, in the order in which `evaluate` lists their values."""
        names = [name for _, name, _, _ in self._terms]
        return sorted(names) if self.built and len(self._outputs.paths) > 1 else names

"""Measures of how far a student is from its teacher."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax

from keras_lite import losses, tree
from keras_lite.core.arguments import in_range, no_more
from keras_lite.core.configurable import Configurable
from keras_lite.core.tensors import to_tensor
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Tensor

_DIVERGENCES = (losses.kl_divergence, losses.categorical_crossentropy)


@declares(Trait.ALL, family=True)
class DistillationLoss(Configurable):
    """The base of a `Distiller`'s losses. A subclass writes `compute_loss`."""

    #: Whether it compares the outputs place by place, so that they must be nested alike.
    _pairs_outputs = False

    def compute_loss(self, teacher_outputs: Any, student_outputs: Any, **kwargs: Any) -> Tensor:
        """One number for the batch."""
        raise NotImplementedError(f"{type(self).__name__} has no `compute_loss`; write one.")

    def validate_outputs(self, teacher_outputs: Any, student_outputs: Any) -> None:
        """Raise a ValueError if the two cannot be compared."""
        counts = [len(tree.flatten(outputs)) for outputs in (teacher_outputs, student_outputs)]
        if counts[0] != counts[1]:
            raise ValueError(
                f"The teacher has {counts[0]} outputs and the student {counts[1]}; match them."
            )
        if self._pairs_outputs:
            tree.assert_same_paths(teacher_outputs, student_outputs)

    def validate_model_compatibility(self, teacher: Any, student: Any) -> None:
        """Raise a ValueError if the loss cannot serve these two models."""


def _resolved(loss: Any) -> Any:
    if all(item is None for item in tree.flatten(loss)):
        raise ValueError("`loss` names no loss; pass one, such as 'mse'.")
    return tree.map_structure(lambda item: item and losses.get(item), loss)


def _summed(term: Callable[..., Tensor], loss: Any, teacher: Any, student: Any) -> Tensor:
    """The sum over the outputs of the mean of `term(loss, teacher, student)`."""

    def mean(loss: Any, target: Tensor, output: Tensor) -> Tensor:
        if loss is None:
            return 0.0
        target, output = to_tensor(target, "float"), to_tensor(output, "float")
        if target.shape != output.shape:
            raise ValueError(
                f"The teacher gives {target.shape} where the student gives {output.shape}; make "
                "them equal, for example with a Dense layer in the student."
            )
        return term(loss, target, output).mean()

    if not tree.is_nested(loss):
        loss = tree.map_structure(lambda _: loss, student)
    return sum(tree.flatten(tree.map_structure(mean, loss, teacher, student)))


class FeatureDistillation(DistillationLoss):
    """Compares the outputs of a layer in each model, or else those of the models.

    Args:
        loss: A loss or its name; for several outputs also a nest of them, with `None` to skip one.
        teacher_layer_name: The layer of a functional or sequential teacher to take.
        student_layer_name: That of the student.
    """

    _pairs_outputs = True

    def __init__(
        self,
        loss: Any = "mse",
        teacher_layer_name: str | None = None,
        student_layer_name: str | None = None,
    ) -> None:
        self.loss = _resolved(loss)
        self.teacher_layer_name, self.student_layer_name = teacher_layer_name, student_layer_name

    def validate_model_compatibility(self, teacher: Any, student: Any) -> None:
        for model, name in ((teacher, self.teacher_layer_name), (student, self.student_layer_name)):
            if name is None:
                continue
            if not getattr(model, "inputs", None):
                raise ValueError(
                    f"Model '{model.name}' is no graph, so '{name}' cannot be tapped; make it "
                    "functional, or a Sequential that starts with an `Input`."
                )
            model.get_layer(name)

    def compute_loss(self, teacher_outputs: Any, student_outputs: Any, **kwargs: Any) -> Tensor:
        no_more("compute_loss", kwargs)
        return _summed(lambda loss, *pair: loss(*pair), self.loss, teacher_outputs, student_outputs)


class LogitsDistillation(DistillationLoss):
    """Compares both models' logits, divided by `temperature` (Hinton et al., 2015).

    The KL divergence and the categorical crossentropy compare their softmax, and are multiplied by
    `temperature` squared, which keeps the size of the gradients.

    Args:
        temperature: The higher, the more the unlikely classes count.
        loss: A loss or its name; for several outputs also a nest of them, with `None` to skip one.
    """

    _pairs_outputs = True

    def __init__(self, temperature: float = 3.0, loss: Any = "kl_divergence") -> None:
        self.temperature = in_range("temperature", temperature, 1e-30)
        self.loss = _resolved(loss)

    def compute_loss(self, teacher_outputs: Any, student_outputs: Any, **kwargs: Any) -> Tensor:
        no_more("compute_loss", kwargs)
        return _summed(self._softened, self.loss, teacher_outputs, student_outputs)

    def _softened(self, loss: Any, teacher: Tensor, student: Tensor) -> Tensor:
        teacher, student = teacher / self.temperature, student / self.temperature
        is_class = isinstance(loss, losses.KLDivergence | losses.CategoricalCrossentropy)
        if not (is_class or loss in _DIVERGENCES):
            return loss(teacher, student)
        if not (is_class and loss.get_config().get("from_logits")):
            student = jax.nn.softmax(student)
        return loss(jax.nn.softmax(teacher), student) * self.temperature**2

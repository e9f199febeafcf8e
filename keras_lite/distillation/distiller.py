"""The model that trains a student beside a frozen teacher."""

from __future__ import annotations

from typing import Any

import jax

from keras_lite import metrics as metric_classes
from keras_lite import tree
from keras_lite.core.arguments import in_range
from keras_lite.core.tensors import to_tensor
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Identifier, Tensor
from keras_lite.distillation.losses import DistillationLoss
from keras_lite.models import Model


@declares(Trait.DERIVED_CONFIG)
class Distiller(Model):
    """Trains `student` on the labels and on what `teacher` computes. Calling it calls the student.

    The loss is `w * student loss + (1 - w) * weighted distillation losses`, plus the student's own
    `losses`, such as regularizers. The logs have "student_loss", "distillation_loss" and
    "total_loss". Sample weights apply to the student's loss.

    Args:
        teacher: The trained model. It is frozen, and runs in inference mode.
        student: The model to train, which takes the same inputs.
        distillation_losses: A `DistillationLoss`, or a list of them.
        distillation_loss_weights: A weight for each, by default 1.
        student_loss_weight: `w`. At 0, the data needs no labels.
    """

    _untracked = Model._untracked | {"_taps"}

    def __init__(
        self,
        teacher: Model,
        student: Model,
        distillation_losses: Any,
        distillation_loss_weights: Any = None,
        student_loss_weight: float = 0.5,
        name: str = "distiller",
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        if not isinstance(teacher, Model) or not isinstance(student, Model) or teacher is student:
            raise ValueError("`teacher` and `student` are not two models; pass a Model as each.")
        is_list = isinstance(distillation_losses, list | tuple)
        terms = list(distillation_losses) if is_list else [distillation_losses]
        if not terms or not all(isinstance(term, DistillationLoss) for term in terms):
            raise ValueError(
                f"`distillation_losses` is {distillation_losses!r}; use a DistillationLoss, such "
                "as `LogitsDistillation()`, or a list of them."
            )
        weights = distillation_loss_weights
        weights = [1.0] * len(terms) if weights is None else tree.flatten(weights)
        if len(weights) != len(terms):
            raise ValueError(
                f"There are {len(weights)} `distillation_loss_weights` for {len(terms)} losses; "
                "give one each."
            )
        for term in terms:
            term.validate_model_compatibility(teacher, student)
        self.student_loss_weight = in_range("student_loss_weight", student_loss_weight, 0, 1)
        self.distillation_losses, self.distillation_loss_weights = terms, weights
        self.teacher, self.student = teacher, student
        teacher.trainable = False
        self._taps = {role: self._tap(role) for role in ("teacher", "student")}
        self.student_loss_tracker = metric_classes.Mean(name="student_loss")
        self.distillation_loss_tracker = metric_classes.Mean(name="distillation_loss")
        self.total_loss_tracker = metric_classes.Mean(name="total_loss")

    def compile(
        self, optimizer: Identifier = "adam", loss: Any = None, metrics: Any = None, **kwargs: Any
    ) -> None:
        """As `Model.compile`. `loss` is the student's, on the labels."""
        if loss is None and self.student_loss_weight:
            raise ValueError("The student has no `loss`; pass one, or set `student_loss_weight=0`.")
        if hasattr(self.student, "output_names"):
            self.output_names = self.student.output_names
        super().compile(optimizer, loss, metrics=metrics, **kwargs)

    def call(self, inputs: Any, training: bool | None = None, **kwargs: Any) -> Any:
        return self.student(inputs, training=training, **kwargs)

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        if y_pred is None:
            y_pred = self(x, training=training)
        penalty = sum(to_tensor(loss, "float").sum() for loss in self.student.losses)
        own: Tensor = 0.0
        if self._compile_loss is not None and (y is not None or self.student_loss_weight):
            own = self._compile_loss(y, y_pred, sample_weight)
        distilled = self._distilled(x, y_pred, training) if self.student_loss_weight < 1 else 0.0
        total = (
            self.student_loss_weight * own + (1 - self.student_loss_weight) * distilled + penalty
        )
        count = tree.flatten(y_pred)[0].shape[0]
        self.student_loss_tracker.update_state(own, count)
        self.distillation_loss_tracker.update_state(distilled, count)
        self.total_loss_tracker.update_state(total, count)
        return total

    def _distilled(self, x: Any, y_pred: Any, training: bool) -> Tensor:
        targets = jax.lax.stop_gradient(self._tapped("teacher", x, None, training=False))
        outputs = self._tapped("student", x, y_pred, training)
        total = 0.0
        for term, weight, *pair in zip(
            self.distillation_losses, self.distillation_loss_weights, targets, outputs
        ):
            term.validate_outputs(*pair)
            value = to_tensor(term.compute_loss(*pair), "float")
            if value.ndim:
                raise ValueError(
                    f"{type(term).__name__} gave a loss of shape {value.shape}; return one number."
                )
            total += weight * value
        return total

    def _tapped(self, role: str, x: Any, outputs: Any, training: bool) -> list[Any]:
        """What each loss compares, of the teacher or the student. `outputs` may be known."""
        model = getattr(self, role)
        names = self._layer_names(role)
        found = {}
        if (tap := self._taps.get(role)) is not None:
            # Stateless, or this second pass would move BatchNormalization's averages again.
            groups = tap.trainable_variables, tap.non_trainable_variables
            values = [[variable.value for variable in group] for group in groups]
            found.update(tap.stateless_call(*values, x, training=training)[0])
        if None in names:
            found[None] = model(x, training=training) if outputs is None else outputs
        return [found[name] for name in names]

    def _layer_names(self, role: str) -> list[str | None]:
        return [getattr(term, f"{role}_layer_name", None) for term in self.distillation_losses]

    def _tap(self, role: str) -> Model | None:
        """The model that gives those inner outputs of the teacher or the student that are named."""
        model = getattr(self, role)
        outputs = {name: model.get_layer(name).output for name in self._layer_names(role) if name}
        return Model(model.input, outputs, name=f"{model.name}_features") if outputs else None

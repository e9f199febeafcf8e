"""The stages of an update: unscale, accumulate, clip, decay, the rule, average, constrain."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeGuard

import jax
import jax.numpy as jnp

from keras_lite.core import naming, traits
from keras_lite.core.arguments import in_range, no_more, positive_int
from keras_lite.core.configurable import Configurable
from keras_lite.core.context import context
from keras_lite.core.frames import Frame, StatelessScope, paired
from keras_lite.core.logging import warn
from keras_lite.core.tensors import to_dense, to_tensor
from keras_lite.core.traits import Trait, declares
from keras_lite.core.types import Config, Tensor
from keras_lite.core.variable import Variable
from keras_lite.kernels import choice
from keras_lite.kernels.native.update import unless, update
from keras_lite.kernels.rules import Rule
from keras_lite.optimizers.schedules import LearningRateSchedule
from keras_lite.optimizers.slots import SlotOwner, filled
from keras_lite.runtime.engine import Compiled

_OPTIONS = (
    "weight_decay",
    "clipnorm",
    "global_clipnorm",
    "clipvalue",
    "use_ema",
    "ema_momentum",
    "ema_overwrite_frequency",
    "loss_scale_factor",
    "gradient_accumulation_steps",
)


def only_if(condition: Tensor, change: Callable[[], Any]) -> None:
    """Run `change`, and keep what it assigns only where `condition` holds."""
    if not isinstance(condition, jax.core.Tracer):
        if condition:
            change()
        return
    # A select fuses into the update, while a branch would copy every buffer that it carries.
    with Frame() as frame:
        change()
    old, new = [v._read() for v in frame.written], [frame.values[v] for v in frame.written]
    for variable, value in zip(frame.written, unless(~condition, old, new)):
        variable.assign(value)


def unscaled(grads: list[Tensor], variables: list[Variable], scale: Tensor | None) -> list[Tensor]:
    """`grads` without the loss scale."""
    if scale is None:
        return grads
    return [g if v.overwrite_with_gradient else g / scale for g, v in zip(grads, variables)]


@declares(Trait.ALL, family=True)
class Optimizer(Configurable, SlotOwner):
    """The base of optimizers, which change weights so that the loss falls.

    An update unscales the gradients, accumulates and clips them, decays the weights, applies the
    optimizer's own rule, updates the moving averages and applies the weights' constraints. A
    subclass writes `build`, to create its state, and `update_step`, which is its rule.

    Args:
        learning_rate: The size of a step: a number, a `LearningRateSchedule`, or a function without
            arguments.
        weight_decay: Before each update, a weight `w` loses `w * weight_decay * learning_rate`,
            apart from its gradient. `exclude_from_weight_decay` spares some weights.
        clipnorm: Scales each weight's gradient down to at most this L2 norm. Set only one of the
            three kinds of clipping. A limit of 0 or less turns it off.
        clipvalue: Clips each entry of the gradients to between `-clipvalue` and `clipvalue`.
        global_clipnorm: Scales all gradients down by one factor, so that together they have at most
            this L2 norm.
        use_ema: Whether to keep an exponential moving average of the weights, which replaces them
            at the end of `fit`.
        ema_momentum: The share of that average that each step keeps.
        ema_overwrite_frequency: Also replaces the weights by their averages once in this many
            steps.
        loss_scale_factor: A fixed factor that multiplies the loss and divides the gradients again,
            so that small ones survive in float16.
        gradient_accumulation_steps: Makes one update from the mean gradient of this many steps, at
            least 2, which acts like a batch that many times as large.
        name: The start of the paths of the optimizer's variables.

    >>> class SignDescent(keras.Optimizer):
    ...     def update_step(self, gradient, variable, learning_rate):
    ...         variable.assign_sub(learning_rate * ops.sign(gradient))
    >>> w = keras.Variable([1.0, 1.0])
    >>> SignDescent(0.25).apply([np.array([7.0, -0.1])], [w])
    >>> w.numpy().tolist()
    [0.75, 1.25]
    """

    _untracked = SlotOwner._untracked | {"_undecayed", "_undecayed_names"}
    _unwatched = frozenset({"_compiled"})
    _compiled: Compiled

    def __init__(
        self,
        learning_rate: Any,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        use_ema: bool = False,
        ema_momentum: float = 0.99,
        ema_overwrite_frequency: int | None = None,
        loss_scale_factor: float | None = None,
        gradient_accumulation_steps: int | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        if kwargs.pop("decay", None):
            warn("`decay` has no effect since Keras 3; use a learning-rate schedule instead.")
        if "lr" in kwargs:
            raise ValueError(f"{type(self).__name__} has no argument `lr`; write `learning_rate`.")
        no_more(type(self).__name__, kwargs)
        if sum(limit is not None for limit in (clipnorm, clipvalue, global_clipnorm)) > 1:
            raise ValueError("`clipnorm`, `clipvalue` and `global_clipnorm` conflict; set one.")
        if use_ema:
            in_range("ema_momentum", ema_momentum, 0, 1)
            if ema_overwrite_frequency is not None:
                positive_int("ema_overwrite_frequency", ema_overwrite_frequency)
        if (steps := gradient_accumulation_steps) is not None:
            in_range("gradient_accumulation_steps", positive_int("The accumulation", steps), 2)
        super().__init__()
        self.name = naming.checked_name(name, type(self).__name__)
        self.weight_decay, self.loss_scale_factor = weight_decay, loss_scale_factor
        self.clipnorm, self.clipvalue, self.global_clipnorm = clipnorm, clipvalue, global_clipnorm
        self.use_ema, self.ema_momentum = use_ema, ema_momentum
        self.ema_overwrite_frequency = ema_overwrite_frequency
        self.gradient_accumulation_steps = steps
        self._undecayed: frozenset[Variable] = frozenset()
        self._undecayed_names: tuple[str, ...] = ()
        self._iterations = self.add_variable((), dtype="int32", name="iteration")
        if not callable(learning_rate):
            if isinstance(learning_rate, (str, dict, type(None))):
                raise ValueError(
                    f"`learning_rate` is {learning_rate!r}; use a number, a schedule or a function."
                )
            rate = filled(float(learning_rate))
            with context.using(path=self.name):
                learning_rate = Variable(rate, (), None, False, False, name="learning_rate")
        self._learning_rate = learning_rate

    def _configure(self, arguments: dict[str, Any]) -> None:
        """A built-in's constructor, given its `locals()`. Its own arguments become attributes."""
        shared = {key: arguments[key] for key in ("learning_rate", "name", *_OPTIONS)}
        Optimizer.__init__(self, **shared, **arguments["kwargs"])
        for key in arguments.keys() - {*shared, "self", "kwargs"}:
            setattr(self, key, arguments[key])

    @property
    def iterations(self) -> Any:
        """The number of updates so far."""
        steps = self.gradient_accumulation_steps
        return self._iterations // steps if steps else self._iterations

    @property
    def learning_rate(self) -> Any:
        """The current rate: a Variable, unless it comes from a schedule or a function."""
        rate = self._learning_rate
        if isinstance(rate, LearningRateSchedule):
            return rate(self._iterations.value)
        return rate() if callable(rate) else rate

    @learning_rate.setter
    def learning_rate(self, rate: Any) -> None:
        if callable(rate):
            self._learning_rate = rate
        elif isinstance(self._learning_rate, Variable):
            self._learning_rate.assign(rate)
        else:
            raise TypeError(
                f"The learning rate of '{self.name}' follows a schedule, so it cannot be set; "
                "create the optimizer with a number as `learning_rate`."
            )

    def build(self, variables: Sequence[Variable]) -> None:
        """Create the state for `variables`. A subclass calls this first, then adds its slots."""
        if self.built:
            return
        super().build(variables)
        self._warn_of_idle_exclusions(variables)
        if self.use_ema:
            self._model_variables_moving_average = self.add_optimizer_variables(
                variables, "average"
            )
        if self.gradient_accumulation_steps:
            self._accumulated_gradients = [self._slot(v, "gradient_accumulator") for v in variables]
        self._add_slots(variables)

    def _add_slots(self, variables: Sequence[Variable]) -> None:
        """Where a built-in creates its slots, in the order of Keras's files."""

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        """Change one `variable` in place, given its `gradient` and the current `learning_rate`.

        Subclasses write it. The gradient is already clipped, and weight decay is already applied.
        """
        raise NotImplementedError(f"{type(self).__name__} has no `update_step` method; write one.")

    def _follow(
        self, rule: Rule, gradient: Tensor, rate: Tensor, variable: Variable, *slots: list[Variable]
    ) -> None:
        """`update_step` by one of the common rules. Each list of `slots` has one per variable."""
        state = [variable, *(kind[self._indices[variable]] for kind in slots)]
        values, gradient, rate = [v.value for v in state], to_tensor(gradient), to_tensor(rate)
        is_final = not self.use_ema and variable.constraint is None
        if choice.update(values, gradient, rate, is_final) == choice.NATIVE:
            for own, value in zip(state, update(rule, values, gradient, rate)):
                own.assign(value)
        else:
            new = [v.assign(x) for v, x in zip(state[1:], rule.slots(values[1:], gradient, rate))]
            variable.assign_sub(rule.change(new, gradient, rate))

    def exclude_from_weight_decay(
        self, var_list: Iterable[Variable] | None = None, var_names: Iterable[str] | None = None
    ) -> None:
        """Spare `var_list`, and variables whose name contains a match of one of `var_names`."""
        if self.built:
            raise ValueError("The optimizer is already built; exclude variables before its use.")
        names = (var_names,) if isinstance(var_names, str) else tuple(var_names or ())
        variables = frozenset([var_list] if isinstance(var_list, Variable) else var_list or ())
        if self._undecayed - variables or set(self._undecayed_names) - set(names):
            warn("`exclude_from_weight_decay` replaces the earlier exclusions; pass all at once.")
        self._undecayed, self._undecayed_names = variables, names

    def _warn_of_idle_exclusions(self, variables: Sequence[Variable]) -> None:
        for pattern in self._undecayed_names:
            found = [v for v in variables if re.search(pattern, v.path)]
            if found and not any(re.search(pattern, v.name) for v in variables):
                warn(
                    f"'{pattern}' spares nothing from weight decay, as it matches the path "
                    f"'{found[0].path}' but no variable's name; pass those weights as `var_list`."
                )

    def _use_weight_decay(self, variable: Variable) -> bool:
        is_named = any(re.search(pattern, variable.name) for pattern in self._undecayed_names)
        return not is_named and variable not in self._undecayed

    def scale_loss(self, loss: Tensor) -> Tensor:
        """`loss` times the loss scale, if any. `apply` takes it out of the gradients again."""
        return loss if self.loss_scale_factor is None else loss * self.loss_scale_factor

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Tensor, Variable]]) -> Any:
        """`apply`, for the (gradient, variable) pairs in `grads_and_vars`.

        Returns the number of calls so far.
        """
        pairs = list(grads_and_vars)
        self.apply([grad for grad, _ in pairs], [variable for _, variable in pairs])
        return self._iterations

    def apply(
        self, grads: Sequence[Tensor], trainable_variables: Sequence[Variable] | None = None
    ) -> None:
        """Take one step: update variables in place from their gradients.

        Args:
            grads: A gradient for each variable, in the same order. A variable whose gradient is
                `None` stays as it is, with a warning.
            trainable_variables: Any of the Variables that the optimizer was built for, by default
                all. An optimizer that is not built yet is built for these.
        """
        if len(grads) == 0:
            return
        grads, variables = self._matched(grads, trainable_variables)
        if "_compiled" not in vars(self):
            vars(self)["_compiled"] = Compiled(
                lambda *args: self._update(*args),
                self._expected,
                is_wanted=self._is_pure,
                optional=True,
            )
        self._compiled(grads, variables)

    def stateless_apply(
        self,
        optimizer_variables: Sequence[Tensor],
        grads: Sequence[Tensor],
        trainable_variables: Sequence[Tensor],
    ) -> tuple[list[Tensor], list[Tensor]]:
        """`apply` as a pure function of values, for use under `jax.jit`. Call `build` first.

        Args:
            optimizer_variables: A value for each of the optimizer's `variables`.
            grads: A gradient for each variable that `build` got.
            trainable_variables: The value of each of those variables.

        Returns:
            The new `trainable_variables` and the new `optimizer_variables`.
        """
        if not self.built:
            raise ValueError(
                f"'{self.name}' is not built; call `build(trainable_variables)` first."
            )
        weights, own = self._trainable_variables, self.variables
        with StatelessScope(
            paired(weights, trainable_variables, "trainable_variables")
            + paired(own, optimizer_variables, "optimizer_variables")
        ):
            self.apply(grads)
            return [v._read() for v in weights], [v._read() for v in own]

    def finalize_variable_values(self, var_list: Sequence[Variable]) -> None:
        """With `use_ema`, replace the variables in `var_list` by their moving averages.

        `fit` calls it at its end, and a loop of your own should too.
        """
        if self.use_ema and self.built and int(self._iterations):
            self._adopt_averages([v for v in var_list if v in self._indices])

    def _matched(self, grads: Sequence[Tensor], variables: Any) -> tuple[list[Any], list[Any]]:
        """Build if need be. Return the gradients that exist, as arrays, and their variables."""
        if variables is None and not self.built:
            raise ValueError(f"'{self.name}' is not built; pass `apply` the variables as well.")
        variables = self._trainable_variables if variables is None else list(variables)
        pairs = paired(variables, grads, "grads")
        for variable, grad in pairs:
            if not isinstance(variable, Variable):
                raise ValueError(
                    f"`apply` got a {type(variable).__name__} to update; pass Variables, or use "
                    "`stateless_apply` for plain values."
                )
            if self.built and variable not in self._indices:
                raise ValueError(
                    f"Optimizer '{self.name}' was not built for '{variable.path}'; call `build` "
                    "with all the variables before its first use, or create another optimizer."
                )
            if getattr(grad, "shape", variable.shape) != variable.shape:
                raise ValueError(
                    f"'{variable.path}' has shape {variable.shape} but its gradient {grad.shape}; "
                    "pass the gradients in the order of the variables."
                )
        missing = [variable.path for variable, grad in pairs if grad is None]
        if len(missing) == len(pairs):
            raise ValueError(
                "Every gradient is None; check that the loss depends on the variables."
            )
        if missing:
            warn(f"{missing} have no gradient and stay as they are; check that the loss uses them.")
        if not self.built:
            self.build(variables)
            self.built = True
        pairs = [(variable, grad) for variable, grad in pairs if grad is not None]
        return [to_dense(to_tensor(g, v._dtype)) for v, g in pairs], [v for v, _ in pairs]

    def _expected(self) -> list[Variable]:
        return [*self.variables, *self._trainable_variables]

    def _is_pure(self) -> bool:
        """Whether an update runs none of the user's code, and so may be compiled unasked."""
        rate = self._learning_rate
        parts = [self, *(v.constraint for v in self._trainable_variables if v.constraint)]
        parts += [] if isinstance(rate, Variable) else [rate]
        is_unpatched = traits.method_has(self, "update_step", Trait.PURE)
        return is_unpatched and all(traits.has(part, Trait.PURE) for part in parts)

    def _update(self, grads: list[Tensor], variables: list[Variable]) -> None:
        with context.using(autocast=None):
            grads = unscaled(grads, variables, self.loss_scale_factor)
            if self.gradient_accumulation_steps:
                self._accumulate(grads, variables, self.gradient_accumulation_steps)
            else:
                self._step(grads, variables)
            learned = [v for v in variables if not v.overwrite_with_gradient]
            if self.use_ema:
                self._average(learned)
            for variable in learned:
                if variable.constraint is not None:
                    variable.assign(variable.constraint(variable.value))
            self._iterations.assign_add(1)

    def _accumulate(self, grads: list[Tensor], variables: list[Variable], steps: int) -> None:
        is_due = (self._iterations + 1) % steps == 0
        means = []
        for grad, variable in zip(grads, variables):
            held = self._accumulated_gradients[self._indices[variable]]
            is_replaced = variable.overwrite_with_gradient
            total = jnp.maximum(grad, held.value) if is_replaced else grad + held.value
            means.append(total if is_replaced else total / steps)
            held.assign(jnp.where(is_due, 0, total))
        only_if(is_due, lambda: self._step(means, variables))

    def _step(self, grads: list[Tensor], variables: list[Variable]) -> None:
        for grad, variable in zip(grads, variables):
            if variable.overwrite_with_gradient:
                variable.assign(grad)
        grads = [g for g, v in zip(grads, variables) if not v.overwrite_with_gradient]
        variables = [v for v in variables if not v.overwrite_with_gradient]
        rate = to_tensor(self.learning_rate)
        self._begin_step()
        for grad, variable in zip(self._clip_gradients(grads), variables):
            if (decay := self._decay_of(variable)) is not None and self._use_weight_decay(variable):
                variable.assign_sub(variable.value * to_tensor(decay) * rate)
            self.update_step(grad, variable, rate)

    def _begin_step(self) -> None:
        """Update the state that all variables share."""

    def _decay_of(self, variable: Variable) -> float | None:
        return self.weight_decay

    def _clip_gradients(self, grads: list[Tensor]) -> list[Tensor]:
        if _is_limit(self.clipnorm):
            return [_shrunk(g, self.clipnorm, jnp.sqrt(_squares(g))) for g in grads]
        if _is_limit(self.global_clipnorm):
            norm = jnp.sqrt(sum(map(_squares, grads)))
            return [_shrunk(g, self.global_clipnorm, norm) for g in grads]
        if _is_limit(self.clipvalue):
            return [jnp.clip(g, -self.clipvalue, self.clipvalue) for g in grads]
        return grads

    def _average(self, variables: list[Variable]) -> None:
        momentum = jnp.where(self.iterations == 0, 0, self.ema_momentum)
        for variable in variables:
            average = self._model_variables_moving_average[self._indices[variable]]
            average.assign(momentum * average.value + (1 - momentum) * variable.value)
        if self.ema_overwrite_frequency:
            is_due = (self.iterations + 1) % self.ema_overwrite_frequency == 0
            only_if(is_due, lambda: self._adopt_averages(variables))

    def _adopt_averages(self, variables: list[Variable]) -> None:
        for variable in variables:
            average = self._model_variables_moving_average[self._indices[variable]]
            if average is not None:
                variable.assign(average)

    def _base_config(self) -> Config:
        rate = self._learning_rate
        rate = float(rate) if isinstance(rate, Variable) else rate
        return {"name": self.name, "learning_rate": rate} | {k: getattr(self, k) for k in _OPTIONS}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_compiled"}


def _is_limit(limit: float | None) -> TypeGuard[float]:
    """Whether `limit` turns clipping on. A negative one would turn the gradients round."""
    return limit is not None and limit > 0


def _squares(x: Tensor) -> Tensor:
    return jnp.sum(jnp.square(x.astype(jnp.promote_types(x.dtype, "float32"))))


def _shrunk(grad: Tensor, limit: float, norm: Tensor) -> Tensor:
    return grad * (limit / jnp.maximum(norm, limit)).astype(grad.dtype)

"""The scikit-learn estimators. Pickles name this module, so it must keep its name."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn import base
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from keras_lite.callbacks import History
from keras_lite.models import Model, clone_model


class _Estimator(base.BaseEstimator):
    model_: Model
    history_: History
    # From this, scikit-learn makes `set_fit_request`.
    __metadata_request__fit = dict.fromkeys(list(inspect.signature(Model.fit).parameters)[3:])

    def __init__(
        self,
        model: Model | Callable[..., Model],
        warm_start: bool = False,
        model_kwargs: dict[str, Any] | None = None,
        fit_kwargs: dict[str, Any] | None = None,
    ) -> None:
        self.model, self.warm_start = model, warm_start
        self.model_kwargs, self.fit_kwargs = model_kwargs, fit_kwargs

    def fit(self, X: Any, y: Any, **kwargs: Any) -> Self:
        """Train `model_` and keep its `history_`. `kwargs` go to `Model.fit`, over `fit_kwargs`."""
        resumed = self.warm_start and self.__sklearn_is_fitted__()
        draft = copy.copy(self)  # so that a fit that fails leaves the estimator as it was
        X, y = draft._prepare(X, y, reset=not resumed)
        if not resumed:
            draft.model_ = draft._new_model(X, y)
        draft._check_outputs(getattr(draft.model_, "output_shape", None))
        draft.history_ = draft.model_.fit(X, y, **{**(self.fit_kwargs or {}), **kwargs})
        self.__dict__ = draft.__dict__
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The model's outputs; a single column is flattened."""
        outputs = self._outputs(X)
        return outputs[:, 0] if outputs.shape[1:] == (1,) else outputs

    @property
    def epoch_(self) -> int:
        """The number of epochs that the last `fit` ran."""
        return len(self.history_.epoch) if hasattr(self, "history_") else 0

    def _prepare(self, X: Any, y: Any, reset: bool) -> tuple[np.ndarray, np.ndarray | None]:
        """`X` and `y` as the model gets them."""
        if y is None:  # refused here unless the estimator is a transformer
            return validate_data(self, X, None, reset=reset, allow_nd=True), None
        X, y = validate_data(
            self, X, y, reset=reset, allow_nd=True, multi_output=True, y_numeric=True
        )
        return X, y[:, None] if y.ndim == 1 else y

    def _new_model(self, X: np.ndarray, y: np.ndarray | None) -> Model:
        if isinstance(self.model, Model):
            if self.model_kwargs:
                raise ValueError(
                    "`model_kwargs` cannot change a finished model; pass as `model` a function "
                    "`(X, y, **model_kwargs)` that makes one."
                )
            return self.model if self.warm_start else clone_model(self.model)
        model = self.model
        if callable(model):
            model = model(X=X, y=y, **(self.model_kwargs or {}))
        if not isinstance(model, Model):
            raise TypeError(
                f"`model` gave {model!r}; pass a compiled model, or a function that returns one."
            )
        return model

    def _check_outputs(self, shape: Any) -> None:
        """Refuse a model whose output shape, if known, does not suit the estimator."""
        if isinstance(shape, (list, dict)):
            raise ValueError("An estimator has one output; join the model's with `Concatenate`.")

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        outputs = self.model_.predict(validate_data(self, X, reset=False, allow_nd=True), verbose=0)
        self._check_outputs(getattr(outputs, "shape", []))
        return outputs

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = tags.input_tags.three_d_array = True
        tags.target_tags.multi_output = not isinstance(self, base.ClassifierMixin)
        return tags


class SKLearnClassifier(base.ClassifierMixin, _Estimator):
    """A scikit-learn classifier around a model with one output unit per class.

    Labels of any type reach the model one-hot, in the order of `classes_`. After `fit`, the trained
    model is `model_`.

    Args:
        model: A compiled model, or a function `(X, y, **model_kwargs)` that returns one.
        warm_start: Whether `fit` goes on from the weights there are. Without it, each `fit` begins
            with new weights, in a copy of the model.
        model_kwargs: Further arguments for a `model` that is a function.
        fit_kwargs: Arguments for `Model.fit`, such as `epochs`.
    """

    def predict(self, X: Any) -> np.ndarray:
        """The label with the highest score, for each row."""
        best = self._outputs(X).argmax(-1)
        return self.classes_[best]

    def decision_function(self, X: Any) -> np.ndarray:
        """The model's outputs: a column per class, also when there are only two."""
        return self._outputs(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The outputs scaled to sum to 1, or their softmax if the loss has `from_logits`."""
        scores = self._outputs(X).astype("float64")
        if getattr(self.model_.loss, "from_logits", False):
            return softmax(scores, axis=-1)
        if (scores < 0).any():
            raise ValueError(
                "The model's outputs are not probabilities; end it with a softmax, or compile it "
                "with `CategoricalCrossentropy(from_logits=True)`."
            )
        return scores / scores.sum(-1, keepdims=True)

    def _prepare(self, X: Any, y: Any, reset: bool) -> tuple[np.ndarray, np.ndarray]:
        X, y = validate_data(self, X, y, reset=reset, allow_nd=True)
        check_classification_targets(y)
        if reset:
            self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError("`y` holds only one class; a classifier needs rows of two or more.")
        if len(unknown := np.setdiff1d(y, self.classes_)):
            raise ValueError(
                f"`y` has the new labels {unknown.tolist()}; turn `warm_start` off to train a "
                "model that has room for them."
            )
        return X, (y[:, None] == self.classes_).astype("float64")

    def _check_outputs(self, shape: Any) -> None:
        super()._check_outputs(shape)
        if shape is not None and shape[1:] != (count := len(self.classes_),):
            raise ValueError(
                f"The model's output has shape {shape}, but `y` has {count} classes and comes "
                f"one-hot; end the model with `Dense({count})` and use a categorical loss."
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # the score depends on the user's model
        return tags


class SKLearnRegressor(base.RegressorMixin, _Estimator):
    """A scikit-learn regressor around a model, which gets `y` with a column per target.

    Args:
        model, warm_start, model_kwargs, fit_kwargs: As in `SKLearnClassifier`.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags


class SKLearnTransformer(base.ClassNamePrefixFeaturesOutMixin, base.TransformerMixin, _Estimator):
    """A scikit-learn transformer whose features are the outputs of a model.

    The model gets `y` with a column per target.

    Args:
        model, warm_start, model_kwargs, fit_kwargs: As in `SKLearnClassifier`.
    """

    def fit(self, X: Any, y: Any = None, **kwargs: Any) -> Self:
        """Train `model_`. Without `y`, the model brings its own loss, through `add_loss`."""
        return super().fit(X, y, **kwargs)

    def transform(self, X: Any) -> np.ndarray:
        """The model's outputs."""
        return self._outputs(X)

    @property
    def _n_features_out(self) -> int:
        return self.model_.predict(np.zeros((1, self.n_features_in_)), verbose=0).shape[1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

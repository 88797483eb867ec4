"""oddsmith as a scikit-learn classifier."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from oddsmith import api
from oddsmith.arrays import Array
from oddsmith.data.frame import Frame
from oddsmith.fitted import from_text
from oddsmith.inference.predict import score_frame
from oddsmith.loading.opening import as_frame
from oddsmith.model import record_of
from oddsmith.models.kind import Ability
from oddsmith.saving import file

_OUTCOME = "(outcome)"


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Logistic regression for pipelines and searches. The fitted model is `fit_`.

    Args:
        terms: A formula's right side, over the columns of a data frame, which may hold text. By
            default X is numeric and every column is used.
        method: "ml" or "firth".
        criterion: If given, terms are selected stepwise by it.
    """

    def __init__(
        self, terms: str | None = None, method: str = "ml", criterion: str | None = None
    ) -> None:
        self.terms = terms
        self.method = method
        self.criterion = criterion

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """The model goes as it would be saved, and so without its rows."""
        state = dict(super().__getstate__())
        return state | ({"fit_": file.dumps(record_of(self.fit_))} if "fit_" in state else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        model = {"fit_": from_text(state["fit_"])} if "fit_" in state else {}
        super().__setstate__(state | model)

    def fit(self, X: Any, y: Any) -> Classifier:
        X, y = validate_data(self, X, y, skip_check_array=self.terms is not None)
        y = column_or_1d(y)
        check_classification_targets(y)
        if type_of_target(y) != "binary":
            raise ValueError("Only binary classification is supported.")
        self.classes_, events = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("Fitting needs two classes, but y holds one class.")
        frame = self._frame(X)
        formula = f"`{_OUTCOME}` ~ {self.terms or ' + '.join(frame.names)}"
        frame = frame.with_column(_OUTCOME, events)
        if self.criterion is None:
            self.fit_ = api.fit(formula, frame, method=self.method)
        else:
            self.fit_ = api.stepwise(formula, frame, method=self.method, criterion=self.criterion)
        return self

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, skip_check_array=self.terms is not None)
        model = record_of(self.fit_)
        model.requires(Ability.RISKS, "A classifier's prediction")
        scores = score_frame(model, self._frame(X), ranges=False)
        if scores.failures:
            raise ValueError(scores.notices().messages()[0])
        log_odds = model.kind.risk_score(scores.linear)
        return np.asarray(special.expit(np.column_stack([-log_odds, log_odds])))

    def predict(self, X: Any) -> Array:
        risks = self.predict_proba(X)[:, 1]
        return np.asarray(self.classes_[(risks >= 0.5).astype(int)])

    def _frame(self, X: Any) -> Frame:
        return as_frame(
            {f"x{j}": column for j, column in enumerate(X.T)} if isinstance(X, np.ndarray) else X
        )

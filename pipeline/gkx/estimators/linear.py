"""Subset selection and componentwise boosting, with the solvers of the panel's models."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self, get_args

import numpy as np
import polars as pl
from sklearn.model_selection import check_cv
from sklearn.utils.validation import check_is_fitted

from gkx.estimators.base import Rows, Tuning, require_count, require_option
from gkx.models import paths
from gkx.models.settings import MAX_STEPS, Criterion

# The moments take memory in the square of this: 0.8 GB a copy.
MAX_FEATURES = 10_000
BLOCK_CELLS = 1 << 22


class _OnAPath(Tuning):
    """Attributes
    ----------
    coef_, intercept_ : of the chosen fit, on the features as they were given
    """

    criterion: Criterion
    cv: Any

    def predict(self, X: Any) -> np.ndarray:
        return self._new(X) @ self.coef_ + self.intercept_

    def _fit(
        self, find: paths.Finder, measure: str, fixed: int | None, data: tuple[Any, ...]
    ) -> paths.Path:
        X, y, X_val, y_val, groups = data
        require_option("criterion", self.criterion, get_args(Criterion))
        X, y = self._rows(X, y)
        held_out = self._held_out(X_val, y_val, self.criterion == "validation")
        if X.shape[1] > MAX_FEATURES:
            raise ValueError(f"X has {X.shape[1]:,} features, and the limit is {MAX_FEATURES:,}.")
        centre = X.mean(axis=0), y.mean()
        gram_of: Callable[[Rows], np.ndarray] = partial(_gram, centre)
        gram = gram_of((X, y))
        path = find(gram, len(y))
        name = paths.MEASURES.get(self.criterion, self.criterion)
        if held_out:
            values = path.errors(gram_of(held_out))
        elif fixed is not None:
            name, values = "training_error", path.errors(gram)
        elif self.criterion == "cv":
            folds = (
                (gram_of((X[a], y[a])), len(a), gram_of((X[b], y[b])), len(b))
                for a, b in check_cv(self.cv).split(X, y, groups)
            )
            values = paths.cross_validated(find, folds, len(path.intercepts))
        else:
            values = paths.in_sample(self.criterion, path, gram, len(y))
        if fixed is not None and fixed >= len(values):
            raise ValueError(
                f"{measure}={fixed}, but only {len(values) - 1} features are linearly independent "
                f"(n_samples={len(y)}, n_features={X.shape[1]})."
            )
        self._chosen = paths.chosen(self.criterion, values) if fixed is None else fixed
        self.curve_ = pl.DataFrame({measure: np.arange(len(values)), name: values})
        self.coef_ = path.spread(self._chosen, X.shape[1])
        self.intercept_ = float(centre[1] + path.intercepts[self._chosen] - centre[0] @ self.coef_)
        return path


class SubsetSelection(_OnAPath):
    """Least squares on a subset of the features.

    Parameters
    ----------
    method : "best", "forward", "backward" or "stepwise"
    criterion : "cv", "validation", "aic", "aicc", "bic" or "adjusted_r2", which chooses the size
    size : keep this many features; `curve_` then has the training or the validation error
    max_size : the largest subset to look for; by default `size`, or else every feature
    screen : search only among this many features, as forward selection picks them
    cv : a number of unshuffled folds, or any scikit-learn splitter

    Attributes
    ----------
    size_, selected_ : how many features were kept, and their names
    subsets_ : the names in the subset of each size from 0, in the order of their first entry
    """

    def __init__(
        self,
        method: str = "forward",
        *,
        criterion: Criterion = "cv",
        size: int | None = None,
        max_size: int | None = None,
        screen: int | None = None,
        cv: Any = 5,
    ) -> None:
        self.method, self.criterion, self.cv = method, criterion, cv
        self.size, self.max_size, self.screen = size, max_size, screen

    def fit(
        self, X: Any, y: Any, *, X_val: Any = None, y_val: Any = None, groups: Any = None
    ) -> Self:
        """`X_val` and `y_val` are for criterion="validation", and `groups` for the splitter."""
        require_option("method", self.method, tuple(paths.SEARCHES))
        require_count("size", self.size)
        require_count("max_size", self.max_size, self.size or 1)
        require_count("screen", self.screen, self.size or 1)
        find = partial(paths.subsets, self.method, self.max_size or self.size, self.screen)
        path = self._fit(find, "size", self.size, (X, y, X_val, y_val, groups))
        names = np.array(self._names(), dtype=object)[path.features]
        self.subsets_ = [names[row != 0].tolist() for row in path.coefficients]
        self.size_, self.selected_ = self._chosen, self.subsets_[self._chosen]
        return self

    def get_support(self) -> np.ndarray:
        """Which features were kept, as booleans."""
        check_is_fitted(self)
        return self.coef_ != 0


class ComponentwiseBoosting(_OnAPath):
    """L2 boosting whose learner is least squares on one feature (Bühlmann and Yu, 2003).

    Parameters
    ----------
    steps : the most that are taken
    criterion, cv : as for `SubsetSelection`; they choose the number of steps

    Attributes
    ----------
    steps_ : the number chosen
    """

    def __init__(
        self,
        *,
        steps: int = 1000,
        learning_rate: float = 0.1,
        criterion: Criterion = "cv",
        cv: Any = 5,
    ) -> None:
        self.steps, self.learning_rate = steps, learning_rate
        self.criterion, self.cv = criterion, cv

    def fit(
        self, X: Any, y: Any, *, X_val: Any = None, y_val: Any = None, groups: Any = None
    ) -> Self:
        """As `SubsetSelection.fit`."""
        require_count("steps", self.steps or 0)
        if self.steps > MAX_STEPS or not 0 < self.learning_rate <= 1:
            raise ValueError(f"steps must be at most {MAX_STEPS:,}, and learning_rate in (0, 1].")
        find = partial(paths.boosting, self.steps, self.learning_rate)
        self._fit(find, "steps", None, (X, y, X_val, y_val, groups))
        self.steps_ = self._chosen
        return self


def _gram(centre: tuple[np.ndarray, float], rows: Rows) -> np.ndarray:
    """`MonthlyMoments.gram` of the values less a centre, which keeps a large level from taking
    the digits of a small spread."""
    X, y = rows
    total, step = np.zeros((X.shape[1] + 2,) * 2), max(1024, BLOCK_CELLS // X.shape[1])
    for first in range(0, len(y), step):
        x, target = X[first : first + step], y[first : first + step]
        block = np.column_stack([x - centre[0], np.ones(len(target)), target - centre[1]])
        total += block.T @ block
    return total / len(y)

"""What the estimators share: their input, and the curve on which they choose a size."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Rows = tuple[np.ndarray, np.ndarray]


class Tuning(RegressorMixin, BaseEstimator):
    """A regressor that chooses one setting.

    Attributes
    ----------
    curve_ : a Polars frame of the setting's values, and the criterion at each
    """

    curve_: pl.DataFrame
    _chosen: int

    def plot_curve(self) -> "Figure":
        """The criterion against the setting, with the chosen value marked."""
        from gkx.report.figures.tuning import curves

        check_is_fitted(self)
        return curves({type(self).__name__: (self.curve_, self._chosen)})

    def _rows(self, X: Any, y: Any, reset: bool = True) -> Rows:
        if hasattr(X, "columns"):
            text = [
                n for n in X.columns if any(isinstance(v, str) for v in np.asarray(X[n][:100]).flat)
            ]
            if text:
                raise ValueError(
                    f"X has text in {', '.join(map(str, text))}. Drop these columns, or make "
                    "dummies of them with pandas' get_dummies or Polars' to_dummies."
                )
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, reset=reset)
        return X, y.astype(np.float64)

    def _held_out(self, X_val: Any, y_val: Any, wanted: bool) -> Rows | None:
        if not wanted and (X_val is not None or y_val is not None):
            raise ValueError('X_val and y_val are used only with criterion="validation".')
        if wanted and (X_val is None or y_val is None):
            raise ValueError("Validation needs both: fit(X, y, X_val=..., y_val=...).")
        return self._rows(X_val, y_val, reset=False) if wanted else None

    def _new(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)

    def _names(self) -> list[str]:
        numbered = (f"x{n}" for n in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", numbered))


def require_option(name: str, value: object, options: tuple[str, ...]) -> None:
    if value not in options:
        raise ValueError(f"{name} must be one of {', '.join(options)}, not {value!r}.")


def require_count(name: str, value: object, least: int = 1) -> None:
    """None passes."""
    if value is not None and not (isinstance(value, int | np.integer) and value >= least):
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")

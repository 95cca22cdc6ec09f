"""What scikit-learn's trees leave to the user: choosing α, and the out-of-bag error by trees."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from sklearn.model_selection import check_cv
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from gkx.estimators.base import Rows, Tuning, require_count, require_option
from gkx.models import out_of_bag
from gkx.models.pruning import Pruning

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A gain below this share of the target's variance is rounding error.
ROUNDING = 1e-12


class PrunedTree(Tuning):
    """scikit-learn's regression tree, with its cost-complexity α chosen. One tree per fold gives
    the error of every α, where a grid search would grow one per fold and α.

    Parameters
    ----------
    criterion : "cv" or "validation"
    leaves : keep the largest subtree with at most this many, whatever the criterion says
    min_leaf, depth : where the tree stops before it is pruned
    cv : a number of unshuffled folds, or any scikit-learn splitter

    Attributes
    ----------
    estimator_ : the pruned `DecisionTreeRegressor`
    leaves_, alpha_ : its leaves, and the least α that gives it, in units of mean squared error
    """

    def __init__(
        self,
        *,
        criterion: str = "cv",
        leaves: int | None = None,
        min_leaf: int = 5,
        depth: int | None = None,
        cv: Any = 5,
        random_state: Any = 0,
    ) -> None:
        self.criterion, self.leaves, self.cv = criterion, leaves, cv
        self.min_leaf, self.depth, self.random_state = min_leaf, depth, random_state

    def fit(
        self, X: Any, y: Any, *, X_val: Any = None, y_val: Any = None, groups: Any = None
    ) -> Self:
        """`X_val` and `y_val` are for criterion="validation", and `groups` for the splitter."""
        require_option("criterion", self.criterion, ("cv", "validation"))
        require_count("leaves", self.leaves)
        X, y = self._rows(X, y)
        held_out = self._held_out(X_val, y_val, self.criterion == "validation")
        whole = self._grown(X, y)
        pruning = _pruning(whole)
        values, leaves = pruning.candidates()
        if held_out:
            errors = _errors(whole, held_out, values) / len(held_out[1])
        else:
            folds = list(check_cv(self.cv).split(X, y, groups))
            errors = sum(_errors(self._grown(X[a], y[a]), (X[b], y[b]), values) for a, b in folds)
            errors /= sum(len(scored) for _, scored in folds)
        best = errors.argmin() if self.leaves is None else (leaves <= self.leaves).sum() - 1
        # scikit-learn refuses an infinite α, and at 0 it keeps splits that gain nothing.
        positive = pruning.alphas[pruning.alphas > 0]
        alpha = (
            np.clip(values[best], positive.min() / 2, 2 * positive.max()) if positive.size else 1
        )
        self.estimator_ = self._grown(X, y, alpha)
        self.leaves_ = self._chosen = int(leaves[best])
        self.alpha_ = pruning.least_alpha(values[best])
        self.curve_ = pl.DataFrame({"leaves": leaves, f"{self.criterion}_error": errors})
        return self

    def predict(self, X: Any) -> np.ndarray:
        X = self._new(X)
        return self.estimator_.predict(X)

    def nodes(self) -> pl.DataFrame:
        """As `Study.tree`."""
        check_is_fitted(self)
        tree, names = self.estimator_.tree_, self._names()
        frame = pl.DataFrame(
            {
                "feature": [names[max(feature, 0)] for feature in tree.feature],
                "threshold": tree.threshold,
                "left": tree.children_left,
                "right": tree.children_right,
                "value": tree.value.ravel(),
                "share": tree.n_node_samples / tree.n_node_samples[0],
            }
        )
        splits = pl.when(pl.col("left") >= 0).then(pl.col("feature", "threshold", "left", "right"))
        return frame.with_columns(splits).with_row_index("node")

    def plot_tree(self) -> "Figure":
        from gkx.report.figures.tree import drawing

        return drawing(self.nodes())

    def _grown(self, X: np.ndarray, y: np.ndarray, alpha: float = 0.0) -> DecisionTreeRegressor:
        return DecisionTreeRegressor(
            max_depth=self.depth,
            min_samples_leaf=self.min_leaf,
            ccp_alpha=alpha,
            random_state=self.random_state,
        ).fit(X, y)


def _pruning(estimator: DecisionTreeRegressor) -> Pruning:
    tree = estimator.tree_
    children = np.column_stack([tree.children_left, tree.children_right])
    means, shares = tree.value.ravel(), tree.n_node_samples / tree.n_node_samples[0]
    gains = (shares[children] * (means[children] - means[:, None]) ** 2).sum(axis=1)
    return Pruning(children, means, gains * (gains > ROUNDING * tree.impurity[0]))


def _errors(estimator: DecisionTreeRegressor, rows: Rows, values: np.ndarray) -> np.ndarray:
    X, y = rows
    return _pruning(estimator).squared_errors(values, estimator.apply(X), y, np.ones(len(y)))


def out_of_bag_errors(ensemble: Any, X: Any, y: Any) -> pl.DataFrame:
    """`trees` and the mean squared `out_of_bag_error` with so many, for a `RandomForestRegressor`
    or a `BaggingRegressor` and the rows that it was fitted on, in their order."""
    check_is_fitted(ensemble)
    X, y = check_array(X, ensure_all_finite="allow-nan"), np.ravel(y).astype(float)
    trees, drawn = ensemble.estimators_, ensemble.estimators_samples_
    # A bootstrap has as many rows as the data, unless `max_samples` says otherwise.
    whole = ensemble.max_samples in (None, 1.0)
    if len(X) != len(y) or max(map(np.max, drawn)) >= len(y) or (whole and len(drawn[0]) != len(y)):
        raise ValueError("X and y must be the rows that the ensemble was fitted on.")
    columns = getattr(ensemble, "estimators_features_", [slice(None)] * len(trees))
    each = (
        (tree.predict(X[:, own]), np.bincount(rows, minlength=len(y)) == 0)
        for tree, rows, own in zip(trees, drawn, columns, strict=True)
    )
    errors = out_of_bag.errors(each, y, np.ones(len(y)))
    if np.isnan(errors[-1]):
        raise ValueError("No tree has left a row out. Fit the ensemble with bootstrap=True.")
    return pl.DataFrame({"trees": np.arange(1, len(trees) + 1), "out_of_bag_error": errors})

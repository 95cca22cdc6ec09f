"""Linear fits of growing size, found from second moments alone, and the criteria that pick one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from gkx.models import best_subset, stepwise
from gkx.models.settings import Criterion
from gkx.models.standardised import Standardised

# What each criterion is called as a column of results.
MEASURES = {"validation": "validation_error", "cv": "cv_error"}
SEARCHES = {
    "best": best_subset.search,
    "forward": stepwise.forward,
    "backward": stepwise.backward,
    "stepwise": stepwise.hybrid,
}


@dataclass(frozen=True, eq=False)
class Path:
    """M fits on the unscaled features, of which the first is the mean.

    Attributes
    ----------
    features : (U,), those that any fit uses, in the order of their first use
    coefficients : (M, U)
    intercepts : (M,)
    freedom : gives the (M,) degrees of freedom, without the intercept's
    """

    features: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray
    freedom: Callable[[], np.ndarray]

    @classmethod
    def of(
        cls,
        problem: Standardised,
        used: list[int],
        slopes: np.ndarray,
        freedom: Callable[[], np.ndarray],
    ) -> "Path":
        coefficients = slopes / problem.scales[used]
        intercepts = problem.target_mean - coefficients @ problem.means[used]
        return cls(problem.features[used], coefficients, intercepts, freedom)

    def errors(self, gram: np.ndarray) -> np.ndarray:
        """Each fit's mean squared error on the rows of a gram."""
        kept = np.append(self.features, [-2, -1])
        ones = np.ones(len(self.intercepts))
        residual = np.column_stack([-self.coefficients, -self.intercepts, ones])
        errors = np.einsum("mi,mi->m", residual @ gram[np.ix_(kept, kept)], residual)
        # Below this an exact fit's error is rounding, which must not pay for a further feature.
        return np.maximum(errors, max(1e-13 * errors[0], np.finfo(float).tiny))

    def spread(self, index: int, features: int) -> np.ndarray:
        """One fit's coefficients on all features."""
        coefficients = np.zeros(features)
        coefficients[self.features] = self.coefficients[index]
        return coefficients


# From a gram (see `MonthlyMoments.gram`) and the number of its rows.
Finder = Callable[[np.ndarray, int], Path]


def subsets(method: str, most: int | None, screen: int | None, gram: np.ndarray, rows: int) -> Path:
    """Least squares on a subset of each size up to `most`. With `screen`, the candidates are the
    first so many that forward selection picks."""
    problem = Standardised(gram)
    correlation, covariance = problem.correlation, problem.covariance
    if method == "backward" and len(covariance) >= rows:
        raise ValueError(
            f"backward selection starts from least squares on all {len(covariance):,} features, "
            f"which has no unique solution on {rows:,} rows (n_samples={rows}). Use forward or "
            "stepwise selection"
        )
    pool = np.arange(len(covariance))
    if screen and screen < len(pool):
        pool = np.sort(stepwise.forward(correlation, covariance, screen)[-1])
        correlation, covariance = correlation[np.ix_(pool, pool)], covariance[pool]
    found = SEARCHES[method](correlation, covariance, min(most or len(pool), rows - 1))
    places = {f: n for n, f in enumerate(dict.fromkeys(f for subset in found for f in subset))}
    slopes = np.zeros((len(found), len(places)))
    used = np.array(list(places), dtype=int)
    fitted = stepwise.Fitted(correlation[np.ix_(used, used)], covariance[used], len(found))
    for row, subset in zip(slopes, found, strict=True):
        fitted.become(places[feature] for feature in subset)
        row[fitted.chosen] = fitted.slopes[: len(fitted.chosen)]
    return Path.of(problem, pool[used].tolist(), slopes, lambda: np.arange(len(found)))


def boosting(steps: int, rate: float, gram: np.ndarray, rows: int) -> Path:
    """Componentwise L2 boosting: each step adds `rate` times the least-squares fit of the residual
    on the one feature that fits it best. The degrees of freedom are the trace of the hat matrix."""
    problem = Standardised(gram)
    correlation, left = problem.correlation, problem.covariance.copy()
    steps *= bool(left.size)
    picked, added = np.empty(steps, dtype=int), np.empty(steps)
    for step in range(steps):
        picked[step] = feature = np.abs(left).argmax()
        added[step] = rate * left[feature]
        left -= added[step] * correlation[feature]
    places = {feature: n for n, feature in enumerate(dict.fromkeys(picked.tolist()))}
    used, order = list(places), [places[feature] for feature in picked]
    slopes = np.zeros((steps + 1, len(used)))
    slopes[np.arange(1, steps + 1), order] = added

    def freedom() -> np.ndarray:
        # The hat matrix has the trace of the matrix that gives the slopes for each used feature as
        # the target.
        inner, response = correlation[np.ix_(used, used)], np.zeros((len(used), len(used)))
        traces = [0.0]
        for place in order:
            response[place] += rate * (inner[place] - inner[place] @ response)
            traces.append(response.trace())
        return np.array(traces)

    return Path.of(problem, used, slopes.cumsum(axis=0), freedom)


def cross_validated(
    find: Finder, folds: Iterable[tuple[np.ndarray, int, np.ndarray, int]], length: int
) -> np.ndarray:
    """The pooled held-out error at each of `length` sizes. The whole search is repeated in each
    fold, which is given as the gram and the rows to fit, then those to score."""
    total, count = np.zeros(length), 0
    for gram, rows, held_out, held_rows in folds:
        try:
            errors = find(gram, rows).errors(held_out)
        except ValueError as error:
            raise ValueError(f"in a fold of the cross-validation, {error}") from error
        total += held_rows * errors[np.minimum(np.arange(length), len(errors) - 1)]
        count += held_rows
    return total / count


def in_sample(criterion: Criterion, path: Path, gram: np.ndarray, rows: int) -> np.ndarray:
    """With the mean squared error e, n rows and k degrees of freedom, the intercept's among them:

    aic: n·ln(e) + 2k            aicc: n·ln(e) + 2n(k + 1)/(n − k − 2)
    bic: n·ln(e) + k·ln(n)       adjusted_r2: 1 − e/e₀ · (n − 1)/(n − k)

    A fit that leaves fewer than three degrees of freedom gets NaN. With about as many features as
    rows, e falls faster than any of these charges for it, and their choice may be refused.
    """
    errors, k = path.errors(gram), 1.0 + path.freedom()
    k[rows - k < 3] = np.nan
    if criterion == "adjusted_r2":
        values = 1 - errors / errors[0] * (rows - 1) / (rows - k)
    else:
        charge = {
            "aic": 2 * k,
            "aicc": 2 * rows * (k + 1) / (rows - k - 2),
            "bic": k * np.log(rows),
        }
        values = rows * np.log(errors) + charge[criterion]
    if len(gram) - 2 > 0.75 * rows and (spent := k[chosen(criterion, values)]) > rows / 2:
        raise ValueError(
            f"{criterion} would spend {spent:.0f} degrees of freedom on {rows:,} rows: it breaks "
            "down where a search can come near to fitting every row. Use cv or validation"
        )
    return values


def chosen(criterion: Criterion, values: np.ndarray) -> int:
    """The smallest of the best sizes."""
    signed = -values if criterion == "adjusted_r2" else values
    return int(np.nan_to_num(signed, nan=np.inf).argmin())

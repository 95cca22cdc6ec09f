"""Subset selection and componentwise boosting against searches that refit on the dense rows."""

from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from gkx.models import best_subset, stepwise
from support import CONTEXT, dense, problem, standardised, train


def table(seed, rows=60, columns=10, singular=False):
    """Correlated features, and a target with any signal from none to strong."""
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(rows, columns))
    x += x @ generator.normal(size=(columns, columns)) * generator.choice([0, 0.3, 3])
    if singular:
        x[:, 3], x[:, -1] = x[:, 1], x[:, 0] - 2 * x[:, 2]
    slopes = generator.normal(size=columns) * generator.choice([0, 0.1, 1])
    y = x @ (slopes * (generator.random(columns) < 0.5)) + generator.normal(size=rows)
    return standardised(x, x)[0], y - y.mean()


def moments(x, y):
    return x.T @ x / len(y), x.T @ y / len(y)


def fitted(x, y, subset, new=None):
    """Least squares with an intercept, on `new` rows or the same."""
    x, new = (
        sm.add_constant(m[:, list(subset)], has_constant="add")
        if len(subset)
        else np.ones((len(m), 1))
        for m in (x, x if new is None else new)
    )
    return new @ np.linalg.lstsq(x, y)[0]


def error(x, y, subset):
    return np.mean((y - fitted(x, y, subset)) ** 2)


def literal_forward(x, y, most):
    subsets = [[]]
    for _ in range(most):
        larger = [[*subsets[-1], j] for j in range(x.shape[1]) if j not in subsets[-1]]
        subsets.append(min(larger, key=lambda subset: error(x, y, subset)))
    return subsets


def without_worst(x, y, subset):
    return min(([j for j in subset if j != k] for k in subset), key=lambda s: error(x, y, s))


def every_error(x, y, size):
    subsets = np.array([*combinations(range(x.shape[1]), size)])
    correlation, covariance = moments(x, y)
    inverses = np.linalg.pinv(correlation[subsets[:, :, None], subsets[:, None]], 1e-10, True)
    return y.var() - np.einsum("si,sij,sj->s", covariance[subsets], inverses, covariance[subsets])


@pytest.mark.parametrize("singular", [False, True])
def test_branch_and_bound_equals_exhaustive_search(singular):
    beaten = 0
    for seed, columns in enumerate([5, 7, 9, 10, 11] * 6 + [15]):
        x, y = table(seed, columns=columns, singular=singular)
        found, greedy = (f(*moments(x, y), columns) for f in (best_subset.search, stepwise.hybrid))
        assert [len(subset) for subset in found] == [*range(columns + 1 - 2 * singular)]
        for subset, start in zip(found[1:], greedy[1:], strict=True):
            least = every_error(x, y, len(subset)).min()
            assert error(x, y, subset) == pytest.approx(least, rel=1e-7)
            beaten += error(x, y, start) > 1.0001 * least
    assert beaten > 5


@pytest.mark.parametrize("seed", range(4))
def test_small_subsets_of_many_candidates(seed):
    x, y = table(seed, rows=40, columns=45)
    found = best_subset.search(*moments(x, y), 3)
    assert_allclose(
        [error(x, y, s) for s in found[1:]], [every_error(x, y, k).min() for k in (1, 2, 3)]
    )


def test_a_search_that_cannot_finish_says_so(monkeypatch):
    with pytest.raises(ValueError, match="cannot finish on 61 candidates: it takes at most 60"):
        best_subset.search(*moments(*table(0, 100, 61)), 5)
    monkeypatch.setattr(best_subset, "MAX_WORK", 1e4)
    with pytest.raises(ValueError, match=r"cannot finish on 30 candidates.*screen=30"):
        best_subset.search(*moments(*table(0, 100, 30)), 30)


@pytest.mark.parametrize("seed", range(6))
def test_greedy_searches(seed):
    x, y = table(seed)
    assert stepwise.forward(*moments(x, y), 10) == literal_forward(x, y, 10)
    dropping = [list(range(10))]
    while dropping[0]:
        dropping.insert(0, without_worst(x, y, dropping[0]))
    assert stepwise.backward(*moments(x, y), 10) == dropping
    assert stepwise.backward(*moments(x, y), 4) == dropping[:5]


def test_the_hybrid_drops_what_later_features_make_useless():
    generator = np.random.default_rng(0)
    a, b, noise, other, shock = generator.normal(size=(5, 500))
    x = standardised(*[np.column_stack([a + b + 0.5 * noise, a, b, other])] * 2)[0]
    y = a + b + 0.1 * shock
    assert 0 in stepwise.forward(*moments(x, y), 4)[2]
    assert sorted(stepwise.hybrid(*moments(x, y), 4)[2]) == [1, 2]


@pytest.mark.parametrize("seed", range(8))
def test_no_single_step_improves_on_the_hybrid(seed):
    x, y = table(seed, rows=30, columns=12)
    found = stepwise.hybrid(*moments(x, y), 12)
    assert [len(set(subset)) for subset in found] == [*range(13)]
    for smaller, larger in pairwise(found):
        assert error(x, y, smaller) <= error(x, y, without_worst(x, y, larger)) * (1 + 1e-8)
        added = (error(x, y, [*smaller, j]) for j in range(12) if j not in smaller)
        assert error(x, y, larger) <= min(added) * (1 + 1e-8)


def test_forward_takes_more_features_than_rows_and_backward_says_why_it_cannot():
    training, validation = problem()
    few = training.take(training.evenly_spaced(12))
    tuned = train("forward", [few, validation])
    x, y = dense(few.design), few.target
    path = literal_forward(x[:, np.ptp(x, axis=0) > 0], y, 8)
    new = dense(validation.design)[:, np.ptp(x, axis=0) > 0]
    x = x[:, np.ptp(x, axis=0) > 0]
    errors = [validation.squared_error(fitted(x, y, subset, new)) for subset in path]
    assert_allclose(tuned.curves["validation_error"][:9], errors, rtol=1e-6)
    assert tuned.curves["size"][-1] == 11
    with pytest.raises(ValueError, match=r"all 1\d features, which has no unique solution on 12"):
        train("backward", [few, validation])


@pytest.mark.parametrize("key", ["best_subset", "forward", "backward", "stepwise"])
def test_a_singular_panel_ends_at_least_squares(key):
    training = problem(singular=True)[0]
    tuned, x = train(key, [training, training]), dense(training.design)
    assert tuned.complexity == np.linalg.matrix_rank(x - x.mean(axis=0)) == 8
    assert_allclose(tuned.fit.predict(training.design), fitted(x, training.target, range(15)))


@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic", "adjusted_r2"])
def test_criteria_equal_those_of_statsmodels(criterion):
    samples = problem()
    x, y = dense(samples[0].design), samples[0].target
    path = literal_forward(x, y, 15)
    fits = [sm.OLS(y, np.column_stack([np.ones(len(y)), x[:, s]])).fit() for s in path]
    expected = np.array(
        [
            {
                "aic": fit.aic,
                "bic": fit.bic,
                "aicc": sm.tools.eval_measures.aicc(fit.llf, len(y), fit.df_model + 2),
                "adjusted_r2": fit.rsquared_adj,
            }[criterion]
            for fit in fits
        ]
    )
    tuned = train("forward", samples, criterion=criterion)
    values = tuned.curves[criterion]
    assert_allclose(values - values[0], expected - expected[0], atol=1e-7)
    best = expected.argmax() if criterion == "adjusted_r2" else expected.argmin()
    assert 0 < best < 15 and tuned.fit.used.tolist() == sorted(path[best])


@pytest.mark.parametrize("horizon", [1, 3])
def test_each_fold_of_months_repeats_the_search_without_overlapping_targets(horizon):
    samples = problem()
    x, y = dense(samples[0].design), samples[0].target
    month, total = np.repeat(np.arange(24), samples[0].design.sizes), np.zeros(5)
    for first in (0, 8, 16):
        scored = (first <= month) & (month < first + 8)
        seen = (month + horizon - 1 < first) | (month > first + 7 + horizon - 1)
        for size, subset in enumerate(literal_forward(x[seen], y[seen], 4)):
            total[size] += np.sum((y[scored] - fitted(x[seen], y[seen], subset, x[scored])) ** 2)
    context = replace(CONTEXT, horizon=horizon)
    tuned = train("forward", samples, context, criterion="cv", folds=3, max_size=4)
    assert_allclose(tuned.curves["cv_error"], total / len(y))
    assert tuned.complexity == total.argmin()
    with pytest.raises(ValueError, match="30 folds need more than 24 training months"):
        train("forward", samples, criterion="cv", folds=30)


def test_the_candidates_can_be_narrowed():
    training = problem()[0]
    samples, x = [training, training], dense(training.design)
    few = {"characteristics": ["a", "c"], "dummies": False}
    assert train("best_subset", samples, **few).fit.used.tolist() == [0, 2, 4, 6, 8, 10]
    assert train("l2boost", samples, **few, interactions=False).fit.used.tolist() == [0, 2]
    screened = train("best_subset", samples, screen=5).fit.used
    assert screened.tolist() == sorted(literal_forward(x, training.target, 5)[-1])


def test_componentwise_boosting_and_the_trace_of_its_hat_matrix():
    training, validation = problem(months=8, stocks=30)
    (x, new), y = standardised(dense(training.design), dense(validation.design)), training.target
    rows = len(y)
    hat, forecast, errors, aic = np.full((rows, rows), 1 / rows), y.mean(), [], []
    for _ in range(61):
        residual = y - hat @ y
        errors.append(validation.squared_error(forecast))
        aic.append(rows * np.log(np.mean(residual**2)) + 2 * hat.trace())
        slopes = [np.polyfit(column, residual, 1)[0] for column in x.T]
        best = np.argmin(((residual[:, None] - x * slopes) ** 2).sum(axis=0))
        forecast = forecast + 0.3 * slopes[best] * new[:, best]
        hat += 0.3 * np.outer(x[:, best], x[:, best]) / rows @ (np.eye(rows) - hat)
    for criterion, expected in (("validation", errors), ("aic", aic)):
        grid = {"steps": 60, "learning_rate": 0.3, "criterion": criterion}
        tuned = train("l2boost", [training, validation], **grid)
        assert_allclose([*tuned.curves.values()][1], expected)
        assert 0 < tuned.details["steps"] == np.argmin(expected) < 60
        assert tuned.fit.squared_error(validation) == pytest.approx(errors[np.argmin(expected)])

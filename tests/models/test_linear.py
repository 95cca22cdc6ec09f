"""Each linear model against a dense solution that shares no code with it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import ElasticNet, LinearRegression, Ridge
from sklearn.pipeline import make_pipeline

from gkx.models import linear
from support import dense, problem, standardised, train

DESIGNS = pytest.mark.parametrize("singular", [False, True], ids=["regular", "singular"])
LOSSES = pytest.mark.parametrize(
    "loss", [{"loss": "squared"}, {"huber_quantile": 0.999}, {"huber_quantile": 0.8}], ids=str
)


def matrices(samples):
    return standardised(*(dense(sample.design) for sample in samples), samples[0].weight)


def check(tuned, validation, expected):
    assert_allclose(tuned.fit.predict(validation.design), expected, rtol=0, atol=1e-8)
    error = np.average((validation.target - expected) ** 2, weights=validation.weight)
    assert tuned.validation_error == pytest.approx(error, rel=1e-7)


def reweighted(make, x, training, loss):
    """Huber regression by iteratively reweighted least squares. `make` is given the mean weight."""
    y = training.target
    base = np.ones(len(y)) if training.weight is None else training.weight / training.weight.mean()
    limit = np.inf
    if "huber_quantile" in loss:
        limit = np.quantile(abs(y - np.average(y, weights=base)), loss["huber_quantile"])
    weight = base
    for _ in range(200):
        model = make(weight.mean()).fit(x, y, sample_weight=weight)
        previous, weight = weight, base * np.minimum(1, limit / abs(y - model.predict(x)))
        if abs(weight - previous).max() < 1e-10:
            return model
    raise AssertionError("the reference did not converge")


@pytest.mark.parametrize("weighted", [False, True])
def test_mean(weighted):
    samples = problem(weighted=weighted)
    mean = np.average(samples[0].target, weights=samples[0].weight)
    check(train("mean", samples), samples[1], np.full(len(samples[1].target), mean))


@DESIGNS
@LOSSES
@pytest.mark.parametrize("weighted", [False, True])
def test_ols_is_the_minimum_norm_solution(singular, loss, weighted):
    samples = problem(singular=singular, weighted=weighted)
    x, new = matrices(samples)
    assert (np.linalg.matrix_rank(x) < x.shape[1]) == singular
    reference = reweighted(lambda _: LinearRegression(tol=1e-9), x, samples[0], loss)
    tuned = train("ols", samples, **loss)
    check(tuned, samples[1], reference.predict(new))
    assert tuned.details["converged"]


def test_ols_with_fewer_months_than_macro_terms():
    samples = problem(months=2, stocks=200)
    x, new = matrices(samples)
    reference = LinearRegression(tol=1e-9).fit(x, samples[0].target)
    check(train("ols", samples, loss="squared"), samples[1], reference.predict(new))


def test_huber_finds_outliers_that_the_target_alone_hides():
    samples = problem()
    rank = dense(samples[0].design)[:, 0]
    samples[0].target[:] += 3 * rank
    samples[0].target[np.argsort(rank)[-5:]] = -1  # ordinary values, far from their forecast
    x, new = matrices(samples)
    reference = reweighted(lambda _: LinearRegression(), x, samples[0], {"huber_quantile": 0.9})
    check(train("ols", samples, huber_quantile=0.9), samples[1], reference.predict(new))


def test_huber_finds_outliers_that_an_industry_effect_hides():
    samples = problem()
    rows = np.flatnonzero(samples[0].design.dummy == 0)
    samples[0].target[rows] += 3
    samples[0].target[rows[:5]] = samples[0].target.mean()
    x, new = matrices(samples)
    reference = reweighted(lambda _: LinearRegression(), x, samples[0], {"huber_quantile": 0.5})
    check(train("ols", samples, huber_quantile=0.5), samples[1], reference.predict(new))


def test_hitting_the_iteration_limit_is_reported(monkeypatch):
    monkeypatch.setattr(linear, "MAX_ITERATIONS", 1)
    assert not train("ols", problem(), huber_quantile=0.8).details["converged"]


@DESIGNS
@LOSSES
def test_ols3_uses_its_characteristics_alone(singular, loss):
    samples = problem(singular=singular)
    x, new = standardised(*(dense(sample.design)[:, [0, 1, 2]] for sample in samples))
    reference = reweighted(lambda _: LinearRegression(tol=1e-9), x, samples[0], loss)
    tuned = train("ols3", samples, characteristics=["c", "a", "b"], **loss)
    check(tuned, samples[1], reference.predict(new))
    assert tuned.complexity == 3


@DESIGNS
@pytest.mark.parametrize("key", ["pcr", "pls"])
def test_components_at_each_count_and_their_choice(singular, key):
    samples = problem(singular=singular)
    (x, new), y = matrices(samples), samples[0].target
    forecasts = [np.full(len(new), y.mean())]
    for count in range(1, 7):
        pcr = make_pipeline(PCA(count, svd_solver="full"), LinearRegression())
        reference = pcr if key == "pcr" else PLSRegression(count, scale=False)
        forecasts.append(reference.fit(x, y).predict(new))
    for count, forecast in enumerate(forecasts):
        check(train(key, samples, components=[count]), samples[1], forecast)
    best = np.argmin([np.mean((samples[1].target - forecast) ** 2) for forecast in forecasts])
    assert train(key, samples, components=range(7)).complexity == best > 0


@DESIGNS
@pytest.mark.parametrize("key", ["pcr", "pls"])
def test_more_components_than_there_are_give_ols(singular, key):
    samples = problem(singular=singular)
    x, new = matrices(samples)
    reference = LinearRegression(tol=1e-9).fit(x, samples[0].target)
    check(train(key, samples, components=[50]), samples[1], reference.predict(new))


@DESIGNS
@LOSSES
def test_elastic_net_at_each_penalty_and_its_choice(singular, loss):
    samples = problem(singular=singular, weighted=singular)
    x, new = matrices(samples)
    penalties, errors = [0.1, 0.01, 0.001], []
    for penalty in penalties:
        # scikit-learn halves the loss, normalises the weights, and its l1_ratio is 1 − ρ.
        def make(mean_weight, penalty=penalty):
            alpha = penalty / 2 / mean_weight
            return ElasticNet(alpha, l1_ratio=0.7, tol=1e-14, max_iter=10**6, precompute=True)

        reference = reweighted(make, x, samples[0], loss)
        tuned = train("enet", samples, penalty=[penalty], rho=[0.3], **loss)
        check(tuned, samples[1], reference.predict(new))
        assert tuned.complexity == np.count_nonzero(reference.coef_)
        errors.append(tuned.validation_error)
    tuned = train("enet", samples, penalty=penalties, rho=[0.3], **loss)
    assert tuned.details["penalty"] == penalties[np.argmin(errors)] and tuned.details["converged"]
    assert tuned.validation_error == pytest.approx(min(errors))


@DESIGNS
def test_rho_runs_from_the_lasso_to_ridge(singular):
    samples = problem(singular=singular)
    (x, _), y = matrices(samples), samples[0].target
    lasso = ElasticNet(0.0005, l1_ratio=1, tol=1e-14, max_iter=10**6).fit(x, y).predict(x)
    ridge = x @ np.linalg.solve(x.T @ x / len(y) + 0.0005 * np.eye(x.shape[1]), x.T @ y / len(y))
    for rho, expected in ((0, lasso), (1, ridge + y.mean())):
        tuned = train("enet", samples, loss="squared", penalty=[0.001], rho=[rho])
        assert_allclose(tuned.fit.predict(samples[0].design), expected, atol=1e-8)


@DESIGNS
@LOSSES
def test_lasso_and_ridge(singular, loss):
    samples, penalty = problem(singular=singular), 2e-3
    (x, new), rows = matrices(samples), len(samples[0].target)
    suffix = "_huber" * ("huber_quantile" in loss)
    references = {
        "lasso": lambda mean: ElasticNet(penalty / 2 / mean, l1_ratio=1, tol=1e-13, max_iter=10**6),
        "ridge": lambda mean: Ridge(rows * penalty / 2),
    }
    for key, make in references.items():
        tuned = train(key + suffix, samples, penalty=[penalty], **loss)
        check(tuned, samples[1], reweighted(make, x, samples[0], loss).predict(new))
    hat = np.linalg.solve(x.T @ x + rows * penalty / 2 * np.eye(x.shape[1]), x.T @ x)
    assert tuned.complexity == pytest.approx(hat.trace())


def test_a_given_huber_threshold_replaces_the_quantile():
    samples = problem()
    by_quantile = train("ols", samples, huber_quantile=0.8)
    given = train("ols", samples, huber_threshold=by_quantile.details["huber_threshold"])
    assert_allclose(given.fit.coefficients, by_quantile.fit.coefficients)
    assert not np.allclose(given.fit.coefficients, train("ols", samples).fit.coefficients)

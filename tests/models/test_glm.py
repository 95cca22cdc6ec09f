from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from skglm import GroupLasso
from sklearn.linear_model import Lasso

from gkx.models import glm, group_lasso, splines
from support import CONTEXT, dense, model_settings, problem, standardised


def train(samples, **settings):
    return glm.train(model_settings("glm", **settings), *samples, CONTEXT)


def basis(design, breaks):
    """The dense spline columns, and the feature that each belongs to."""
    z, columns, groups = dense(design), [], []
    for feature, (low, *quartiles, high) in enumerate(breaks):
        value = np.clip(z[:, feature], low, high)
        columns += [value, (value - low) ** 2, *(np.maximum(value - q, 0) ** 2 for q in quartiles)]
        groups += [feature] * 5
    dummies = range(len(breaks), z.shape[1])
    return np.column_stack([*columns, z[:, dummies]]), np.array([*groups, *dummies])


def dense_forecasts(samples, breaks, penalty, limit):
    """skglm on the dense basis. Huber loss is squared loss on a target less the excess over ±ξ."""
    (x, groups), (new, _) = (basis(sample.design, breaks) for sample in samples)
    sizes = np.unique(groups[np.ptp(x, axis=0) > 0], return_counts=True)[1].tolist()
    (x, new), y = standardised(x, new, samples[0].weight), samples[0].target
    if samples[0].weight is not None:
        x, y = (np.repeat(part, samples[0].weight.astype(int), axis=0) for part in (x, y))
    model = GroupLasso(sizes, penalty / 2, tol=1e-12, max_epochs=10**6, fit_intercept=False)
    # The same objective on as many rows as columns, which makes block descent affordable.
    q, r = np.linalg.qr(x * np.sqrt(x.shape[1] / len(x)))
    target = y
    for _ in range(100):
        model.fit(r, q.T @ target * np.sqrt(x.shape[1] / len(x)))
        fitted = x @ model.coef_ + target.mean()
        previous, target = target, fitted + np.clip(y - fitted, -limit, limit)
        if abs(target - previous).max() < 1e-10:
            return new @ model.coef_ + target.mean()
    raise AssertionError("the reference did not converge")


def test_breaks_are_the_range_and_quartiles():
    design = problem(stocks=300)[0].design
    z, breaks = dense(design)[:, :12], splines.find_breaks(design)
    assert_allclose(breaks[:, [0, 4]].T, [z.min(axis=0), z.max(axis=0)], rtol=1e-15)
    half_a_level = np.repeat(abs(design.macro).max(axis=0), 4) / 254
    quartiles = np.quantile(z, [0.25, 0.5, 0.75], axis=0, method="inverted_cdf")
    assert (abs(breaks[:, 1:4].T - quartiles) <= half_a_level + 1e-12).all()


@pytest.mark.parametrize(
    ("design", "loss"),
    [
        ({}, {"loss": "squared"}),
        ({}, {"huber_quantile": 0.9}),
        ({"singular": True}, {"huber_quantile": 0.99}),
        ({"weighted": True}, {"loss": "squared"}),
    ],
    ids=str,
)
@pytest.mark.parametrize("penalty", [0.02, 0.002])
def test_forecasts_equal_skglm(design, loss, penalty, monkeypatch):
    monkeypatch.setattr(glm, "HESSIAN_ROWS", 400)  # the rows that steer must not matter
    samples = problem(**design)
    if design.get("singular"):
        # A group lasso may pick any of dummies that sum to 1; a new industry would tell them apart.
        samples[1] = samples[1].altered(industry=np.minimum(samples[1].design.industry, 7))
    tuned = train(samples, penalty=[penalty], **loss)
    limit = tuned.details.get("huber_threshold", np.inf)
    expected = dense_forecasts(samples, tuned.fit.breaks, penalty, limit)
    assert tuned.details["converged"] and tuned.complexity > 0
    assert_allclose(tuned.fit.predict(samples[1].design), expected, rtol=0, atol=1e-6)


def test_a_path_ends_at_an_optimum_for_every_feature():
    """Along a path most features are cleared by a bound instead of their gradient."""
    sample = problem()[0]
    path = glm._Path(sample, np.inf)
    x, groups = basis(sample.design, path.basis.breaks)
    x = (x - x.mean(axis=0)) / np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), np.inf)
    for penalty in np.geomspace(0.1, 0.001, 60):
        assert path.solve(penalty)
        residual = sample.target - path.fit(path.point).predict(sample.design)
        norms = np.sqrt(np.bincount(groups, (2 * residual @ x / len(x)) ** 2))
        assert norms.max() <= penalty + 1e-7


def test_inputs_are_clamped_to_the_training_range():
    samples = problem()
    fit, design = train(samples, penalty=[0.001]).fit, samples[1].design
    far, farther = (
        fit.predict(replace(design, macro=design.macro * [1, 1, s])) for s in (1e7, 1e9)
    )
    assert_allclose(far, farther)
    assert not np.allclose(far, fit.predict(design))


def test_a_large_penalty_leaves_the_mean():
    samples = problem()
    tuned = train(samples, penalty=[1.0], loss="squared")
    assert tuned.complexity == 0
    assert_allclose(tuned.fit.predict(samples[1].design), samples[0].target.mean())


def test_the_path_picks_the_best_penalty_and_stops_after_three_misses(monkeypatch):
    samples, grid = problem(), model_settings("glm").penalty[::-1]
    errors = [train(samples, penalty=[penalty]).validation_error for penalty in grid]
    solved, solve = [], glm._Path.solve
    monkeypatch.setattr(glm._Path, "solve", lambda self, p: solved.append(p) or solve(self, p))
    # Empty fits tie with the first and do not count, so look from the first real gain on.
    gains = (n for n in range(len(grid)) if errors[n] < errors[0] - 1e-9)
    best = next(n for n in gains if errors[n] < min(errors[n + 1 : n + 4]))
    assert train(samples).details["penalty"] == grid[best]
    assert len(solved) == best + 4 < len(grid)
    assert train(samples, patience=None).validation_error == pytest.approx(min(errors))
    assert solved[-1] == grid[-1]


def test_hitting_the_step_limit_is_reported(monkeypatch):
    monkeypatch.setattr(glm, "MAX_STEPS", 1)
    assert not train(problem(), penalty=[0.001]).details["converged"]


def test_groups_of_one_give_the_lasso():
    generator = np.random.default_rng(0)
    x = generator.normal(size=(200, 12)) + 2 * generator.normal(size=(200, 1))
    y = x[:, 0] - x[:, 1] + generator.normal(size=200)
    expected = Lasso(0.05, fit_intercept=False, tol=1e-14, max_iter=10**5).fit(x, y).coef_
    found = group_lasso.solve(x.T @ x / 200, x.T @ y[:, None] / 200, 0.05, np.zeros((12, 1)), 1e-12)
    assert_allclose(found[:, 0], expected, atol=1e-9)

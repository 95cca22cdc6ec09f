"""What holds for every model."""

from dataclasses import replace

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gkx import storage
from gkx.analysis.importance import product_drops, r2_drops
from gkx.models import MODELS
from gkx.models.contract import restore
from support import CONTEXT, NETWORK, model_settings, problem

SETTINGS = {
    "ols3": {"characteristics": ["a", "b", "d"]},
    "rf": {"trees": 5, "features": [4], "depth": [6]},
    "gbrt": {"trees": 20},
    "nn3": NETWORK,
    "bagging": {"trees": 3, "depth": None, "min_leaf": [40]},
    "sieve": NETWORK | {"width": [3, 5]},
}
pytestmark = pytest.mark.parametrize(
    "key",
    [
        key
        for key in MODELS
        if key not in ("ols7", "ols15", "nn1", "nn2", "nn4", "nn5", "lasso", "ridge")
    ],
)


def train(key, samples, context=CONTEXT):
    return MODELS[key].train(model_settings(key, **SETTINGS.get(key, {})), *samples, context)


def test_a_stored_fit_predicts_the_same_and_has_the_reported_error(key, tmp_path):
    samples = problem()
    tuned = train(key, samples)
    storage.write_arrays(tmp_path / "fit.npz", {"kind": tuned.fit.kind}, tuned.fit.arrays())
    description, arrays = storage.read_arrays(tmp_path / "fit.npz")
    forecast = restore(description["kind"], arrays).predict(samples[1].design)
    assert_array_equal(forecast, tuned.fit.predict(samples[1].design))
    assert np.mean((samples[1].target - forecast) ** 2) == pytest.approx(tuned.validation_error)


def test_a_feature_that_is_constant_in_training_has_no_effect(key):
    training, validation = problem()
    ranks, industry = training.design.ranks.copy(), np.full_like(training.design.industry, 2)
    ranks[:, 1] = 0
    fit = train(key, [training.altered(ranks=ranks, industry=industry), validation]).fit
    ranks = validation.design.ranks.copy()
    ranks[:, 1] *= -1
    changed = replace(validation.design, ranks=ranks, industry=validation.design.industry[::-1])
    assert_array_equal(fit.predict(changed), fit.predict(validation.design))


def test_only_the_seed_changes_a_fit(key):
    samples = problem()
    first, again, other = (
        train(key, samples, replace(CONTEXT, seed=(seed,))).fit.predict(samples[1].design)
        for seed in (1, 1, 2)
    )
    assert_array_equal(first, again)
    assert np.array_equal(first, other) == (key not in ("rf", "nn3", "bagging", "sieve"))


def test_the_number_of_threads_changes_no_fit(key):
    samples, threads = problem(stocks=300), numba.get_num_threads()
    if threads == 1:
        pytest.skip("there is only one core")
    usual = train(key, samples).fit.predict(samples[1].design)
    numba.set_num_threads(1)
    try:
        assert_array_equal(train(key, samples).fit.predict(samples[1].design), usual)
    finally:
        numba.set_num_threads(threads)


def test_importance_equals_zeroing_the_data_and_predicting(key):
    samples = problem()
    fit, design, y = train(key, samples).fit, samples[0].design, samples[0].target
    means = np.repeat(design.macro, design.sizes, axis=0).mean(axis=0)

    def drop(**changes):
        before, after = (fit.predict(d) for d in (design, replace(design, **changes)))
        return 100 * (np.sum((y - after) ** 2) - np.sum((y - before) ** 2)) / np.sum(y**2)

    others = [np.arange(3) != k for k in (1, 2)]
    expected = {
        "characteristic": [
            *(drop(ranks=design.ranks * (np.arange(4) != j)) for j in range(4)),
            drop(industry=np.full_like(design.industry, -1)),
        ],
        "macro": [drop(macro=design.macro * kept) for kept in others],
        "macro_at_mean": [drop(macro=np.where(kept, design.macro, means)) for kept in others],
    }
    found = r2_drops(fit, samples[0], means)
    for kind, drops in expected.items():
        assert_allclose(found[kind], drops, rtol=1e-5, atol=1e-6)
    products = [drop(mask=(np.arange(12) != n).reshape(3, 4)) for n in range(12)]
    assert_allclose(product_drops(fit, samples[0]), products, rtol=1e-5, atol=1e-6)


def test_sensitivity_equals_numerical_derivatives(key):
    if key in ("rf", "gbrt", "tree", "bagging"):
        pytest.skip("trees have no derivative; test_trees.py checks their impurity")
    samples = problem()
    fit = train(key, samples).fit
    if key in ("nn3", "sieve"):
        fit = replace(fit, parameters=fit.parameters.astype(float))
    # Validation rows lie on no knot, and some beyond the training range.
    design = samples[1].design
    design = replace(design, ranks=design.ranks.astype(float) + 1e-3)
    moved = [
        [fit.predict(replace(design, ranks=design.ranks + sign * step)) for sign in (1, -1)]
        for step in 1e-8 * np.eye(4)
    ]
    expected = [np.mean(((up - down) / 2e-8) ** 2) for up, down in moved]
    assert_allclose(fit.sensitivity(design), expected, rtol=1e-4, atol=1e-14)

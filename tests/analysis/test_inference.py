import numpy as np
import pytest
from numpy.testing import assert_allclose

import literal
from gkx.analysis import inference


@pytest.mark.parametrize(("horizon", "lags"), [(1, 5), (12, 11)])
def test_overlapping_targets_get_enough_lags(horizon, lags):
    series = np.convolve(np.random.default_rng(0).normal(0.1, 1, 371), np.ones(12), "valid")
    assert inference.t_statistic(series, horizon) == pytest.approx(literal.newey_west(series, lags))


def test_bonferronis_value_is_the_papers():
    assert round(inference.critical_value(12), 2) == 2.64


def test_forecasts_that_differ_by_rounding_are_not_tested():
    generator = np.random.default_rng(0)
    first, other = 1 + generator.random((2, 60))
    losses = np.column_stack([first, first * (1 + 1e-15 * generator.random(60)), other + 0.2])
    statistics = inference.diebold_mariano(losses, 1)
    assert np.isnan(statistics[0, 1]) and statistics[0, 2] < -2
    assert inference.confidence_set(losses, 1, 200).round(1).tolist() == [1, 1, 0]


def test_intervals_and_the_confidence_set_equal_a_literal_bootstrap():
    generator = np.random.default_rng(1)
    shocks = generator.normal(size=(205, 4))
    losses = 10 + sum(shocks[n : n + 200] for n in range(6)) + np.array([0, 0.3, 0.9, 3])
    drawn = literal.stationary_draws(200, 6, 10_000, generator)
    found = inference.interval(lambda months: losses[months].mean(axis=0), 200, 1, 10_000)
    assert_allclose(
        found, np.percentile(losses[drawn].mean(axis=1), [2.5, 97.5], axis=0), atol=0.04
    )
    expected = literal.confidence_set(losses, drawn)
    assert ((expected > 0.05) & (expected < 0.95)).any()
    assert_allclose(inference.confidence_set(losses, 1, 10_000), expected, atol=0.025)

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import rankdata

from gkx.panel.ranks import rank_month


@pytest.mark.parametrize("stocks", [1, 2, 255, 256, 9000])
def test_ranks_equal_scipys_to_the_last_bit(stocks):
    generator = np.random.default_rng(stocks)
    pools = [
        generator.standard_normal(stocks),
        [0, 0, 0, 1],
        [3.0],
        [np.nan],
        [-0.0, 0.0, 5e-324, -5e-324, np.finfo(float).max, np.finfo(float).min, np.inf, -np.inf],
        1 + np.arange(50) * 2.0**-52,  # neighbouring floats
        -1 - np.arange(50) * 2.0**-52,
    ]
    values = np.column_stack([generator.choice(pool, stocks) for pool in pools * 2])
    values[:, len(pools) :][generator.random((stocks, len(pools))) < 0.3] = -np.nan

    observed = np.where(np.isfinite(values), values, np.nan)
    span = np.isfinite(values).sum(axis=0) + 1
    expected = np.nan_to_num((2 * rankdata(observed, axis=0, nan_policy="omit") - span) / span)
    assert rank_month(values).tobytes() == expected.astype(np.float32).tobytes()
    assert_array_equal(rank_month(-values), -rank_month(values))

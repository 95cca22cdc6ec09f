import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import literal
from gkx.analysis import deciles, performance, prespecified
from gkx.analysis.forecasts import Forecasts, Month


def month(number, forecast, realized, caps=None, ids=None):
    count = len(forecast)
    arrays = realized, np.ones(count) if caps is None else caps, [forecast]
    return Month(
        number, np.arange(count) if ids is None else ids, *(np.array(a, float) for a in arrays)
    )


@pytest.mark.parametrize("count", [1, 3, 10, 37, 200])
def test_ties_are_spread_pro_rata_whatever_the_order(count):
    generator = np.random.default_rng(count)
    forecast, order = generator.integers(1 + count // 4, size=count), generator.permutation(count)
    shares = deciles.shares(forecast)
    assert_allclose(shares.T, literal.decile_shares(forecast), atol=1e-12)
    assert_allclose(shares.sum(axis=1), count / 10)
    assert_array_equal(deciles.shares(forecast[order]), shares[:, order])


def test_a_constant_forecast_earns_exactly_nothing_and_skips_no_month():
    generator = np.random.default_rng(0)
    months = [
        month(n, np.full(count, 0.007), generator.normal(size=count), generator.random(count))
        for n, count in enumerate([7, 23, 1001])
    ]
    for sort in deciles.sort(months, 1).values():
        assert sort.long_short.tolist() == sort.predicted[:, :, -1].tolist() == [[0.0]] * 3
        assert np.isnan(performance.sharpe(sort.long_short))


def test_a_stock_without_a_cap_has_no_value_weight():
    realized, caps = np.zeros(20), np.full(20, 0.5)
    realized[-2:], caps[-1] = (0.1, 0.9), np.nan
    found = deciles.sort([month(0, np.arange(20), realized, caps)], 1)
    assert found["vw"].long_short.item() == pytest.approx(0.1)
    assert found["ew"].long_short.item() == pytest.approx(0.5)


def test_both_legs_pay_when_they_swap_their_stocks():
    months = [month(n, sign * np.arange(10), np.zeros(10)) for n, sign in enumerate([1, -1, -1])]
    sort = deciles.sort(months, 1)["ew"]
    assert_allclose(performance.net(sort.long_short, sort.traded, 0.01)[:, 0], [-0.02, -0.04, 0])


def test_a_drawdown_counts_from_zero_and_is_undefined_after_ruin():
    found = performance.max_drawdown(np.array([[-0.5, 0.1], [0.1, -1.2]]))
    assert found[0] == pytest.approx(np.log(2)) and np.isnan(found[1])


def test_a_timing_weight_uses_no_return_of_its_own_month_or_later():
    generator = np.random.default_rng(0)
    returns, forecasts = generator.normal(0, 0.05, 40), np.full((40, 1), np.nan)
    forecasts[30:33] = 0.01
    gain = performance.timing_gain(returns, forecasts, long_only=False)
    timed = np.array([0.01 / (3 * returns[:t].var(ddof=1)) * returns[t] for t in range(30, 33)])
    expected = performance.sharpe(timed) - performance.sharpe(returns[30:33])
    assert gain.item() == pytest.approx(expected)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_forecast_that_explains_nothing_implies_no_gain(sign):
    assert performance.implied_gain(sign * np.array([0.1, 0.3]), np.array(0.0)) == pytest.approx(0)


def test_the_index_is_the_500_largest_stocks():
    caps, returns = np.random.default_rng(0).random((2, 700))
    unknown = {
        sort.characteristic: pl.lit(None, pl.Float64) for sort in prespecified.SORTS.values()
    }
    rows = pl.DataFrame({"month": 3, "target": returns, "market_cap": caps, "nyse": False})
    found = prespecified.form(rows.with_columns(**unknown), Forecasts(rows, caps[None]))
    largest = caps.argsort()[200:]
    assert found.returns[0, 0] == pytest.approx(np.average(returns[largest], weights=caps[largest]))
    assert np.isnan(found.returns[0, 1:]).all()

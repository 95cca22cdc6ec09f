import numpy as np
import polars as pl
import pytest

from gkx.analysis import shares
from gkx.analysis.forecasts import Forecasts, size_groups
from gkx.analysis.scores import Scores


def test_r2_is_against_zero_and_skips_rows_without_a_return():
    columns = {"id": [1, 2, 3], "month": 5, "realized": [0.1, 0.3, None], "market_cap": 1.0}
    forecasts = Forecasts(pl.DataFrame(columns), np.array([[0.2, 0.2, 9.0]]))
    assert Scores.of(forecasts.months(), 1).r2() == pytest.approx([80])  # demeaned, it would be 0
    assert np.isnan(Scores.of(forecasts.months(np.arange(3) == 2), 1).r2()).all()


@pytest.mark.parametrize("seed", range(3))
def test_the_largest_and_smallest_are_chosen_each_month_before_returns_are_seen(seed):
    generator = np.random.default_rng(seed)
    realized, forecast = generator.normal(size=(2, 50))
    caps = generator.integers(1, 20, 50).astype(float)
    caps[::9], realized[::7] = np.nan, np.nan
    columns = {"month": [1] * 30 + [2] * 20, "realized": realized, "market_cap": caps}
    frame = pl.DataFrame(columns).with_row_index("id").fill_nan(None)
    by_size = [
        sorted((i for i in month if caps[i] > 0), key=caps.__getitem__)
        for month in (range(30), range(30, 50))
    ]
    for name, end in (("top1000", np.s_[-5:]), ("bottom1000", np.s_[:5])):
        members = frame.select(size_groups(count=5)[name]).to_series().to_numpy()
        (found,) = Scores.of(Forecasts(frame, forecast[None]).months(members), 1).r2()
        rows = by_size[0][end] + by_size[1][end]
        error = np.nansum((realized - forecast)[rows] ** 2)
        assert found == pytest.approx(100 * (1 - error / np.nansum(realized[rows] ** 2)))


def test_shares_average_windows_then_drop_negatives():
    frame = pl.DataFrame(
        {"variable": list("abcabc"), "r2_drop": [4.0, -1, -2, 2, 3, 1], "kind": ["macro"] * 6}
    )
    assert shares.of_r2(frame, "macro")["share"].to_list() == [75, 25, 0]
    assert shares.of_r2(frame.with_columns(r2_drop=0.0), "macro")["share"].null_count() == 3

from datetime import date

import numpy as np
import polars as pl
import pytest

from gkx.analysis import scores


def test_r2_is_against_zero_and_skips_rows_without_a_return():
    frame = pl.DataFrame({"realized": [0.1, 0.3, None], "forecast": [0.2, 0.2, 9.0]})
    assert scores.r2(frame) == pytest.approx(80)  # the demeaned form would give 0
    assert scores.r2(frame.tail(1)) is None


@pytest.mark.parametrize("seed", range(3))
def test_size_groups_are_formed_each_month_in_any_row_order(seed):
    generator = np.random.default_rng(seed)
    months = [date(1990, 1, 31)] * 30 + [date(1990, 2, 28)] * 20
    realized, forecast = generator.normal(size=(2, 50))
    caps = generator.integers(1, 20, 50).astype(float)
    caps[::9], realized[::7] = np.nan, np.nan
    columns = {"month": months, "realized": realized, "forecast": forecast, "market_cap": caps}
    frame = pl.DataFrame(columns).with_row_index("id").fill_nan(None)
    by_size = [
        sorted((i for i in month if caps[i] > 0), key=caps.__getitem__)
        for month in (range(30), range(30, 50))
    ]
    found = scores.r2_by_size(frame.sample(fraction=1, shuffle=True, seed=seed), count=5)
    for name, end in (("top5", np.s_[-5:]), ("bottom5", np.s_[:5])):
        rows = by_size[0][end] + by_size[1][end]
        error = np.nansum((realized - forecast)[rows] ** 2)
        assert found[name] == pytest.approx(100 * (1 - error / np.nansum(realized[rows] ** 2)))


def test_shares_average_windows_then_drop_negatives():
    frame = pl.DataFrame(
        {"variable": list("abcabc"), "r2_drop": [4.0, -1, -2, 2, 3, 1], "kind": ["macro"] * 6}
    )
    assert scores.importance_shares(frame, "macro")["share"].to_list() == [75, 25, 0]
    unused = frame.with_columns(r2_drop=0.0)
    assert scores.importance_shares(unused, "macro")["share"].null_count() == 3

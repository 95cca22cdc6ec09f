"""Seeded random panels with gaps, ties, repeats and empty months, against dictionaries."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import rankdata

from gkx import GkxError
from layouts import FIRST, market
from support import ALWAYS, built

MONTHS, STOCKS = 9, 12


def yyyymm(month):
    return month // 12 * 100 + month % 12 + 1


def drawn(generator, **columns):
    """Values by (stock, month), with a quarter of the rows and one whole month absent."""
    empty = generator.integers(2, MONTHS)
    return {
        (stock, FIRST + month): {n: generator.choice(values) for n, values in columns.items()}
        for stock in range(STOCKS)
        for month in range(MONTHS)
        if month != empty and generator.random() > 0.25
    }


def saved(generator, values):
    rows = [{"id": s, "date": yyyymm(m), **row} for (s, m), row in values.items()]
    return pl.DataFrame([rows[n] for n in generator.permutation(len(rows) + 9) % len(rows)])


@pytest.mark.parametrize("seed", range(24))
def test_each_row_has_what_was_known_before_its_month_ranked_within_the_universe(seed):
    generator = np.random.default_rng(seed)
    shift, lead, later, lag, filtered = generator.integers(0, 2, 5).tolist()
    tied = [np.nan, np.inf, -1.0, 0.0, 0.0, 2.0, 3.0]
    main = drawn(generator, x=tied, me=[np.nan, 1.0, 2.0, 2.0, 5.0, 9.0])
    crsp = drawn(
        generator,
        ret=[np.nan, *generator.normal(0, 0.1, 20)],
        prc=[np.nan, -9.0, 2.0, 5.0, 7.0, 8.0],
        exchcd=[1, 1, 2, 3, 31],
        shrcd=[10, 11, 11, 11, 73],
    )
    signals = drawn(generator, z=tied)
    macro = {m: generator.uniform(0, 0.01, 2) for m in range(FIRST - 3, FIRST + MONTHS + 2)}
    universe = {"share_codes": (10, 11), "min_size_percentile": 30, "min_price": 5}
    universe |= {"exchanges": ("NYSE", 3)}
    frames = {"characteristics": main, "returns": crsp, "signals": signals}
    frames = {name: saved(generator, values) for name, values in frames.items()}
    rates = [(yyyymm(m), *values) for m, values in macro.items()]
    panel = built(
        frames | {"macro": pl.DataFrame(rates, ["date", "state", "rf"], orient="row")},
        "table",
        timing=["lagged", "current"][shift],
        return_timing=["current", "next"][lead],
        signals_timing=["lagged", "current"][later],
        macro_lag=lag,
        universe=universe if filtered else {},
    )

    def value(values, stock, month, name):
        return values.get((stock, month), {}).get(name, np.nan)

    def ranks(values):
        result, seen = np.zeros(len(values)), np.isfinite(values)
        result[seen] = 2 * rankdata(np.array(values)[seen]) / (seen.sum() + 1) - 1
        return result

    expected = []
    for t in range(FIRST, FIRST + MONTHS + 1):
        stocks = [s for s in range(STOCKS) if (s, t - shift) in main]
        if filtered:
            stocks = [s for s in stocks if value(crsp, s, t - 1, "shrcd") in (10, 11)]
            caps = {s: c for s in stocks if np.isfinite(c := main[s, t - shift]["me"])}
            stocks = [s for s in caps if caps[s] >= np.percentile([*caps.values()], 30)]
            stocks = [s for s in stocks if crsp[s, t - 1]["exchcd"] != 2]
            stocks = [s for s in stocks if abs(crsp[s, t - 1]["prc"]) >= 5]
        x = ranks([main[s, t - shift]["x"] for s in stocks])
        z = ranks([value(signals, s, t - later, "z") for s in stocks])
        for n, s in enumerate(stocks):
            target = value(crsp, s, t - lead, "ret") - macro[t][1]
            expected.append((t, s, target, x[n], z[n], macro[t - 1 - lag][0]))
    first = min(row[0] for row in expected if np.isfinite(row[2]))

    assert panel.characteristics == ("me", "x", "z")
    found = panel.rows.with_columns(x=panel.ranks[:, 1], z=panel.ranks[:, 2])
    found = found.join(panel.months, "month").sort("month", "id")
    found = found.select("month", "id", "target", "x", "z", "macro_state").to_numpy()
    assert_allclose(found, [row for row in expected if row[0] >= first], atol=1e-7)
    assert_counts_add_up(panel)


def assert_counts_add_up(panel):
    """Each file's steps lead from one total to the next."""
    for steps in pl.DataFrame(panel.description["steps"]).partition_by("file"):
        left = steps["rows"][0]
        for step, rows in steps["step", "rows"][1:].rows():
            assert rows <= 0 or rows == left, step
            left += min(rows, 0)


def test_size_breakpoints_on_the_nyse_and_ciz_share_codes():
    rows = {"permno": range(6), "DATE": 199002, "mvel1": [1, 2, 3, 4, 5, 6]}
    crsp = pl.DataFrame(
        {"permno": [*range(6)] * 2, "MthCalDt": [199001] * 6 + [199002] * 6, "MthRet": 0.1}
        | {"PrimaryExch": list("QQNQNN" + "NNNNNN"), "ShareType": "NS", "SecurityType": "EQTY"}
        | {"SecuritySubType": "COM", "USIncFlg": list("YYYYYN" + "NNNNNY"), "IssuerType": "CORP"}
    )
    frames = market() | {"characteristics": pl.DataFrame(rows), "returns": crsp}
    universe = {"share_codes": (10, 11), "min_size_percentile": 50, "size_breakpoints": "nyse"}
    assert built(frames, universe=universe).rows["id"].to_list() == [3, 4]
    for wrong, message in (
        ({"share_codes": (12,)}, r"only be \[10,11\]"),
        ({"min_price": 5}, "min_price needs the price"),
        ({"exchanges": ("LSE",)}, "names the exchange lse.* nasdaq, nyse"),
        ({"exchanges": ("AMEX",)}, "No stock is on AMEX.* nasdaq, nyse"),
    ):
        with pytest.raises(GkxError, match=message):
            built(frames, universe=wrong)


def test_the_price_beside_the_authors_characteristics_is_not_lagged_yet():
    rows = {"permno": [1, 2, 1, 2], "DATE": [199001, 199001, 199002, 199002], "bm": 1, "RET": 0.1}
    frames = {"characteristics": pl.DataFrame(rows | {"prc": [9, 1, 1, 9]})}
    panel = built(frames | {"macro": market()["macro"]}, universe={"min_price": 5})
    assert panel.rows_between(ALWAYS)["id", "month"].rows() == [(1, FIRST + 1)]

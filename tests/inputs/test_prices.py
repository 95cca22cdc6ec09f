from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import linregress

from gkx import GkxError
from gkx.compose import compose
from gkx.inputs import prices
from support import ALWAYS, built, write_files

SETTINGS = compose(["data=prices"]).data


@cache
def daily():
    """Eight stocks. B lacks March 1992, C begins late and D ends within a month."""
    generator, days = np.random.default_rng(0), pd.bdate_range("1990-01-01", "1993-06-30")
    common, frames = generator.normal(0, 0.01, len(days)), []
    for number, ticker in enumerate(["NA", *"BCDEFGH"]):
        adjusted = 20 * np.exp(
            np.cumsum(common * number / 4 + generator.normal(0, 0.02, len(days)))
        )
        close = adjusted * np.where(days < "1991-06-15", 2, 1)
        columns = {"Date": days, "Ticker": ticker, "Adj Close": adjusted, "Close": close}
        columns |= {"High": close + generator.random(len(days)), "Low": 0.99 * close}
        volume = generator.integers(0, 9, len(days)) * 1000
        frames.append(
            pd.DataFrame(columns | {"Volume": volume, "Shares": 1e5, "Sector": number % 2})
        )
    absent = "(Ticker == 'B' and '1992-03-01' <= Date <= '1992-03-31')"
    absent += (
        " or (Ticker == 'C' and Date < '1991-11-11') or (Ticker == 'D' and Date > '1993-02-17')"
    )
    return pd.concat(frames, ignore_index=True).query(f"not ({absent})")


def monthly(frame):
    return prices.read(pl.from_pandas(frame), SETTINGS, {}).monthly


@pytest.mark.parametrize("t", [*map(pd.Period, ["1991-02", "1992-04", "1993-01", "1993-05"])])
def test_characteristics_equal_their_definitions_one_stock_at_a_time(t):
    # The reference sees nothing after month t.
    rows = daily()[daily()["Date"].dt.to_period("M") <= t].copy()
    rows["month"], by = rows["Date"].dt.to_period("M"), rows.groupby("Ticker")
    rows["r"] = by["Adj Close"].pct_change().where(by["Date"].diff().dt.days <= 10)
    rows["sunday"] = rows["Date"].dt.to_period("W-SUN").dt.end_time
    weeks = (1 + rows.pivot_table("r", ["sunday", "Date"], "Ticker")).groupby("sunday")
    weeks = weeks.prod(min_count=1) - 1
    weeks = weeks[(weeks.index.to_period("M") <= t) & (weeks.index.to_period("M") > t - 36)]
    found = monthly(daily().sample(frac=1, random_state=0)).filter(date=100 * t.year + t.month)
    expected = {}
    for ticker, own in rows.groupby("Ticker"):
        if not len(days := own[own["month"] == t]):
            continue
        ends = own.groupby("month").last().reindex(pd.period_range(t - 40, t))
        volume = own.groupby("month")["Volume"].sum().reindex(ends.index)
        returns = ends["Adj Close"] / ends["Adj Close"].shift() - 1

        def past(newest, oldest, returns=returns):
            return (1 + returns[t - oldest : t - newest]).prod(skipna=False) - 1

        y = weeks[ticker].dropna()
        line = linregress(weeks.mean(axis=1)[y.index], y)
        enough = 1 if len(y) >= 52 else np.nan
        dollars = (days["Close"] * days["Volume"]).where(days["Volume"] > 0)
        turnover = days["Volume"] / days["Shares"]
        expected[ticker] = {
            **{"mom1m": returns[t], "mom6m": past(1, 5), "mom12m": past(1, 11)},
            **{"mom36m": past(12, 35), "chmom": past(0, 5) - past(6, 11)},
            **{"beta": line.slope * enough, "betasq": line.slope**2 * enough},
            "idiovol": (y - line.slope * weeks.mean(axis=1)[y.index]).std() * enough,
            "mvel1": ends["Close"][t] * 1e5,
            "dolvol": np.log(volume[t - 1] * ends["Close"][t - 1]),
            "turn": volume[t - 2 :].mean(skipna=False) / 1e5,
            **{"retvol": days["r"].std(), "maxret": days["r"].max(), "std_turn": turnover.std()},
            **{"ill": (days["r"].abs() / dollars).mean(), "std_dolvol": np.log(dollars).std()},
            "zerotrade": ((turnover == 0).sum() + 1 / turnover.sum() / 480_000) * 21 / len(days),
            "baspread": (2 * (days["High"] - days["Low"]) / (days["High"] + days["Low"])).mean(),
            "sector": days["Sector"].iloc[-1],
        }
    expected = pd.DataFrame(expected).T
    expected["indmom"] = expected.groupby("sector")["mom12m"].transform("mean")
    assert found["id"].to_list() == list(expected.index)
    for name in expected.drop(columns="sector"):
        assert_allclose(found[name], expected[name], rtol=1e-9, err_msg=name)


def test_a_monthly_file_and_a_file_of_returns_give_the_same_returns():
    rows = daily()[daily()["Ticker"] != "B"]
    month = rows["Date"].dt.to_period("M").dt.start_time
    ends = monthly(rows.assign(Date=month).groupby(["Ticker", "Date"], as_index=False).last())
    usual = monthly(rows)
    assert ends["mom12m", "mvel1"].equals(usual["mom12m", "mvel1"])
    assert "retvol" not in ends.columns and ends.filter(id="E")["beta"].null_count() == 24
    y = ends.filter(id="E")["return"][-36:]
    x = ends.group_by("date").agg(pl.mean("return")).sort("date")["return"][-36:]
    assert ends.filter(id="E")["beta"][-1] == pytest.approx(linregress(x, y).slope)

    change = rows.groupby("Ticker")["Adj Close"].pct_change()
    given = {"characteristics": pl.from_pandas(rows[["Date", "Ticker"]].assign(ret=100 * change))}
    found = built(given, "prices", units="percent").rows["target"]
    expected = built({"characteristics": pl.from_pandas(rows)}, "prices").rows["target"]
    assert_allclose(found, expected, atol=1e-12)


def test_the_panel_pairs_a_month_with_the_next_return_and_warns_of_survivorship():
    rows = daily()[daily()["Date"] < "1993-06-15"]
    text = pl.from_pandas(rows.assign(Date=rows["Date"].dt.strftime("%d/%m/%Y")))
    panel = built(write_files({"characteristics": pl.concat([text, text.head(50)])}), "prices")
    close = rows[rows["Ticker"] == "NA"].set_index("Date")
    row = panel.rows_between(ALWAYS).filter(id="NA", month=12 * 1991 + 5).row(0, named=True)
    assert row["target"] == pytest.approx(
        close["Adj Close"]["1991-06-28"] / close["Adj Close"]["1991-05-31"] - 1
    )
    assert row["market_cap"] == pytest.approx(1e5 * close["Close"]["1991-05-31"])
    survivorship, unfinished, *_ = panel.description["remarks"]
    assert "Survivorship" in survivorship and "1 of 8 stocks end before 1993-05" in survivorship
    steps = [step["rows"] for step in panel.description["steps"]]
    assert steps[:2] == [len(rows) + 50, -50] and sum(steps[:4]) == steps[4] == len(panel.rows)
    assert "1993-06-14" in unfinished and panel.months["labelled"][-1] == 0


def test_a_monthly_file_with_a_delisting_and_an_unfinished_month():
    dates = ["1990-01-31", "1990-02-28", "1990-03-30", "1990-04-04"]
    rows = {"permno": 1, "date": dates, "ret": 0.1, "dlret": [None, None, -0.5, None]}
    found = built({"characteristics": pl.DataFrame(rows)}, "prices").rows
    assert_allclose(found["target"], [0.1, -0.45, np.nan])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[rows["Date"].dt.day_of_week == 4], "daily or monthly"),
        (lambda rows: rows[rows["Date"] < "1990-01-19"], "no monthly return"),
        (lambda rows: rows.assign(**{"Adj Close": np.nan}), "no monthly return"),
        (lambda rows: rows[["Date", "Ticker", "Volume"]], "no column of prices"),
        (lambda rows: rows.assign(Close=-rows["Close"]), "row 1, column Close: .* negative"),
        (lambda rows: pd.concat([rows, rows[:1].assign(Close=1)]), "stock NA in 1990-01-01"),
        (lambda rows: rows.pivot(index="Date", columns="Ticker")["Close"].reset_index(), "ticker"),
    ],
)
def test_prices_that_cannot_be_used_are_refused(change, message):
    with pytest.raises(GkxError, match=message):
        monthly(change(daily()))

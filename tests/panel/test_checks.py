"""Wrong timing, leaks and wrong units stop a build, and the fix that the message names works."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from gkx import GkxError, storage
from gkx.panel import probe
from gkx.panel.store import TIMING
from layouts import as_jkp, market, moved, rewritten
from support import built

STOCKS, RETURNS, MACRO = market().values()
RET = RETURNS["RET"]
NOISE = np.random.default_rng(1).normal(0, 0.05, len(RET))


def changed(source="gkx", **changes):
    frames = {name: changes.pop(name) for name in (*market(), "signals") if name in changes}
    return built(market() | frames, source, **changes)


def results(panel):
    return {check["check"]: check["result"] for check in panel.description["checks"]}


@pytest.mark.parametrize("anchor", ["mom1m", "mvel1", "mom12m"])
@pytest.mark.parametrize(("months", "verdict"), [(-1, "ahead of"), (1, "behind")])
def test_characteristics_lagged_twice_or_not_at_all(anchor, months, verdict):
    stocks = STOCKS.select("permno", "DATE", "bm", anchor)
    assert results(changed(characteristics=stocks))["timing"] == "passed"
    with pytest.raises(GkxError, match=f"1 month {verdict} the returns.*{anchor} has a rank"):
        changed(characteristics=moved(stocks, months))


def test_a_shift_by_a_year_or_in_part_of_the_file():
    with pytest.raises(GkxError, match="12 months ahead of the returns"):
        changed(characteristics=moved(STOCKS, -12))
    early, late = STOCKS.head(47 * 80), moved(STOCKS.tail(13 * 80), 1).cast({"DATE": int})
    with pytest.raises(GkxError, match=r"behind the returns from 1994-\d\d to 199"):
        changed(characteristics=pl.concat([early, late]))
    stale = STOCKS.with_columns(pl.col("mvel1").shift().over("permno"))
    unrelated = STOCKS.with_columns(mom1m=NOISE)
    for stocks in (stale, unrelated):
        assert results(changed(characteristics=stocks))["timing"] == "doubtful"


def test_a_column_that_is_named_for_its_lag_is_no_fault():
    own = moved(STOCKS, 1).select("permno", "DATE", ret_lag2="mom1m")
    assert "ret_lag2" in changed(signals=own, signals_timing="lagged").characteristics


def test_leaks_in_several_columns_point_to_the_files_timing_first():
    rows = moved(STOCKS, -1).rename({"mvel1": "a", "mom1m": "b", "mom12m": "c"})
    with pytest.raises(GkxError, match=r"data\.timing=current.*data\.exclude"):
        changed("table", characteristics=rows, timing="lagged")


@pytest.mark.parametrize("cap", [pl.col("mvel1").log(), pl.col("mvel1").rank() / 2400 - 1])
def test_logs_and_ranks_are_no_weights_but_still_filter(cap):
    universe = {"min_size_percentile": 20}
    found = changed(characteristics=STOCKS.with_columns(cap), universe=universe)
    assert results(found)["weights"] == "doubtful" and not found.rows["market_cap"].count()
    assert found.rows["id"].equals(changed(universe=universe).rows["id"])


def test_an_annual_rate_is_doubted():
    assert results(changed(macro=MACRO.with_columns(Rfree="tbl")))["units"] == "doubtful"


def test_the_fix_in_the_message_gives_the_right_panel():
    osap = rewritten(STOCKS, RETURNS)["osap"][2]["characteristics"]
    lead = moved(RETURNS, -1, "date")
    for source, frames, setting, value in (
        ("gkx", {"characteristics": moved(STOCKS, -1)}, "timing", "current"),
        ("osap", {"characteristics": moved(osap, 1, "Yyyymm")}, "timing", "lagged"),
        ("gkx", {"returns": lead}, "return_timing", "next"),
        ("gkx", {"returns": RETURNS.with_columns(RET * 100)}, "units", "percent"),
    ):
        with pytest.raises(GkxError, match=f"set data.{setting}={value}"):
            changed(source, **frames)
        mended = changed(source, **frames, **{setting: value})
        assert_allclose(mended.rows["target"], changed().rows["target"], atol=1e-15)


def test_jkp_with_the_months_own_return_in_place_of_the_lead():
    rows = as_jkp(STOCKS, RETURNS, MACRO).with_columns(ret_exc_lead1m="mom1m")
    with pytest.raises(GkxError, match=r"ahead of.*data\.return_timing=current"):
        built({"characteristics": rows, "macro": MACRO}, "jkp")


def test_a_shift_shows_without_any_known_name_and_in_the_signals():
    own = STOCKS.select("permno", "DATE", last="mom1m")
    with pytest.raises(GkxError, match=r"data\.signals is 1 month behind.*signals_timing=lagged"):
        changed(signals=own, signals_timing="current")
    with pytest.raises(GkxError, match=r"data\.signals is 1 month ahead.*signals_timing=current"):
        changed(signals=moved(own, -1), signals_timing="lagged")
    with pytest.raises(GkxError, match=r"1 month behind.*the change in worth"):
        changed(signals=STOCKS.select("permno", "DATE", worth="mvel1"), signals_timing="current")
    assert results(changed(characteristics=STOCKS["permno", "DATE", "bm"]))["timing"] == "undecided"


@pytest.mark.parametrize(
    "disguise",
    [
        pl.lit(RET),
        -100 * pl.lit(RET).exp(),
        pl.lit(RET + NOISE),
        pl.lit(RET).sign(),
        pl.lit(RET) ** 2,
        pl.lit(RET).shift(-80),
        sum(pl.lit(RET).shift(-80 * months) for months in range(12)),
        pl.col("mvel1") * (1 + pl.lit(RET)),
        pl.when(pl.col("DATE") > 19940000).then(pl.lit(RET)).otherwise(pl.lit(NOISE)),
        pl.when(pl.col("permno") % 8 == 0).then(pl.lit(RET)),
    ],
)
def test_the_target_in_disguise(disguise):
    stocks = STOCKS.with_columns(roic=disguise)
    with pytest.raises(GkxError, match=r"roic has a rank correlation.*data\.exclude=\[roic\]"):
        changed(characteristics=stocks)
    assert changed(characteristics=stocks, exclude=("roic",)).fingerprint == changed().fingerprint


def test_a_longer_horizons_target_in_disguise():
    stocks = STOCKS.with_columns(roic=changed(horizon=12).rows["target"])
    with pytest.raises(GkxError, match=r"roic has a rank correlation of 1\.00 with the target"):
        changed(characteristics=stocks, horizon=12)


def test_a_weight_or_a_filtered_price_from_the_months_end():
    rows = STOCKS.with_columns(RET, end=pl.col("mvel1") * (1 + RET))
    for role, universe in (("market_cap", {}), ("price", {"min_price": 1})):
        settings = {"columns": {role: "end"}, "universe": universe, "exclude": ("end",)}
        with pytest.raises(GkxError, match=f"the change in the {role.replace('_', ' ')} has"):
            built({"characteristics": rows}, "table", timing="lagged", **settings)


def test_a_strong_predictor_is_doubted_but_not_refused():
    stocks = STOCKS.with_columns(roic=RET + 4.5 * NOISE)
    assert results(changed(characteristics=stocks))["leak"] == "doubtful"


@pytest.mark.parametrize(
    ("values", "units", "message"),
    [
        (100 * RET.abs(), "decimal", "prices or gross returns"),
        (100 * RET.clip(-0.009), "decimal", "set data.units=percent"),
        (1 + RET, "decimal", "gross returns"),
        (RET, "percent", "set data.units=decimal"),
    ],
)
def test_returns_in_other_units(values, units, message):
    with pytest.raises(GkxError, match=message):
        changed(returns=RETURNS.with_columns(RET=values), units=units)


@pytest.mark.parametrize(
    ("months", "verdict"), [(-2, "too early"), (-1, "too early"), (1, "too late")]
)
def test_macro_data_that_is_not_lagged_or_lagged_already(months, verdict):
    macro = pl.concat([MACRO, MACRO.tail(2).with_columns(yyyymm=pl.Series([199501, 199502]))])
    with pytest.raises(GkxError, match=f"the change in [de]p .* are {verdict}"):
        changed(macro=moved(macro, months, "yyyymm"), macro_predictors=("tbl",))


def test_an_interest_rate_that_moves_with_total_returns_is_no_leak():
    rate = pl.Series(np.linspace(-0.09, 0.09, len(MACRO)))
    rows = STOCKS.select("permno", "DATE", "bm", ret=NOISE + np.repeat(rate[14:], 80))
    macro = MACRO.select("yyyymm", rate=rate)
    found = built({"characteristics": rows, "macro": macro}, "table", timing="lagged")
    assert results(found)["macro_timing"] == "undecided"


def test_macro_data_that_ends_early():
    with pytest.raises(GkxError, match=r"no Rfree for 1994-07.*split\.last_test_year=1993"):
        changed(macro=MACRO.head(-6))


def test_a_skipped_check_stamps_the_panel_only_if_it_fails():
    late = changed(characteristics=moved(STOCKS, 1), skip_checks=("timing",))
    assert late.marks == ("failed_checks",) and results(late)["timing"] == "skipped"
    assert changed(skip_checks=("timing",)).marks == ()


def test_the_correlations_equal_pandas_month_by_month(monkeypatch):
    monkeypatch.setattr(probe, "BATCH_COLUMNS", 40)
    stocks = STOCKS.filter(pl.col("DATE") != 19920630)
    found = storage.read_frame(changed(characteristics=stocks).folder / TIMING)
    wide = stocks.join(RETURNS, left_on=["permno", "DATE"], right_on=["PERMNO", "date"]).to_pandas()
    wide = wide.pivot(index="DATE", columns="permno").reindex(STOCKS["DATE"].unique().sort())
    for name in ("mom12m", "mvel1"):
        x, before = wide[name], wide[name].shift()
        for measure, values in (("level", x), ("change", (x - before) / (abs(x) + abs(before)))):
            expected = [
                values.rank(axis=1).corrwith(wide["RET"].shift(-k).rank(axis=1), axis=1).mean()
                for k in range(-3, 13)
            ]
            row = found.filter(characteristic=name, measure=measure).row(0)
            # Pooling weights a month with ties a little less than a mean over months does.
            assert_allclose(row[2:], expected, atol=1e-4)

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gkx
from gkx import GkxError, stages
from gkx.compose import compose
from gkx.inputs import formats
from layouts import FIRST, as_jkp, market, moved, rewritten
from support import ALWAYS, built, fit, settings_for, write_files

STOCKS, RETURNS, MACRO = market().values()
LAYOUTS = rewritten(STOCKS, RETURNS)
LAYOUTS["jkp"] = "jkp", {}, {"characteristics": as_jkp(STOCKS, RETURNS, MACRO)}
OWN = LAYOUTS["table, lagged"][2]["characteristics"]
MONTHS = range(FIRST, FIRST + 60)
YEARS = {"split.first_test_year": 1994, "split.validation_years": 1}


def table(frame, **changes):
    others = {name: changes.pop(name) for name in ("macro", "returns") if name in changes}
    return built({"characteristics": frame, **others}, "table", **{"timing": "lagged"} | changes)


@pytest.mark.parametrize("horizon", [1, 3])
@pytest.mark.parametrize("layout", list(LAYOUTS)[1:])
def test_every_layout_with_its_timing_gives_the_same_features_and_targets(layout, horizon):
    source, settings, frames = LAYOUTS[layout]
    expected = built(market(), horizon=horizon, dummies=source != "osap")
    found = built(frames | {"macro": MACRO}, source, horizon, **settings)
    assert found.characteristics == expected.characteristics
    assert_array_equal(found.design(ALWAYS).dense(), expected.design(ALWAYS).dense())
    assert_allclose(found.rows["target"], expected.rows["target"], atol=1e-14)
    assert found.rows["month"].equals(expected.rows["month"])
    assert source == "osap" or found.rows["market_cap"].equals(expected.rows["market_cap"])
    assert {check["result"] for check in found.description["checks"]} == {"passed"}


@pytest.mark.parametrize(
    "cap", [{"PRC": -pl.col("mvel1") / 4, "SHROUT": 4}, {"MthCap": pl.col("mvel1")}]
)
def test_osap_takes_the_cap_of_the_month_before_from_crsp(cap):
    caps = moved(STOCKS, -1).select(PERMNO="permno", date=pl.col("DATE").cast(int), **cap)
    frames = LAYOUTS["osap"][2]
    crsp = RETURNS.join(caps, ["PERMNO", "date"], "full", coalesce=True)
    frames = {"characteristics": frames["characteristics"].drop("Mvel1"), "returns": crsp}
    found, expected = built(frames | {"macro": MACRO}, "osap", add_size=True), built(market())
    assert_allclose(found.rows["market_cap"], expected.rows["market_cap"])
    assert found.columns(["mvel1"], MONTHS).equals(expected.columns(["mvel1"], MONTHS))
    assert "mvel1" not in built(frames | {"macro": MACRO}, "osap").characteristics


@pytest.mark.parametrize("saved", ["dta", "parquet", "pandas.csv", "r.csv", "csv.gz", "xlsx"])
def test_a_table_is_the_same_from_any_program(saved):
    rows = OWN.head(400).with_columns(permno=pl.format("0{}", "permno"))
    frame, path = rows.to_pandas(), Path(f"own.{saved}")
    dates = frame["DATE"].astype(str).astype("datetime64[ns]")
    if saved == "dta":
        frame.assign(DATE=dates).to_stata(path, convert_dates={"DATE": "tm"})
    elif saved == "parquet":
        frame.assign(DATE=dates.dt.to_period("M")).set_index(["permno", "DATE"]).to_parquet(path)
    elif saved == "xlsx":
        rows.write_excel(path)
    elif saved == "r.csv":
        frame.to_csv(path, sep=";", decimal=",", index_label="X", quoting=2)
    else:
        frame[frame.columns[::-1]].to_csv(path)
    found, expected = table(path), table(rows)
    assert found.characteristics == expected.characteristics and found.rows["id"][0] == "010000"
    assert_array_equal(found.ranks, expected.ranks)
    assert found.rows["id", "month", "industry"].equals(expected.rows["id", "month", "industry"])
    assert_allclose(found.rows["target"], expected.rows["target"], atol=1e-14)


def test_ids_stay_text_and_match_across_files_that_lost_their_zeros_or_case():
    rows = pl.DataFrame({"id": ["NA", "007", "brk.b", "=1"], "date": 199001, "x": [1, 2, 3, 4]})
    returns = pl.DataFrame({"id": ["NA", "7", "BRK.B", "Z"], "date": 199001, "ret": [1, 2, 3, 4]})
    files = write_files({"rows": rows, "returns": returns})
    found = table(files["rows"], returns=files["returns"]).rows
    assert found["id", "target"].rows() == [("007", 2), ("NA", 1), ("brk.b", 3), ("=1", None)]


@pytest.mark.parametrize("source", ["gkx", "jkp", "table, led"])
@pytest.mark.parametrize(("timing", "months"), [("lagged", 0), ("current", -1)])
def test_signals_join_any_source_by_their_own_timing(source, timing, months):
    source, settings, frames = LAYOUTS[source]
    signals = moved(STOCKS, months).select("permno", "DATE", Mine="bm").slice(5).reverse()
    if source == "table":
        signals = signals.with_columns(pl.format("S{}", "permno").alias("permno"))
    frames = frames | {"macro": MACRO, "signals": pl.concat([signals, signals.head(3)])}
    found = built(frames, source, **settings, signals_timing=timing)
    ranks = found.columns(["mine", "bm"], MONTHS)
    assert ranks["mine"].null_count() == 5 and len(ranks) == len(STOCKS)
    assert_array_equal(ranks["mine"][80:], ranks["bm"][80:])


def test_characteristics_can_be_chosen_and_left_out():
    rows = OWN.with_columns(ticker=pl.lit("A"), retx="RET", note=pl.lit("text"), zeta=1, alpha=2)
    found = table(rows, exclude=("BM",))
    assert set(found.characteristics[:3]) == {"mvel1", "mom1m", "mom12m"}
    assert found.characteristics[3:] == ("alpha", "zeta")
    assert found.description["unread"] == {
        "the frame given as data.characteristics": ["bm", "ticker", "retx", "note"]
    }
    only = table(rows, features=("zeta",))
    assert only.characteristics == ("zeta",) and only.rows["market_cap"].count() == len(rows)


def test_a_column_that_starts_as_text_and_goes_on_in_numbers_is_refused(monkeypatch):
    monkeypatch.setattr(formats, "BATCH_ROWS", 100)
    with pytest.raises(GkxError, match=r"row 1, column x: 'n\.a\.' is not a number, though later"):
        table(OWN.with_columns(x=pl.Series(["n.a."] * 4799 + ["1"])))
    flags = table(OWN.with_columns(x=pl.Series(["True", "False"] * 2400))).columns(["x"], MONTHS)
    assert flags["x"][0] == -flags["x"][1] > 0


def test_a_delisting_return_beside_a_mapped_return_counts_as_declared():
    rows = OWN.with_columns(adj="RET", dlret=-0.5)
    left = table(rows, columns={"return": "adj"}, exclude=("dlret",))
    both = table(rows, columns={"return": "adj", "delisting": "dlret"}, skip_checks=("units",))
    assert_allclose(left.rows["target"], RETURNS["RET"])
    assert_allclose(both.rows["target"], (1 + RETURNS["RET"]) / 2 - 1)


def test_macro_data_from_any_table_or_none():
    macro = MACRO.select(month="yyyymm", VIX="svar", rf="Rfree")
    usual, own, none = built(market()), table(OWN, macro=macro), table(OWN)
    assert (own.macro, none.macro) == (("macro_vix",), ())
    assert own.months["macro_vix"].equals(usual.months["macro_svar"])
    assert own.rows["target"].equals(usual.rows["target"])
    assert none.rows["target"].equals(RETURNS["RET"])
    assert "returns are total" in " ".join(none.description["remarks"])
    assert built(market(), macro_predictors=("tms", "D12")).macro == ("macro_tms", "macro_d12")


@pytest.mark.parametrize(
    ("rows", "changes", "message"),
    [
        (OWN, {"timing": None}, "data.timing is not set"),
        (OWN.drop("RET"), {}, "has no returns .* data.columns.return"),
        (OWN, {"columns": {"return": "rett"}}, "names rett.*Did you mean ret"),
        (OWN.rename({"RET": "ret_lead"}), {"columns": {"return": "ret_lead"}}, "return_timing"),
        (OWN.rename({"RET": "exret"}), {"columns": {"return": "exret"}}, "data.excess is not"),
        (OWN.with_columns(x=pl.Series(["1", "C"] * 2400)), {}, "row 2, column x: 'C'.*exclude"),
        (OWN.with_columns(on=pl.date(1990, 1, 1)), {"features": ("on",)}, "on: '1990-01-01'"),
        (OWN, {"returns": RETURNS.rename({"PERMNO": "gvkey"})}, "by permno, and .* by gvkey"),
        (OWN.with_columns(adj="RET", dlret=0), {"columns": {"return": "adj"}}, "count twice"),
        (OWN.with_columns(RET=-99.0), {"units": "percent"}, "a loss or CRSP's code"),
        (OWN, {"exclude": ("mom12",)}, "Did you mean mom12m"),
        (OWN, {"features": ("ret",)}, "the return to be forecast"),
        (OWN.with_columns(sic2=pl.row_index()), {}, "4,800 industries"),
        (OWN, {"returns": RETURNS.with_columns(PERMNO=pl.lit("IBM"))}, "No id in .* IBM"),
        (OWN.with_columns(permno=pl.lit(None).alias("permno")), {}, "row 1, column permno"),
    ],
)
def test_a_table_that_is_unclear_is_refused(rows, changes, message):
    with pytest.raises(GkxError, match=message):
        table(rows, **changes)


@pytest.mark.parametrize(
    ("signals", "timing", "message"),
    [
        (STOCKS.select("permno", "DATE", x=1), None, "data.signals_timing is not set"),
        (STOCKS.select("permno", "DATE", "bm"), "lagged", "both have bm"),
        (STOCKS.select("permno", "DATE"), "lagged", "no signal"),
        (moved(STOCKS, 99).select("permno", "DATE", x=1), "lagged", "No stock-month"),
        (STOCKS.select("permno", DATE=199002, x="bm"), "current", "stock 10000 in 1990-02"),
    ],
)
def test_signals_that_cannot_be_joined_are_refused(signals, timing, message):
    with pytest.raises(GkxError, match=message):
        built(market() | {"signals": signals}, signals_timing=timing)


def test_returns_come_from_mom1m_only_on_request():
    frames = {"characteristics": STOCKS, "macro": MACRO}
    with pytest.raises(GkxError, match=r"data\.returns is not set.*returns_from_mom1m"):
        built(frames)
    found, expected = built(frames, returns_from_mom1m=True), built(market())
    assert_allclose(found.rows["target"][:-80], expected.rows["target"][:-80])
    assert found.rows["target"].null_count() == 80 and found.marks == ("returns_from_mom1m",)


def test_a_whole_study_of_a_bare_table_with_text_ids_and_a_stamp():
    rows = STOCKS.select(pl.format("S{}", "permno").alias("isin"), "DATE", "mom1m", a="bm")
    data = {"source": "table", "characteristics": rows.to_pandas(), "timing": "lagged"}
    data |= {"columns": {"id": "isin"}, "returns_from_mom1m": True}
    study = gkx.run(**settings_for(data, **YEARS, **{"model.glm.penalty": [0.01]}))
    assert len(study.models) == 13 and "ols3" not in study.models
    assert study.forecasts("nn2")["id"][0] == "S10000"
    assert "macro predictors" in study.missing["table4_macro_importance"]
    for path in (
        *study.out.glob("tables/*.md"),
        *study.out.rglob("*.tex"),
        Path("out/report.html"),
    ):
        assert "RETURNS FROM MOM1M" in path.read_text()
    assert all("returns_from_mom1m" in p.read_text() for p in study.out.glob("*/*.csv"))
    assert "returns_from_mom1m" in pl.read_parquet_metadata("out/forecasts/rf.parquet")["gkx"]

    numbered = rows.with_columns(pl.col("isin").str.slice(1))
    files = write_files({"characteristics": numbered})
    twin = fit(data | files, **YEARS, models=["ols"], out="twin")
    assert twin.forecasts("ols")["id"][0] == 10_000
    assert np.array_equal(twin.deciles("ols")["H-L"], study.deciles("ols")["H-L"], equal_nan=True)


def test_a_built_panel_is_used_only_with_its_own_settings():
    files = write_files({"characteristics": OWN})
    data = {"source": "table", "timing": "lagged"}
    fit(data | files | {"universe": {"min_size_percentile": 20}}, **YEARS, models=["mean"])
    stages.panel(compose(["out=out", "data=table"]))
    for extra, message in (("data=gkx", "data=table"), ("data.dummies=false", "dummies=true")):
        with pytest.raises(GkxError, match=f"was built with (data.)?{message}"):
            stages.panel(compose(["out=out", "data=table", extra]))

import sys
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose

import gkx
from gkx import GkxError, messages
from layouts import as_jkp, moved, rewritten
from support import REAL_DATA, built, fit, shell, write_files

pytestmark = [pytest.mark.realdata, pytest.mark.xdist_group("us")]
MACRO = REAL_DATA / "welch_goyal" / "macro_predictors_raw.csv"
STUDY = {
    "split": {"first_test_year": 2010, "validation_years": 4},
    "models": ["ols", "ols3", "pls", "pcr", "enet"],
    "model": {
        "ols3": {"loss": "squared", "characteristics": ["mvel1", "mom12m", "mom1m"]},
        "enet": {"loss": "squared"},
    },
}


def fitted(source, settings, frames, out):
    files = {name: Path(f"{name}.parquet") for name in frames}
    for name, frame in frames.items():
        frame.write_parquet(files[name], compression="uncompressed")
    return fit({"source": source, "macro": MACRO, **files, **settings}, **STUDY, out=out)


@pytest.fixture(scope="module")
def us(tmp_path_factory):
    """The study, its characteristics and its returns."""
    folder = tmp_path_factory.mktemp("us")
    shell(sys.executable, str(REAL_DATA / "make_us_panel.py"), str(folder))
    files = {name: folder / f"{name}.csv" for name in ("characteristics", "returns")}
    study = fit(files | {"macro": MACRO}, **STUDY, out=folder / "out")
    kinds = dict.fromkeys(study.panel.characteristics, pl.Float64)
    return (
        study,
        pl.read_csv(files["characteristics"], schema_overrides=kinds),
        pl.read_csv(files["returns"]),
    )


def test_linear_models_match_separate_dense_implementations(us):
    r2 = us[0].tables["table1_monthly_r2"].row(0, named=True)
    # The references are those of the README beside the real files.
    assert (round(r2["Mean"], 3), round(r2["OLS-3"], 3)) == (0.260, 0.162)
    for label, reference in {"PCR": 0.227, "PLS": 0.260, "ENet": 0.253, "OLS+H": -24.9}.items():
        assert r2[label] == pytest.approx(reference, abs=0.05)


@pytest.mark.system
@pytest.mark.parametrize("layout", ["osap", "jkp", "table, led"])
def test_each_layout_gives_the_same_forecasts(us, layout):
    expected, stocks, returns = us
    layouts = rewritten(stocks, returns)
    rates = pl.read_csv(MACRO, infer_schema_length=None, null_values="NaN")
    layouts["jkp"] = "jkp", {}, {"characteristics": as_jkp(stocks, returns, rates)}
    if layout == "osap":
        expected = fitted("gkx", {"dummies": False}, layouts["gkx"][2], "expected")
    found = fitted(*layouts[layout], "out")
    for key in STUDY["models"]:
        ours, theirs = (study.forecasts(key)["forecast", "realized"] for study in (found, expected))
        assert_allclose(ours, theirs, rtol=0, atol=1e-6, err_msg=key)


@pytest.mark.parametrize(("months", "verdict"), [(-1, "ahead of"), (1, "behind")])
def test_a_shift_shows_in_size_alone(us, months, verdict):
    _, stocks, returns = us
    stocks = stocks.filter(pl.col("DATE") < 20030000).select("permno", "DATE", "mvel1")
    files = write_files({"characteristics": moved(stocks, months), "returns": returns})
    with pytest.raises(GkxError, match=verdict):
        built(files | {"macro": MACRO})


@pytest.mark.system
def test_2016_costs_one_window_a_model_and_predict_needs_no_returns(us, capsys):
    whole, stocks, returns = us
    for stop in (20160000, 20170000):
        known = {
            "characteristics": stocks.filter(pl.col("DATE") < stop),
            "returns": returns.filter(pl.col("date") < stop),
        }
        with messages.shown():
            fitted("gkx", {}, known, "out")
    assert "Fitting 5 windows; 30 are already checkpointed." in capsys.readouterr().out
    june = stocks.filter(pl.col("DATE") // 100 == 201606)
    found = gkx.predict(out="out", data={"characteristics": june, "macro": MACRO})
    for key in STUDY["models"]:
        expected = whole.forecasts(key).filter(pl.col("month") == found["month"][0])
        assert_allclose(found[key], expected["forecast"], atol=1e-12, err_msg=key)

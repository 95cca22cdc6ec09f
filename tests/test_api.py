import json
import pickle
import shutil
from datetime import date
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import gkx
from gkx import fingerprints
from gkx.months import month_number
from support import USUAL, fit, settings_for


def test_polars_and_pandas_frames_stand_in_for_files(frames, study):
    returns = frames["returns"].to_pandas().astype({"RET": object}).fillna("C")
    returns["date"] = pd.to_datetime(returns["date"].astype(str), format="%Y%m%d").dt.to_period("M")
    data = {
        "characteristics": frames["characteristics"]
        .cast({"sic2": str})
        .cast({"sic2": pl.Categorical})
        .lazy(),
        "returns": returns.set_index(["PERMNO", "date"]),
        "macro": frames["macro"].to_pandas().set_index("yyyymm", drop=False),
    }
    found = gkx.run("models=[enet]", **settings_for(data))
    assert found.forecasts("enet").equals(study.forecasts("enet"))


def test_forecasts_have_the_documented_columns(study, frames):
    forecasts = pl.read_parquet(study.out / "forecasts" / "nn2.parquet")
    assert forecasts.columns[:5] == ["id", "month", "forecast", "realized", "market_cap"]
    assert forecasts["month"].unique().sort()[:2].to_list() == [
        date(1988, 1, 31),
        date(1988, 2, 29),
    ]
    assert len(forecasts) == (frames["characteristics"]["DATE"] > 19880000).sum()
    assert forecasts["realized"].has_nulls() and not forecasts["forecast"].has_nulls()
    assert_allclose(forecasts["forecast"], (forecasts["seed_0"] + forecasts["seed_1"]) / 2)
    windows = set(study.windows("gbrt").columns)
    assert windows >= {"test_year", "depth", "trees", "validation_r2", "complexity", "fit_seconds"}
    assert windows >= {"forecast_dispersion", "huber_threshold"}


@pytest.mark.parametrize("key", USUAL)
def test_a_saved_fit_gives_the_saved_forecasts(study, key):
    saved, months = gkx.Study(study.out), range(month_number(1989, 1), month_number(1990, 1))
    forecast = saved.fit(key, 1989).predict(saved.panel.design(months))
    rows = saved.panel.rows_between(months).with_columns(forecast=forecast).sort("month", "id")
    assert_allclose(rows["forecast"], saved.forecasts(key).tail(len(rows))["forecast"], rtol=1e-12)


def test_a_study_and_its_tables_can_go_to_another_process(study):
    name = "table1_monthly_r2"
    expected = study.tables[name]
    copy, tables = pickle.loads(pickle.dumps((study, study.tables)))
    assert copy.tables[name].equals(expected) and tables[name].equals(expected)


def test_mistakes_raise_one_kind_of_error(study):
    with pytest.raises(gkx.GkxError, match=r"Did you mean model\.rf\.trees"):
        gkx.run(model={"rf": {"tree": 5}})
    with pytest.raises(gkx.GkxError, match="not among the test years"):
        study.fit("rf", 1950)
    with pytest.raises(gkx.GkxError, match="no current results for nn9"):
        study.forecasts("nn9")


def test_an_open_study_never_serves_a_later_runs_results(files):
    first = fit(files, models=["ols"])
    second = fit(files, models=["ols"], model={"ols": {"loss": "squared"}})
    with pytest.raises(gkx.GkxError, match="refitted since"):
        first.forecasts("ols")
    fit(files, models=["mean"], split={"start": 1981})
    with pytest.raises(gkx.GkxError, match="rebuilt since"):
        second.panel.design(range(10**6))


def test_code_edited_after_the_import_is_refused(files, monkeypatch):
    monkeypatch.setitem(fingerprints._SOURCES, fingerprints.PACKAGE / "models" / "ols.py", b"old")
    with pytest.raises(gkx.GkxError, match="Restart Python"):
        fit(files, models=["ols"])


def test_a_newer_format_is_refused(study):
    shutil.copytree(study.out / "panel", "out/panel")
    path = Path("out/panel/panel.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(gkx.GkxError, match="newer gkx"):
        gkx.Study("out")

"""Scoring rows without a return, from the command line, Python and MLflow."""

import shutil
import sys
from pathlib import Path

import polars as pl
import pytest
from mlflow import MlflowClient
from numpy.testing import assert_allclose

import gkx
from gkx import GkxError
from gkx.cli import main
from gkx.inputs.welch_goyal import PREDICTORS
from support import USUAL, fit, shell, write_files

LOAD = """
import sys, mlflow, pandas as pd
rows = pd.read_parquet("rows.parquet")
for key, run in zip(sys.argv[1::2], sys.argv[2::2]):
    rows[key] = mlflow.pyfunc.load_model(f"runs:/{run}/model").predict(rows)
rows.to_parquet("scored.parquet")
"""


def month_of(frames, month):
    stocks = frames["characteristics"].filter(pl.col("DATE") // 100 == month)
    return stocks.sample(fraction=1, shuffle=True, seed=0)


def saved(study, key, month):
    return study.forecasts(key).filter(pl.col("month").dt.strftime("%Y%m") == str(month))


@pytest.mark.parametrize("month", [198803, 198912])
def test_a_month_without_its_returns_gets_the_studys_forecasts(study, frames, month):
    stocks = month_of(frames, month)
    macro = frames["macro"].filter(pl.col("yyyymm") < month)
    files = write_files({"characteristics": stocks[::-1, ::-1], "macro": macro})
    named = [f"data.{name}={path}" for name, path in files.items()]
    assert main(["predict", f"out={study.out}", *named, "predict.to=new.csv"]) == 0
    found = pl.read_csv("new.csv", try_parse_dates=True)
    assert found["simulated"].all() and set(found["test_year"]) == {month // 100}
    for key in USUAL:
        assert found["id", "month"].equals(saved(study, key, month)["id", "month"])
        assert_allclose(found[key], saved(study, key, month)["forecast"], atol=1e-6, err_msg=key)


def test_the_panels_own_rows_that_await_their_returns(frames, study):
    early = frames | {"returns": frames["returns"].filter(pl.col("date") < 19890100)}
    fit(write_files(early), models=["enet", "gbrt"])
    found = gkx.predict(out="out", models=["gbrt"])
    assert found.columns == ["id", "month", "test_year", "gbrt"]
    assert found["month"].dt.year().unique().to_list() == [1989]
    later = fit(write_files(frames), models=["gbrt"], design={"refit_years": 2}, out="later")
    assert_allclose(found["gbrt"], later.forecasts("gbrt").tail(len(found))["forecast"])
    with pytest.raises(GkxError, match="no rows from 1990-01 on"):
        gkx.predict(out="later")


def test_new_rows_are_read_as_the_studys_were(frames):
    sector = pl.format("sector {}", 100 - pl.col("sic2"))
    stocks = frames["characteristics"].with_columns(group=sector, permno=pl.format("s{}", "permno"))
    returns = frames["returns"].with_columns(PERMNO=pl.format("s{}", "PERMNO"))
    files = write_files(frames | {"characteristics": stocks.drop("sic2"), "returns": returns})
    data = {"source": "table", "timing": "lagged", "columns": {"industry": "group"}, "macro_lag": 2}
    data |= {"universe": {"min_size_percentile": 30}, "exclude": ["bm"]}
    study = fit(files | data, models=["ols"], design={"macro_scaling": "standardised"})
    # Without the first industry's name, the file's own codes are not the study's.
    first = study.panel.description["industry_names"][0]
    new = month_of({"characteristics": stocks}, 198906).drop("sic2", "bm")
    expected = saved(study, "ols", 198906)
    found = gkx.predict(out="out", data={"characteristics": new})
    assert_allclose(found["ols"], expected["forecast"], atol=1e-12)
    later = gkx.predict("data.timing=current", out="out", data={"characteristics": new})
    assert later["month"].dt.month().unique().to_list() == [7]
    renamed = new.with_columns(pl.col("group").replace(first, "unheard of"))
    moved = gkx.predict(out="out", data={"characteristics": renamed})["ols"] != found["ols"]
    assert set(found.filter(moved)["id"]) == set(new.filter(group=first)["permno"]) & set(
        found["id"]
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop("bm"), "lacks 1 of the columns.*bm"),
        (lambda rows: rows.with_columns(bm=None), "1989-06, bm has under half"),
        (lambda rows: rows.drop("sic2"), "has no industries"),
        (lambda rows: rows.with_columns(sic2=None), "has no industries"),
        (lambda rows: rows.with_columns(DATE=19850131), "no row that forecasts 1988-01"),
        (lambda rows: rows.with_columns(DATE=19920131), "every predictor for 1991-12"),
    ],
)
def test_rows_that_cannot_be_scored(study, frames, change, message):
    shutil.copytree(study.out, "out")
    with pytest.raises(GkxError, match=message):
        gkx.predict(out="out", data={"characteristics": change(month_of(frames, 198906))})
    assert not list(Path("out").glob("*predict*"))


def test_predictors_in_other_units_and_a_mistyped_exclusion_are_refused(study, frames):
    shutil.copytree(study.out, "out")
    data = {"characteristics": month_of(frames, 198906)}
    revised, percent = (frames["macro"].with_columns(pl.col("tbl") * by) for by in (1.001, 100))
    assert len(gkx.predict(out="out", data=data | {"macro": revised}))
    with pytest.raises(GkxError, match="another tbl"):
        gkx.predict(out="out", data=data | {"macro": percent})
    with pytest.raises(GkxError, match="names bmm"):
        gkx.predict(out="out", data=data | {"exclude": ["bmm"]})


def test_every_latest_fit_is_an_mlflow_model_for_a_fresh_process(study, frames):
    uri = f"sqlite:///{study.out.parent / 'mlflow.db'}"
    client = MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name("gkx").experiment_id])
    known = frames["macro"].rename(str.lower).rename({"b/m": "bm"}).filter(yyyymm=198905)
    macro = known.select(**{f"macro_{name}": value for name, value in PREDICTORS.items()})
    rows = month_of(frames, 198906).rename({"DATE": "month", "sic2": "industry"})
    rows.join(macro, how="cross").write_parquet("rows.parquet")
    pairs = [word for run in runs for word in (run.data.tags["model"], run.info.run_id)]
    shell(sys.executable, "-c", LOAD, *pairs, MLFLOW_TRACKING_URI=uri)
    scored = pl.read_parquet("scored.parquet").sort("permno")
    for key in USUAL:
        assert_allclose(scored[key], saved(study, key, 198906)["forecast"], atol=1e-6, err_msg=key)

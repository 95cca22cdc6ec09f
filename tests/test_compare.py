"""Sweeps, and studies side by side."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gkx
import literal
from gkx import GkxError
from gkx.cli import main
from support import SMALL_MARKET, arguments_for, fit


def test_a_sweep_makes_a_study_of_each_combination_on_one_panel(files, study, capsys):
    swept = ["design.target=excess,ranked", "design.training_years=null,3"]
    assert main(["fit", "-m", *arguments_for(files, models=["pls"]), *swept]) == 0
    assert capsys.readouterr().out.count("Building the panel") == 1
    studies = {path.name: gkx.Study(path) for path in Path("out").glob("target=*")}
    assert studies["target=ranked+training_years=3"].design == {
        "target": "ranked",
        "training_years": 3,
    }
    assert (
        studies["target=excess+training_years=null"].forecasts("pls").equals(study.forecasts("pls"))
    )

    assert main(["compare", "out"]) == 0
    table = pl.read_csv("results/comparison/comparison.csv")
    assert table["study"][0] == "target=excess+training_years=null" and len(table) == 4
    assert table["r2"].is_null().to_list() == [False, False, True, True]
    assert table["dm"].is_null().to_list() == [True, False, True, True]
    assert table["dm_rank"].count() == 3


def test_a_failed_study_stops_no_other_and_a_bad_value_stops_all(files, capsys):
    arguments = ["fit", "--multirun", *arguments_for(files, models=["pls"])]
    assert main([*arguments, "design.target=excess,rank"]) == 1
    assert not Path("out").exists()
    assert main([*arguments, "split.first_test_year=1995,1989,1988"]) == 1
    assert "1 of 3 studies failed" in capsys.readouterr().err
    assert gkx.Study("out/split.first_test_year=1989").models == ["pls"]
    assert len(gkx.compare("out")["comparison"]) == 2
    fit(files, models=["pls"])  # a study in the sweep's own folder
    assert len(gkx.compare("out")["comparison"]) == 3


def test_the_numbers_are_those_of_the_common_rows(files):
    narrow = files | {"universe": {"min_size_percentile": 30}}
    studies = [
        fit(files, models=["ols", "pls"], out="wide"),
        fit(narrow, models=["ols"], split={"first_test_year": 1987}, out="narrow"),
    ]
    tables = gkx.compare(*studies, models=["ols"])
    assert gkx.compare(*studies, models=["pls"])["comparison_tests"].is_empty()
    first, second = (study.forecasts("ols").to_pandas() for study in studies)
    rows = first.merge(second[["id", "month", "forecast"]], on=["id", "month"]).dropna(
        subset="realized"
    )
    assert len(rows) < min(first["realized"].count(), second["realized"].count())
    errors = pd.DataFrame({side: rows["realized"] - rows[f"forecast_{side}"] for side in "xy"})
    r2 = 100 * (1 - (errors**2).sum() / (rows["realized"] ** 2).sum())
    assert tables["comparison"]["r2"].to_list() == pytest.approx(r2.tolist())
    within = errors - errors.groupby(rows["month"]).transform("mean")
    ranks = {
        side: rows.groupby("month").apply(
            lambda month, side=side: month["realized"].corr(month[f"forecast_{side}"], "spearman")
        )
        for side in "xy"
    }
    gains = {
        "dm": (errors["x"] ** 2 - errors["y"] ** 2).groupby(rows["month"]).mean(),
        "dm_within": (within["x"] ** 2 - within["y"] ** 2).groupby(rows["month"]).mean(),
        "dm_rank": ranks["y"] - ranks["x"],
    }
    (found,) = tables["comparison_tests"].to_dicts()
    assert (found["study"], found["against"]) == ("narrow", "wide")
    for name, gain in gains.items():
        assert found[name] == pytest.approx(literal.newey_west(np.array(gain), 2), rel=1e-5)


def test_studies_of_different_things_are_refused(files):
    fit(files, models=["mean"], out="a")
    fit(files, models=["mean"], horizon=3, out="quarterly")
    fit(gkx.simulate("data", **SMALL_MARKET, seed=5), models=["mean"], out="other")
    faults = {"quarterly": "different horizons", "other": "different returns", "a": "two studies"}
    for folder, message in faults.items():
        with pytest.raises(GkxError, match=message):
            gkx.compare("a", folder)

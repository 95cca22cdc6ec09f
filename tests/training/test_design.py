"""Each choice of the design, against scikit-learn on dense rows that pandas has relabelled."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import gkx
import literal
from gkx import GkxError
from gkx.compose import compose
from gkx.months import month_text
from gkx.training.windows import laid_out
from support import dense, fit, settings_for, write_files

SQUARED = {"models": ["mean", "ols"], "model": {"ols": {"loss": "squared"}}}


def years(first, last):
    return range(12 * first, 12 * last + 12)


def table(panel, months, dummies):
    rows = panel.rows_between(months).to_pandas()
    design = panel.design(months)
    x = dense(design)[:, : design.n_products]
    return rows, np.column_stack([x, rows["industry"].to_numpy()[:, None] == dummies])


def expected(panel, design, training, test):
    dummies = panel.sample(training).design.dummies
    (rows, x), (later, new) = table(panel, training, dummies), table(panel, test, dummies)
    x, rows = x[rows["target"].notna()], rows.dropna(subset="target")
    by_month, y = rows.groupby("month"), rows["target"]
    if design.get("target") == "demeaned":
        y = y - by_month["target"].transform("mean")
    if design.get("target") == "ranked":
        y = 2 * by_month["target"].rank() / (by_month["target"].transform("size") + 1) - 1
    weight = {
        "month": 1 / by_month["target"].transform("size"),
        "value": (rows["market_cap"] / by_month["market_cap"].transform("sum")).fillna(0),
    }.get(design.get("weights"))
    names = [*panel.characteristics * (1 + len(panel.macro)), *["dummy"] * len(dummies)]
    kept = np.isin(names, [*design.get("characteristics", names), "dummy"])
    if design.get("interactions") is False:
        kept[len(panel.characteristics) : -len(dummies)] = False
    scale = x[:, kept].std(axis=0)
    model = LinearRegression(tol=1e-12).fit(x[:, kept] / scale, y, weight)
    return later.assign(forecast=model.predict(new[:, kept] / scale)).sort_values(["month", "id"])


@pytest.mark.parametrize(
    ("design", "training"),
    [
        ({"target": "demeaned"}, (1980, 1986)),
        ({"target": "ranked", "weights": "month"}, (1980, 1986)),
        ({"weights": "value"}, (1980, 1986)),
        ({"training_years": 3}, (1984, 1986)),
        ({"refit_years": 2}, (1980, 1985)),
        ({"refit_on_validation": True, "training_years": 3}, (1984, 1988)),
        ({"characteristics": ["bm", "mvel1"]}, (1980, 1986)),
        ({"interactions": False}, (1980, 1986)),
        ({"macro_scaling": "standardised"}, (1980, 1986)),  # which cannot move least squares
    ],
)
def test_least_squares_under_each_choice(files, design, training):
    study = fit(files, design=design, **SQUARED)
    reference = expected(study.panel, design, years(*training), years(1989, 1989))
    found = study.forecasts("ols").filter(pl.col("month").dt.year() == 1989)
    assert_allclose(found["forecast"], reference["forecast"], atol=1e-7)
    assert_allclose(found["realized"], reference["target"])
    again = study.fit("ols", 1989).predict(study.panel.design(years(1989, 1989)))
    assert_allclose(np.sort(again), np.sort(found["forecast"]), atol=1e-12)


def test_rolling_windows_that_are_refitted_every_third_year():
    windows = laid_out(12 * 1957 + 2, 1987, 1991, 12, training_years=19, refit_years=3)
    dates = [
        [month_text(part[end]) for part in (w.training, w.validation, w.test) for end in (0, -1)]
        for w in windows
    ]
    assert dates == [
        ["1957-03", "1974-12", "1975-01", "1986-12", "1987-01", "1989-12"],
        ["1959-01", "1977-12", "1978-01", "1989-12", "1990-01", "1991-12"],
    ]


def test_standardised_macro_predictors_make_their_units_irrelevant(frames):
    shifted = frames["macro"].with_columns(pl.col("ntis") * 50 + 7)
    found = {}
    for scaling in ("none", "standardised"):
        found[scaling] = [
            fit(
                write_files(frames | {"macro": macro}),
                models=["ridge"],
                design={"macro_scaling": scaling},
            ).forecasts("ridge")["forecast"]
            for macro in (frames["macro"], shifted)
        ]
    assert_allclose(*found["standardised"], atol=1e-9)
    assert not np.allclose(*found["none"], atol=1e-7)


def test_a_refit_keeps_what_tuning_chose_and_equals_a_longer_training(files):
    keys = ["pls", "enet", "glm", "rf", "gbrt", "nn2", "forward", "l2boost", "tree"]
    tuned = fit(files, models=keys, out="tuned")
    study = fit(files, models=keys, design={"refit_on_validation": True})
    changing = ("complexity", "training_mean", "huber_threshold", "collapsed_seeds", "refit_rows")
    for key in keys:
        before, after = (
            s.windows(key).select(pl.exclude(*changing, "^.*(seconds|dispersion|_rows)$"))
            for s in (tuned, study)
        )
        assert before.equals(after), key
        assert not tuned.forecasts(key)["forecast"].equals(study.forecasts(key)["forecast"])
    chosen = study.windows("gbrt").row(0, named=True)
    assert len(study.fit("gbrt", 1988).roots) == chosen["trees"]
    assert study.windows("forward")["complexity"].equals(
        study.windows("forward")["size"].cast(float)
    )
    assert study.windows("tree")["complexity"].equals(study.windows("tree")["leaves"].cast(float))

    # The window of 1988 is refitted on the years to 1987, on which this one of 1989 trains.
    penalty = study.windows("enet")["penalty"][0]
    split = {"first_test_year": 1989, "validation_years": 1}
    longer = fit(files, models=["enet"], model={"enet": {"penalty": penalty}}, split=split, out="l")
    assert_allclose(
        study.fit("enet", 1988).coefficients, longer.fit("enet", 1989).coefficients, atol=1e-12
    )


def test_a_model_that_names_its_characteristics_keeps_them(files, study):
    narrow = fit(files, models=["ols3"], design={"characteristics": ["BM"]})
    assert narrow.forecasts("ols3").equals(study.forecasts("ols3"))
    with pytest.raises(GkxError, match="Did you mean mom12m"):
        fit(files, design={"characteristics": ["mom12"]})


def test_a_ranked_target_is_never_scored_as_a_return(files):
    design = {"target": "ranked", "refit_years": 2, "macro_scaling": "standardised"}
    study = gkx.run(**settings_for(files, models=["ols", "nn1", "tree"], design=design))
    frame = study.forecasts("ols").to_pandas().dropna(subset="realized")
    by_month = frame.groupby("month")["realized"]
    rank = 2 * by_month.rank() / (by_month.transform("size") + 1) - 1
    assert_allclose(frame["target"], rank, atol=1e-12)
    r2 = 100 * (1 - ((rank - frame["forecast"]) ** 2).sum() / (rank**2).sum())
    assert study.tables["table1_monthly_r2"][0, "OLS+H"] == pytest.approx(r2)

    deciles = study.tables["tableA9_deciles_ew"].filter(model="OLS+H", decile="H-L")
    spread = literal.long_short(literal.forecasts(study, "ols"), "ew")
    assert deciles["avg"].item() == pytest.approx(100 * spread.mean())
    assert deciles["pred"].item() is None
    assert "design.target=excess" in study.missing["table6_timing_sharpe_gain"]
    text = Path("out/tables/table1_monthly_r2.md").read_text()
    assert "RANKED TARGET" in text and "every 2 years" in text and "published" not in text
    assert pd.read_csv("out/tables/table1_monthly_r2.csv")["ranked_target"].all()
    metrics = pd.read_json("out/metrics.json", typ="series")["ols"]
    assert metrics["ranked_r2"] == pytest.approx(r2) and "r2" not in metrics


def test_designs_are_never_mixed_and_get_folders_of_their_own(files):
    fit(files, models=["ols"])
    study = fit(files, models=["pls"], design={"weights": "month"})
    assert (study.models, study.outdated) == (["pls"], ["ols"])
    assert compose(["design.weights=month"]).out == "results/gkx-paper-weights=month"
    assert compose(values={"horizon": 12}).out == "results/gkx-paper-horizon12"

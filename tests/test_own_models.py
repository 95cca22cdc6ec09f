"""A user's regressor, class and outside forecasts."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import gkx
from gkx import GkxError, machine, storage
from gkx.cli import main
from support import arguments_for, dense, fit, settings_for, shell, standardised

RIDGE = "name: My ridge\nestimator: sklearn.linear_model.Ridge\ngrid: {alpha: [1e1, 1e3, 1e5]}\n"
MOMENTUM = """
import gkx
from scale import SCALE

class Momentum(gkx.Forecaster):
    def __init__(self, shrink):
        self.shrink = shrink

    def fit(self, training, context):
        self.feature = context.characteristics.index("mom12m")
        x = training.design.columns([self.feature])[:, 0]
        self.slope = self.shrink * training.mean(x * training.target) / training.mean(x * x)
        self.complexity = 1

    def predict(self, design):
        return SCALE * self.slope * design.columns([self.feature])[:, 0]
"""
SCRIPT = """
import json, sys
import gkx, numba, numpy as np
from gkx import stages
from gkx.compose import compose

@numba.njit
def filled(rows, value):
    return np.full(rows, value)

class Scaled(gkx.Forecaster):
    def fit(self, training, context):
        assert "bm" in {"bm", "mom12m", "mvel1"} and NAMES
        self.mean = FACTOR * training.mean(training.target)

    def predict(self, design):
        return filled(design.n_rows, self.mean)

NAMES = {"a", "b", "c", "d"}
for FACTOR in map(float, sys.argv[2:]):
    stages.fit(compose(values=json.loads(sys.argv[1]) | {"model.mine.estimator": Scaled}))
    print(gkx.Study("out").forecasts("mine")["forecast"][0])
"""


class InPercent(gkx.Forecaster):
    def __init__(self, point):
        pass

    def fit(self, training, context):
        target = training.target
        target *= 100
        self.mean = training.mean(target) / 100

    def predict(self, design):
        return np.full(design.n_rows, self.mean)


class Centred(gkx.Forecaster):
    def fit(self, training, context):
        pass

    def predict(self, design):
        product = design.columns([len(design.mask[0])])[:, 0] ** 2
        return product - product.mean()


class Centring(Ridge):
    def fit(self, matrix, target):
        matrix -= 1


def define(key, text):
    Path("conf/model").mkdir(parents=True, exist_ok=True)
    Path(f"conf/model/{key}.yaml").write_text(text)


def test_a_regressor_from_a_file_alone_is_a_model_like_any_other(files):
    define("mine", RIDGE)
    study = gkx.run(**settings_for(files, models=["ols", "mine"], importance={"rows": None}))
    training = study.panel.sample(range(12 * 1986))
    validation = study.panel.sample(range(12 * 1986, 12 * 1988), training.design.dummies)
    x, held_out = standardised(dense(training.design), dense(validation.design))
    fits = {alpha: Ridge(alpha).fit(x, training.target) for alpha in (1e1, 1e3, 1e5)}
    errors = {a: np.mean((validation.target - f.predict(held_out)) ** 2) for a, f in fits.items()}
    best = min(errors, key=errors.get)
    assert study.windows("mine")["grid_alpha"][0] == best
    assert_allclose(
        study.fit("mine", 1988).predict(validation.design), fits[best].predict(held_out)
    )

    without = dense(training.without(np.s_[:, 1]).design)
    before, after = (fits[best].predict(z) for z in standardised(dense(training.design), without))
    y = training.target
    drop = 100 * (np.sum((y - after) ** 2) - np.sum((y - before) ** 2)) / np.sum(y**2)
    measured = study.importance("mine").filter(test_year=1988, kind="characteristic")
    assert measured["r2_drop"][1] == pytest.approx(drop)
    for name in ("table1_monthly_r2", "figure3_complexity", "figure4_importance"):
        assert "My ridge" in study.tables[name].columns
    assert "My ridge is Ridge, alpha=" in Path("out/tables/table1_monthly_r2.md").read_text()


def test_its_derivatives_and_weights_equal_those_of_gkxs_own_least_squares(files):
    model = {
        "ols": {"loss": "squared"},
        "mine": {"estimator": Ridge(1e-9), "importance_rows": 10**6},
    }
    design = {"weights": "value", "refit_on_validation": True}
    study = fit(
        files, models=["ols", "mine"], model=model, design=design, **{"importance.rows": None}
    )
    assert_allclose(*(study.forecasts(key)["forecast"] for key in study.models), atol=1e-6)
    for column in ("r2_drop", "sensitivity"):
        ours, theirs = (study.importance(key)[column].drop_nulls() for key in study.models)
        assert_allclose(theirs, ours, rtol=1e-3, atol=1e-5)


def test_estimators_from_python_are_seeded_and_may_be_nested(files):
    forest = make_pipeline(
        MinMaxScaler((-1, 1)), SelectKBest(f_regression), RandomForestRegressor(2, max_features=3)
    )
    own = {"estimator": forest, "grid": {"randomforestregressor__max_depth": [2, None]}}
    settings = {"models": ["mine"], "model": {"mine": own | {"rows": 500, "importance_rows": 20}}}
    first, again = (fit(files, **settings, out=out) for out in "ab")
    assert first.forecasts("mine").equals(again.forecasts("mine"))
    # The saved study needs no definition.
    predicted = gkx.predict(out="a", models=["mine"], predict={"start": 1988})
    assert_allclose(predicted["mine"], first.forecasts("mine")["forecast"])
    assert first.fit("mine", 1988).estimator[-1].estimators_[0].tree_.n_node_samples[0] <= 500


@pytest.mark.system
def test_a_class_is_tuned_checkpointed_and_refitted_when_its_code_changes(files):
    Path("momentum.py").write_text(MOMENTUM)
    Path("scale.py").write_text("SCALE = 1\n")
    define("momentum", "estimator: momentum.Momentum\ngrid: {shrink: [0.5, 1]}\n")
    command = [
        Path(sys.executable).with_name("gkx"),
        "fit",
        *arguments_for(files, models=["momentum"]),
    ]
    shell(*command, "model.momentum.grid.shrink=[0.25]")
    study = gkx.Study("out")
    first, used = study.forecasts("momentum"), study.importance("momentum").filter(kind="product")
    assert set(used.filter(pl.col("r2_drop") != 0)["variable"]) == {"mom12m"}
    assert "up to date" in shell(*command, "model.momentum.grid.shrink=[0.25]")

    Path("scale.py").write_text("SCALE = -2\n")
    shell(*command, "model.momentum.grid.shrink=[0.25]", "executor.workers=2")
    Path("momentum.py").unlink()  # the fit carries its code
    study = gkx.Study("out")
    assert_allclose(study.forecasts("momentum")["forecast"], -2 * first["forecast"])
    assert (
        study.fit("momentum", 1989).predict(study.panel.design(range(12 * 1989, 12 * 1990))).any()
    )


@pytest.mark.system
def test_a_class_in_a_script_follows_its_globals_and_resumes_in_another_process(files, study):
    Path("script.py").write_text(SCRIPT)
    settings = json.dumps(settings_for(files, models=["mine"]), default=str)
    mean = study.forecasts("mean")["forecast"][0]
    for factors in ([1, 2], [2, 1]):
        printed = shell(sys.executable, "script.py", settings, *map(str, factors))
        assert_allclose(list(map(float, printed.split())), mean * np.array(factors))
        assert len(list(Path("out/checkpoints/mine").glob("1988-fit-*"))) == 2


def test_a_class_that_changes_its_target_harms_neither_the_grid_nor_the_benchmark(files, study):
    own = {"estimator": InPercent, "grid": {"point": [0, 1]}}
    found = fit(files, models=["mine"], model={"mine": own})
    assert_allclose(found.forecasts("mine")["forecast"], study.forecasts("mean")["forecast"])
    assert_allclose(found.windows("mine")["training_mean"], study.windows("mean")["training_mean"])


@pytest.mark.parametrize(
    ("estimator", "message"), [(Centred, "also given later months"), (Centring, "read-only")]
)
def test_a_class_that_looks_ahead_or_changes_the_shared_matrix_fails(files, estimator, message):
    with pytest.raises(GkxError, match=message):
        fit(files, models=["mine"], model={"mine": {"estimator": estimator}})


@pytest.mark.parametrize("other", [{"design": {"target": "demeaned"}}, {"horizon": 3}])
def test_an_export_is_scored_only_against_what_it_forecast(files, other):
    made = fit(files, models=["pls"], out="made", **other).forecasts("pls")
    made.write_csv("theirs.csv")
    define("theirs", "forecasts: theirs.csv\ntiming: lagged\n")
    with pytest.raises(GkxError, match="forecasts something else"):
        fit(files, models=["theirs"])
    model = {"theirs": other.get("design", {})}
    again = fit(files, models=["theirs"], model=model, out="made", **other)
    assert_allclose(again.forecasts("theirs")["forecast"], made["forecast"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("estimator: sklearn.linear_model.Rigde", "has no attribute 'Rigde'"),
        ("estimator: nowhere.Model", "No module named 'nowhere'"),
        ("estimator: sklearn.linear_model.Ridge\ngrid: {alfa: [1]}", "alfa"),
        ("estimator: sklearn.linear_model.Ridge\ngird: {alpha: [1]}", "no setting model.mine.gird"),
        ("estimator: sklearn.linear_model.Ridge\ngrid: {alpha: []}", "a value in each list"),
        ("estimator: sklearn.linear_model.Ridge\nname: Mean", "name cannot be Mean"),
        ("estimator: sklearn.svm.SVC", "neither a scikit-learn regressor"),
        ("estimator: sklearn.neighbors.KNeighborsRegressor", "takes sample_weight"),
        ("estimator: [", "mine.yaml cannot be read"),
        ("forecasts: theirs.csv", "model.mine.timing is not set"),
        ("forecasts: theirs.csv\ntiming: lagged", "there is no file theirs.csv"),
    ],
)
def test_a_bad_definition_is_named_before_any_work(files, text, message, capsys):
    define("mine", text)
    assert main(["run", *arguments_for(files, models=["mine"]), "design.weights=month"]) == 1
    assert message in capsys.readouterr().err
    assert not Path("out/panel").exists()


def test_a_dense_matrix_that_will_not_fit_is_refused_before_any_fit(files, monkeypatch):
    define("mine", RIDGE)
    monkeypatch.setattr(machine, "free_memory", lambda: 2 * 10**6)
    with pytest.raises(GkxError, match=r"will not fit in memory.* `rows: (\d+)`") as refusal:
        fit(files, models=["ols", "mine"])
    assert not Path("out/checkpoints").exists()
    rows = int(str(refusal.value).split("`rows: ")[1].split("`")[0])
    assert fit(files, models=["mine"], model={"mine": {"rows": rows}}).models == ["mine"]


def test_a_pickle_under_one_of_gkxs_keys_is_never_opened(files):
    define("mine", RIDGE)
    study = fit(files, models=["ols", "mine"])
    storage.write_arrays(
        Path("out/fits/ols/1988.npz"), *storage.read_arrays(Path("out/fits/mine/1988.npz"))
    )
    with pytest.raises(GkxError, match="holds a pickle"):
        study.fit("ols", 1988)


def test_outside_forecasts_get_the_numbers_of_the_model_that_made_them(files, study):
    made = study.forecasts("enet").select(
        PERMNO="id", Date=pl.col("month").dt.offset_by("-1mo"), Pred=100 * pl.col("forecast")
    )
    made.sample(fraction=1, shuffle=True, seed=0).write_csv("theirs.csv", separator=";")
    define("theirs", "forecasts: theirs.csv\ntiming: current\ncolumn: pred\nunits: percent\n")
    both = gkx.run(**settings_for(files, models=["enet", "theirs"]))
    for name in ("table1_monthly_r2", "results_by_size"):
        assert_allclose(*both.tables[name]["THEIRS", "ENet+H"].to_numpy().T)
    assert "THEIRS was made elsewhere" in Path("out/tables/table1_monthly_r2.md").read_text()
    with pytest.raises(GkxError, match="made elsewhere"):
        both.fit("theirs", 1988)

    for change, message in (("units", "decimal"), "percent"), (("timing", "lagged"), "fill=mean"):
        with pytest.raises(GkxError, match=message):
            fit(files, models=["theirs"], model={"theirs": dict([change])})
    with pytest.raises(GkxError, match="target is excess"):
        fit(files, models=["theirs"], design={"target": "ranked"})
    made.with_columns(ranked_target=True).write_csv("theirs.csv")
    with pytest.raises(GkxError, match="is stamped RANKED TARGET"):
        fit(files, models=["theirs"])
    made.with_columns(Pred=None).write_csv("theirs.csv")
    with pytest.raises(GkxError, match=r"column pred of theirs\.csv is empty"):
        fit(files, models=["theirs"])
    made.tail(-10).write_csv("theirs.csv")
    filled = fit(files, models=["theirs"], model={"theirs": {"fill": "mean"}})
    assert filled.windows("theirs")["filled_rows"].to_list() == [10, 0]
    assert_allclose(
        filled.forecasts("theirs")["forecast"][:10], study.forecasts("mean")["forecast"][:10]
    )

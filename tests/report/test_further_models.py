"""The models beyond the paper's in a study, and the views into any saved fit."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from mlflow import MlflowClient
from numpy.testing import assert_allclose

import gkx
from gkx import stages
from gkx.compose import compose
from gkx.models import FURTHER
from gkx.training import plan
from support import dense, fit, settings_for

TRAINING, TEST = range(12 * 1987), range(12 * 1989, 12 * 1990)


@pytest.mark.system
def test_each_has_its_place_in_the_report_and_its_run(further):
    shutil.copytree(further.out, "out")
    shown = {"report.partial_dependence": ["BM", "macro_dp"], "report.bootstrap": 100}
    config = compose(values=settings_for({}, **shown))
    stages.report(config)
    stages.track(config)
    labels = [further.manifests[key]["label"] for key in FURTHER]
    assert labels[:4] == ["Lasso", "Lasso+H", "Ridge", "Ridge+H"]
    for name in ("table1_monthly_r2", "figure3_complexity", "figure4_importance"):
        assert set(labels) <= set(pl.read_csv(f"out/tables/{name}.csv").columns)
    for name in ("tuning_curves", "pruned_tree", "partial_dependence"):
        assert Path(f"out/figures/{name}.pdf").is_file()
        assert f'id="{name}"' in Path("out/report.html").read_text()
    client = MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}")
    runs = {run.data.tags["model"]: run for run in client.search_runs(["1"])}
    assert set(runs) == set(FURTHER)
    for key, run in runs.items():
        assert run.data.metrics["complexity"] == further.windows(key)["complexity"].mean()
        files = {file.path for file in client.list_artifacts(run.info.run_id)}
        assert ("curves.png" in files) == (not key.startswith(("lasso", "ridge")))
        assert ("tree.png" in files) == (key == "tree") and "importance.csv" in files


@pytest.mark.parametrize("key", ["forward", "l2boost", "tree", "sieve", "gbrt"])
def test_a_curve_is_lowest_at_the_chosen_size(key, further, study):
    saved = study if key == "gbrt" else further
    curves, windows = saved.curves(key), saved.windows(key)
    size = curves.columns[1]
    lowest = curves.sort("validation_error", maintain_order=True).unique("test_year", keep="first")
    assert lowest.sort("test_year")["test_year", size].equals(windows["test_year", size])
    assert saved.curves(key, 1988).equals(curves.filter(test_year=1988))
    assert study.curves("ols").is_empty()


def test_the_nodes_of_a_tree_give_its_forecasts(files):
    grown = {"depth": 3, "criterion": "cv", "min_leaf": 100}
    study = fit(files | {"macro_predictors": []}, models=["tree"], model={"tree": grown})
    nodes, design = study.tree().to_dicts(), study.panel.sample(TRAINING).design
    names = [*study.panel.characteristics, *(f"industry {code}" for code in design.dummies)]
    ends = []
    for row in dense(design):
        node = nodes[0]
        while node["feature"]:
            node = nodes[
                node["left" if row[names.index(node["feature"])] < node["threshold"] else "right"]
            ]
        ends.append(node["node"])
    assert len(set(ends)) > 1
    assert_allclose([nodes[n]["value"] for n in ends], study.fit("tree", 1989).predict(design))
    assert_allclose([nodes[n]["share"] for n in ends], np.bincount(ends)[ends] / len(ends))


@pytest.mark.parametrize("key", ["ols", "glm", "rf", "nn2"])
@pytest.mark.parametrize(
    "names", [["bm"], ["macro_dp"], ["mom12m", "mvel1"], ["mom12m", "macro_dp"]], ids="-".join
)
def test_partial_dependence_equals_setting_the_data_and_predicting(key, names, study):
    found = study.partial_dependence(key, names, test_year=1988, rows=10**6)
    fitted, design = study.fit(key, 1988), study.panel.sample(range(12 * 1986)).design
    assert found.columns == [*names, "forecast"] and len(found) == (41, 225)[len(names) - 1]
    for row in found.gather_every(19).to_dicts():
        ranks, macro = design.ranks.copy(), design.macro.copy()
        for name in names:
            if name == "macro_dp":
                macro[:, 1] = row[name]
            else:
                ranks[:, study.panel.characteristics.index(name)] = row[name]
        expected = fitted.predict(replace(design, ranks=ranks, macro=macro)).mean()
        assert row["forecast"] == pytest.approx(100 * expected, abs=1e-5)


def test_partial_dependence_refuses_what_it_cannot_show(study):
    for names, message in (
        (["bm", "BM"], "two different"),
        ([], "one name"),
        (["bn"], "has no bn"),
    ):
        with pytest.raises(gkx.GkxError, match=message):
            study.partial_dependence("ols", *names)
    with pytest.raises(gkx.GkxError, match="1950 is not among the test years"):
        study.partial_dependence("ols", "bm", test_year=1950)


def test_two_keys_with_one_loss_keep_apart(files):
    study = fit(files, models=["ridge", "ridge_huber"], model={"ridge": {"loss": "huber"}})
    columns = study.tables["table1_monthly_r2"].columns
    assert columns[1:3] == ["Ridge+H (ridge)", "Ridge+H (ridge_huber)"]


def test_two_workers_give_the_forecasts_of_one(files, further):
    keys = ["ridge", "stepwise", "best_subset"]
    with pytest.raises(gkx.GkxError, match=r"best_subset failed in 198\d: .*cannot finish"):
        fit(
            files | {"placebos": 4},
            models=keys,
            out="wide",
            **{"model.best_subset.screen": None, "executor.workers": 2},
        )
    assert gkx.Study("wide").models == keys[:2]
    study = fit(files, models=keys, executor={"workers": 2})
    for key in keys:
        assert_allclose(study.forecasts(key)["forecast"], further.forecasts(key)["forecast"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model.rf.depth": None}, r"more than 100 leaves.*model.rf.min_leaf to 5\d or more"),
        ({"model.tree.depth": None}, r"model.tree.min_leaf to 5\d or more"),
        ({"report.partial_dependence": ["macro_dpp"]}, "Did you mean macro_dp"),
    ],
)
def test_what_would_fail_late_is_refused_before_fitting(change, message, files, monkeypatch):
    monkeypatch.setattr(plan, "MAX_LEAVES", 100)
    with pytest.raises(gkx.GkxError, match=message):
        fit(files, models=["rf", "tree"], **change)
    assert not Path("out/checkpoints").exists()

"""The simulation study: its data, its tables, and how it resumes."""

import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from mlflow import MlflowClient
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.linear_model import Lasso, LinearRegression

import gkx
from gkx import cli, published
from gkx.monte_carlo import draws, settings, tables
from gkx.monte_carlo.draws import Case
from gkx.monte_carlo.tasks import FEATURES, Task
from support import GKX, snapshot, standardised

A1, A2, A3, A4 = (table.name for table in tables.TABLES)
NARROW = {"wide_repetitions": 0, "horizon_repetitions": 0}


def true_terms(dgp, z):
    c1, c2, c3x = z[:, 0], z[:, 1], z[:, z.shape[1] // 2 + 2]
    return np.column_stack([c1, c2, c3x] if dgp == "a" else [c1**2, c1 * c2, np.sign(c3x)])


@pytest.mark.parametrize(("dgp", "slopes"), [("a", [0.02] * 3), ("b", [0.04, 0.03, 0.012])])
def test_the_data_follows_appendix_a(dgp, slopes):
    parts = [part for n in range(4) for part in draws.samples(Case(dgp, 5), 0, n)]
    z, y = np.vstack([p.design.dense() for p in parts]), np.hstack([p.target for p in parts])
    ranks = z[:, :5].reshape(4, 180, 200, 5)
    assert_allclose(np.sort(ranks[1, 7, :, 2]), 2 * np.arange(1, 201) / 201 - 1, atol=1e-7)
    persistence = (ranks[:, 1:] * ranks[:, :-1]).mean(axis=(1, 2)) / ranks.var()
    assert 0.88 < persistence.min() < 0.92 and 0.97 < persistence.max() < 1
    x = np.hstack([p.design.macro[:, 1] for p in parts]).reshape(4, 180)
    assert (x[:, 1:] - 0.95 * x[:, :-1]).var() == pytest.approx(1 - 0.95**2, rel=0.15)

    # Less g, each month's returns are three factors and Student's t.
    left, exposures = (
        (y - true_terms(dgp, z) @ slopes).reshape(-1, 200, 1),
        z[:, :3].reshape(-1, 200, 3),
    )
    factors = np.linalg.pinv(exposures) @ left
    assert_allclose(factors.std(axis=0), 0.05, rtol=0.08)
    assert_allclose(factors.mean(axis=0), 0, atol=0.006)
    noise = (left - exposures @ factors).ravel()
    assert_allclose(np.linalg.lstsq(true_terms(dgp, z), noise)[0], 0, atol=0.0015)
    freedom, _, scale = stats.t.fit(noise[::5], floc=0)
    assert freedom == pytest.approx(5, abs=0.5) and scale == pytest.approx(0.05, rel=0.02)


def test_cases_share_their_draws_and_no_target_reaches_the_next_sample():
    narrow, wide, long = (draws.samples(Case("b", *c), 3, 1) for c in ((4,), (6,), (6, 12)))
    for few, more, summed in zip(narrow, wide, long, strict=True):
        assert_array_equal(few.target, more.target)
        assert_array_equal(few.design.ranks, more.design.ranks[:, :4])
        returns = more.target.reshape(60, 200)
        assert_allclose(summed.target, np.ravel([returns[t : t + 12].sum(0) for t in range(49)]))
        assert_array_equal(summed.design.dense(), more.design.dense()[: 49 * 200])
    for other in ((4, 1), (3, 2)):
        assert not np.allclose(draws.samples(Case("b", 4), *other).test.target, narrow.test.target)


def test_the_defaults_are_the_papers_methods_and_the_authors_grids():
    config = settings.compose()
    labels = published.table(A1)["method"].unique(maintain_order=True).to_list()
    assert [method.label for method in config.methods()] == labels
    assert set(config.cases.values()) == {100} and len(config.cases) == 10
    for key, first, last in (("enet", -2, 4), ("lasso", -2, 4), ("ridge", 0, 6), ("glm", 0.5, 3)):
        expected = 10 ** np.arange(first, last + 0.05, 0.1) * 2 / 12_000
        assert_allclose(config.model[key].penalty, expected)


def test_the_huber_threshold_grows_with_the_horizon():
    def score(horizon, **changes):
        method = settings.compose(["models=[ols]", "losses=huber"], changes).methods()[0]
        return Task(method, Case("a", 4, horizon), 0, 0, Path()).complete()["r2_oos"]

    training, _, test = draws.samples(Case("a", 4, 4), 0, 0)
    x, y, weight = training.design.dense(), training.target, None
    for _ in range(40):
        model = LinearRegression().fit(x, y, weight)
        weight = np.minimum(1, 0.4 / abs(y - model.predict(x)))
    error = test.squared_error(model.predict(test.design.dense()))
    assert score(4) == pytest.approx(100 * (1 - error / test.squared_error(y.mean())))


def test_the_tables_equal_dense_fits_and_are_logged_once(capsys):
    penalty, chosen = 4e-3, {"models": ["lasso", "rf"], "losses": "squared", "seed": 7}
    chosen |= {"repetitions": 3, "wide_repetitions": 0, "horizon_repetitions": 1}
    chosen["model"] = {"lasso": {"penalty": penalty}, "rf": {"trees": 2, "features": 10}}
    found = gkx.montecarlo(**chosen, out="out")
    rows = []
    for repetition in range(3):
        training, _, test = draws.samples(Case("b", 50), 7, repetition)
        z, y = [part.design.dense() for part in (training, test)], training.target
        x, terms = standardised(*z), [true_terms("b", part) for part in z]
        lasso = Lasso(penalty / 2, tol=1e-12).fit(x[0], y)
        oracle = LinearRegression(fit_intercept=False).fit(terms[0], y)
        forecasts = (
            (training, lasso.predict(x[0])),
            (test, lasso.predict(x[1])),
            (test, oracle.predict(terms[1])),
        )
        r2 = [100 * (1 - s.squared_error(f) / s.squared_error(y.mean())) for s, f in forecasts]
        used, true = lasso.coef_ != 0, [0, 1, 2, 50, 51, 52]
        rows.append([*r2[:2], r2[2] - r2[1], *used[true], np.delete(used, true).mean()])
    expected = pd.DataFrame(rows, columns=["r2_is", "r2_oos", "gap", *FEATURES], dtype=float)
    ours = {
        name: found[name].filter(method="Lasso", dgp="b").row(0, named=True) for name in (A1, A3)
    }
    for name, values in expected.items():
        row = ours[A3 if name in FEATURES else A1]
        assert (row[name], row[f"{name}_se"]) == pytest.approx((values.mean(), values.sem()))
    shares = found[A4].select(pl.sum_horizontal(FEATURES) + 93 * pl.col("noise")).to_series()
    assert_allclose(shares, [100, 100])
    assert found[A2]["repetitions"].to_list() == [1] * 18 and found[A2]["r2_oos_se"].is_null().all()

    for name, frame in found.items():
        saved, paper = pl.read_csv(f"out/tables/{name}.csv"), published.table(name)
        assert saved.columns[: paper.width] == paper.columns and saved["simulated"].all()
        assert saved[paper.columns].equals(frame[paper.columns])
    row = ours[A1]
    beside = [f"{row['r2_oos']:.2f}", f"{row['r2_oos_se']:.2f}", "0.58"]
    assert " ".join(beside) in " ".join(capsys.readouterr().out.split())
    text = Path(f"out/tables/{A1}.md").read_text()
    assert " | ".join(beside) in text and "3 repetitions" in text and "rf.trees=2" in text

    gkx.montecarlo(**chosen, out="out")
    assert "0 fits to make; 36 are checkpointed" in capsys.readouterr().out
    client = MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}")
    runs = client.search_runs([client.get_experiment_by_name("gkx-montecarlo").experiment_id])
    by_method = {run.data.params["method"]: run for run in runs}
    assert len(runs) == 3 and set(by_method) == {"Lasso", "RF", "Oracle"}
    assert by_method["Lasso"].data.metrics["b50.r2_oos"] == row["r2_oos"]

    # A method that fails stops no other, and no table of other settings lingers.
    with pytest.raises(gkx.GkxError, match=r"Best subset in a50 failed in repetition 0.*100 cand"):
        gkx.montecarlo(**chosen | NARROW | {"models": ["best_subset", "forward"]}, out="out")
    assert set(pl.read_csv(f"out/tables/{A3}.csv")["method"]) == {"Forward"}
    assert not list(Path("out/tables").glob("tableA[24]*"))
    before = snapshot("out/tables")
    assert b"left out: Best subset in a50, Best" in before[Path(f"out/tables/{A1}.md")]
    with pytest.raises(gkx.GkxError, match="cannot finish"):
        gkx.montecarlo(**chosen | {"models": ["best_subset"]}, out="out")
    assert snapshot("out/tables") == before


@pytest.mark.system
def test_a_killed_run_in_two_processes_resumes_to_the_tables_of_one():
    overrides = ["models=[pls,enet]", "repetitions=8", *(f"{k}={v}" for k, v in NARROW.items())]
    command = [*GKX, "montecarlo", *overrides, "executor.workers=2", "out=killed"]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    ) as process:
        while process.poll() is None and len([*Path("killed").rglob("[0-9]*.npz")]) < 8:
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
    done = {path: path.stat().st_mtime_ns for path in Path("killed").rglob("[0-9]*.npz")}
    assert 8 <= len(done) < 64
    resumed, whole = (gkx.montecarlo(*overrides, out=out)[A1] for out in ("killed", "whole"))
    assert_allclose(resumed[:, 3:], whole[:, 3:], atol=1e-10)
    assert done == {path: path.stat().st_mtime_ns for path in done}


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("repetitions=0", "repetitions must be at least 1"),
        ("repetition=5", "Did you mean repetitions?"),
        ("models=[laso]", "Did you mean lasso?"),
        ("models=[ols3]", "OLS-3 needs mvel1"),
        ("experiment=quick", "experiment is a study's setting"),
        ("model.enet.loss=squared", "set losses="),
        ("model.gbrt.depth=[4]", "Add model.gbrt.leaves=null"),
        ("model.ols.huber_quantile=0.5", "Add model.ols.huber_threshold=null"),
    ],
)
def test_bad_settings_are_named(override, message, capsys):
    assert cli.main(["montecarlo", override]) == 1
    assert message in capsys.readouterr().err and not Path("results").exists()

import shutil
import signal
import subprocess
from pathlib import Path

import polars as pl
import pytest

from gkx import Study, messages
from gkx.models import Model
from support import GKX, ROOT, USUAL, arguments_for, fit, shell, snapshot, write_files

CHEAP = ["mean", "pls"]


@pytest.fixture
def trained(monkeypatch):
    """The (model, test year) of every fit that is really computed."""
    calls, train = [], Model.train

    def recording(self, *arguments):
        calls.append((self.name, arguments[-1].seed[1]))
        return train(self, *arguments)

    monkeypatch.setattr(Model, "train", recording)
    return calls


def test_a_killed_run_resumes_to_the_same_result(files, study):
    command = [*GKX, "fit", *arguments_for(files)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            if "glm  1989" in line:
                process.kill()
    assert process.returncode == -signal.SIGKILL
    assert "nn5" not in Study("out").models
    kept = snapshot("out/checkpoints/glm")

    shell(*command)
    assert snapshot("out/checkpoints/glm") == kept
    for key in USUAL:
        assert Study("out").forecasts(key).equals(study.forecasts(key)), key
        assert Study("out").importance(key).equals(study.importance(key)), key


def test_finished_work_is_left_alone(files):
    fit(files, models=CHEAP)
    before = snapshot("out")
    fit(files, models=CHEAP)
    assert snapshot("out") == before


def test_a_changed_setting_refits_that_model_alone_and_can_be_undone_for_free(files, trained):
    first = fit(files, models=CHEAP).forecasts("pls")
    trained.clear()
    assert (
        not fit(files, models=CHEAP, model={"pls": {"components": 9}})
        .forecasts("pls")
        .equals(first)
    )
    assert fit(files, models=CHEAP, importance={"rows": 99}).forecasts("pls").equals(first)
    assert trained == [("PLS", 1988), ("PLS", 1989)]


@pytest.mark.parametrize(("year", "refitted"), [(1981, [1988, 1989]), (1988, [1989]), (1989, [])])
def test_a_changed_return_refits_the_windows_that_saw_it(frames, trained, year, refitted):
    before = fit(write_files(frames), models=["pls"]).forecasts("pls")
    trained.clear()
    row = (frames["returns"]["date"] // 10_000 == year).arg_true()[0]
    returns = frames["returns"].clone()
    returns[row, "RET"] = 0.5
    after = fit(write_files(frames | {"returns": returns}), models=["pls"]).forecasts("pls")
    assert trained == [("PLS", year) for year in refitted]
    assert not after.equals(before)


@pytest.mark.parametrize(
    ("name", "column"), [("characteristics", "bm"), ("characteristics", "sic2"), ("macro", "ntis")]
)
def test_changed_test_features_give_new_forecasts_from_the_same_fit(frames, trained, name, column):
    before = fit(write_files(frames), models=["ols"]).forecasts("ols")
    trained.clear()
    late = pl.int_range(pl.len()) >= pl.len() - 5
    changed = frames[name].with_columns(pl.col(column) + 7 * late)
    after = fit(write_files(frames | {name: changed}), models=["ols"]).forecasts("ols")
    assert not trained and not after["forecast"].equals(before["forecast"])


def until(frames, year):
    dates = {"characteristics": "DATE", "returns": "date"}
    return frames | {n: frames[n].filter(pl.col(c) < 10_000 * (year + 1)) for n, c in dates.items()}


@pytest.mark.parametrize("design", [{}, {"target": "ranked", "weights": "value"}])
def test_a_new_year_fits_only_the_new_window(frames, trained, capsys, design):
    # The year also brings an industry whose name sorts first.
    late = (pl.col("DATE") > 19890000) & (pl.col("permno") % 7 == 0)
    sector = pl.when(late).then(pl.lit("a")).otherwise(pl.format("sector {}", "sic2"))
    frames = frames | {"characteristics": frames["characteristics"].with_columns(sic2=sector)}
    source, settings = {"source": "table", "timing": "lagged"}, {"models": CHEAP, "design": design}
    fit(write_files(until(frames, 1988)) | source, **settings)
    trained.clear()
    with messages.shown():
        grown = fit(write_files(frames) | source, **settings)
    assert trained == [("Mean", 1989), ("PLS", 1989)]
    printed = capsys.readouterr().out
    assert "New returns: 1989-01 to 1989-12." in printed and "Revised" not in printed
    fresh = fit(write_files(frames) | source, **settings, out="fresh")
    assert grown.forecasts("pls").equals(fresh.forecasts("pls"))


def test_revised_history_is_named_and_refits_the_windows_that_it_touches(frames, trained, capsys):
    settings = {"models": ["pls"], "design": {"training_years": 3}}
    fit(write_files(frames), **settings)
    trained.clear()
    stocks, returns, macro = (frames[name] for name in ("characteristics", "returns", "macro"))
    revised = {
        "characteristics": stocks.with_columns(
            pl.col("bm") * (1 - 2 * (pl.col("DATE") == 19830228))
        ),
        "returns": returns.with_columns(pl.col("RET") + 0.01 * (pl.col("date") == 19830331)),
        "macro": macro.with_columns(pl.col("ntis") + (pl.col("yyyymm") == 198105)),
    }
    with messages.shown():
        fit(write_files(revised), **settings)
    assert trained == [("PLS", 1988)]  # the window of 1989 begins in 1984
    assert (
        "Revised history: macro_ntis, bm, returns, in 1981-06, 1983-02 to 1983-03. "
        "It reaches the fits for 1988."
    ) in capsys.readouterr().out
    listed = pl.read_csv("out/revisions.csv")["month", "revised"].rows()
    assert listed == [("1981-06", "macro_ntis"), ("1983-02", "bm"), ("1983-03", "returns")]


def test_changed_code_refits_the_models_that_use_it(files):
    shutil.copytree(ROOT / "pipeline", "copy/pipeline")
    shutil.copytree(ROOT / "conf", "copy/conf")
    command = [*GKX, "fit", *arguments_for(files, models=CHEAP)]
    shell(*command, PYTHONPATH="copy/pipeline")
    before = Study("out").forecasts("pls")
    source = Path("copy/pipeline/gkx/models/components.py")
    source.write_text(source.read_text().replace("regression.target_mean", "1.0"))
    output = shell(*command, PYTHONPATH="copy/pipeline")
    assert "Fitting 2 windows" in output and "pls 1988" in output
    assert not Study("out").forecasts("pls").equals(before)


@pytest.mark.parametrize("result", ["forecasts/pls.parquet", "fits/pls/1988.npz"])
def test_truncated_checkpoints_results_and_panels_are_made_again(files, trained, result):
    before = fit(files, models=["pls"]).forecasts("pls")
    (checkpoint,) = Path("out/checkpoints/pls").glob("1989-fit-*")
    for path in (checkpoint, Path("out", result), Path("out/panel/ranks.npy")):
        path.write_bytes(path.read_bytes()[:300])
    trained.clear()
    assert fit(files, models=["pls"]).forecasts("pls").equals(before)
    assert trained == [("PLS", 1989)]
    assert Study("out").fit("pls", 1988)


@pytest.mark.parametrize("change", [{"data.macro_lag": 1}, {"split.validation_years": 3}])
def test_results_from_other_data_or_years_are_never_mixed_in(files, change):
    fit(files, models=CHEAP)
    study = fit(files, models=["ols"], **change)
    assert (study.models, study.outdated) == (["ols"], CHEAP)
    assert fit(files, models=["pls"]).models == CHEAP

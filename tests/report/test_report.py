"""What the report holds, what it admits to lacking, and when it is written."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import gkx
from gkx import published
from gkx.cli import main
from gkx.models import Model
from gkx.report import doubts
from gkx.report.catalogue import ENTRIES
from support import REAL_DATA, fit, settings_for, snapshot, write_files

R2 = "table1_monthly_r2"


def copy_of(study):
    shutil.copytree(study.out, "out", ignore=shutil.ignore_patterns("checkpoints"))


def test_table_1_has_our_numbers(study):
    table = pl.read_csv(study.out / "tables" / f"{R2}.csv")
    assert table.columns == [*published.table(R2).columns, "Mean", "simulated"]
    metrics = json.loads((study.out / "metrics.json").read_text())
    for key in study.models:
        frame = study.forecasts(key).drop_nulls("realized")
        y, forecast = frame["realized"].to_numpy(), frame["forecast"].to_numpy()
        expected = 100 * (1 - np.sum((y - forecast) ** 2) / np.sum(y**2))
        assert table[0, study.manifests[key]["label"]] == pytest.approx(expected, rel=1e-12)
        assert metrics[key]["r2"] == pytest.approx(expected, rel=1e-12)
    text = (study.out / "tables" / f"{R2}.md").read_text()
    assert "| All (published) | -3.46 | 0.16 |" in text
    assert r"RF has trees=4, features=\[5\]" in text


def test_a_complete_study_has_every_exhibit_in_the_published_layout(complete):
    study = complete.study
    assert study.missing == {} and "Complete report" in (study.out / "report.html").read_text()
    unasked = {"horizon_r2", "pruned_tree", "partial_dependence"}
    assert {*study.tables, *study.figures} == set(ENTRIES) - unasked
    assert "In the annual study: NN1: epochs ran up" in (study.out / "report.html").read_text()
    manuscript = (study.out / "paper.tex").read_text()
    for name, frame in study.tables.items():
        written = pl.read_csv(study.out / "tables" / f"{name}.csv", schema_overrides=frame.schema)
        assert_frame_equal(written.select(frame.columns)[:, 2:], frame[:, 2:], check_exact=True)
        assert rf"\input{{tables/{name}}}" in manuscript
        if published.has(name) and "annual" not in name:
            paper = published.table(name)
            assert frame.columns[: paper.width] == paper.columns, name
            labels = [c for c in paper.columns if paper[c].dtype == pl.String and c != "acronym"]
            assert frame[labels][: len(paper)].equals(paper[labels]), name
    assert all(rf"\input{{figures/{name}}}" in manuscript for name in study.figures)


@pytest.mark.realdata
def test_the_published_numbers_are_those_of_the_paper():
    for path in Path(published.__file__).parent.glob("*[0-9]*.csv"):
        assert path.read_bytes() == (REAL_DATA.parent / "paper" / path.name).read_bytes()


def test_a_partial_study_says_which_input_each_gap_needs(study):
    needs = {
        "table2_annual_r2": "horizon=12",
        "figureA3_placebo_importance": "data.placebos=5",
        "table8_drawdown_turnover_alpha": "data.factors",
        "table5_portfolio_r2": "agr, operprof in data.characteristics",
        "tableA11_ols_benchmarks": "ols7, ols15 in models",
    }
    page = (study.out / "report.html").read_text()
    for name, need in needs.items():
        assert need in study.missing[name] and need in page
    assert "Partial report" in page and "Partial report" in (study.out / "paper.tex").read_text()
    assert "table2_annual_r2" not in study.tables
    with pytest.raises(KeyError, match="horizon=12"):
        study.tables["table2_annual_r2"]
    note = (study.out / "tables" / "tableA10_deciles_ew_no_microcaps.md").read_text()
    assert "on all stocks, not the NYSE's" in note
    uncapped = study.forecasts("rf").drop_nulls("realized")["market_cap"].null_count()
    assert (
        f"; {uncapped} stock-months without"
        in (study.out / "tables/table7_deciles_vw.md").read_text()
    )


def test_what_to_distrust(frames):
    dates = pl.col("date") // 100
    returns = frames["returns"].filter(
        dates != 198903, (dates != 198805) | (pl.col("PERMNO") % 9 == 0)
    )
    grids = {"pcr": {"components": [1, 2]}, "pls": {"components": [0]}}
    fit(
        write_files(frames | {"returns": returns}), models=["pcr", "pls", "ols", "nn1"], model=grids
    )
    shutil.rmtree("out/fits/ols")
    next(Path("out/checkpoints/ols").glob("1989-fit*")).unlink()
    for key, faults in {
        "pcr": {"converged": False, "components": 2},
        "nn1": {"collapsed_seeds": 1},
    }.items():
        path = f"out/windows/{key}.parquet"
        pl.read_parquet(path).with_columns(**faults).write_parquet(path)
    study = gkx.Study("out")
    found = " ".join(
        s for part in doubts.by_topic(study.evaluation(study.models)).values() for s in part
    )
    for sentence in (
        "OLS is unfinished, at 1 of 2 windows",
        "these are not shown: OLS, OLS-3, ENet",
        "1 of the 24 test months have no return: 1989-03",
        "usual number of returns: 1988-05",
        "PCR did not converge in 2 of 2",
        "NN1 has seeds with a flat forecast in 2 of 2",
        "an H-L return of zero: PLS in 23",
        "PCR: components=2, the top of a grid of 2, in 2 of 2",
        "NN1: epochs ran up to the limit of 2",
    ):
        assert sentence in found


def test_importance_tables_sum_to_100_and_state_their_sample(study):
    macro = study.tables["table4_macro_importance"]
    assert macro["macro"].to_list() == ["dp", "ep", "bm", "ntis", "tbl", "tms", "dfy", "svar"]
    assert_allclose(macro.select("PLS", "NN3").sum().row(0), 100)
    order = study.tables["figure5_importance_order"]
    assert set(order["acronym"]) == {*study.panel.characteristics, "sic2"}
    assert "2,000 training rows" in (study.out / "tables/table4_macro_importance.md").read_text()


def test_the_bar_chart_shows_the_table(study):
    ours, theirs = study.figures[R2].axes[0].containers
    assert ours[-1].get_width() == pytest.approx(study.tables[R2][0, "Mean"])
    assert theirs[1].get_width() == pytest.approx(0.16)


def test_simulated_data_is_stamped_on_every_output(study):
    written = [p for p in study.out.glob("[tf][ai][bg]*/*") if p.suffix not in (".pdf", ".png")]
    assert len(written) >= 3 * len(study.tables) + len(study.figures)
    written += [study.out / name for name in ("report.html", "paper.tex", "metrics.csv")]
    assert all("simulated" in path.read_text().lower() for path in written)
    assert all("SIMULATED" in figure.get_suptitle() for figure in study.figures.values())
    for path in study.out.rglob("*.parquet"):
        assert json.loads(pl.read_parquet_metadata(path)["gkx"]) == {"format": 1, "simulated": True}


def test_other_data_is_not_stamped_and_the_mean_is_always_shown(frames, study, capsys, complete):
    unmarked = write_files({name: frame.drop("simulated") for name, frame in frames.items()})
    fit(unmarked, models=["ols3"], model={"ols3": {"loss": "squared"}})
    assert main(["report", "out=out"]) == 0
    table = pl.read_csv(f"out/tables/{R2}.csv")
    assert table.columns == ["sample", "OLS-3", "Mean"]
    assert_allclose(table["Mean"], study.tables[R2]["Mean"])
    assert not any("simulated" in p.read_text().lower() for p in Path("out/tables").iterdir())
    assert "Data: characteristics.csv, returns.csv" in Path(f"out/tables/{R2}.md").read_text()
    assert main(["report", "out=out", f"report.annual={complete.folder / 'annual'}"]) == 0
    assert "SIMULATED" in Path("out/tables/table2_annual_r2.md").read_text()
    assert "The annual study has other data" in gkx.Study("out").missing["table2_annual_r2"]


def test_shuffled_rows_change_nothing(study):
    copy_of(study)
    for seed, path in enumerate(Path("out/forecasts").iterdir()):
        pl.read_parquet(path).sample(fraction=1, shuffle=True, seed=seed).write_parquet(path)
    for name, frame in gkx.Study("out").tables.items():
        assert_frame_equal(frame, study.tables[name], check_exact=True)


def test_a_report_never_fits_and_leaves_no_outdated_exhibit(study, monkeypatch):
    copy_of(study)
    monkeypatch.delattr(Model, "train")
    Path("out/tables/mine.csv").write_text("mine")
    assert main(["report", "out=out", "report.models=[mean]"]) == 0
    left = {path.stem for path in Path("out").glob("[tf][ai][bg]*/*")}
    assert {R2, "mine"} < left and not left & {"figure4_importance", "table3_diebold_mariano"}
    deciles = pl.read_csv("out/tables/table7_deciles_vw.csv").filter(decile="H-L")
    assert deciles["model", "avg", "sd"].rows() == [("Mean", 0, 0)]


def test_a_report_is_written_again_only_if_it_would_differ(files):
    fit(files, models=["mean"])
    table = Path(f"out/tables/{R2}.csv")
    assert main(["report", "out=out"]) == 0
    written, text = table.stat().st_mtime_ns, table.read_text()
    assert main(["report", "out=out"]) == 0 and table.stat().st_mtime_ns == written
    table.write_text("edited")
    assert main(["report", "out=out"]) == 0 and table.read_text() == text
    fit(files, models=["ols"])
    assert main(["report", "out=out"]) == 0 and "OLS+H" in table.read_text()


def test_factors_and_second_studies_are_remembered_until_dropped(files, complete, capsys):
    fit(files, models=["mean"], horizon=12, out="here/annual")
    data = files | {"factors": [complete.factors.to_pandas()]}
    gkx.run(**settings_for(data, models=["mean"], out="here/out", report={"annual": "here/annual"}))
    Path("here").rename("there")
    assert main(["report", "out=there/out"]) == 0
    assert not {"table2_annual_r2", "table8_drawdown_turnover_alpha"} & set(
        gkx.Study("there/out").missing
    )

    before = snapshot("there")
    for wrong, message in {
        "report.annual=there/out": "needs a study with horizon=12",
        "report.placebo=nowhere": "holds no study",
        "data.factors=[a (1).csv, b.csv]": "there is no file a (1).csv",
        "horizon=12": "was fitted with horizon=1",
    }.items():
        assert main(["report", "out=there/out", wrong]) == 1
        assert message in capsys.readouterr().err and snapshot("there") == before

    fit(files, models=["ols"], out="there/out")
    assert "annual study lacks ols" in gkx.Study("there/out").missing["table2_annual_r2"]
    shutil.rmtree("there/annual")
    assert main(["report", "out=there/out", "data.factors=[]"]) == 0
    missing = gkx.Study("there/out").missing
    assert "holds no study" in missing["table2_annual_r2"]
    assert "data.factors" in missing["table8_drawdown_turnover_alpha"]


@pytest.mark.parametrize(
    ("change", "lacking", "need"),
    [
        ({"horizon": 12}, "table7_deciles_vw", "horizon=1."),
        ({"horizon": 3}, R2, "horizon=1."),
        ({"drop": "mvel1"}, "table7_deciles_vw", "mvel1"),
        ({"until": 19880000}, "r2_yardsticks", "returns in the test years"),
        ({"until": 19880200}, "bootstrap_intervals", "too few"),
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_report_goes_on_without_what_the_data_lacks(change, lacking, need, frames):
    data = {
        "characteristics": frames["characteristics"].drop(change.get("drop", [])),
        "returns": frames["returns"].filter(pl.col("date") < change.get("until", 10**9)),
    }
    settings = {"split.last_test_year": 1988} if "until" in change else {}
    fit(
        write_files(frames | data),
        models=["pcr", "enet"],
        horizon=change.get("horizon", 1),
        **settings,
    )
    assert main(["report", "out=out", "report.bootstrap=100"]) == 0
    assert need in gkx.Study("out").missing[lacking]
    assert Path("out/figures/figure4_importance.pdf").is_file()

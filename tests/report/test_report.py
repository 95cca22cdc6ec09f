import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from gkx import published
from gkx.cli import main
from gkx.models import MODELS
from gkx.report import figures, render, tables
from support import fit, write_files


def test_table_1_has_the_published_layout_and_our_numbers(study):
    table, paper = (
        pl.read_csv(study.out / "tables" / f"{tables.R2}.csv"),
        published.table(tables.R2),
    )
    assert table.columns == [*paper.columns, "Mean", "simulated"]
    assert table["sample"].equals(paper["sample"])
    metrics = json.loads((study.out / "metrics.json").read_text())
    for key in MODELS:
        frame = study.forecasts(key).drop_nulls("realized")
        y, forecast = frame["realized"].to_numpy(), frame["forecast"].to_numpy()
        expected = 100 * (1 - np.sum((y - forecast) ** 2) / np.sum(y**2))
        assert table[0, study.manifests[key]["label"]] == pytest.approx(expected, rel=1e-12)
        assert metrics[key]["r2"] == pytest.approx(expected, rel=1e-12)
    text = (study.out / "tables" / f"{tables.R2}.md").read_text()
    assert "| all (published) | -3.46 | 0.16 |" in text
    assert r"RF has trees=4, features=\[5\]" in text


def test_importance_tables_sum_to_100_and_state_their_sample(study):
    macro = study.tables[tables.MACRO]
    assert macro["macro"].to_list() == ["dp", "ep", "bm", "ntis", "tbl", "tms", "dfy", "svar"]
    assert_allclose(macro.select("PLS", "NN3").sum().row(0), 100)
    assert set(study.tables[tables.ORDER]["acronym"]) == {*study.panel.characteristics, "sic2"}
    assert "2,000 training rows" in (study.out / "tables" / f"{tables.MACRO}.md").read_text()


def test_the_bar_chart_shows_the_table(study):
    ours, theirs = study.figures[tables.R2].axes[0].containers
    assert ours[-1].get_height() == pytest.approx(study.tables[tables.R2][0, "Mean"])
    assert theirs[1].get_height() == pytest.approx(0.16)


def test_simulated_data_is_stamped_on_every_output(study):
    written = sorted((study.out / "tables").iterdir())
    assert len(written) == 3 * len(tables.NAMES)
    assert all("simulated" in path.read_text().lower() for path in written)
    assert len(list((study.out / "figures").iterdir())) == 2 * len(figures.NAMES)
    assert all("SIMULATED" in figure.get_suptitle() for figure in study.figures.values())
    for path in study.out.rglob("*.parquet"):
        assert json.loads(pl.read_parquet_metadata(path)["gkx"]) == {"format": 1, "simulated": True}


def test_other_data_is_not_stamped_and_the_mean_is_always_shown(frames, study):
    unmarked = write_files({name: frame.drop("simulated") for name, frame in frames.items()})
    fit(unmarked, models=["ols3"], model={"ols3": {"loss": "squared"}})
    assert main(["report", "out=out"]) == 0
    table = pl.read_csv(f"out/tables/{tables.R2}.csv")
    assert table.columns == ["sample", "OLS-3", "Mean"]
    assert_allclose(table["Mean"], study.tables[tables.R2]["Mean"])
    assert not any("simulated" in p.read_text().lower() for p in Path("out/tables").iterdir())


def test_a_report_needs_no_checkpoint_and_leaves_no_outdated_exhibit(study):
    shutil.copytree(study.out, "out", ignore=shutil.ignore_patterns("checkpoints"))
    assert main(["report", "out=out", "report.models=[mean]"]) == 0
    assert {path.stem for path in Path("out").glob("[tf][ai][bg]*/*")} == {tables.R2}
    assert not any(Path("out/checkpoints").rglob("*.npz"))


def test_a_report_is_written_again_only_if_it_would_differ(files):
    fit(files, models=["mean"])
    table = Path(f"out/tables/{tables.R2}.csv")
    assert main(["report", "out=out"]) == 0
    written, text = table.stat().st_mtime_ns, table.read_text()
    assert main(["report", "out=out"]) == 0 and table.stat().st_mtime_ns == written
    table.write_text("edited")
    assert main(["report", "out=out"]) == 0 and table.read_text() == text
    fit(files, models=["ols3"])
    assert main(["report", "out=out"]) == 0 and "OLS-3+H" in table.read_text()


def test_text_stays_text():
    table = render.Table("t", "R&D_50%", pl.DataFrame({"<b>": ["a|b"], "x": [-0.001]}), "$1", False)
    assert r"\caption{R\&D\_50\%}" in render.latex(table)
    assert r"a\textbar{}b & $0.00$" in render.latex(table)
    assert r"| \<b\> | x |" in render.markdown(table) and r"| a\|b | 0.00 |" in render.markdown(
        table
    )

from pathlib import Path

import polars as pl
import pytest
from matplotlib.image import imread

import gkx
from gkx.auditing import heat_map
from gkx.cli import main
from layouts import market, moved
from support import arguments_for, fit, settings_for, snapshot, write_files

STOCKS, RETURNS, MACRO = market().values()
YEARS = {"split.first_test_year": 1993, "split.validation_years": 1}


def test_coverage_lost_rows_windows_and_costs(capsys):
    gap = pl.col("DATE") == 19910228
    late = pl.when((pl.col("DATE") > 19920000) | (pl.col("permno") < 10_020)).then("bm")
    stocks = pl.concat([STOCKS, STOCKS.tail(2)]).remove(gap).with_columns(late.alias("=bm"), x=1)
    returns = RETURNS.filter(pl.col("PERMNO") != 10_000)
    returns = returns.remove((pl.col("PERMNO") == 10_001) & (pl.col("date") > 19940930))
    files = write_files(market() | {"characteristics": stocks, "returns": returns})
    data = files | {"extra_characteristics": ["=bm"]}
    audit = gkx.audit(**settings_for(data, **YEARS, **{"split.start": "1990-02"}))

    assert not audit.failures
    assert audit.rows.filter(file="characteristics.csv")["step", "rows"].rows() == [
        ("rows in the file", 59 * 80 + 2),
        ("before split.start or after split.last_test_year", -80),
        ("exact repeats", -2),
        ("rows in the panel", 58 * 80),
        ("forecast only: the stock never has a return", -58),
        ("forecast only: after the stock's last return", -3),
        ("rows fitted and scored", 58 * 79 - 3),
    ]
    assert audit.coverage["stocks"].to_list() == [80] * 12 + [0] + [80] * 46
    assert audit.coverage["=bm"].to_list() == [25] * 12 + [0] + [25] * 10 + [100] * 36
    dates = ("1990-02", "1991-12", "1992-01", "1992-12", "1993-01", "1993-12")
    assert audit.windows.row(0) == (1993, *dates, 22 * 79, 12 * 79, 12 * 80)
    printed = capsys.readouterr().out
    assert "Months without any row: 1991-02" in printed and "characteristics.csv: x." in printed
    assert ",'=bm" in Path("out/audit/coverage.csv").read_text()
    assert imread("out/audit/coverage.png").std() > 0.1
    (image,) = heat_map.draw(audit.coverage, ()).axes[2].images
    assert image.get_array()[-1].tolist() == audit.coverage["=bm"].to_list()

    changes = {"split.start": "1990-02", "model.rf.trees": 40}
    larger = gkx.audit(**settings_for(data, **YEARS, **changes))
    assert "Building" not in capsys.readouterr().out  # the panel was kept
    growth = dict(
        zip(audit.costs["step"], larger.costs["seconds"] / audit.costs["seconds"], strict=True)
    )
    assert growth.pop("rf") == pytest.approx(10) and set(growth.values()) == {1}


def test_it_shows_every_fault_and_replaces_nothing(capsys):
    fit(write_files(market()), **YEARS, models=["mean"])
    before = snapshot("out")
    bad = market() | {"characteristics": moved(STOCKS, -1), "macro": MACRO.head(-30)}
    files = write_files(bad, "bad")
    assert main(["audit", *arguments_for(files, **YEARS)]) == 1
    assert "ahead of the returns" in capsys.readouterr().err
    failed = pl.read_csv("out/audit/checks.csv").filter(result="failed")["check"]
    assert set(failed) == {"macro_coverage", "timing", "leak", "plan"}
    assert main(["panel", *arguments_for(files, **YEARS)]) == 1
    assert (
        main(["audit", *arguments_for(write_files(market()), **YEARS), "data.dummies=false"]) == 0
    )
    assert {p: c for p, c in snapshot("out").items() if "audit" not in p.parts} == before
    assert main(["audit", *arguments_for(files, **YEARS), "out=other"]) == 1
    assert not Path("other/panel").exists()

import gzip
import shutil
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

from gkx import GkxError
from gkx.cli import main
from gkx.inputs.limits import LIMITS
from gkx.inputs.table import Table
from layouts import market
from support import built

KEYS = {"id": ["permno"], "date": ["date"]}


def test_too_many_columns_or_bytes_are_refused_unread(capsys):
    Path("wide.csv").write_text(f"permno,date,{','.join(map(str, range(5000)))}\n")
    with Path("long.csv").open("wb") as file:
        file.truncate(101 * 10**9)  # a hole, which takes no disk
    for name, message in (("wide", "5,000 columns"), ("long", "100,000,000,000 bytes")):
        assert main(
            ["panel", "data=jkp", f"data.characteristics={name}.csv", "data.macro_predictors=[]"]
        )
        assert f"{name}.csv has more than {message}" in capsys.readouterr().err


def test_too_many_rows_show_without_reading_or_else_while_unpacking(monkeypatch):
    rows = pl.DataFrame({"permno": range(300_000), "date": 199001})
    rows.write_csv("a.csv"), rows.write_parquet("a.parquet")
    Path("a.csv.gz").write_bytes(gzip.compress(Path("a.csv").read_bytes(), 1))
    monkeypatch.setitem(LIMITS, "rows", 300_000)
    assert len(Table(Path("a.csv"), "", KEYS).read()) == 300_000
    monkeypatch.setitem(LIMITS, "rows", 200_000)
    for name in ("a.csv", "a.parquet"):
        with pytest.raises(GkxError, match="more than 200,000 rows"):
            Table(Path(name), "", KEYS)
    packed = Table(Path("a.csv.gz"), "", KEYS)
    with pytest.raises(GkxError, match="more than 200,000 rows"):
        packed.read()
    monkeypatch.setitem(LIMITS, "bytes unpacked", 2_000_000)
    with pytest.raises(GkxError, match="more than 2,000,000 bytes"):
        packed.read()


def test_a_disk_that_cannot_hold_the_panel(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=300_000))
    with pytest.raises(GkxError, match="cannot hold the panel: 4,800 rows of 4 characteristics"):
        built(market())
    assert not list(Path().glob("*/*"))

"""From each source's files to a checked panel, at the size of the real data. All are simulated."""

import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import process
from benchmarks.measure import Clock, Data
from gkx import stages, storage
from gkx.compose import compose
from gkx.months import month_end, month_number
from gkx.panel.store import Panel

FIRST, LAST = month_number(1957, 3), month_number(2016, 11)
BLOCK_STOCKS = 500


def report(data: Data) -> None:
    """The files are written once, beside those of `data`, whose macro file they share."""
    files, folder = compose(data.overrides).data, data.folder.parent / "sources"
    folder.mkdir(exist_ok=True)
    process.alone(_write, folder, Path(files.characteristics))
    table = ["data=table", "data.timing=current", "data.returns=null"]
    cases = {
        Path(files.characteristics): [],
        folder / "datashare.zip": [],
        folder / "osap.csv": ["data=osap", f"data.returns={folder / 'crsp.csv'}"],
        folder / "jkp.parquet": ["data=jkp", "data.returns=null"],
        folder / "table.dta": table,
        folder / "table.csv": table,
        folder / "prices.csv": ["data=prices", "data.returns=null"],
    }
    print("\n| File | GB | Panel rows | Characteristics | Seconds | Peak GB |")
    print("|---|---:|---:|---:|---:|---:|")
    for path, overrides in cases.items():
        named = [f"data.characteristics={path}", f"out={folder / 'out'}"]
        rows, width, seconds, peak = process.alone(_build, [*data.overrides, *overrides, *named])
        cells = f"{rows:,} | {width} | {seconds:.1f} | {peak / 1e9:.1f}"
        print(f"| {path.name} | {path.stat().st_size / 1e9:.1f} | {cells} |", flush=True)


def _build(overrides: list[str]) -> tuple[int, int, float, int]:
    config, clock = compose(overrides), Clock()
    shutil.rmtree(config.folder, ignore_errors=True)
    with clock.running():
        stages.panel(config)
    panel, peak = Panel(config.folder / "panel"), process.peak_memory()
    shutil.rmtree(config.folder)
    return panel.description["rows"], len(panel.characteristics), clock.seconds, peak


def _write(folder: Path, datashare: Path) -> None:
    if (folder / "prices.csv").exists():
        return
    with zipfile.ZipFile(folder / "datashare.zip", "w", zipfile.ZIP_DEFLATED, True, 1) as archive:
        archive.write(datashare, "datashare.csv")
    yyyymm = pl.col("date").dt.strftime("%Y%m").alias("yyyymm")
    osap = (b.select("permno", yyyymm, "^x.*$") for b in _stocks(5_400_000, 209, 0.55))
    _write_csv(folder / "osap.csv", osap)
    crsp = (
        block.select(
            "permno", "date", "ret", prc=20.5, shrout=1000, exchcd=pl.col("permno") % 3 + 1
        )
        for block in _stocks(5_400_000, 0, 0)
    )
    _write_csv(folder / "crsp.csv", crsp)
    jkp = pl.concat(_stocks(4_000_000, 153, 0.25)).rename({"permno": "id", "date": "eom"})
    jkp = jkp.with_columns(ret_exc_lead1m=pl.col("ret").shift(-1).over("id"), me=100.0, ff49=7)
    jkp.write_parquet(folder / "jkp.parquet")
    del jkp
    table = pl.concat(_stocks(2_000_000, 50, 0.25))
    table = table.select(pl.format("S{}", "permno").alias("ticker"), pl.exclude("permno"))
    table.write_csv(folder / "table.csv", separator=";", decimal_comma=True, float_precision=9)
    table.to_pandas().to_stata(
        folder / "table.dta", convert_dates={"date": "tm"}, write_index=False
    )
    _write_csv(folder / "prices.csv", _days(3000, 5000))


def _stocks(rows: int, width: int, missing: float) -> Iterator[pl.DataFrame]:
    """Blocks of whole stocks, sorted by stock as these sources are. The values are noise."""
    lives, values, first_id = np.random.default_rng(0), np.random.default_rng(1), 10_000
    while rows > 0:
        born = lives.integers(FIRST - 150, LAST, BLOCK_STOCKS)
        last = np.minimum(born + lives.integers(12, 330, BLOCK_STOCKS), LAST)
        block = pl.DataFrame({"born": np.maximum(born, FIRST), "last": last})
        block = block.with_row_index("permno", first_id).filter(pl.col("last") >= FIRST)
        block = block.select("permno", month=pl.int_ranges("born", pl.col("last") + 1))
        block = block.explode("month").head(rows)
        cells = values.standard_normal((len(block), width))
        cells[values.random(cells.shape) < missing] = np.nan
        returns = np.maximum(0.01 + 0.1 * lives.standard_t(5, len(block)), -0.99)
        yield block.select(
            "permno",
            month_end(pl.col("month")).alias("date"),
            pl.Series("ret", returns),
            *(pl.Series(f"x{n}", column, nan_to_null=True) for n, column in enumerate(cells.T)),
        )
        rows, first_id = rows - len(block), first_id + BLOCK_STOCKS


def _days(stocks: int, days: int) -> Iterator[pl.DataFrame]:
    generator = np.random.default_rng(2)
    dates = pl.Series("Date", np.busday_offset("1997-01-02", np.arange(days)))
    market = generator.normal(0.0003, 0.01, days)
    for stock in range(stocks):
        close = 30 * np.exp(np.cumsum(market + generator.normal(0, 0.02, days)))
        prices = {"Open": close, "High": 1.01 * close, "Low": 0.99 * close, "Close": close}
        volume = generator.integers(0, 10**6, days)
        columns = {"Date": dates, "Ticker": f"S{stock}", **prices, "Adj Close": 0.9 * close}
        yield pl.DataFrame(columns | {"Volume": volume, "Shares": 10**8})


def _write_csv(path: Path, blocks: Iterator[pl.DataFrame]) -> None:
    with storage.atomic(path) as partial, partial.open("wb") as file:
        for number, block in enumerate(blocks):
            block.write_csv(file, include_header=not number, float_precision=9)

"""The simulated inputs, written once into the benchmarks' folder."""

from pathlib import Path

import polars as pl

import gkx
from benchmarks.measure import Data
from gkx import storage

# 3.7 million rows with a growing cross-section and Student-t returns.
PAPER_STOCKS = 2700
PAPER_SHAPE = {
    "growth": 0.02,
    "first_year": 1957,
    "last_year": 2016,
    "n_characteristics": 94,
    "industries": 74,
    "missing_rate": 0.2,
}
# This makes the file about as large as the authors'.
DECIMALS = 9


def simulated(folder: Path, stocks: int, memory: float) -> Data:
    folder = folder.resolve() / f"simulated-{stocks}"
    paths = {name: folder / f"{name}.csv" for name in ("returns", "macro")}
    paths["characteristics"] = rounded = folder / "rounded.csv"
    if not rounded.exists():
        exact = gkx.simulate(folder, stocks=stocks, **PAPER_SHAPE)["characteristics"]
        numbers = pl.exclude("permno", "DATE", "sic2", "simulated").cast(pl.Float64)
        with storage.atomic(rounded) as partial:
            table = pl.scan_csv(exact, infer_schema=False, glob=False).with_columns(numbers)
            table.sink_csv(partial, float_precision=DECIMALS)
        exact.unlink()
    overrides = (*(f"data.{name}={path}" for name, path in paths.items()), f"out={folder / 'out'}")
    return Data("simulated", overrides, memory)

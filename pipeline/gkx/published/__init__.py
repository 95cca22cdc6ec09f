"""Facts from Gu, Kelly and Xiu, "Empirical Asset Pricing via Machine Learning", Review of
Financial Studies 33(5), 2020. They are shown beside results and never replace one."""

from pathlib import Path

import polars as pl

SPLIT = {
    "start": "1957-03",
    "first_test_year": 1987,
    "last_test_year": 2016,
    "validation_years": 12,
}
_SWAPPED = "As printed: NN3 and NN5 seem swapped between the paper's Tables 7 and A.9."
MISPRINTS = {
    "table7_deciles_vw": _SWAPPED,
    "tableA9_deciles_ew": _SWAPPED,
    "tableA7_implied_sharpe_gain": "As printed: 0.9 for RMW under NN1 seems to mean 0.09.",
}


def has(name: str) -> bool:
    return _path(name).is_file()


def _path(name: str) -> Path:
    return Path(__file__).parent / f"{name}.csv"


def table(name: str) -> pl.DataFrame:
    """A published table, by the name of its CSV file."""
    return pl.read_csv(_path(name).read_bytes(), infer_schema_length=None)


def characteristics() -> list[str]:
    """The 94 characteristics, as the authors' file names them."""
    return table("characteristics")["acronym"].to_list()

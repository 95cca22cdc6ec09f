"""Facts from Gu, Kelly and Xiu, "Empirical Asset Pricing via Machine Learning", Review of
Financial Studies 33(5), 2020. They are shown beside results and never replace one."""

from pathlib import Path

import polars as pl


def table(name: str) -> pl.DataFrame:
    """A published table, by the name of its CSV file."""
    return pl.read_csv((Path(__file__).parent / f"{name}.csv").read_bytes())


def characteristics() -> list[str]:
    """The 94 characteristics, as the authors' file names them."""
    return table("characteristics")["acronym"].to_list()

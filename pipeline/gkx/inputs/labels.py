"""Ids and codes that may be numbers or text."""

from collections.abc import Sequence

import polars as pl

from gkx.inputs import cells
from gkx.inputs.table import Table

# A whole number, perhaps saved as a float. Three zeros could be a group of thousands.
_WHOLE = r"^(0|-?[1-9]\d{0,17})(?:[.,](?:0{1,2}|0{4,}))?$"


def numbers(written: pl.Series) -> pl.Series:
    """Each label as a whole number, or null if it is none. 007 is text."""
    return written.str.extract(_WHOLE).cast(pl.Int64)


def with_ids(frame: pl.DataFrame, table: Table) -> pl.DataFrame:
    """`id` as whole numbers if they all are, and otherwise as an enum of the sorted labels."""
    if frame["id"].dtype == pl.Int64:
        return frame
    written = frame["id"].unique().sort()
    whole = numbers(written)
    words = written.filter(whole.is_null())
    if len(words) < len(written) and words.is_in(cells.MISSING).all():
        missing = pl.col("id").is_in(words.implode())
        table.refuse(frame, "id", missing, "the stock's id is missing.")
        return frame.with_columns(pl.col("id").replace_strict(written, whole))
    return frame.with_columns(pl.col("id").cast(pl.Enum(written)))


def matched(frame: pl.DataFrame, known: pl.Series) -> pl.DataFrame:
    """`id` as among the `known` ids of another table; null for text that is not among them.

    Failing an exact match, letter case and leading zeros are ignored: a spreadsheet drops those.
    """
    if frame["id"].dtype == known.dtype == pl.Int64:
        return frame
    ids, written = known.unique(), frame["id"].unique()
    exact = dict(zip(ids.cast(pl.String), ids, strict=True))
    keys = loosely(ids)
    loose = dict(zip(keys.filter(keys.is_unique()), ids.filter(keys.is_unique()), strict=True))
    own = written.cast(pl.String)
    taken = {exact[label] for label in own if label in exact}
    loose = {key: found for key, found in loose.items() if found not in taken}
    found = [exact.get(label, loose.get(key)) for label, key in zip(own, loosely(own), strict=True)]
    return frame.with_columns(
        pl.col("id").replace_strict(written, pl.Series(found, dtype=known.dtype))
    )


def industry_codes(written: pl.Series, names: Sequence[str]) -> pl.Series:
    """Each label's place among a panel's `names`, or without any, its number; null if unknown."""
    tidy = loosely(written)
    if names:
        return tidy.replace_strict(
            list(names), range(len(names)), default=None, return_dtype=pl.Int16
        )
    codes = tidy.cast(pl.Int16, strict=False)
    return codes.set((codes < 0).fill_null(False), None)


def loosely(ids: pl.Series) -> pl.Series:
    """Each label as text that a spreadsheet or another program would not have changed."""
    text = ids.cast(pl.String).str.to_lowercase().str.replace_all(r"\s+", " ")
    text = text.str.replace(r"^0+(\d)", "$1")
    return numbers(text).cast(pl.String).fill_null(text)

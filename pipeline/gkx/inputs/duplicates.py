"""Repeated rows: identical ones collapse, and conflicting ones are refused."""

import polars as pl

from gkx.errors import GkxError
from gkx.months import month_text


def collapse(frame: pl.DataFrame, name: str) -> pl.DataFrame:
    """One row per `month`, and per `id` if there is one. `row` numbers the rows of file `name`."""
    keys = [key for key in ("id", "month") if key in frame.columns]
    # Counting within months is ten times faster than hashing every pair of keys.
    if frame.group_by("month").agg(distinct=pl.n_unique(keys[0]))["distinct"].sum() == len(frame):
        return frame
    values = [column for column in frame.columns if column != "row"]
    frame = frame.unique(values, keep="first", maintain_order=True)
    conflicts = frame.filter(frame.select(keys).is_duplicated())
    if conflicts.is_empty():
        return frame
    examples = [
        (f"stock {group['id']} in " if "id" in group else "")
        + f"{month_text(group['month'])} (rows {group['row'][0]} and {group['row'][1]})"
        for group in conflicts.group_by(keys, maintain_order=True).agg("row").head(3).to_dicts()
    ]
    raise GkxError(
        f"{name} has rows for the same month that disagree: {'; '.join(examples)}. "
        "The file must be monthly, with one row for each."
    )

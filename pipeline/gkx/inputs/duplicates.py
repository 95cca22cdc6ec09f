"""Repeated rows: identical ones collapse, and conflicting ones are refused."""

import polars as pl

from gkx.errors import GkxError
from gkx.months import month_text


def has_repeats(frame: pl.DataFrame, unit: str = "month") -> bool:
    # Counting within months is ten times faster than hashing every pair of keys.
    distinct = pl.n_unique("id" if "id" in frame.columns else unit).alias("distinct")
    return frame.group_by(unit).agg(distinct)["distinct"].sum() < len(frame)


def collapse(frame: pl.DataFrame, name: str, unit: str = "month") -> pl.DataFrame:
    """One row per `unit`, and per `id` if there is one. `row` numbers the rows of file `name`."""
    if not has_repeats(frame, unit):
        return frame
    keys = [key for key in ("id", unit) if key in frame.columns]
    repeated = frame.filter(pl.len().over(keys) > 1)
    distinct = repeated.unique(pl.exclude("row"), keep="first", maintain_order=True)
    conflicts = distinct.filter(distinct.select(keys).is_duplicated())
    if conflicts.is_empty():
        return frame.join(
            repeated.join(distinct, "row", "anti"), "row", "anti", maintain_order="left"
        )
    examples = [
        (f"stock {group['id']} in " if "id" in group else "")
        + (month_text(group[unit]) if unit == "month" else str(group[unit]))
        + f" (rows {group['row'][0]} and {group['row'][1]})"
        for group in conflicts.group_by(keys, maintain_order=True).agg("row").head(3).to_dicts()
    ]
    raise GkxError(
        f"{name} has rows for the same {unit} that disagree: {'; '.join(examples)}. "
        f"The file must have one row for each {'stock and ' * ('id' in keys)}{unit}."
    )

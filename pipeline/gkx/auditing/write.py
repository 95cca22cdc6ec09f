"""An audit as text and as files."""

import shutil
import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from gkx import marks, storage
from gkx.auditing import heat_map
from gkx.auditing.findings import COUNTS, Audit
from gkx.panel.store import summary
from gkx.report.figures.style import encoded
from gkx.report.formats.text import csv
from gkx.training.progress import duration

WIDTH, MOST_NAMES = 100, 12
FRAMES = ("coverage", "rows", "checks", "timing", "windows", "costs")


def write_audit(audit: Audit, folder: Path) -> str:
    """Write the text, the frames and the heat map. Return the text."""
    stamps = audit.facts["marks"]
    for name in FRAMES:
        storage.write_text(folder / f"{name}.csv", csv(getattr(audit, name), marks=stamps))
    for kind, content in encoded(heat_map.draw(audit.coverage, stamps), ["png"]):
        storage.write_bytes(folder / f"coverage.{kind}", content)
    sections = {
        "": [summary(audit.facts), *marks.sentences(stamps), *audit.facts["remarks"]],
        "Rows": _rows(audit),
        "Coverage": _coverage(audit),
        "Checks": (f"{c}, {result}: {why}" for c, result, why in audit.checks.rows()),
        "Windows": _windows(audit),
        "Projected cost from scratch, on two cores": _costs(audit, folder),
    }
    parts = []
    for title, lines in sections.items():
        if body := [_wrapped(line, "  " * bool(title)) for line in lines]:
            parts.append("\n".join([title] * bool(title) + body))
    text = "\n\n".join(parts)
    storage.write_text(folder / "audit.txt", text + "\n")
    return f"{text}\n\nThe heat map and the tables are in {folder}."


def _wrapped(line: str, indent: str) -> str:
    return textwrap.fill(
        line,
        WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + "  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _listed(names: list[str]) -> str:
    more = len(names) - MOST_NAMES
    return ", ".join(names[:MOST_NAMES]) + f" and {more} more" * (more > 0)


def _rows(audit: Audit) -> Iterator[str]:
    for file in dict.fromkeys(audit.facts["sources"]):
        if len(steps := audit.rows.filter(file=file)):
            roles = (f"{role}={name}" for role, name in audit.facts["roles"][file].items())
            yield f"{file}, read with {', '.join(roles)}"
            yield from (f"{rows:>12,}  {step}" for _, step, rows in steps.rows())


def _coverage(audit: Audit) -> Iterator[str]:
    coverage, facts = audit.coverage, audit.facts
    stocks = coverage["stocks"].sort()
    median = stocks[len(stocks) // 2]
    yield f"Stocks a month: {stocks[0]:,} to {stocks[-1]:,}, and {median:,} at the median."
    for what, gap in (("any row", pl.col("stocks") == 0), ("a return", pl.col(COUNTS[2]) == 0)):
        if months := coverage.filter(gap)["month"].dt.strftime("%Y-%m").to_list():
            yield f"Months without {what}: {_listed(months)}."
            coverage = coverage.remove(gap)
    shares = audit.coverage.select(pl.exclude(COUNTS).dot(pl.col("stocks")) / pl.sum("stocks"))
    thinnest = sorted(shares.row(0, named=True).items(), key=lambda entry: entry[1])
    filled = [f"{name} {share:.0f}%" for name, share in thinnest]
    yield f"Rows with a value, fewest first: {_listed(filled)}."
    if facts["settings"]["source"] in ("gkx", "prices") and facts["absent"]:
        yield f"Of the paper's 94, absent: {_listed(facts['absent'])}."
    for file, names in facts["unread"].items():
        yield f"Columns not read from {file}: {_listed(names)}."


def _windows(audit: Audit) -> Iterator[str]:
    if len(audit.windows):
        parts = ("training", "validation", "test")
        yield "  ".join(f"{part:<18} {'rows':>10}" for part in parts)
        for window in audit.windows.to_dicts():
            yield "  ".join(
                f"{window[f'{p}_start']} to {window[f'{p}_end']} {window[f'{p}_rows']:>10,}"
                for p in parts
            )


def _costs(audit: Audit, folder: Path) -> Iterator[str]:
    if not len(costs := audit.costs):
        return
    seconds, memory, disk = (costs[name].to_numpy() for name in costs.columns[1:])
    lines = [*costs.rows(), ("panel", None, None, audit.panel_gb)]
    lines.append(("in all", np.nansum(seconds), memory.max(), disk.sum() + audit.panel_gb))
    yield f"{'':<8}{'time':>13}{'memory':>10}{'disk':>10}"
    for name, time, held, stored in lines:
        cells = (duration(time) if time else "unknown", f"{held:.1f} GB") if held else ("", "")
        yield f"{name:<8}{cells[0]:>13}{cells[1]:>10}{stored:>7.2f} GB"
    yield "Expect up to twice or half of each: the data decides when a fit stops."
    if disk.sum() > (free := shutil.disk_usage(folder).free / 1e9):
        yield f"Only {free:.1f} GB of disk are free."
    if memory.max() > (total := psutil.virtual_memory().total / 1e9):
        yield (
            f"This machine has {total:.1f} GB of memory. Name fewer data.features or "
            "data.macro_predictors."
        )

"""Telling the user how new data differs from that of the study."""

import logging
from contextlib import suppress

import polars as pl

from gkx import storage
from gkx.config import Config
from gkx.errors import GkxError
from gkx.months import month_text, runs
from gkx.panel import revisions
from gkx.panel.store import DESCRIPTION, Panel, is_whole
from gkx.report.formats import text
from gkx.training import plan

log = logging.getLogger("gkx")


def name_revisions(config: Config, new: Panel) -> None:
    """Say how the data differs from that of the panel in `out`, and keep that in revisions.csv."""
    folder = config.folder / "panel"
    if not (folder / DESCRIPTION).is_file() or not is_whole(folder):
        return
    if not revisions.comparable(old := Panel(folder), new):
        return
    if later := range(old.last_labelled + 1, new.last_labelled + 1):
        log.info("New returns: %s.", runs(later))
    if not (revised := revisions.between(old, new)):
        return
    names = list(dict.fromkeys(name for changes in revised.values() for name in changes))
    path, seen = config.folder / "revisions.csv", []
    with suppress(GkxError):  # `gkx panel` needs no split
        seen = [
            w.test_year for w in plan.windows(config, new) if not revised.keys().isdisjoint(w.known)
        ]
    log.warning(
        "Revised history: %s, in %s. %s %s lists each month.",
        ", ".join(names[:8]) + f" and {len(names) - 8} more" * (len(names) > 8),
        runs(revised),
        f"It reaches the fits for {runs(seen, months=False)}." if seen else "It reaches no fit.",
        path,
    )
    rows = [(month_text(month), name) for month, changes in revised.items() for name in changes]
    frame = pl.DataFrame(rows, ["month", "revised"], orient="row")
    storage.write_text(path, text.csv(frame, marks=new.marks))

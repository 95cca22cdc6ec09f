"""From the three CSV files to ranks and excess returns on disk."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measure import Clock, Data, Result
from gkx import published, stages
from gkx.compose import compose
from gkx.panel.store import Panel

WORK, REMARK = "CSV to panel", "score: mean absolute rank"


def _score(path: Path) -> float:
    # Mapped anew for each part, so that reading adds little to the peak memory.
    parts = (np.array_split(np.load(path, "r"), 100)[n] for n in range(100))
    return sum(abs(part).sum(dtype=float) for part in parts) / np.load(path, "r").size


def gkx(data: Data) -> Iterator[Result]:
    """The whole stage: it also hashes the files, checks every cell and stores monthly moments."""
    shutil.rmtree(data.folder / "panel", ignore_errors=True)
    clock = Clock()
    with clock.running():
        stages.panel(compose(data.overrides))
    rows = Panel(data.folder / "panel").description["rows"]
    score = _score(data.folder / "panel" / "ranks.npy")
    yield Result(WORK, "gkx", clock.seconds, score, rows, REMARK)


def pandas(data: Data) -> Iterator[Result]:
    import pandas as pd

    config, clock, saved = compose(data.overrides), Clock(), data.folder / "pandas.npy"
    with clock.running():
        frame, returns = (
            pd.read_csv(path, engine="pyarrow").rename(columns=str.lower)
            for path in (config.data.characteristics, config.data.returns)
        )
        names = [name for name in published.characteristics() if name in frame]
        keys = frame[["permno"]].assign(month=frame["date"] // 100)
        returns = returns.assign(month=returns["date"] // 100)[["permno", "month", "ret"]]
        keys = keys.merge(returns, how="left")
        ranks, done = np.empty((len(frame), len(names)), dtype=np.float32), 0
        start = config.split.period.start
        # One month at a time is faster than `groupby(...).rank()`, and needs less memory.
        for month, rows in frame[names].groupby(keys["month"]):
            if month >= start // 12 * 100 + start % 12 + 1:
                ranked = 2 * rows.rank() / (rows.count() + 1) - 1
                ranks[done : done + len(rows)], done = ranked.fillna(0), done + len(rows)
        np.save(saved, ranks[:done])
    score = _score(saved)
    saved.unlink()
    yield Result(WORK, "pandas", clock.seconds, score, done, REMARK)


SIDES = gkx, pandas

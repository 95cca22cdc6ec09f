"""From the three CSV files to ranks on disk."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import Clock, Data, Result
from gkx import published, stages, threads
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


def _ranked(rows: Any) -> np.ndarray:
    return (2 * rows.rank() / (rows.count() + 1) - 1).fillna(0).to_numpy()


def pandas(data: Data) -> Iterator[Result]:
    """Reading, joining the returns and ranking."""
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
        year, month = divmod(config.split.period.start, 12)
        groups = frame[names].groupby(keys["month"])
        # A month at a time is faster than `groupby(...).rank()`, and can use every core.
        months = (rows for key, rows in groups if key > 100 * year + month)
        for ranked in threads.in_order(_ranked, months):
            ranks[done : done + len(ranked)], done = ranked, done + len(ranked)
        np.save(saved, ranks[:done])
    score = _score(saved)
    saved.unlink()
    yield Result(WORK, "pandas", clock.seconds, score, done, REMARK)


SIDES = gkx, pandas

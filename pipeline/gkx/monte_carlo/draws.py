"""The data of one repetition: 200 stocks, and 60 months each to train, validate and test."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gkx.panel import process
from gkx.panel.design import Design
from gkx.panel.ranks import rank_month
from gkx.panel.sample import Sample

STOCKS, PART_MONTHS = 200, 60
NARROW, WIDE, HORIZONS = 50, 100, (3, 6, 12)
TRUTHS: dict[str, process.Truth] = {"a": "linear", "b": "nonlinear"}


@dataclass(frozen=True)
class Case:
    """A column of the paper's tables, under their names: the model, and how many
    characteristics."""

    dgp: Literal["a", "b"]
    pc: int
    horizon_months: int = 1

    @property
    def characteristics(self) -> tuple[str, ...]:
        return tuple(f"c{number}" for number in range(1, self.pc + 1))

    @property
    def name(self) -> str:
        return f"{self.dgp}{self.pc}" + f"_h{self.horizon_months}" * (self.horizon_months > 1)

    @property
    def title(self) -> str:
        horizon = f", {self.horizon_months} months" * (self.horizon_months > 1)
        return f"Model ({self.dgp}), {self.pc} characteristics{horizon}"


class Samples(NamedTuple):
    training: Sample
    validation: Sample
    test: Sample


@lru_cache(maxsize=2)
def samples(case: Case, seed: int, repetition: int) -> Samples:
    """The features are (c, c·x). A target sums the returns of a horizon, and each sample loses its
    last h − 1 months, whose targets reach beyond it.

    All cases of a repetition share x, the noise and the first characteristics.
    """
    months, horizon = 3 * PART_MONTHS, case.horizon_months
    streams = np.random.default_rng([seed, repetition]).spawn(4)
    shocks = streams[0].standard_normal((case.pc, months, STOCKS)).transpose(1, 2, 0)
    latent = process.path(shocks, process.persistences(streams[1], case.pc))
    x = process.path(streams[2].standard_normal(months), process.MACRO_PERSISTENCE)
    ranks = np.array([rank_month(month) for month in latent])
    returns = [
        process.expected(TRUTHS[case.dgp], c, state) + process.noise(streams[3], c)
        for c, state in zip(ranks[:, :, :3].astype(float), x, strict=True)
    ]
    targets = sliding_window_view(returns, horizon, axis=0).sum(axis=2)

    def part(first: int) -> Sample:
        kept = slice(first, first + PART_MONTHS - horizon + 1)
        design = Design.of(ranks[kept], np.column_stack([np.ones_like(x), x])[kept])
        return Sample(design, targets[kept].ravel())

    return Samples(*map(part, range(0, months, PART_MONTHS)))


def true_terms(case: Case, design: Design) -> np.ndarray:
    """The Oracle's (rows, 3) regressors."""
    x = np.repeat(design.macro[:, 1], design.sizes)
    return np.column_stack(process.terms(TRUTHS[case.dgp], design.ranks[:, :3].astype(float), x))

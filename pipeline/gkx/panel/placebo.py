"""Placebo characteristics: as persistent as real ones, and unrelated to any return."""

import numpy as np

from gkx.panel.process import persistences, step

# Apart from the streams of the simulated market, which may have the same seed.
STREAM = 2


def names(count: int) -> list[str]:
    return [f"placebo{number}" for number in range(1, count + 1)]


class Placebos:
    """The process of the paper's Appendix A: each is an AR(1) per stock, of a persistence drawn
    from U[0.9, 1]. A month's values depend on no later month, and on no return."""

    def __init__(self, count: int, ids: np.ndarray, seed: int) -> None:
        self._generator = np.random.default_rng([seed, STREAM])
        self._persistence = persistences(self._generator, count)
        self._ids = ids
        self._state = np.full((len(ids), count), np.nan)

    def advance(self, ids: np.ndarray) -> np.ndarray:
        """The next month's (rows, count) values for its stocks, in any order."""
        places, rows = np.unique(np.searchsorted(self._ids, ids), return_inverse=True)
        previous = self._state[places]
        shock = self._generator.standard_normal(previous.shape)
        now = np.where(np.isnan(previous), shock, step(previous, self._persistence, shock))
        self._state[places] = now
        return now[rows]

"""The process of the paper's Appendix A.

Each characteristic is a persistent Gaussian AR(1) per stock, and c is its rank in [−1, 1]. With x a
unit-variance AR(1) of persistence 0.95, the excess return is g + (c1, c2, c3)·v + 0.05·t(5), where
v ~ N(0, 0.05² I) is common to all stocks and

    linear, the paper's (a):     g = 0.02(c1 + c2 + c3·x)
    nonlinear, the paper's (b):  g = 0.04c1² + 0.03c1c2 + 0.012·sign(c3·x)
"""

from typing import Literal

import numpy as np

Truth = Literal["linear", "nonlinear"]
MACRO_PERSISTENCE = 0.95


def persistences(generator: np.random.Generator, count: int) -> np.ndarray:
    return generator.uniform(0.9, 1, count)


def step(state: np.ndarray, persistence: np.ndarray | float, shock: np.ndarray) -> np.ndarray:
    """One month of a Gaussian AR(1) with unit variance."""
    return persistence * state + np.sqrt(1 - persistence**2) * shock


def path(shocks: np.ndarray, persistence: np.ndarray | float) -> np.ndarray:
    """The states that (months, ...) shocks lead to. The first shock is the first state."""
    states = shocks.copy()
    for t in range(1, len(states)):
        states[t] = step(states[t - 1], persistence, states[t])
    return states


def terms(truth: Truth, ranks: np.ndarray, x: np.ndarray | float) -> tuple[np.ndarray, ...]:
    """The three terms of g, from (rows, 3 or more) ranks."""
    c1, c2, c3 = ranks.T[:3]
    return (c1, c2, c3 * x) if truth == "linear" else (c1**2, c1 * c2, np.sign(c3 * x))


def expected(truth: Truth, ranks: np.ndarray, x: np.ndarray | float) -> np.ndarray:
    """g of each row."""
    first, second, third = terms(truth, ranks, x)
    if truth == "linear":
        return 0.02 * (first + second + third)
    return 0.04 * first + 0.03 * second + 0.012 * third


def noise(generator: np.random.Generator, ranks: np.ndarray) -> np.ndarray:
    """One month's returns less g, from its (stocks, 3) ranks."""
    return ranks @ generator.normal(0, 0.05, 3) + 0.05 * generator.standard_t(5, len(ranks))

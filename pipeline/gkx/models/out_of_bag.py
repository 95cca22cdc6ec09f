"""The error of bagged trees on the rows that their bootstraps left out."""

from collections.abc import Iterable

import numpy as np


def errors(
    trees: Iterable[tuple[np.ndarray, np.ndarray]], target: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """The mean squared error after each tree, given as its forecasts and the rows that it left out.

    A row's forecast is the mean over the trees so far that left it out. It counts once it has one.
    """
    total, count, found = np.zeros(len(target)), np.zeros(len(target)), []
    for forecast, left_out in trees:
        total += forecast * left_out
        count += left_out
        squares, counted = np.square(target - total / np.maximum(count, 1)), weight * (count > 0)
        found.append(np.average(squares, weights=counted) if counted.any() else np.nan)
    return np.array(found)

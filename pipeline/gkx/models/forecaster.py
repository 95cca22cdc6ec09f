"""The public contract for a user's model that works on the factored design."""

from abc import ABC, abstractmethod

import numpy as np

from gkx.models.contract import Context
from gkx.panel.design import Design
from gkx.panel.sample import Sample


class Forecaster(ABC):
    """Take the settings in `__init__`. gkx fits one instance for each point of the grid, and keeps
    the one with the least validation error.

    Read features through the design's `columns`, `product`, `transposed_product` or `dense`. They
    obey its mask, on which importance and subsets of characteristics rest.
    """

    complexity: float = np.nan  # any number that `fit` sets is reported

    @abstractmethod
    def fit(self, training: Sample, context: Context) -> None:
        """Estimate from `training.design`, `training.target` and the weights `training.share`."""

    @abstractmethod
    def predict(self, design: Design) -> np.ndarray:
        """One forecast for each row, which must not depend on the rows of other months."""

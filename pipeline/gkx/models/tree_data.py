"""What forests and boosting both start from: a window in bins, and a grower for it."""

import numpy as np

from gkx.models.bins import Binned, find_edges
from gkx.models.trees import Grower
from gkx.models.xgboost_grower import XGBoostGrower
from gkx.panel.sample import Sample


class TreeData:
    def __init__(self, training: Sample, validation: Sample, device: str) -> None:
        self.edges = find_edges(training.design)
        self.training = Binned.of(training.design, self.edges)
        self.validation = Binned.of(validation.design, self.edges)
        self.weight = training.share * training.design.n_rows
        # A constant feature must not use up one of a split's draws.
        self.usable = np.flatnonzero(training.varying)
        self.grower: Grower = XGBoostGrower(self.training, self.usable, device)

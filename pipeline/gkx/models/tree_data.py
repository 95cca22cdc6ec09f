"""What forests and boosting both start from: a window in bins, and a grower for it."""

import numpy as np

from gkx.models.bins import Binned, find_edges
from gkx.models.factored_grower import FactoredGrower
from gkx.models.settings import Engine
from gkx.models.trees import Grower
from gkx.panel.sample import Sample


class TreeData:
    def __init__(self, training: Sample, validation: Sample, engine: Engine, device: str) -> None:
        self.edges = find_edges(training.design)
        self.training = Binned.of(training.design, self.edges)
        self.validation = Binned.of(validation.design, self.edges)
        self.weight = training.share * training.design.n_rows
        # A constant feature must not use up one of a split's draws.
        self.usable = np.flatnonzero(training.varying)
        self.grower = self._grower(engine, device)

    @property
    def details(self) -> dict[str, str]:
        return {"engine": self.grower.engine, "device": self.grower.device}

    def _grower(self, engine: Engine, device: str) -> Grower:
        if engine == "xgboost" or (engine == "auto" and device != "cpu"):
            from gkx.models import xgboost_grower  # slow to import

            device = xgboost_grower.usable_device(device)
            if engine == "xgboost" or device != "cpu":
                return xgboost_grower.XGBoostGrower(self.training, self.usable, device)
        return FactoredGrower(self.training, self.usable)

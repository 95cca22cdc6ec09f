"""XGBoost chooses the splits. It is fed bin numbers a month at a time, and holds them as bytes."""

import json
from collections.abc import Callable
from math import ceil
from typing import Any

import numpy as np
import xgboost

from gkx.models.bins import Binned
from gkx.models.levels import COUNT
from gkx.models.trees import LEAF, Tree, settle


class XGBoostGrower:
    """A `trees.Grower` that may split on the `usable` features."""

    def __init__(self, binned: Binned, usable: np.ndarray, device: str) -> None:
        self.binned, self.usable = binned, usable
        self.device = device if xgboost.build_info()["USE_CUDA"] else "cpu"
        self._booster: xgboost.Booster | None = None
        if usable.size:
            # Cuts taken from one row per bin are exact, and save sketching the real rows. A dummy
            # gets only its two bins, which keeps the histograms small enough for the cache.
            highest = binned.tables.max(axis=1)[binned.table[:, usable]].max(axis=0)
            every_bin = np.minimum(np.arange(COUNT, dtype=np.uint8)[:, None], highest)
            reference = xgboost.QuantileDMatrix(every_bin, max_bin=COUNT + 1)
            months = _Months(binned, usable)
            self._matrix = xgboost.QuantileDMatrix(months, ref=reference, max_bin=COUNT + 1)

    def start(self, depth: int, features: int, seed: int) -> None:
        if not self.usable.size:
            return
        parameters = {
            "tree_method": "hist",
            "device": self.device,
            "max_bin": COUNT + 1,
            "max_depth": depth,
            # XGBoost rounds the count down.
            "colsample_bynode": min(1.0, (features + 0.5) / len(self.usable)),
            "reg_lambda": 0,
            "min_child_weight": 1e-6,
            "base_score": 0,
            "seed": seed,
            "seed_per_iteration": True,
            "validate_parameters": True,
        }
        self._booster = xgboost.Booster(parameters, cache=[self._matrix])

    def grow(self, target: np.ndarray, weight: np.ndarray) -> Tree:
        nodes = {"left_children": [-1]}
        if self._booster is not None:
            # XGBoost works in float32 and ignores gains under 1e-6. Centring and scaling keep
            # it precise, and change no split.
            gradient = (np.average(target, weights=weight) - target) * weight
            gradient /= gradient.std() or 1.0
            done = self._booster.num_boosted_rounds()
            self._booster.boost(self._matrix, done, grad=gradient, hess=weight)
            model = json.loads(self._booster[done : done + 1].save_raw("json"))
            nodes = model["learner"]["gradient_booster"]["model"]["trees"][0]
        return settle(self._breadth_first(nodes), self.binned, target, weight)

    def _breadth_first(self, nodes: dict[str, Any]) -> Tree:
        queue, rows = [(0, 0)], []
        for position, (node, level) in enumerate(queue):
            if nodes["left_children"][node] < 0:
                rows.append((0, LEAF, position, level))
            else:
                # XGBoost sends a row left if its value is below the condition.
                threshold = ceil(nodes["split_conditions"][node]) - 1
                feature = self.usable[nodes["split_indices"][node]]
                rows.append((feature, threshold, len(queue), level))
                queue += [
                    (nodes[f"{side}_children"][node], level + 1) for side in ("left", "right")
                ]
        features, thresholds, lefts, levels = np.array(rows).T
        return Tree(features, thresholds, lefts, levels, np.zeros(len(rows)))


class _Months(xgboost.DataIter):
    def __init__(self, binned: Binned, features: np.ndarray) -> None:
        super().__init__()
        self._binned, self._features = binned, features
        self.reset()

    def reset(self) -> None:
        self._blocks = self._binned.dense(self._features)

    def next(self, input_data: Callable[..., None]) -> bool:
        block = next(self._blocks, None)
        if block is not None:
            input_data(data=block)
        return block is not None

"""XGBoost chooses the splits. It is fed bin numbers a month at a time, and holds them as bytes."""

import json
from collections.abc import Callable
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
import xgboost
from numba import njit, prange

from gkx.models.bins import Binned
from gkx.models.histograms import midway
from gkx.models.levels import COUNT
from gkx.models.trees import LEAF, Size, Tree


def usable_device(device: str) -> str:
    return device if xgboost.build_info()["USE_CUDA"] else "cpu"


class XGBoostGrower:
    """A `trees.Grower` that may split on the `usable` features."""

    engine = "xgboost"

    def __init__(self, binned: Binned, usable: np.ndarray, device: str) -> None:
        self.binned, self.usable, self.device = binned, usable, device
        self._booster: xgboost.Booster | None = None
        if usable.size:
            # Cuts taken from one row per bin are exact, and save sketching the real rows. A dummy
            # gets only its two bins, which keeps the histograms small enough for the cache.
            highest = binned.tables.max(axis=(0, 2))[binned.source[0, usable]]
            every_bin = np.minimum(np.arange(COUNT, dtype=np.uint8)[:, None], highest)
            reference = xgboost.QuantileDMatrix(every_bin, max_bin=COUNT + 1)
            months = _Months(binned, usable)
            self._matrix = xgboost.QuantileDMatrix(months, ref=reference, max_bin=COUNT + 1)

    def start(self, size: Size, features: int, seed: int) -> None:
        if not self.usable.size:
            return
        parameters = {
            "tree_method": "hist",
            "device": self.device,
            "max_bin": COUNT + 1,
            "max_depth": size.depth or 0,
            "max_leaves": size.leaves or 0,
            "grow_policy": "lossguide" if size.leaves else "depthwise",
            # XGBoost rounds the count down.
            "colsample_bynode": min(1.0, (features + 0.5) / len(self.usable)),
            "reg_lambda": 0,
            "min_child_weight": size.least_weight,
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
        return _settle(self._breadth_first(nodes), self.binned, target, weight)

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


def _settle(tree: Tree, binned: Binned, target: np.ndarray, weight: np.ndarray) -> Tree:
    """Give the nodes the values and thresholds that a `Grower` promises. XGBoost's values have
    single precision, and its thresholds lie at one edge of a gap."""
    nodes = binned.nodes(tree.feature, tree.threshold, tree.left)
    sums, extremes = _summarise(*binned.parts, nodes, target, weight)
    sums, threshold = sums.sum(axis=0), tree.threshold.copy()
    for node in np.flatnonzero(tree.threshold != LEAF)[::-1]:
        left = tree.left[node]
        sums[node] = sums[left] + sums[left + 1]
        threshold[node] = midway(extremes[:, left, 1].max(), extremes[:, left + 1, 0].min())
    value = np.divide(sums[:, 1], sums[:, 0], out=np.zeros(len(sums)), where=sums[:, 0] > 0)
    return replace(tree, threshold=threshold, value=value)


@njit(parallel=True, cache=True)
def _summarise(
    levels: np.ndarray,
    offsets: np.ndarray,
    tables: np.ndarray,
    nodes: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """By month and node: the leaves' (Σw, Σwy), and the (lowest, highest) bin that entered."""
    sums = np.zeros((len(tables), len(nodes), 2))
    extremes = np.empty((len(tables), len(nodes), 2), dtype=np.int64)
    for t in prange(len(tables)):
        seen = extremes[t]
        for n in range(len(nodes)):
            seen[n, 0], seen[n, 1] = LEAF, 0
        for i in range(offsets[t], offsets[t + 1]):
            if weight[i] > 0:
                node = 0
                while nodes[node, 1] != LEAF:
                    column, threshold, left, source = nodes[node]
                    found = tables[t, source, levels[column, i]]
                    node = left + (found > threshold)
                    seen[node, 0] = min(seen[node, 0], found)
                    seen[node, 1] = max(seen[node, 1], found)
                sums[t, node, 0] += weight[i]
                sums[t, node, 1] += weight[i] * target[i]
    return sums, extremes

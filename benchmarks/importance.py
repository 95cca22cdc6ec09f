"""Every R² drop of one fit, on `ROWS` rows of the first window. The score is the largest drop.

The dense loop gets the same fit: as a vector for NumPy, as trees for XGBoost, as PyTorch modules.
Only its forecasts and their errors are timed, not the changing and restoring of columns.
"""

import json
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import torch
import xgboost

from benchmarks import glm, networks, trees
from benchmarks.measure import Clock, Data, Result, columns_of, matrix, spread
from gkx.analysis.importance import alterations, r2_drops
from gkx.models import MODELS
from gkx.models.trees import LEAF
from gkx.panel.design import Design
from gkx.panel.sample import Sample

ROWS = 100_000
FITS: dict[str, dict[str, Any]] = {
    "enet": {"penalty": [1e-3]},
    "glm": {"penalty": [2e-3]},
    "rf": {"depth": [6], "features": [10]},
    "gbrt": {"depth": [2], "learning_rate": [0.01], "trees": 300},
    "nn3": networks.POINT | {"epochs": 2},
}

# The columns of some features, and the forecast from the matrix of all of them.
Dense = tuple[Callable[[Design, np.ndarray], np.ndarray], Callable[[np.ndarray], np.ndarray]]


def _fits(data: Data) -> Iterator[tuple[str, Any, Sample, np.ndarray]]:
    window = data.first_window()
    sample = spread(window.training, ROWS)
    for key, changes in FITS.items():
        fit = window.train(key, **changes)[0].fit
        yield f"Importance of {MODELS[key].name}", fit, sample, sample.design.macro.mean(axis=0)


def gkx(data: Data) -> Iterator[Result]:
    for work, fit, sample, means in _fits(data):
        # A study's linear models find the panel's monthly moments stored.
        sample, clock = Sample(sample.design, sample.target, stored=sample.moments), Clock()
        r2_drops(fit, spread(sample, 100), means)  # loads the kernels
        with clock.running():
            drops = r2_drops(fit, sample, means)
        yield Result(work, "gkx", clock.seconds, max(chain(*drops.values())), len(sample.target))


def dense_loop(data: Data) -> Iterator[Result]:
    for work, fit, sample, means in _fits(data):
        yield _loop(work, *_DENSE[fit.kind](fit), sample, means)


def _loop(work: str, columns: Any, predict: Any, sample: Sample, means: np.ndarray) -> Result:
    design, clock, errors = sample.design, Clock(), []
    x = matrix(design, lambda block: columns(block, np.arange(design.n_features)))
    by_feature = x.reshape(len(x), design.n_features, -1)
    for altered in (sample, *chain(*alterations(sample, means).values())):
        features = np.flatnonzero(design.differs_from(altered.design))
        usual = by_feature[:, features]
        new = columns(altered.design, features).reshape(usual.shape) if usual.size else usual
        by_feature[:, features] = new
        with clock.running():
            errors.append(sample.squared_error(predict(x)))
        by_feature[:, features] = usual
    largest = 100 * (max(errors[1:]) - errors[0]) / sample.squared_error(0.0)
    return Result(work, "dense loop", clock.seconds, largest, len(x))


def _linear(fit: Any) -> Dense:
    coefficients = fit.coefficients.astype(np.float32)
    return columns_of, lambda x: x @ coefficients + fit.intercept


def _splines(fit: Any) -> Dense:
    coefficients = fit.coefficients.astype(np.float32).ravel()
    return lambda d, f: glm.basis(d, fit.breaks, f), lambda x: x @ coefficients + fit.intercept


def _trees(fit: Any) -> Dense:
    """Fill a model that XGBoost saved, of as many trees, with the fit's nodes."""
    width = int(fit.feature.max()) + 1
    rows = xgboost.DMatrix(np.zeros((1, width)), [0])
    booster = xgboost.train({"base_score": fit.intercept}, rows, len(fit.roots))
    model, ends = json.loads(booster.save_raw("json")), [*fit.roots[1:], len(fit.left)]
    saved = model["learner"]["gradient_booster"]["model"]["trees"]
    for tree, root, end in zip(saved, fit.roots, ends, strict=True):
        part = slice(root, end)
        leaf, left = fit.threshold[part] == LEAF, fit.left[part].astype(int) - root
        tree.update({k: v * len(leaf) for k, v in tree.items() if isinstance(v, list)})
        tree["tree_param"]["num_nodes"] = str(len(leaf))
        tree["parents"][1:] = np.flatnonzero(~leaf).repeat(2).tolist()
        tree["left_children"] = np.where(leaf, -1, left).tolist()
        tree["right_children"] = np.where(leaf, -1, left + 1).tolist()
        tree["split_indices"] = fit.feature[part].tolist()
        tree["split_conditions"] = np.where(
            leaf, fit.value[part], fit.threshold[part] + 0.5
        ).tolist()
    booster.load_model(bytearray(json.dumps(model), "utf-8"))
    return lambda d, f: trees.bins(d, fit.edges, f), lambda x: booster.inplace_predict(x[:, :width])


def _networks(fit: Any) -> Dense:
    nets = [networks.dense_network(len(fit.live), tuple(fit.widths)) for _ in fit.parameters]
    for net, stored in zip(nets, np.hstack([fit.parameters, fit.statistics]), strict=True):
        linear, norms = (net[::3], ("weight", "bias")), (net[2::3], ("weight", "bias"))
        kinds = linear, norms, (net[2::3], ("running_mean", "running_var"))
        parts = [getattr(m, name).data for layers, names in kinds for name in names for m in layers]
        values = torch.tensor(stored).split([part.numel() for part in parts])
        for part, value in zip(parts, values, strict=True):
            part.copy_(value.view(part.t().shape).t())

    def predict(x: np.ndarray) -> np.ndarray:
        return np.mean([networks.predict(net, torch.from_numpy(x)) for net in nets], axis=0)

    return columns_of, predict


_DENSE = {"linear": _linear, "splines": _splines, "trees": _trees, "networks": _networks}
SIDES = gkx, dense_loop

"""Seconds per tree, with squared loss, on the same bins.

A peer's time is growing alone. gkx's also holds its binning and every tree's validation forecasts.
A forest's time is the mean over the paper's grid of features, and its score the best in that grid.
XGBoost and LightGBM cannot bootstrap, and draw as many distinct rows without replacement.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numba import get_num_threads

from benchmarks.measure import BLOCK_ROWS, Clock, Data, Result, Window, matrix, settings
from gkx.models.bins import Binned, find_edges
from gkx.models.levels import COUNT
from gkx.panel.design import Design

COPIES = 0.8
BOOSTED, RATE = 40, 0.1
FOREST, DEPTH, DISTINCT = 10, 6, 1 - np.exp(-1)
FOREST_WORK = "RF, a tree"
BAGGED = {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": DISTINCT}

Predictor = Callable[[np.ndarray], np.ndarray]


def bins(design: Design, edges: np.ndarray, features: np.ndarray | None = None) -> np.ndarray:
    features = np.arange(design.n_features) if features is None else features
    return np.vstack(list(Binned.of(design, edges).dense(features)))


def _boosting_work(depth: int) -> str:
    return f"GBRT, a tree of depth {depth}"


def _features(window: Window) -> list[int]:
    return [min(count, window.training.design.n_features) for count in settings("rf").features]


def gkx(data: Data) -> Iterator[Result]:
    (window,) = data.windows(COPIES)
    for depth in settings("gbrt").depth:
        grid = {"depth": [depth], "learning_rate": [RATE], "start": "mean"}
        grid |= {"loss": "squared", "trees": BOOSTED}
        seconds = window.train("gbrt", **grid)[1]
        # Tuned on its training rows, a fit keeps every tree, as the peers do.
        fit = replace(window, validation=window.training).train("gbrt", **grid)[0].fit
        score = window.r2(fit.squared_error(window.validation))
        yield Result(_boosting_work(depth), "gkx", seconds / BOOSTED, score, window.rows)
    tuned, seconds = window.train("rf", trees=FOREST, depth=[DEPTH])
    each = seconds / FOREST / len(set(_features(window)))
    yield Result(FOREST_WORK, "gkx", each, window.r2(tuned.validation_error), window.rows)


class Peer:
    def __init__(self, data: Data, side: str) -> None:
        (self.window,), self.side = data.windows(COPIES), side
        self.edges, self.y = find_edges(self.window.training.design), self.window.training.target

    def training(self, dtype: type, order: str = "C") -> np.ndarray:
        design = self.window.training.design
        return matrix(design, lambda block: bins(block, self.edges).astype(dtype), order)

    def boosting(self, fit: Callable[[int], Predictor]) -> Iterator[Result]:
        for depth in settings("gbrt").depth:
            yield self.time(_boosting_work(depth), fit, [depth], BOOSTED)

    def forest(self, fit: Callable[[int], Predictor], trees: int = FOREST) -> Result:
        return self.time(FOREST_WORK, fit, _features(self.window), trees)

    def time(
        self, work: str, fit: Callable[[int], Predictor], grid: list[int], trees: int
    ) -> Result:
        clock = Clock()
        with clock.running():
            predictors = [fit(point) for point in grid]
        blocks = self.window.validation.design.blocks(BLOCK_ROWS)
        dense = (bins(block, self.edges).astype(np.float32) for _, block in blocks)
        forecasts = np.hstack([[predict(x) for predict in predictors] for x in dense])
        score, remark = max(map(self.window.score, forecasts)), f"trees: {trees}" * (trees < FOREST)
        each = clock.seconds / trees / len(grid)
        return Result(work, self.side, each, score, self.window.rows, remark)


def xgboost_trainer(peer: Peer) -> Callable[..., Predictor]:
    import xgboost

    x = peer.training(np.uint8)
    every_bin = np.minimum(np.arange(COUNT, dtype=np.uint8)[:, None], x.max(axis=0))
    binned = xgboost.QuantileDMatrix(x, peer.y, ref=xgboost.QuantileDMatrix(every_bin))

    def fit(rounds: int, **parameters: Any) -> Predictor:
        shared = {"tree_method": "hist", "reg_lambda": 0, "base_score": peer.y.mean()}
        return xgboost.train(shared | parameters, binned, rounds).inplace_predict

    fit(1, max_depth=1)  # builds what it caches with the matrix
    return fit


def lightgbm_trainer(peer: Peer) -> Callable[..., Predictor]:
    import lightgbm

    shared = {"verbose": -1, "min_data_in_leaf": 1, "force_col_wise": True, "min_data_in_bin": 1}
    binned = lightgbm.Dataset(peer.training(np.float32), peer.y, params=shared).construct()

    def fit(rounds: int, depth: int, **parameters: Any) -> Predictor:
        given = shared | {"max_depth": depth, "num_leaves": 2**depth} | parameters
        return lightgbm.train(given, binned, rounds, keep_training_booster=True).predict

    return fit


def xgboost(data: Data) -> Iterator[Result]:
    peer = Peer(data, "XGBoost")
    fit, width = xgboost_trainer(peer), peer.window.training.design.n_features
    yield from peer.boosting(lambda depth: fit(BOOSTED, max_depth=depth, eta=RATE))
    forest = {"max_depth": DEPTH, "eta": 1, "num_parallel_tree": FOREST, "subsample": DISTINCT}
    yield peer.forest(lambda n: fit(1, colsample_bynode=min(1, (n + 0.5) / width), **forest))


def lightgbm(data: Data) -> Iterator[Result]:
    peer = Peer(data, "LightGBM")
    fit, width = lightgbm_trainer(peer), peer.window.training.design.n_features
    yield from peer.boosting(lambda depth: fit(BOOSTED, depth, learning_rate=RATE))
    yield peer.forest(lambda n: fit(FOREST, DEPTH, feature_fraction_bynode=n / width, **BAGGED))
    # Faster, but the splits are chosen from gradients that are rounded to a few values.
    peer.side, rounded = "LightGBM, quantised", {"use_quantized_grad": True, "learning_rate": RATE}
    yield from peer.boosting(lambda depth: fit(BOOSTED, depth, **rounded))


def scikit_learn(data: Data) -> Iterator[Result]:
    from sklearn.ensemble import RandomForestRegressor

    peer, trees = Peer(data, "scikit-learn"), min(get_num_threads(), FOREST)
    x = peer.training(np.float32, "F")

    def fit(features: int) -> Predictor:
        model = RandomForestRegressor(trees, max_depth=DEPTH, max_features=features, n_jobs=-1)
        return model.set_params(random_state=0).fit(x, peer.y).predict

    yield peer.forest(fit, trees)


SIDES = gkx, xgboost, lightgbm, scikit_learn

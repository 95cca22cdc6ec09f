"""A single tree, bagging, a forest without a depth limit and boosting by leaves, timed as in
`trees`. Only gkx's single tree is pruned, so its score is taken before that."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from benchmarks.measure import Data, Result
from benchmarks.trees import (
    BAGGED,
    COPIES,
    DEPTH,
    DISTINCT,
    RATE,
    Peer,
    lightgbm_trainer,
    xgboost_trainer,
)

TREES, LEAVES, MIN_LEAF, FEATURES = 10, 6, 1000, 30
SINGLE, BAGGING = f"Tree of depth {DEPTH}", f"Bagging, a tree of depth {DEPTH}"
FOREST, BOOSTING = (
    f"RF, a tree with leaves of {MIN_LEAF:,} rows",
    f"GBRT, a tree of {LEAVES} leaves",
)
COUNTS = {SINGLE: 1, BAGGING: TREES, FOREST: TREES, BOOSTING: TREES}


def gkx(data: Data) -> Iterator[Result]:
    (window,) = data.windows(COPIES)
    boosting = {"leaves": [LEAVES], "learning_rate": [RATE], "start": "mean", "loss": "squared"}
    forest = {"depth": None, "min_leaf": [MIN_LEAF], "features": [FEATURES]}
    for work, key, changes in (
        (SINGLE, "tree", {"depth": DEPTH}),
        (BAGGING, "bagging", {"trees": TREES, "depth": [DEPTH]}),
        (FOREST, "rf", {"trees": TREES, **forest}),
        (BOOSTING, "gbrt", {"trees": TREES, **boosting}),
    ):
        tuned, seconds = window.train(key, **changes)
        if key in ("tree", "gbrt"):
            # Tuned on its training rows, a fit is kept whole, as the peers' are.
            tuned = replace(window, validation=window.training).train(key, **changes)[0]
        score = window.r2(tuned.fit.squared_error(window.validation))
        yield Result(work, "gkx", seconds / COUNTS[work], score, window.rows)


def _timed(peer: Peer, fits: dict[str, partial]) -> Iterator[Result]:
    for work, fit in fits.items():
        yield peer.time(work, lambda _, fit=fit: fit(), [0], COUNTS[work])


def xgboost(data: Data) -> Iterator[Result]:
    peer = Peer(data, "XGBoost")
    fit, width = xgboost_trainer(peer), peer.window.training.design.n_features
    bagged = partial(fit, 1, eta=1, num_parallel_tree=TREES, subsample=DISTINCT)
    deep = {"max_depth": 0, "min_child_weight": MIN_LEAF * DISTINCT}
    by_leaves = {"max_depth": 0, "max_leaves": LEAVES, "grow_policy": "lossguide"}
    fits = {
        SINGLE: partial(fit, 1, max_depth=DEPTH, eta=1),
        BAGGING: partial(bagged, max_depth=DEPTH),
        FOREST: partial(bagged, colsample_bynode=min(1, (FEATURES + 0.5) / width), **deep),
        BOOSTING: partial(fit, TREES, eta=RATE, **by_leaves),
    }
    return _timed(peer, fits)


def lightgbm(data: Data) -> Iterator[Result]:
    peer = Peer(data, "LightGBM")
    fit, width = lightgbm_trainer(peer), peer.window.training.design.n_features
    deep = {
        "min_data_in_leaf": int(MIN_LEAF * DISTINCT),
        "feature_fraction_bynode": min(1, FEATURES / width),
    }
    deep["num_leaves"] = max(2, peer.window.rows // MIN_LEAF)
    fits = {
        SINGLE: partial(fit, 1, DEPTH, learning_rate=1),
        BAGGING: partial(fit, TREES, DEPTH, **BAGGED),
        FOREST: partial(fit, TREES, -1, **BAGGED, **deep),
        BOOSTING: partial(fit, TREES, -1, num_leaves=LEAVES, learning_rate=RATE),
    }
    return _timed(peer, fits)


SIDES = gkx, xgboost, lightgbm

"""Lasso, ridge, subset selection and componentwise boosting on a window, timed as in `linear`.

scikit-learn's own subset search refits on the rows for every candidate, and would take days. It has
no componentwise boosting. The peer of these is the least that a search on the dense matrix could
take: NumPy's XᵀX, followed by gkx's own search. No peer has Huber loss, so those rows stand alone.
"""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path, ridge_regression

from benchmarks import linear
from benchmarks.measure import Data, Result, settings
from gkx.models import MODELS, paths

SCREEN = 40


def _lasso(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    options = {"precompute": x.T @ x, "Xy": y @ x, "check_input": False, "copy_X": False}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return lasso_path(x, y, alphas=np.array(settings("lasso").penalty) / 2, **options)[1].T


def _ridge(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    # As one target per penalty, which shares XᵀX.
    penalties = len(y) * np.array(settings("ridge").penalty) / 2
    targets = np.repeat(y[:, None], len(penalties), axis=1)
    return ridge_regression(x, targets, penalties, solver="cholesky", check_input=False)


def _dense(find: paths.Finder, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    gram = np.zeros((x.shape[1] + 2,) * 2)
    gram[:-2, :-2], gram[-1, :-2], gram[-2, -2], gram[-1, -1] = x.T @ x, y @ x, len(y), y @ y
    path = find(gram / len(y), len(y))
    return np.array([path.spread(n, x.shape[1]) for n in range(len(path.intercepts))])


_SIZE, _BOOSTING = settings("forward").max_size, settings("l2boost")
PEERS = {
    "lasso": _lasso,
    "ridge": _ridge,
    **{
        method: partial(_dense, partial(paths.subsets, method, _SIZE, None))
        for method in ("forward", "stepwise", "backward")
    },
    "best_subset": partial(_dense, partial(paths.subsets, "best", _SIZE, SCREEN)),
    "l2boost": partial(_dense, partial(paths.boosting, _BOOSTING.steps, _BOOSTING.learning_rate)),
}


def _work(key: str) -> str:
    name = MODELS[key].label(settings(key).loss) + f" of {SCREEN}" * (key == "best_subset")
    return f"{name}, a window"


def gkx(data: Data) -> Iterator[Result]:
    (window,), moments = data.windows(linear.COPIES), linear.moments_seconds(data)
    for key in (*PEERS, "lasso_huber", "ridge_huber"):
        tuned, seconds = window.train(key, **({"screen": SCREEN} if key == "best_subset" else {}))
        score = window.r2(tuned.validation_error)
        yield Result(_work(key), "gkx", moments + seconds, score, window.rows)


def dense(data: Data) -> Iterator[Result]:
    (window,) = data.windows(linear.COPIES)
    for key, (seconds, score) in linear.refit(window, PEERS):
        side = "scikit-learn" if key in ("lasso", "ridge") else "NumPy"
        yield Result(_work(key), side, seconds, score, window.rows)


SIDES = gkx, dense

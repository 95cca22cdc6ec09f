"""Linear models with squared loss and the paper's grids, per window over two successive ones.

scikit-learn's time is its fit alone: building and scaling the matrix and scoring are not counted.
Where it can work from XᵀX, it does. Every model of gkx is charged with the panel's monthly moments,
spread over the study's windows, although they are computed once for all models.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping

import numpy as np
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge, enet_path
from threadpoolctl import threadpool_limits

from benchmarks.measure import Clock, Data, Result, Window, matrix, settings, standardise
from gkx import threads
from gkx.compose import compose
from gkx.models import MODELS
from gkx.panel.design import Design
from gkx.panel.moments import month_moments
from gkx.panel.store import Panel
from gkx.training import plan

# PLS deflates the matrix by an outer product of its size.
COPIES, WINDOWS = 2.2, 2


def _ols(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    # A negligible ridge is several times faster than `LinearRegression`.
    model = Ridge(1e-11 * len(x), fit_intercept=False, copy_X=False, solver="cholesky")
    return model.fit(x, y).coef_[None]


def _pcr(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    count = min(max(settings("pcr").components), np.count_nonzero(x[0]) - 1)
    axes = PCA(count, svd_solver="covariance_eigh", copy=False).fit(x)
    slopes = axes.components_ @ (y @ x) / (axes.explained_variance_ * (len(x) - 1))
    return np.vstack([np.zeros(x.shape[1]), axes.components_ * slopes[:, None]]).cumsum(axis=0)


def _enet(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    chosen = settings("enet")
    penalties, share = np.array(chosen.penalty) / 2, 1 - chosen.rho[0]
    options = {"precompute": x.T @ x, "Xy": y @ x, "check_input": False, "copy_X": False}
    # It may stop at its default number of sweeps. The score shows what that costs.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return enet_path(x, y, l1_ratio=share, alphas=penalties, **options)[1].T


def _pls(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    model = PLSRegression(max(settings("pls").components), scale=False, copy=False).fit(x, y)
    return np.vstack([np.zeros(x.shape[1]), (model.x_rotations_ * model.y_loadings_).T]).cumsum(0)


# Each gives the slopes of every grid point. PLS is last, since it overwrites its arguments.
PEERS = {"ols": _ols, "pcr": _pcr, "enet": _enet, "pls": _pls}


def _result(key: str, side: str, windows: list[Window], runs: list[tuple[float, float]]) -> Result:
    seconds, score = np.mean(runs, axis=0)
    return Result(f"{MODELS[key].name}, a window", side, seconds, score, windows[-1].rows)


def gkx(data: Data) -> Iterator[Result]:
    windows, moments = data.windows(COPIES, WINDOWS), moments_seconds(data)
    for key in PEERS:
        fits = [(window, *window.train(key, loss="squared")) for window in windows]
        runs = [(moments + seconds, w.r2(tuned.validation_error)) for w, tuned, seconds in fits]
        yield _result(key, "gkx", windows, runs)


def moments_seconds(data: Data) -> float:
    config, panel, clock = compose(data.overrides), Panel(data.folder / "panel"), Clock()
    sample = panel.sample(config.split.period)
    design = sample.design

    def of_month(month: tuple[slice, np.ndarray]) -> None:
        rows, ranks = month
        month_moments(ranks, sample.target[rows], design.industry[rows], design.dummies)

    with threadpool_limits(1, "blas"), clock.running():
        list(threads.in_order(of_month, design.months()))
    return clock.seconds / len(plan.windows(config, panel))


def scikit_learn(data: Data) -> Iterator[Result]:
    windows = data.windows(COPIES, WINDOWS)
    runs = [dict(refit(window, PEERS)) for window in windows]
    for key in PEERS:
        yield _result(key, "scikit-learn", windows, [run[key] for run in runs])


def refit(
    window: Window, peers: Mapping[str, Callable[..., np.ndarray]]
) -> Iterator[tuple[str, tuple[float, float]]]:
    x, y = matrix(window.training.design, Design.dense), window.training.target
    means, scales = standardise(x)
    for key, fit in peers.items():
        clock = Clock()
        with clock.running():
            slopes = fit(x, y - y.mean())
        validation, fits = window.validation, (slopes / scales, y.mean() - slopes / scales @ means)
        errors = validation.moments.squared_error(validation.design, *fits)
        yield key, (clock.seconds, window.r2(errors.min()))


SIDES = gkx, scikit_learn

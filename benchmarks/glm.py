"""The group lasso on splines with squared loss, which is the one that skglm has for groups.

Both sides solve for the paper's penalties down to `LOWEST`. skglm's basis is built beforehand, its
tolerance is far looser than gkx's, and it is stopped at the first check after `PATIENCE` seconds.
"""

import warnings
from collections.abc import Iterator

import numpy as np

from benchmarks.measure import Clock, Data, Result, columns_of, matrix, settings, standardise
from gkx.models import splines
from gkx.models.spline_basis import WIDTH
from gkx.models.splines import SplineFit
from gkx.panel.design import Design

WORK, COPIES = "GLM, a path", 1.15 * WIDTH
LOWEST, TOLERANCE, PATIENCE = 0.99e-3, 1e-5, 240


def _penalties() -> list[float]:
    return sorted((p for p in settings("glm").penalty if p >= LOWEST), reverse=True)


def basis(design: Design, breaks: np.ndarray, features: np.ndarray) -> np.ndarray:
    """The (rows, features × 5) spline columns. A dummy's last four are 0."""
    z, at = columns_of(design, features), breaks[features[features < design.n_products]]
    result, at = np.zeros((*z.shape, WIDTH), dtype=np.float32), at.astype(np.float32)
    z[:, : len(at)] = products = z[:, : len(at)].clip(at[:, 0], at[:, -1])
    result[:, :, 0] = z
    for n in range(1, WIDTH):
        result[:, : len(at), n] = np.maximum(products - at[:, n - 1], 0) ** 2
    return result.reshape(len(z), -1)


def gkx(data: Data) -> Iterator[Result]:
    (window,) = data.windows(COPIES)
    tuned, seconds = window.train("glm", loss="squared", penalty=_penalties(), patience=None)
    yield Result(WORK, "gkx", seconds, window.r2(tuned.validation_error), window.rows)


def skglm(data: Data) -> Iterator[Result]:
    from skglm import GroupLasso

    (window,) = data.windows(COPIES)
    design, y = window.training.design, window.training.target
    breaks, features = splines.find_breaks(design), np.flatnonzero(window.training.varying)
    sizes = np.where(features < design.n_products, WIDTH, 1)
    kept = (np.arange(WIDTH) < sizes[:, None]).ravel()
    x = matrix(design, lambda block: basis(block, breaks, features)[:, kept].astype(float), "F")
    means, scales = standardise(x)
    options = {"tol": TOLERANCE, "max_epochs": 10**6, "fit_intercept": False}
    GroupLasso(sizes.tolist(), 0.01, **options).fit(np.asfortranarray(x[:50]), y[:50])  # compiles

    model, clock, scores = GroupLasso(sizes.tolist(), warm_start=True, **options), Clock(), []
    for penalty in _penalties():
        if clock.seconds > PATIENCE:
            break
        with clock.running(), warnings.catch_warnings(action="ignore"):
            model.set_params(alpha=penalty / 2).fit(x, y - y.mean())
        slopes, coefficients = np.zeros(len(kept)), np.zeros((design.n_features, WIDTH))
        slopes[kept] = model.coef_ / scales
        coefficients[features] = slopes.reshape(-1, WIDTH)
        fit = SplineFit(design.dummies, breaks, coefficients, y.mean() - slopes[kept] @ means)
        scores.append(window.r2(fit.squared_error(window.validation)))
    done = f"stopped after {len(scores)} of {len(_penalties())} penalties"
    remark = done if len(scores) < len(_penalties()) else ""
    yield Result(WORK, "skglm", clock.seconds, max(scores), window.rows, remark)


SIDES = gkx, skglm

"""Tuning a user's scikit-learn regressor or `Forecaster`, and the stored form of its fit."""

import pickle
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gkx import machine
from gkx.models import own_pickles
from gkx.models.contract import Context, Fit, Tuned
from gkx.models.own_settings import Own
from gkx.panel.design import Design, read_only
from gkx.panel.sample import Sample

BLOCK_CELLS = 1 << 23
# A user's model may be a step function, so derivatives are differences over this much of a rank.
STEP = 0.1
# Most regressors copy their input once.
COPIES = 2


def dense_bytes(rows: int, features: int) -> int:
    return COPIES * 8 * rows * features


def too_large(rows: int, features: int, memory: float) -> str | None:
    """Why a dense matrix will not fit in so many bytes."""
    if dense_bytes(rows, features) <= memory:
        return None
    most = int(float(f"{0.9 * memory / dense_bytes(1, features):.2g}"))
    return (
        f"a dense matrix of {rows:,} rows × {features:,} features, and a working copy, take "
        f"{dense_bytes(rows, features) / 1e9:.1f} GB, but {memory / 1e9:.1f} GB are free. Give the "
        f"model `rows: {most}`, `interactions: false` or fewer `characteristics`"
    )


@dataclass(frozen=True, eq=False)
class ForecasterFit(Fit):
    """It has been shown only the features that `mask` and `use_dummies` leave."""

    kind = "forecaster"
    pickled = True

    content: np.ndarray
    mask: np.ndarray
    use_dummies: bool

    @cached_property
    def estimator(self) -> Any:
        return pickle.loads(self.content.data)

    def _predict(self, design: Design) -> np.ndarray:
        used = self.use_dummies and design.use_dummies
        design = replace(design, mask=design.mask & self.mask, use_dummies=used)
        return _checked(self.estimator.predict(design), design.n_rows)

    def sensitivity(self, design: Design) -> np.ndarray:
        design = design.take(np.arange(design.n_rows))
        ranks, squares = design.ranks.copy(), np.zeros(design.mask.shape[1])
        for j in np.flatnonzero(self.mask.any(axis=0)):
            ends = []
            for shift in (STEP / 2, -STEP / 2):
                ranks[:, j] = design.ranks[:, j] + shift
                ends.append(self.predict(replace(design, ranks=ranks)))
            ranks[:, j] = design.ranks[:, j]
            squares[j] = np.mean(np.square((ends[0] - ends[1]) / STEP))
        return squares


@dataclass(frozen=True, eq=False)
class RegressorFit(ForecasterFit):
    """Its input is (z − means)/scales, for the `features` that varied in training."""

    kind = "regressor"

    features: np.ndarray
    means: np.ndarray
    scales: np.ndarray

    def matrix(self, design: Design, places: np.ndarray | slice = np.s_[:]) -> np.ndarray:
        matrix = design.columns(self.features[places])
        matrix -= self.means[places]
        matrix /= self.scales[places]
        return matrix

    def _predict(self, design: Design) -> np.ndarray:
        blocks = design.blocks(BLOCK_CELLS // len(self.features))
        return np.concatenate([self._of(self.matrix(block)) for _, block in blocks])

    def _of(self, matrix: np.ndarray) -> np.ndarray:
        return _checked(self.estimator.predict(read_only(matrix)), len(matrix))

    def altered_errors(self, sample: Sample, altered: Sequence[Sample]) -> np.ndarray:
        """The matrix is built once, and only an alteration's own columns are replaced."""
        matrix = self.matrix(sample.design)
        errors = np.full(len(altered), sample.squared_error(self._of(matrix)))
        for index, other in enumerate(altered):
            places = np.flatnonzero(other.design.differs_from(sample.design)[self.features])
            if places.size:
                usual, matrix[:, places] = matrix[:, places], self.matrix(other.design, places)
                errors[index] = sample.squared_error(self._of(matrix))
                matrix[:, places] = usual
        return errors


def train(settings: Own, training: Sample, validation: Sample, context: Context) -> Tuned:
    named = np.isin(context.characteristics, settings.characteristics or context.characteristics)
    training = training.restricted(
        named, interactions=settings.interactions, dummies=settings.dummies
    )
    if (settings.rows or np.inf) < training.design.n_rows:
        drawn = context.generator(0).choice(training.design.n_rows, settings.rows, replace=False)
        training = training.take(np.sort(drawn))
    candidates = dict(enumerate(pickle.loads(settings.code.candidates)))
    blank = (
        _blank_regressor(training, settings.standardise)
        if settings.code.dense
        else _blank(training)
    )
    matrix = blank.matrix(training.design) if isinstance(blank, RegressorFit) else None

    def fitted(point: int) -> Tuned:
        estimator = candidates.pop(point)
        with warnings.catch_warnings(record=True, action="always") as caught:
            # MLPRegressor would answer Ctrl-C with a half-trained model.
            warnings.filterwarnings("error", "Training interrupted")
            lent = replace(training, target=training.target.copy())  # it may be changed in place
            if matrix is None:
                estimator.fit(lent, context)
            else:
                # The next point needs the same matrix, which is too large to copy.
                _fit_regressor(estimator, read_only(matrix), lent, context)
        fit = replace(blank, content=np.frombuffer(own_pickles.dumps(estimator), np.uint8))
        details = {f"grid_{name}": value for name, value in settings.code.points[point].items()}
        converged = not any(issubclass(w.category, ConvergenceWarning) for w in caught)
        details |= {"point": point, "converged": converged}
        return Tuned(fit, fit.squared_error(validation), _complexity(estimator), details)

    points = [context.chosen["point"]] if context.chosen else list(candidates)
    best = min(
        map(fitted, points), key=lambda tuned: np.nan_to_num(tuned.validation_error, nan=np.inf)
    )
    _require_no_look_ahead(best.fit, validation.design)
    return best


def _require_no_look_ahead(fit: Fit, design: Design) -> None:
    """`predict` gets many months at once. The first must get the same forecasts on its own."""
    sizes = design.sizes[design.sizes > 0]
    alone, among = (fit.predict(next(design.blocks(sizes[:n].sum()))[1]) for n in (1, 12))
    # Single precision rounds differently in batches of another size.
    if np.abs(alone - among[: len(alone)]).max() > 1e-4 * np.abs(among).max():
        raise ValueError(
            "its forecasts for a month change when predict is also given later months. Compute "
            "means and scales in fit, and draw no random numbers in predict"
        )


def _blank(training: Sample) -> ForecasterFit:
    design = training.design
    return ForecasterFit(design.dummies, np.empty(0), design.mask, design.use_dummies)


def _blank_regressor(training: Sample, standardise: bool) -> RegressorFit:
    features = np.flatnonzero(training.varying)
    if not features.size:
        raise ValueError("no feature varies in the training sample")
    if reason := too_large(training.design.n_rows, len(features), machine.free_memory()):
        raise MemoryError(reason)
    means = training.gram[-2, features]
    scales = np.sqrt(training.gram.diagonal()[features] - means**2)
    if not standardise:
        means, scales = np.zeros_like(means), np.ones_like(scales)
    return RegressorFit(**vars(_blank(training)), features=features, means=means, scales=scales)


def _fit_regressor(estimator: Any, matrix: np.ndarray, training: Sample, context: Context) -> None:
    seed, parameters = int(context.generator(1).integers(2**31)), estimator.get_params()
    last = {name: name.rpartition("__")[2] for name in parameters}
    fixed: dict[str, Any] = {
        n: seed for n in last if last[n] == "random_state" and parameters[n] is None
    }
    fixed |= {name: True for name in last if last[name] in ("copy_X", "copy")}
    estimator.set_params(**fixed)
    weights = {"sample_weight": training.share * len(matrix)} if training.weight is not None else {}
    estimator.fit(matrix, training.target, **weights)


def _complexity(estimator: Any) -> float:
    if hasattr(estimator, "coef_"):
        return float(np.count_nonzero(estimator.coef_))
    return float(getattr(estimator, "complexity", np.nan))


def _checked(forecast: Any, rows: int) -> np.ndarray:
    values = np.asarray(forecast, dtype=float)
    if values.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"predict gave the shape {values.shape} for {rows:,} rows")
    return values.ravel()

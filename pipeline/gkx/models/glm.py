"""Additive splines with a group lasso: mean loss + λΣ‖θ_j‖₂, on standardised spline columns."""

import numpy as np

from gkx.models import group_lasso, huber, splines
from gkx.models.contract import Context, Tuned
from gkx.models.settings import Splines
from gkx.models.spline_basis import WIDTH, Basis
from gkx.models.splines import SplineFit
from gkx.models.threads import serial_blas
from gkx.panel.sample import CONSTANT, Sample

# The largest breach of the optimality conditions, in standard deviations of the target.
TOLERANCE = 1e-7
MAX_STEPS = 500
# The Hessian only steers. Gradients and optimality checks use every row.
HESSIAN_ROWS = 100_000
BLOCK_ROWS = 4096


@serial_blas
def train(settings: Splines, training: Sample, validation: Sample, context: Context) -> Tuned:
    limit = huber.threshold(settings, training)
    path = _Path(training, limit)
    tried: list[tuple[float, float, SplineFit]] = []
    converged, misses = True, 0
    for penalty in sorted(set(settings.penalty), reverse=True):
        converged &= path.solve(penalty)
        fit = path.fit(path.point)
        error = fit.squared_error(validation)
        if all(error < earlier for earlier, _, _ in tried):
            misses = 0
        elif fit.coefficients.any():
            misses += 1
        tried.append((error, penalty, fit))
        if misses == settings.patience:
            break
    error, penalty, fit = min(tried, key=lambda entry: entry[0])
    details = {"penalty": penalty, **huber.details(limit), "converged": converged}
    return Tuned(fit, error, len(fit.used), details)


class _Path:
    """Proximal quasi-Newton steps on a growing working set of features, warm-started along λ.

    A point is the forecast at the column means, followed by the working set's standardised slopes.
    """

    def __init__(self, sample: Sample, limit: float) -> None:
        design = sample.design
        self.sample, self.limit = sample, limit
        everything = np.arange(design.n_features)
        self.basis = Basis.of(design, splines.find_breaks(design), everything)
        self.means, squares = (self.basis.sums(everything, sample.share, power) for power in (1, 2))
        variances = squares - self.means**2
        live = (variances > CONSTANT * squares) & sample.varying[:, None]
        # A constant column gets the factor 0, so its slope stays 0.
        self.factors = np.where(live, 1 / np.sqrt(np.where(live, variances, 1)), 0)
        mean = sample.mean(sample.target)
        self.tolerance = TOLERANCE * np.sqrt(sample.squared_error(mean))
        self.steering = sample.take(sample.evenly_spaced(HESSIAN_ROWS))

        self.working = everything[:0]
        self.sampled = np.full((1, 1), 2.0)
        self.hessian = self.sampled.copy()
        self.point = np.array([mean])
        self.loss, self.clipped = self._evaluate(self.point)
        self.pull = self._pull(self.working)
        # Bounds on the norm of each feature's pull, as of the `checked` value of `clipped`.
        self.bounds, self.checked = np.full(design.n_features, np.inf), self.clipped

    def fit(self, point: np.ndarray) -> SplineFit:
        coefficients = np.zeros_like(self.means)
        coefficients[self.working] = _slopes(point) * self.factors[self.working]
        intercept = float(point[0] - (coefficients * self.means).sum())
        return SplineFit(self.sample.design.dummies, self.basis.breaks, coefficients, intercept)

    def solve(self, penalty: float) -> bool:
        """Move to the optimum for `penalty`. False if it was not reached."""
        self._admit(penalty)
        # Settle the working set roughly before spending passes on the last digits.
        for tolerance in (max(0.02 * penalty, self.tolerance), self.tolerance):
            while True:
                if not self._descend(penalty, tolerance):
                    return False
                if not self._admit(penalty):
                    break
        return True

    def _evaluate(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The mean loss, and minus its derivative by each row's forecast."""
        fit = self.fit(point)
        forecast = self.basis.product(fit.used, fit.coefficients[fit.used], fit.intercept)
        return huber.loss(self.sample, forecast, self.limit)

    def _pull(self, features: np.ndarray) -> np.ndarray:
        """Minus the gradient of the loss, laid out like a point over `features`."""
        total = self.clipped.sum()
        sums = self.basis.sums(features, self.clipped)
        return np.append(total, (sums - total * self.means[features]) * self.factors[features])

    def _admit(self, penalty: float) -> bool:
        """Add the features that most want to be non-zero to the working set, if any do."""
        # By Cauchy-Schwarz, no column of unit variance has had its pull moved by more than `drift`.
        change = self.clipped - self.checked
        drift = np.sqrt(np.einsum("i,i->", change, change / self.sample.share))
        self.bounds, self.checked = self.bounds + np.sqrt(WIDTH) * drift, self.clipped
        doubtful = np.setdiff1d(np.flatnonzero(self.bounds > penalty), self.working)
        pulls = _slopes(self._pull(doubtful))
        self.bounds[doubtful] = np.linalg.norm(pulls, axis=1)
        excess = self.bounds[doubtful] - penalty
        new = np.argsort(-excess, kind="stable")[: max(16, len(self.working) // 2)]
        new = new[excess[new] > self.tolerance]
        if new.size:
            self.working = np.append(self.working, doubtful[new])
            self.pull = np.append(self.pull, pulls[new])
            self.point = np.append(self.point, np.zeros(WIDTH * len(new)))
            self._extend_hessian()
        return bool(new.size)

    def _extend_hessian(self) -> None:
        known, size = len(self.sampled), len(self.point)
        means, factors = self.means[self.working], self.factors[self.working].ravel()
        added = np.zeros((size - known, size))
        for rows, block in self.steering.design.blocks(BLOCK_ROWS):
            basis = Basis.of(block, self.basis.breaks, self.working)
            columns = basis.dense(self.working, means).reshape(size - 1, -1)
            weighted = columns[known - 1 :] * (2 * self.steering.share[rows]).astype(np.float32)
            added[:, 0] += weighted.sum(axis=1)
            added[:, 1:] += weighted @ columns.T
        added *= np.outer(factors[known - 1 :], np.append(1, factors))
        sampled = np.pad(self.sampled, (0, size - known))
        sampled[known:], sampled[:known, known:] = added, added[:, :known].T
        self.sampled = (sampled + sampled.T) / 2
        # Every diagonal entry is 2 on all rows. A rare feature that the sample missed gets that
        # value, and the rest a margin over float32's rounding.
        diagonal = self.sampled.diagonal()
        self.hessian = self.sampled + np.diag(np.where(diagonal < 0.5, 2 - diagonal, 1e-5))

    def _descend(self, penalty: float, tolerance: float) -> bool:
        def objective(loss: float, point: np.ndarray) -> float:
            return loss + penalty * np.linalg.norm(_slopes(point), axis=1).sum()

        for _ in range(MAX_STEPS):
            pull = self.pull
            breach = group_lasso.breach(_slopes(pull), _slopes(self.point), penalty)
            worst = breach.max(initial=abs(pull[0]))
            if worst <= tolerance:
                return True
            step = self._proposal(pull, penalty, worst / 100) - self.point
            for _ in range(30):
                loss, clipped = self._evaluate(self.point + step)
                ceiling = objective(self.loss, self.point) * (1 + 1e-13)
                if objective(loss, self.point + step) <= ceiling:
                    break
                step /= 2
            else:
                return False
            self.point, self.loss, self.clipped = self.point + step, loss, clipped
            self.pull = self._pull(self.working)
            self._learn_curvature(step, pull - self.pull)
        return False

    def _proposal(self, pull: np.ndarray, penalty: float, tolerance: float) -> np.ndarray:
        """The optimum of the quadratic model, with the unpenalised level solved out."""
        hessian, linear = self.hessian, pull + self.hessian @ self.point
        coupling = hessian[0, 1:] / hessian[0, 0]
        slopes = group_lasso.solve(
            hessian[1:, 1:] - np.outer(coupling, hessian[0, 1:]),
            (linear[1:] - coupling * linear[0]).reshape(-1, WIDTH),
            penalty,
            _slopes(self.point),
            tolerance,
        ).ravel()
        return np.append(linear[0] / hessian[0, 0] - coupling @ slopes, slopes)

    def _learn_curvature(self, step: np.ndarray, change: np.ndarray) -> None:
        """The BFGS update, skipped where the step met too little curvature to measure."""
        expected = self.hessian @ step
        if step @ change > 1e-3 * (step @ expected) > 0:
            self.hessian += np.outer(change, change / (step @ change))
            self.hessian -= np.outer(expected, expected / (step @ expected))


def _slopes(point: np.ndarray) -> np.ndarray:
    return point[1:].reshape(-1, WIDTH)

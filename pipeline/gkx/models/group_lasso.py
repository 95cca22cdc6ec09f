"""The group lasso on a quadratic: minimise ½θᵀHθ − bᵀθ + λΣ‖θ_g‖, with groups of equal width.

Spline groups are so badly conditioned that block descent crawls. Since ‖θ_g‖ is the minimum of
½(‖θ_g‖²/η_g + η_g) over η_g ≥ 0, and θ is a ridge solution for given η, the problem becomes a
smooth convex one in the group norms η. Newton's method solves that whatever the conditioning.
"""

import numpy as np
from scipy import linalg, optimize

MAX_STEPS = 200


def breach(pull: np.ndarray, slopes: np.ndarray, penalty: float) -> np.ndarray:
    """How far each group is from optimal. `pull` is minus the gradient of the smooth part."""
    norms = np.linalg.norm(slopes, axis=1, keepdims=True)
    direction = np.divide(slopes, norms, out=np.zeros_like(slopes), where=norms > 0)
    distance = np.linalg.norm(pull - penalty * direction, axis=1)
    return np.where(norms[:, 0] > 0, distance, np.maximum(distance - penalty, 0))


def solve(
    hessian: np.ndarray, linear: np.ndarray, penalty: float, guess: np.ndarray, tolerance: float
) -> np.ndarray:
    """The (groups, width) solution, to a `breach` of `tolerance`. `linear` is b in that shape."""
    point = _Ridge(hessian, linear, penalty, np.linalg.norm(guess, axis=1))
    for _ in range(MAX_STEPS):
        if breach(point.pull, point.slopes, penalty).max(initial=0) <= tolerance:
            break
        step, slope = point.newton_step()
        for length in 0.5 ** np.arange(30):
            trial = _Ridge(hessian, linear, penalty, np.maximum(point.norms + length * step, 0))
            if trial.value <= point.value + 1e-4 * length * slope + 1e-12 * abs(point.value):
                break
        point = trial
    return point.slopes


class _Ridge:
    """The best θ for given group norms η, with the objective there."""

    def __init__(
        self, hessian: np.ndarray, linear: np.ndarray, penalty: float, norms: np.ndarray
    ) -> None:
        self.hessian, self.penalty, self.norms = hessian, penalty, norms
        roots = np.repeat(np.sqrt(norms), linear.shape[1])
        self.active = np.flatnonzero(roots)
        self.roots = roots[self.active]
        system = hessian[np.ix_(self.active, self.active)] * np.outer(self.roots, self.roots)
        system.flat[:: len(system) + 1] += penalty
        self.factor = linalg.cholesky(system, lower=True, check_finite=False)
        scaled = linalg.cho_solve((self.factor, True), self.roots * linear.ravel()[self.active])
        self.slopes = np.zeros_like(linear)
        self.slopes.flat[self.active] = self.roots * scaled
        self.pull = linear - (hessian @ self.slopes.ravel()).reshape(linear.shape)
        self.value = (penalty * norms.sum() - np.vdot(linear, self.slopes)) / 2

    def newton_step(self) -> tuple[np.ndarray, float]:
        """The Newton step that keeps η ≥ 0, and the objective's slope along it."""
        scaled = self.pull / self.penalty
        gradient = self.penalty / 2 * (1 - np.square(scaled).sum(axis=1))
        free = np.flatnonzero((self.norms > 0) | (gradient < 0))
        groups, width = scaled.shape
        # With A holding each free group's scaled pull as a column, and S = diag(√η), the
        # curvature is Aᵀ(H − HS(λI + SHS)⁻¹SH)A.
        spread = np.einsum("gw,gwn->gn", scaled, self.hessian.reshape(groups, width, -1))[free]
        direct = np.einsum("fgw,gw->fg", spread.reshape(-1, groups, width), scaled)[:, free]
        absorbed = linalg.solve_triangular(
            self.factor, (spread[:, self.active] * self.roots).T, lower=True, check_finite=False
        )
        curvature = direct - absorbed.T @ absorbed
        # Identical groups make it singular.
        curvature.flat[:: len(free) + 1] += 1e-10 * direct.diagonal().max()
        upper = linalg.cholesky(curvature, check_finite=False)
        aim = upper @ self.norms[free] - linalg.solve_triangular(upper, gradient[free], trans="T")
        norms = linalg.solve_triangular(upper, aim)
        if (norms < 0).any():
            norms = optimize.nnls(upper, aim, maxiter=30 * len(free))[0]
        step = np.zeros(groups)
        step[free] = norms - self.norms[free]
        return step, float(gradient @ step)

"""One method in one repetition: an independent task that leaves one checkpoint."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gkx import fingerprints
from gkx.analysis.importance import product_drops
from gkx.models import MODELS
from gkx.models.contract import Context
from gkx.monte_carlo import draws
from gkx.panel.sample import Sample
from gkx.training.checkpoints import Record, remember

FEATURES = ("c1", "c2", "c3", "c1_x", "c2_x", "c3_x", "noise")
# The models of Table A.3 and of Table A.4.
SELECTING = (
    *("lasso", "lasso_huber", "enet", "glm"),
    *("best_subset", "forward", "backward", "stepwise", "l2boost"),
)
RANKING = ("rf", "gbrt", "nn1", "nn2", "nn3", "nn4", "nn5", "tree", "bagging", "sieve")


@dataclass(frozen=True)
class Method:
    label: str
    model: str | None = None  # its key; the Oracle has none
    settings: Any = None
    device: str = "cpu"

    @cached_property
    def facts(self) -> dict[str, Any]:
        """All that its results depend on, beside the data."""
        modules = [MODELS[self.model].module] if self.model else []
        return {
            "settings": asdict(self.settings) if self.model else {},
            "device": self.device,
            "code_fingerprint": fingerprints.of_code(__name__, *modules),
        }


ORACLE = Method("Oracle")


@dataclass(frozen=True)
class Task:
    method: Method
    case: draws.Case
    seed: int
    repetition: int
    folder: Path

    @property
    def key(self) -> str:
        """A failure costs the method this case, and no other."""
        return f"{self.method.label} in {self.case.name}"

    @property
    def rows(self) -> int:
        return draws.STOCKS * draws.PART_MONTHS

    @property
    def device(self) -> str:
        return self.method.device

    @cached_property
    def path(self) -> Path:
        held = fingerprints.of_values(self.method.label, self.method.facts, self.seed)
        return self.folder / self.case.name / f"{self.repetition}-{held}.npz"

    def complete(self) -> dict[str, float]:
        """`r2_is` and `r2_oos` in percent, `complexity`, `seconds`, and the `FEATURES` of Table
        A.3 or A.4 if the method is in one."""
        return remember(self.path, self._measure)[0]

    def _measure(self) -> Record:
        training, validation, test = draws.samples(self.case, self.seed, self.repetition)
        if self.method.model is None:
            terms = [draws.true_terms(self.case, part.design) for part in (training, test)]
            slopes = np.linalg.lstsq(terms[0], training.target)[0]
            return _scores(training, test, [x @ slopes for x in terms]) | {"complexity": 3.0}, {}
        horizon, settings = self.case.horizon_months, self.method.settings
        if threshold := getattr(settings, "huber_threshold", None):
            settings = replace(settings, huber_threshold=threshold * horizon**0.5)
        if horizon > 1 and hasattr(settings, "l1"):
            # The persistent signal grows with the horizon, and what it explains by the square.
            settings = replace(settings, l1=tuple(l1 * horizon**2 for l1 in settings.l1))
        seed = self.seed, self.repetition, 1  # the data's is the first two alone
        context = Context(self.case.characteristics, seed, self.method.device, horizon)
        tuned = MODELS[self.method.model].train(settings, training, validation, context)
        forecasts = [tuned.fit.predict(part.design) for part in (training, test)]
        if not np.isfinite(forecasts).all():
            raise FloatingPointError("some forecasts are not finite")
        found = _scores(training, test, forecasts) | {"complexity": float(tuned.complexity)}
        if horizon == 1 and self.method.model in (*SELECTING, *RANKING):
            found |= self._features(tuned.fit, training)
        return found, {}

    def _features(self, fit: Any, training: Sample) -> dict[str, float | None]:
        """Whether each feature is used, or its share of the importance; `noise` is the mean over
        the features of all characteristics but the first three."""
        if self.method.model in SELECTING:
            values = np.isin(np.arange(training.design.n_features), fit.used).astype(float)
        else:
            drops = np.maximum(product_drops(fit, training), 0)
            if not drops.any():
                return dict.fromkeys(FEATURES)
            values = 100 * drops / drops.sum()
        by_term = values.reshape(2, -1)
        return dict(zip(FEATURES, [*by_term[:, :3].flat, by_term[:, 3:].mean()], strict=True))


def _scores(training: Sample, test: Sample, forecasts: list[np.ndarray]) -> dict[str, Any]:
    """R² is measured against the training mean here, not against zero."""
    mean, samples = training.mean(training.target), {"r2_is": training, "r2_oos": test}
    return {
        name: 100 * (1 - sample.squared_error(forecast) / sample.squared_error(mean))
        for (name, sample), forecast in zip(samples.items(), forecasts, strict=True)
    }

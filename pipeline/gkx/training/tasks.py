"""One model on one window: an independent task that leaves three checkpoints.

The fit depends on the training and validation months alone, so new data after them invalidates
nothing. The forecasts and the importance each depend on the fit and on their own inputs.
"""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from gkx import fingerprints
from gkx.analysis import importance
from gkx.models import MODELS
from gkx.models.contract import Context, Fit, restore
from gkx.models.settings import Checked
from gkx.panel.sample import Sample
from gkx.panel.store import Panel
from gkx.training.checkpoints import Record, remember
from gkx.training.windows import Window

# Apart from the streams that models number from 0.
IMPORTANCE_STREAM = 2**31


def code_fingerprint(key: str) -> str:
    """The code that a model's results depend on, which leaves out the other families'."""
    return fingerprints.of_code(MODELS[key].module, __name__)


def _listed(values: np.ndarray) -> list[float | None]:
    return [value if np.isfinite(value) else None for value in values.tolist()]


@dataclass(frozen=True)
class Outcome:
    fit: Record
    forecasts: Record
    importance: Record


@dataclass(frozen=True)
class Task:
    key: str
    settings: Checked
    window: Window
    seed: int
    device: str
    importance_rows: int | None
    product_rows: int | None
    panel: Panel
    folder: Path

    @cached_property
    def paths(self) -> dict[str, Path]:
        """The checkpoint of each step."""
        window = self.window
        fit = fingerprints.of_values(
            self.key,
            asdict(self.settings),
            [self.seed, window.test_year, self.device, self.panel.horizon],
            code_fingerprint(self.key),
            [self.panel.characteristics, self.panel.macro, self.panel.simulated],
            [self._data(window.training), self._data(window.validation)],
        )
        keys = {
            "fit": fit,
            "forecasts": fingerprints.of_values(fit, self._data(window.test)),
            "importance": fingerprints.of_values(fit, self.importance_rows, self.product_rows),
        }
        return {
            step: self.folder / f"{window.test_year}-{step}-{k}.npz" for step, k in keys.items()
        }

    @cached_property
    def rows(self) -> int:
        """The rows that fitting goes through, as a measure of its cost."""
        months = range(self.window.training.start, self.window.validation.stop)
        return int(self.panel.between(months)["labelled"].sum())

    def is_done(self) -> bool:
        return all(path.exists() for path in self.paths.values())

    def run(self) -> Outcome:
        record = remember(self.paths["fit"], self._fit)

        def fit() -> Fit:
            return restore(record[0]["kind"], record[1])

        return Outcome(
            record,
            remember(self.paths["forecasts"], lambda: self._forecasts(fit())),
            remember(self.paths["importance"], lambda: self._importance(fit())),
        )

    def complete(self) -> float:
        """Run, and give the validation R²."""
        return self.run().fit[0]["summary"]["validation_r2"]

    def _data(self, months: range) -> list[str]:
        return self.panel.between(months)["fingerprint"].to_list()

    def _context(self) -> Context:
        seed = self.seed, self.window.test_year
        return Context(self.panel.characteristics, seed, self.device, self.panel.horizon)

    def _training(self) -> Sample:
        return self.panel.sample(self.window.training)

    def _fit(self) -> Record:
        training = self._training()
        validation = self.panel.sample(self.window.validation, training.design.dummies)
        tuned = MODELS[self.key].train(self.settings, training, validation, self._context())
        summary = {
            **tuned.details,
            "validation_r2": 100 * (1 - tuned.validation_error / validation.squared_error(0.0)),
            "complexity": float(tuned.complexity),
            "training_mean": training.mean(training.target),
            "training_rows": training.design.n_rows,
            "validation_rows": validation.design.n_rows,
        }
        description = {
            "kind": tuned.fit.kind,
            "simulated": self.panel.simulated,
            "characteristics": self.panel.characteristics,
            "macro": self.panel.macro,
            "summary": summary,
            "curves": {name: _listed(values) for name, values in tuned.curves.items()},
        }
        return description, tuned.fit.arrays()

    def _forecasts(self, fit: Fit) -> Record:
        members = fit.predict_members(self.panel.design(self.window.test))
        if not np.isfinite(members).all():
            raise FloatingPointError("some forecasts are not finite")
        return {}, {"members": members}

    def _importance(self, fit: Fit) -> Record:
        whole = self._training()
        means = np.average(whole.design.macro, axis=0, weights=whole.design.sizes)

        def at_most(count: int | None) -> Sample:
            rows = whole.design.n_rows
            if fit.scores_from_moments or (count or rows) >= rows:
                return whole
            generator = self._context().generator(IMPORTANCE_STREAM)
            return whole.take(np.sort(generator.choice(rows, count, False)))

        sample, smaller = at_most(self.importance_rows), at_most(self.product_rows)
        return {"rows": sample.design.n_rows, "product_rows": smaller.design.n_rows}, {
            **importance.r2_drops(fit, sample, means),
            "product": importance.product_drops(fit, smaller),
            "sensitivity": fit.sensitivity(smaller.design),
        }

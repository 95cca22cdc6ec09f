"""One model on one window: an independent task that leaves three checkpoints.

The fit depends on the training and validation months alone, so new data after them invalidates
nothing. The forecasts and the importance each depend on the fit and on their own inputs.
"""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from gkx import fingerprints, storage
from gkx.analysis import importance
from gkx.choices import Choices
from gkx.models import model_of
from gkx.models.contract import Context
from gkx.models.own_settings import Own
from gkx.models.scaled import MacroScale
from gkx.models.settings import Checked
from gkx.panel.sample import Sample
from gkx.panel.store import Panel
from gkx.training import fits
from gkx.training.checkpoints import Record, remember
from gkx.training.samples import Sampler
from gkx.training.windows import Window

# Apart from the streams that models number from 0.
IMPORTANCE_STREAM = 2**31
# These settings and choices change no fit, or only through the months of its window.
_BESIDE_THE_FIT = ("name", "upload", "importance_rows", "training_years", "refit_years")


def code_fingerprint(key: str, settings: Checked) -> str:
    """The code that a model's results depend on, which leaves out the other families'."""
    ours = fingerprints.of_code(model_of(key, settings).module, __name__)
    if isinstance(settings, Own):
        return fingerprints.of_values(ours, settings.code.fingerprint)
    return ours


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
    choices: Choices
    seed: int
    device: str
    importance_rows: int | None
    product_rows: int | None
    panel: Panel
    folder: Path

    @cached_property
    def paths(self) -> dict[str, Path]:
        """The checkpoint of each step."""
        window, settings = self.window, (asdict(self.settings), self.choices.departures())
        seen = [window.training, window.validation, self._estimated_on]
        fit = fingerprints.of_values(
            self.key,
            [{n: v for n, v in part.items() if n not in _BESIDE_THE_FIT} for part in settings],
            [self.seed, window.test_year, self.device, self.panel.horizon],
            code_fingerprint(self.key, self.settings),
            [self.panel.characteristics, self.panel.macro, self.panel.simulated],
            list(map(self._data, seen)),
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
        return int(self.panel.between(self.window.known)["labelled"].sum())

    def has(self, *steps: str) -> bool:
        """Whether these steps, or by default all, are checkpointed."""
        return all(storage.is_intact(self.paths[step]) for step in steps or self.paths)

    def run(self) -> Outcome:
        record = remember(self.paths["fit"], self._fit)
        return Outcome(
            record,
            remember(self.paths["forecasts"], lambda: self._forecasts(record)),
            remember(self.paths["importance"], lambda: self._importance(record)),
        )

    def complete(self) -> float:
        """Run, and give the validation R²."""
        return self.run().fit[0]["summary"]["validation_r2"]

    @property
    def _estimated_on(self) -> range:
        return self.window.known if self.choices.refit_on_validation else self.window.training

    @property
    def _sampler(self) -> Sampler:
        own = bool(getattr(self.settings, "characteristics", None))
        return Sampler(self.panel, self.choices, own)

    def _data(self, months: range) -> list[str]:
        return self.panel.between(months)["fingerprint"].to_list()

    def _context(self) -> Context:
        seed = self.seed, self.window.test_year
        return Context(self.panel.characteristics, seed, self.device, self.panel.horizon)

    def _samples(self, months: range) -> tuple[Sample, Sample, MacroScale | None]:
        scale = self._sampler.scale(months)
        training = self._sampler.sample(months, scale)
        dummies = training.design.dummies
        return training, self._sampler.sample(self.window.validation, scale, dummies), scale

    def _fit(self) -> Record:
        model, context = model_of(self.key, self.settings), self._context()
        training, validation, scale = self._samples(self.window.training)
        tuned = model.train(self.settings, training, validation, context)
        summary = {
            **tuned.details,
            "validation_r2": 100 * (1 - tuned.validation_error / validation.squared_error(0.0)),
            "training_rows": training.design.n_rows,
            "validation_rows": validation.design.n_rows,
        }
        final = tuned
        if self.choices.refit_on_validation:
            training, validation, scale = self._samples(self._estimated_on)
            settings, context = self.settings.narrowed(summary), replace(context, chosen=summary)
            final = model.train(settings, training, validation, context)
            again = ("huber_threshold", "collapsed_seeds")
            summary |= {name: final.details[name] for name in again if name in final.details}
            if not final.details.get("converged", True):
                summary["converged"] = False
            summary["refit_rows"] = training.design.n_rows
        summary["complexity"] = float(final.complexity)
        summary["training_mean"] = training.mean(training.target)
        description = {
            "kind": final.fit.kind,
            "simulated": self.panel.simulated,
            "characteristics": self.panel.characteristics,
            "macro": self.panel.macro,
            "macro_scale": scale and [scale.centre.tolist(), scale.spread.tolist()],
            "summary": summary,
            "curves": {name: _listed(values) for name, values in tuned.curves.items()},
        }
        return description, final.fit.arrays()

    def _forecasts(self, record: Record) -> Record:
        members = fits.for_use(self.key, record).predict_members(
            self.panel.design(self.window.test)
        )
        if not np.isfinite(members).all():
            raise FloatingPointError("some forecasts are not finite")
        return {}, {"members": members}

    def _importance(self, record: Record) -> Record:
        fit = fits.as_trained(self.key, record)
        whole = self._sampler.sample(self._estimated_on, self._sampler.scale(self._estimated_on))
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

"""What every model provides.

A model is a function ``train(settings, training, validation, context) -> Tuned``. It estimates on
the training sample, picks settings on the validation sample, and is never shown a test row.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

from gkx.panel.design import Design
from gkx.panel.sample import Sample

# The module that defines each stored kind of fit. Files name the kind, never a class.
_KINDS = {
    "linear": ("gkx.models.linear", "LinearFit"),
    "splines": ("gkx.models.splines", "SplineFit"),
    "trees": ("gkx.models.trees", "TreeFit"),
    "networks": ("gkx.models.network_stack", "NetworkFit"),
    "regressor": ("gkx.models.own", "RegressorFit"),
    "forecaster": ("gkx.models.own", "ForecasterFit"),
}


@dataclass(frozen=True)
class Context:
    characteristics: tuple[str, ...]
    seed: tuple[int, ...]
    device: str = "cpu"
    horizon: int = 1  # the targets of months less than this far apart overlap
    # In a refit, the `Tuned.details` to keep. The validation rows are then among the training rows,
    # and must choose nothing.
    chosen: Mapping[str, Any] = field(default_factory=dict)

    def generator(self, *stream: int) -> np.random.Generator:
        """Random numbers that depend on the seed and `stream` alone."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=stream))


@dataclass(frozen=True, eq=False)
class Fit(ABC):
    """A fitted model. Every field is an array or a number, which is all that is stored."""

    kind: ClassVar[str]
    # Whether `squared_error` comes from the moments, so that all rows cost no more than a few.
    scores_from_moments: ClassVar[bool] = False
    # Whether it holds a pickle of the user's estimator, which runs code when it first predicts.
    pickled: ClassVar[bool] = False

    dummies: np.ndarray

    def predict(self, design: Design) -> np.ndarray:
        """The forecast of each row, as a decimal excess return."""
        return self.predict_members(design).mean(axis=1)

    def predict_members(self, design: Design) -> np.ndarray:
        """The (rows, members) forecasts whose mean is the forecast: a network has one per seed."""
        if not np.array_equal(design.dummies, self.dummies):
            design = replace(design, dummies=self.dummies)
        return self._predict(design).reshape(design.n_rows, -1)

    @abstractmethod
    def _predict(self, design: Design) -> np.ndarray:
        """(rows,) or (rows, members) forecasts for a design with this fit's dummies."""

    def squared_error(self, sample: Sample) -> float:
        return sample.squared_error(self.predict(sample.design))

    def altered_errors(self, sample: Sample, altered: Sequence[Sample]) -> np.ndarray:
        """The `squared_error` of each `sample.altered(...)`. All have this fit's dummies.

        A fit may save the work that they share; `Design.differs_from` says what they do not.
        """
        # Each is copied, so that what it caches for every row is freed before the next.
        return np.array([self.squared_error(other.altered()) for other in altered])

    def errors_without_products(self, sample: Sample) -> np.ndarray:
        """The `squared_error` with one product at a time set to 0, as (K, P)."""
        shape = sample.design.mask.shape
        errors = []
        for term in range(shape[0]):
            altered = [sample.without((term, column)) for column in range(shape[1])]
            errors.append(self.altered_errors(sample, altered))
        return np.array(errors)

    @abstractmethod
    def sensitivity(self, design: Design) -> np.ndarray:
        """The mean over rows of the squared derivative of the forecast by each rank, as (P,). A
        rank moves all its products. Trees have no derivative, and give their fall in impurity."""

    def arrays(self) -> dict[str, np.ndarray]:
        return {entry.name: np.asarray(getattr(self, entry.name)) for entry in fields(self)}


def restore(kind: str, arrays: dict[str, np.ndarray]) -> Fit:
    """The fit that gave these `arrays`."""
    module, name = _KINDS[kind]
    values = {key: array if array.ndim else array.item() for key, array in arrays.items()}
    return getattr(import_module(module), name)(**values)


@dataclass(frozen=True)
class Tuned:
    """The best fit on the validation sample. `details` holds the chosen settings and diagnostics,
    and becomes columns of the model's table of windows. `curves` holds equally long columns: first
    the values of one of those settings, then what was measured at each."""

    fit: Fit
    validation_error: float
    complexity: float
    details: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, np.ndarray] = field(default_factory=dict)

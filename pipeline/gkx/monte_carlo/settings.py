"""The Monte Carlo's settings. The defaults are in conf/montecarlo.yaml."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from gkx.compose import content_of
from gkx.config import Fitting
from gkx.errors import GkxError
from gkx.models import MODELS
from gkx.monte_carlo.draws import HORIZONS, NARROW, WIDE, Case
from gkx.monte_carlo.tasks import ORACLE, Method
from gkx.training import devices

# The paper runs each of these with and without Huber loss.
BOTH_LOSSES = ("ols", "lasso", "ridge", "enet", "glm", "gbrt")
REPLACED = {"huber_quantile": "huber_threshold", "depth": "leaves"}
MAX_REPETITIONS = 2000


@dataclass(frozen=True)
class MonteCarlo(Fitting):
    repetitions: int
    wide_repetitions: int | None
    horizon_repetitions: int | None
    losses: tuple[Literal["squared", "huber"], ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("repetitions", 1, MAX_REPETITIONS)
        self.require("wide_repetitions", 0, MAX_REPETITIONS)
        self.require("horizon_repetitions", 0, MAX_REPETITIONS)
        if not self.losses:
            raise ValueError("losses needs squared, huber or both")

    @property
    def cases(self) -> dict[Case, int]:
        """How many repetitions each has."""
        wide, longer = self.wide_repetitions, self.horizon_repetitions
        counts = {(NARROW, 1): None, (WIDE, 1): wide} | {(WIDE, h): longer for h in HORIZONS}
        return {
            Case(dgp, *shape): count or self.repetitions
            for dgp in ("a", "b")
            for shape, count in counts.items()
            if count != 0
        }

    def methods(self) -> list[Method]:
        """A row of the tables for each, and last the Oracle."""
        found: dict[str, Method] = {}
        for key in self.models:
            usual = self.model[key]
            for loss in self.losses if key in BOTH_LOSSES else [usual.loss]:
                label, chosen = MODELS[key].label(loss), replace(usual, loss=loss)
                found.setdefault(label, Method(label, key, chosen, devices.device_of(self, key)))
        return [*found.values(), ORACLE]


def compose(overrides: Sequence[str] = (), values: Mapping[str, Any] | None = None) -> MonteCarlo:
    given = [*(override.partition("=")[0] for override in overrides), *(values or {})]
    for name in given:
        if name.split(".")[0] in ("experiment", "data", "split", "design", "horizon", "report"):
            raise GkxError(
                f"{name} is a study's setting. montecarlo simulates the paper's designs, and takes "
                "repetitions=, models=, model.KEY.SETTING=, seed= and out=."
            )
        if name in (f"model.{key}.loss" for key in BOTH_LOSSES):
            raise GkxError(f"montecarlo fits both losses. In place of {name}, set losses=.")
    config = MonteCarlo.of(content_of("montecarlo", overrides, values))
    config.require_models(*config.models)
    for key, chosen in config.model.items():
        for name, replacement in REPLACED.items():
            if f"model.{key}.{name}" in given and getattr(chosen, replacement, None):
                raise GkxError(
                    f"model.{key}.{name} has no effect while {replacement} is set, as it is in the "
                    f"Monte Carlo. Add model.{key}.{replacement}=null."
                )
    for key in BOTH_LOSSES:
        if {key, f"{key}_huber"} <= set(config.models) and any(
            name.startswith(f"model.{key}_huber.") for name in given
        ):
            raise GkxError(f"{key} has a row for each loss here. Set model.{key} for both.")
    return config

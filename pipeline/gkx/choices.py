"""The choices of a study's design. The defaults, which are the paper's, are in conf/config.yaml."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from gkx.models.settings import Checked

Target = Literal["excess", "demeaned", "ranked"]
Weights = Literal["equal", "month", "value"]

# For each choice: the paper's, and how a note words another.
_CHOICES: dict[str, tuple[object, str]] = {
    "target": ("excess", "the target is {}"),
    "training_years": (None, "training rolls over the last {} years"),
    "refit_years": (1, "models are refitted every {} years"),
    "refit_on_validation": (False, "tuned models are refitted on training plus validation"),
    "weights": ("equal", "the loss is {}-weighted"),
    "characteristics": (None, "only {} are used, unless a model names its own"),
    "interactions": (True, "there are no products with macro predictors"),
    "macro_scaling": ("none", "macro predictors are {}"),
}


@dataclass(frozen=True)
class Choices(Checked):
    target: Target
    training_years: int | None
    refit_years: int
    refit_on_validation: bool
    weights: Weights
    characteristics: tuple[str, ...] | None
    interactions: bool
    macro_scaling: Literal["none", "standardised"]

    def __post_init__(self) -> None:
        self.require("training_years", 1)
        self.require("refit_years", 1)
        if self.characteristics == ():
            raise ValueError("characteristics needs at least one name, or null for all")

    def departures(self) -> dict[str, Any]:
        """The choices that are not the paper's, as JSON holds them."""
        chosen = {name: getattr(self, name) for name in _CHOICES}
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in chosen.items()
            if value != _CHOICES[name][0]
        }


def in_full(departures: Mapping[str, Any]) -> dict[str, Any]:
    return {name: departures.get(name, paper) for name, (paper, _) in _CHOICES.items()}


def sentence(departures: Mapping[str, Any]) -> str:
    parts = [
        _CHOICES[name][1].format(", ".join(value) if isinstance(value, list) else value)
        for name, value in departures.items()
    ]
    return f"Unlike in the paper, {'; '.join(parts)}." if parts else ""

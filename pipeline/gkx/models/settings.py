"""What can be set for each family of models. The defaults are in conf/model/."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from math import inf
from typing import Any, ClassVar, Literal, Self

import numpy as np

Engine = Literal["auto", "factored", "xgboost"]
Activation = Literal["logistic", "tanh", "gaussian_cdf", "cosine", "relu"]
Criterion = Literal["validation", "cv", "aic", "aicc", "bic", "adjusted_r2"]
MAX_DEPTH, MAX_STEPS = 12, 100_000


@dataclass(frozen=True)
class Checked:
    """Settings that refuse unknown names, and check their values on creation."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid"}

    def narrowed(self, chosen: Mapping[str, Any]) -> Self:
        """With each grid cut down to its chosen value."""
        grids = (f.name for f in fields(self) if isinstance(getattr(self, f.name), tuple))
        cut = {name: (chosen[name],) for name in grids if name in chosen}
        return replace(self, **cut) if cut else self

    def require(self, name: str, low: float, high: float = inf, *, above: bool = False) -> None:
        """Refuse an empty grid, or a value outside [low, high]; (low, high] if `above`."""
        value = getattr(self, name)
        if value is None:
            return
        values = np.atleast_1d(value)
        if not values.size:
            raise ValueError(f"{name} needs at least one value")
        inside = (values > low if above else values >= low) & (values <= high) & (values < inf)
        if not inside.all():
            limits = f"{'above' if above else 'at least'} {low}"
            limits += f" and at most {high}" if high < inf else ""
            raise ValueError(f"{name} must be {limits}, not {values[~inside][0]}")


@dataclass(frozen=True)
class SquaredLoss(Checked):
    loss: Literal["squared"]


@dataclass(frozen=True)
class EitherLoss(Checked):
    loss: Literal["huber", "squared"]
    huber_quantile: float
    huber_threshold: float | None

    def __post_init__(self) -> None:
        self.require("huber_quantile", 0, 1, above=True)
        self.require("huber_threshold", 0, above=True)


@dataclass(frozen=True)
class FewCharacteristics(EitherLoss):
    characteristics: tuple[str, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.characteristics:
            raise ValueError("characteristics needs at least one name")


@dataclass(frozen=True)
class Components(SquaredLoss):
    components: tuple[int, ...]

    def __post_init__(self) -> None:
        self.require("components", 0)


@dataclass(frozen=True)
class Penalised(EitherLoss):
    penalty: tuple[float, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("penalty", 0, above=True)


@dataclass(frozen=True)
class ElasticNet(Penalised):
    rho: tuple[float, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("rho", 0, 1)


@dataclass(frozen=True)
class Splines(Penalised):
    patience: int | None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("patience", 1)


@dataclass(frozen=True)
class Sized(SquaredLoss):
    """A linear model whose size is chosen by a `criterion`."""

    criterion: Criterion
    folds: int
    characteristics: tuple[str, ...] | None
    interactions: bool
    dummies: bool

    def __post_init__(self) -> None:
        self.require("folds", 2)
        if self.characteristics == ():
            raise ValueError("characteristics needs at least one name, or null for all")


@dataclass(frozen=True)
class Subsets(Sized):
    max_size: int | None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("max_size", 1)


@dataclass(frozen=True)
class BestSubset(Subsets):
    screen: int | None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("screen", 1)


@dataclass(frozen=True)
class LinearBoosting(Sized):
    steps: int
    learning_rate: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("steps", 1, MAX_STEPS)
        self.require("learning_rate", 0, 1, above=True)


@dataclass(frozen=True)
class PrunedTree(SquaredLoss):
    depth: int | None
    min_leaf: int
    criterion: Literal["validation", "cv"]
    folds: int
    engine: Engine

    def __post_init__(self) -> None:
        self.require("depth", 1, MAX_DEPTH)
        self.require("min_leaf", 1)
        self.require("folds", 2)


@dataclass(frozen=True)
class Bagging(SquaredLoss):
    trees: int
    depth: tuple[int, ...] | None
    min_leaf: tuple[int, ...]
    engine: Engine

    def __post_init__(self) -> None:
        self.require("trees", 1)
        self.require("depth", 1, MAX_DEPTH)
        self.require("min_leaf", 1)


@dataclass(frozen=True)
class Forest(Bagging):
    features: tuple[int, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("features", 1)


@dataclass(frozen=True)
class Boosting(EitherLoss):
    trees: int
    depth: tuple[int, ...]
    leaves: tuple[int, ...] | None
    learning_rate: tuple[float, ...]
    start: Literal["zero", "mean", "median"]
    huber_form: Literal["fixed", "friedman"]
    engine: Engine

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("trees", 1)
        self.require("depth", 1, MAX_DEPTH)
        self.require("leaves", 2, 2**MAX_DEPTH)
        self.require("learning_rate", 0, 1, above=True)
        if self.huber_form == "friedman" and self.huber_threshold is not None:
            raise ValueError(
                "huber_form=friedman estimates the threshold in each round, so huber_threshold "
                "must be null"
            )


@dataclass(frozen=True)
class Descent(SquaredLoss):
    """How an ensemble of networks is trained."""

    seeds: int
    epochs: int
    patience: int
    batch_size: int
    batch_months: int
    learning_rate: tuple[float, ...]
    l1: tuple[float, ...]
    output_scale: float

    def __post_init__(self) -> None:
        for name in ("seeds", "epochs", "patience", "batch_months"):
            self.require(name, 1)
        self.require("batch_size", 2)
        self.require("learning_rate", 0, above=True)
        self.require("l1", 0)
        self.require("output_scale", 0, above=True)


@dataclass(frozen=True)
class Network(Descent):
    widths: tuple[int, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("widths", 1)


@dataclass(frozen=True)
class Sieve(Descent):
    width: tuple[int, ...]
    activation: Activation

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("width", 1)

"""A study's settings, validated once into dataclasses. The defaults are in conf/."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

from gkx.choices import Choices
from gkx.errors import GkxError, suggestion
from gkx.inputs.dates import parse_months
from gkx.inputs.headings import normalised
from gkx.inputs.settings import Common, Files
from gkx.models import MODELS
from gkx.models.own_settings import Imported, Own
from gkx.models.settings import Checked
from gkx.months import month_number
from gkx.panel.simulated import LEAD_MONTHS, Market
from gkx.validation import plain, validated

SLURM = "slurm"


@dataclass(frozen=True)
class Simulated(Market, Common):
    source: Literal["simulated"]

    def __post_init__(self) -> None:
        Market.__post_init__(self)
        Common.__post_init__(self)
        self.require("macro_lag", 0, LEAD_MONTHS - 1)


@dataclass(frozen=True)
class Split(Checked):
    start: str | int | None
    first_test_year: int
    last_test_year: int | None
    validation_years: int

    def __post_init__(self) -> None:
        self.require("validation_years", 1)
        self.require("first_test_year", 1700, 2999)
        self.require("last_test_year", 1700, 2999)
        _ = self.period

    @property
    def period(self) -> range:
        """The months that the study may use. A `start` without a month is that year's January."""
        return range(_first_month(self.start), month_number((self.last_test_year or 2999) + 1, 1))


def _first_month(written: str | int | None) -> int:
    start = str(written or 1700)
    try:
        (first,) = parse_months([f"{start}-01" if len(start) == 4 else start])
    except ValueError:
        raise ValueError(f"start must be a month such as 1957-03, not {start}") from None
    return first


@dataclass(frozen=True)
class Predict(Checked):
    start: str | int | None
    to: str | None

    def __post_init__(self) -> None:
        _ = self.first_month
        if self.to is not None and Path(self.to).suffix.lower() not in (".csv", ".parquet"):
            raise ValueError("to must end in .csv or .parquet")

    @property
    def first_month(self) -> int:
        return _first_month(self.start)


@dataclass(frozen=True)
class Importance(Checked):
    rows: int | None
    product_rows: int | None

    def __post_init__(self) -> None:
        self.require("rows", 1)
        self.require("product_rows", 1)


@dataclass(frozen=True)
class Report(Checked):
    models: tuple[str, ...] | None
    annual: str | None
    placebo: str | None
    costs: tuple[float, ...]
    subperiods: tuple[int, ...] | None
    bootstrap: int
    model: str
    characteristics: tuple[str, ...] | None
    partial_dependence: tuple[str, ...] | None = None  # earlier releases stored none

    def __post_init__(self) -> None:
        names = self.partial_dependence or ()
        if len(names) > min(2, len({name.lower() for name in names})):
            raise ValueError("partial_dependence takes one name, or two different ones")
        if self.costs:
            self.require("costs", 0, 10_000)
        self.require("subperiods", 1700, 2999)
        self.require("bootstrap", 100, 100_000)
        if self.characteristics is not None and not 1 <= len(self.characteristics) <= 6:
            raise ValueError("characteristics takes one to six names")


@dataclass(frozen=True)
class Interface(Checked):
    port: int

    def __post_init__(self) -> None:
        self.require("port", 1, 65535)


@dataclass(frozen=True)
class Slurm(Checked):
    interface: str | None
    queue: str | None
    account: str | int | None
    walltime: str
    memory_gb: int
    gpu: bool
    directives: tuple[str, ...]
    prologue: tuple[str, ...]

    def __post_init__(self) -> None:
        self.require("memory_gb", 1)
        for name in ("queue", "account", "walltime"):
            if not re.fullmatch(r"[\w.,:@+-]+", str(getattr(self, name))):
                raise ValueError(f"{name} must be one word")


@dataclass(frozen=True)
class Executor(Checked):
    name: Literal["local", "dask"]
    workers: int | None
    threads: int | None
    address: str | None = None  # these two are Dask's alone
    slurm: Slurm | None = None

    def __post_init__(self) -> None:
        self.require("workers", 1, 1024)
        self.require("threads", 1, 1024)
        if self.address == SLURM and not self.workers:
            raise ValueError("workers must say how many jobs to submit")
        if self.address not in (None, SLURM) and (self.workers or self.threads):
            raise ValueError("workers and threads are the cluster's own at an address. Drop them")

    @property
    def job(self) -> Slurm | None:
        return self.slurm if self.address == SLURM else None


@dataclass(frozen=True)
class Fitting(Checked):
    """What a study and the Monte Carlo both have."""

    models: tuple[str, ...]
    model: dict[str, Any]  # each key's own settings class
    executor: Executor
    seed: int
    device: Literal["auto", "cpu", "cuda"]
    out: str

    def __post_init__(self) -> None:
        self.require("seed", 0, 2**32 - 1)
        if not self.models:
            raise ValueError("models needs at least one model")
        if not self.out.strip():
            raise ValueError("out needs a folder")

    def require_models(self, *keys: str) -> None:
        for key in keys:
            if key not in self.model:
                raise GkxError(
                    f"There is no model {key}.{suggestion(key, self.model)} The models are "
                    f"{', '.join(self.model)}. Your own goes in conf/model/{key}.yaml, with a line "
                    "`estimator:` or `forecasts:`."
                )

    @property
    def folder(self) -> Path:
        return Path(self.out).expanduser()

    @classmethod
    def of(cls, content: Mapping[str, Any]) -> Self:
        """Check plain values, as Hydra composes them or as `plain` gives them."""
        config = validated(cls, content, "")
        kinds: dict[str, type] = {key: entry.settings for key, entry in MODELS.items()}
        for key in (key for key in config.model if key not in MODELS):
            kinds[key] = Imported if "forecasts" in config.model[key] else Own
        model: dict[str, Any] = {
            k: validated(kind, config.model.get(k), f"model.{k}.") for k, kind in kinds.items()
        }
        return replace(config, model=model, models=tuple(dict.fromkeys(config.models)))

    def plain(self) -> dict[str, Any]:
        return plain(self)


@dataclass(frozen=True)
class Config(Fitting):
    experiment: str
    data: Any  # Files or Simulated
    split: Split
    design: Choices
    importance: Importance
    report: Report
    predict: Predict
    ui: Interface
    horizon: int
    # The names of the settings that the user typed, even if with their defaults.
    given: tuple[str, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("horizon", 1, 60)

    @classmethod
    def of(cls, content: Mapping[str, Any]) -> Self:
        config = super().of(content)
        source = config.data.get("source") if isinstance(config.data, dict) else None
        kind = Simulated if source == "simulated" else Files
        names = tuple(sorted(set(map(normalised, config.design.characteristics or ()))))
        design = replace(config.design, characteristics=names or None)
        return replace(config, data=validated(kind, config.data, "data."), design=design)

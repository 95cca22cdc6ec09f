"""What can be set about the input files. The defaults are in conf/."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Literal

from gkx.inputs.layouts import check_extra
from gkx.models.settings import Checked

INPUTS = ("characteristics", "returns", "macro", "signals")

# A row dated t holds what was known at the end of t − 1, or at the end of t.
Timing = Literal["lagged", "current"]
Check = Literal["leak", "timing", "macro_timing", "units"]


@dataclass(frozen=True)
class Universe(Checked):
    min_price: float | None
    min_size_percentile: float | None
    size_breakpoints: Literal["all", "nyse"]
    exchanges: tuple[str | int, ...] | None
    share_codes: tuple[int, ...] | None
    countries: tuple[str, ...] | None

    def __post_init__(self) -> None:
        self.require("min_price", 0)
        self.require("min_size_percentile", 0, 100)
        if 0 < (self.min_size_percentile or 0) < 1:
            raise ValueError("min_size_percentile runs from 1 to 100: write 20, not 0.2")
        for name in ("exchanges", "share_codes", "countries"):
            if getattr(self, name) == ():
                raise ValueError(f"{name} needs at least one value, or null for all")

    @property
    def columns(self) -> dict[str, str]:
        """The columns that the filters need, each with the setting that asks for it."""
        nyse = self.min_size_percentile and self.size_breakpoints == "nyse"
        asked = [
            ("price", "min_price", self.min_price),
            ("market_cap", "min_size_percentile", self.min_size_percentile),
            ("exchange", "size_breakpoints", nyse),
            ("exchange", "exchanges", self.exchanges),
            ("share_code", "share_codes", self.share_codes),
            ("country", "countries", self.countries),
        ]
        return {column: f"data.universe.{setting}" for column, setting, value in asked if value}


@dataclass(frozen=True)
class Common(Checked):
    """What every source of data takes."""

    factors: tuple[str, ...] | None
    placebos: int
    macro_lag: int
    macro_predictors: tuple[str, ...] | None
    signals: str | None
    signals_timing: Timing | None
    features: tuple[str, ...] | None
    exclude: tuple[str, ...]
    dummies: bool
    universe: Universe
    skip_checks: tuple[Check, ...]

    def __post_init__(self) -> None:
        self.require("placebos", 0, 100)
        self.require("macro_lag", 0, 120)
        if self.features == ():
            raise ValueError("features needs at least one name, or null for all")

    def shaping(self) -> dict[str, Any]:
        """The settings that shape a panel, beside the content of the files, as JSON holds them."""
        settings = json.loads(json.dumps(asdict(self)))
        return {name: value for name, value in settings.items() if name not in (*INPUTS, "factors")}


@dataclass(frozen=True)
class Files(Common):
    source: Literal["gkx", "osap", "jkp", "table", "prices"]
    characteristics: str | None
    returns: str | None
    macro: str | None
    extra_characteristics: tuple[str, ...]
    columns: dict[str, str | None]
    timing: Timing | None
    return_timing: Literal["current", "next"] | None
    units: Literal["decimal", "percent"]
    excess: bool | None
    returns_from_mom1m: bool
    add_size: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        check_extra(self.extra_characteristics, self.source)
        if self.source == "prices" and (self.timing != "current" or self.return_timing == "next"):
            raise ValueError("timing and return_timing are current for data=prices; see data=table")
        if self.source == "prices" and self.extra_characteristics:
            raise ValueError("extra_characteristics are not read from prices; use data.signals")

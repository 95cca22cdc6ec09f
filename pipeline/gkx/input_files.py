"""From the settings to the files that a panel is built from."""

from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path

import polars as pl

from gkx.compose import compose
from gkx.config import Simulated
from gkx.errors import GkxError
from gkx.inputs.layouts import LAYOUTS
from gkx.inputs.settings import INPUTS, Common, Files
from gkx.inputs.table import Source

# Data frames that stand in for input files, by the name of the setting.
Frames = Mapping[str, pl.DataFrame]

_NEEDS = {
    "gkx": "data.characteristics=FILE, data.returns=FILE and data.macro=FILE",
    "osap": "data.characteristics=SIGNALS, data.returns=CRSP and data.macro=FILE",
    "jkp": "data.characteristics=FILE and data.macro=FILE",
    "table": "data.characteristics=FILE",
    "prices": "data.characteristics=PRICES",
}


def named(data: Files | Simulated, frames: Frames) -> dict[str, Source]:
    """The frames and the files that are named, by the name of the setting."""
    sources: dict[str, Source] = dict(frames)
    for name in INPUTS:
        if name not in frames and getattr(data, name, None):
            sources[name] = path = Path(getattr(data, name)).expanduser()
            if not path.is_file():
                raise GkxError(f"data.{name}: there is no file {path}. Check the path.")
    return sources


def complete(data: Files, sources: dict[str, Source]) -> dict[str, Source]:
    """`sources`, if they are what this source of data needs. Returns that are in the main file
    are left out, so that it is read once."""
    needed, layout = ["characteristics"], LAYOUTS[data.source]
    if data.macro_predictors or (data.macro_predictors is None and not layout.any_macro):
        needed.append("macro")
    for name in needed:
        if name not in sources:
            raise GkxError(
                f"data.{name} is not set. With data={data.source} a study needs "
                f"{_NEEDS[data.source]}; `gkx demo` needs none."
            )
    main, returns = sources["characteristics"], sources.get("returns")
    same = isinstance(main, Path) and isinstance(returns, Path) and main.samefile(returns)
    if returns is None or returns is main or same:
        return {name: source for name, source in sources.items() if name != "returns"}
    if data.returns_from_mom1m or not layout.returns:
        cause = "data.returns_from_mom1m" if data.returns_from_mom1m else f"data={data.source}"
        raise GkxError(
            f"With {cause} the returns come from data.characteristics. Leave data.returns out."
        )
    return sources


def settings_of(market: Simulated) -> Files:
    """Those for reading the simulated market's files."""
    common = {field.name: getattr(market, field.name) for field in fields(Common)}
    extra = market.extra_characteristics
    return replace(compose(["data=gkx"]).data, **common, extra_characteristics=extra)

"""How a fixed amount of fitting grows with the rows, and with the characteristics."""

from dataclasses import replace
from typing import Any

from benchmarks import markets, process
from benchmarks.measure import Data
from gkx.models import MODELS

FITS: dict[str, dict[str, Any]] = {
    "ols": {},
    "enet": {},
    "glm": {"penalty": [1e-2, 4e-3]},
    "rf": {"trees": 10},
    "gbrt": {"trees": 20},
    "nn3": {"seeds": 2, "epochs": 2},
}
# The stocks in the first month, and the characteristics.
MARKETS = (
    (markets.PAPER_STOCKS // 10, 94),
    (markets.PAPER_STOCKS, 94),
    (markets.PAPER_STOCKS // 10, 400),
)


def report(data: Data) -> None:
    """On the first window of markets of its own, which are kept beside those of `data`."""
    names = ["Training rows", "Characteristics", *(MODELS[key].name for key in FITS), "Peak GB"]
    print(f"\n| {' | '.join(names)} |\n{'|---:' * len(names)}|")
    for stocks, characteristics in MARKETS:
        shape = markets.PAPER_SHAPE | {"stocks": stocks, "n_characteristics": characteristics}
        overrides = [
            f"data.{name}={value}" for name, value in (shape | {"last_year": 1987}).items()
        ]
        out = data.folder.parent / f"scaling-{stocks}-{characteristics}"
        market = replace(data, overrides=("data=simulated", *overrides, f"out={out}"))
        process.alone(process.build_panel, market)
        rows, seconds, peak = process.alone(_fit, market)
        cells = " | ".join(f"{value:.2f}" for value in seconds)
        print(f"| {rows:,} | {characteristics} | {cells} | {peak / 1e9:.1f} |", flush=True)


def _fit(data: Data) -> tuple[int, list[float], int]:
    window = data.first_window()
    seconds = [window.train(key, **changes)[1] for key, changes in FITS.items()]
    return window.rows, seconds, process.peak_memory()

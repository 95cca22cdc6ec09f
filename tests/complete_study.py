"""A small simulated study with every input that the report can use, and awkward names."""

from types import SimpleNamespace

import numpy as np
import polars as pl

import gkx
from gkx import stages
from gkx.compose import compose
from gkx.inputs.french import FACTORS
from gkx.models import FURTHER, MODELS
from support import SMALL_MARKET, fit, settings_for, write_files

AWKWARD = ["R&D_50%", "<b>", "=1+1", "$β$ é|中"]
NEEDED = [*compose().model["ols15"].characteristics, "operprof", "mom1m"]


def make(folder):
    generator = np.random.default_rng(0)
    files = gkx.simulate("market", **SMALL_MARKET | {"n_characteristics": 94, "stocks": 83})
    frames = {name: pl.read_csv(path, infer_schema_length=None) for name, path in files.items()}
    stocks = frames["characteristics"].select("permno", "DATE", "sic2", "simulated", *NEEDED)
    frames["characteristics"] = stocks.with_columns(
        *(pl.col("bm").add(generator.normal(size=len(stocks))).alias(n) for n in AWKWARD),
        agr=pl.col("agr") - 1,  # mostly negative, as in the authors' file
    )
    # Stocks change their exchange, so a code from the wrong month shows.
    codes = generator.choice([1, 2, 3], len(frames["returns"]))
    frames["returns"] = frames["returns"].with_columns(EXCHCD=codes)
    dates = frames["macro"]["yyyymm"]
    noise = generator.normal(0.5, 3, (len(FACTORS), len(dates))).round(2)
    frames["factors"] = pl.DataFrame({"": dates, **dict(zip(FACTORS, noise, strict=True))})
    data = write_files(frames, "R&D_50% <b>")
    factors = data.pop("factors")
    data["extra_characteristics"] = AWKWARD

    common = {
        "split.first_test_year": 1987,
        "model.glm.penalty": [0.01],
        "model.pls.components": [1, 2],
        "model.nn3.seeds": 3,
        "importance.product_rows": 1000,
        "report.bootstrap": 200,
    }
    fit(data, **common, horizon=12, out="annual")
    fit(data | {"placebos": 5}, **common, out="placebo")
    fit(data, **common, models=[key for key in MODELS if key not in FURTHER], out=folder / "out")
    seconds = {"report.annual": "annual", "report.placebo": "placebo"}
    stages.report(compose(values=settings_for({"factors": factors}, **common, **seconds)))
    return SimpleNamespace(study=gkx.Study(folder / "out"), folder=folder, **frames)

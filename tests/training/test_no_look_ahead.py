"""Forecasts for a month stay the same when everything that was not yet known changes."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from gkx.compose import compose
from gkx.models import FURTHER
from support import USUAL, fit, write_files

CHOICES = [
    {"target": "demeaned"},
    {"target": "ranked"},
    {"training_years": 3},
    {"refit_years": 2},
    {"refit_on_validation": True},
    {"weights": "month"},
    {"weights": "value"},
    {"characteristics": ["bm", "mom12m"]},
    {"interactions": False},
    {"macro_scaling": "standardised"},
]
FAMILIES = ["mean", "ols", "pls", "enet", "glm", "rf", "gbrt", "nn2", "forward", "tree", "own"]
OWN = {"own": {"estimator": "sklearn.linear_model.Ridge", "importance_rows": 20}}


def scrambled(frames, characteristics, month):
    generator = np.random.default_rng(month)
    stocks, returns, macro = (frames[name] for name in ("characteristics", "returns", "macro"))

    def scramble(frame, when, columns):
        noise = {name: pl.Series(generator.uniform(0.001, 0.09, len(frame))) for name in columns}
        return frame.with_columns(
            pl.when(when).then(values).otherwise(name).alias(name) for name, values in noise.items()
        )

    # The month's own characteristics were known. Its returns and its macro data were not, nor
    # which stocks would have a return, survive or appear, and in which industries.
    later, unknown = pl.col("DATE") // 100 > month, pl.col("date") // 100 >= month
    stocks = scramble(stocks, later, characteristics)
    stocks = stocks.filter(~later | (pl.col("permno") % 5 > 0))
    stocks = stocks.with_columns(sic2=pl.col("sic2") - 1 * later)
    stocks = pl.concat([stocks, stocks.filter(later).with_columns(pl.col("permno") + 10**6)])
    returns = scramble(returns, unknown, ["RET"]).filter(~unknown | (pl.col("PERMNO") % 3 > 0))
    macro = scramble(macro, pl.col("yyyymm") >= month, macro.drop("yyyymm", "simulated").columns)
    return write_files({"characteristics": stocks, "returns": returns, "macro": macro})


def assert_same_until(month, key, unchanged, changed):
    known = pl.col("month").dt.strftime("%Y%m").cast(int) <= month
    before, after = (s.forecasts(key).filter(known) for s in (unchanged, changed))
    assert len(before) > 50 and before.select("id", "month").equals(after.select("id", "month"))
    # A row's place in its month can move float32's last digit.
    atol = 1e-6 if key.startswith(("nn", "sieve")) else 1e-14
    assert_allclose(after["forecast"], before["forecast"], rtol=0, atol=atol, err_msg=key)
    assert not before["realized"].equals(after["realized"])


@pytest.mark.parametrize("month", [198801, 198906])
def test_every_model(month, study, further, frames):
    files = scrambled(frames, study.panel.characteristics, month)
    changed = fit(files, models=[*USUAL, *FURTHER])
    for key in (*USUAL, *FURTHER):
        assert_same_until(month, key, study if key in USUAL else further, changed)


def test_the_list_has_every_choice():
    assert {name for choice in CHOICES for name in choice} == set(vars(compose().design))


@pytest.mark.parametrize(
    ("design", "month"),
    [
        *(pytest.param(c, m, marks=pytest.mark.system) for c in CHOICES for m in (198801, 198906)),
        ({name: value for choice in CHOICES[:8] for name, value in choice.items()}, 198801),
        (CHOICES[0] | CHOICES[4] | CHOICES[5] | CHOICES[9], 198901),
    ],
    ids=str,
)
def test_every_choice_of_the_design(design, month, files, frames):
    settings = {"models": FAMILIES, "model": OWN, "design": design}
    unchanged = fit(files, **settings, out="unchanged")
    changed = fit(scrambled(frames, unchanged.panel.characteristics, month), **settings)
    for key in FAMILIES:
        assert_same_until(month, key, unchanged, changed)

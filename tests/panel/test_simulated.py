import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import gkx
from gkx import stages
from gkx.compose import compose
from gkx.panel.store import Panel
from support import SMALL_MARKET


def test_stocks_enter_and_leave_and_values_go_missing(frames):
    stocks = frames["characteristics"]
    lives = stocks.group_by("permno").agg(first=pl.min("DATE"), last=pl.max("DATE"))
    assert lives["first"].n_unique() > 20 and lives["last"].n_unique() > 20
    assert stocks["bm"].null_count() / len(stocks) == pytest.approx(0.05, abs=0.015)
    assert stocks["sic2"].drop_nulls().n_unique() == 3
    assert frames["returns"]["RET"].null_count() > 0


@pytest.mark.parametrize(
    ("truth", "slopes"),
    [("linear", [0.02, 0.02, 0.02, 0, 0, 0]), ("nonlinear", [0, 0, 0, 0.04, 0.03, 0.012])],
)
def test_returns_follow_the_papers_process(truth, slopes):
    market = {"truth": truth, "stocks": 200, "growth": 0, "missing_rate": 0, "first_year": 1900}
    values = {f"data.{name}": value for name, value in market.items()}
    config = compose(["data=simulated", "data.n_characteristics=3", "out=out"], values)
    stages.panel(config)
    panel = Panel(config.folder / "panel")
    sample = panel.sample(config.split.period)
    c1, c2, c3 = (panel.ranks[:, panel.characteristics.index(n)] for n in ("mvel1", "bm", "mom12m"))
    x = np.repeat(sample.design.macro[:, 1], sample.design.sizes)
    terms = np.column_stack([c1, c2, c3 * x, c1**2, c1 * c2, np.sign(c3 * x)])
    # The factors leave the first slopes a standard error of 0.05/√1080 = 0.0015.
    assert_allclose(np.linalg.lstsq(terms, sample.target)[0], slopes, atol=0.005)
    assert np.std(sample.target - terms @ slopes) == pytest.approx(0.05 * np.sqrt(8 / 3), rel=0.03)


def test_the_files_give_the_same_panel_as_the_source(study):
    stages.panel(
        compose(["data=simulated", "out=out", *(f"data.{k}={v}" for k, v in SMALL_MARKET.items())])
    )
    assert gkx.Study("out").panel.fingerprint == study.panel.fingerprint
    assert study.simulated

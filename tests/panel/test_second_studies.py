"""Longer horizons and placebo characteristics."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gkx import GkxError
from gkx.compose import compose
from gkx.months import month_number, month_text
from gkx.panel.placebo import Placebos
from gkx.training.windows import laid_out
from support import fit, write_files


@pytest.mark.parametrize("horizon", [2, 12])
def test_the_target_compounds_and_a_stock_that_leaves_earns_the_bill_rate(horizon, frames):
    # Stocks have gaps and leave, one month has no return at all, and the rows are shuffled.
    returns = frames["returns"].filter(pl.col("date") // 100 != 198306).sample(fraction=0.9, seed=0)
    study = fit(write_files(frames | {"returns": returns}), models=["mean"], horizon=horizon)

    def number(yyyymm):
        return month_number(*divmod(yyyymm, 100))

    total = {(i, number(d // 100)): r for i, d, r, _ in returns.drop_nulls().rows()}
    bill = {number(month): rate for month, rate in frames["macro"]["yyyymm", "Rfree"].rows()}
    covered = {month for _, month in total}
    for stock, month, target in study.panel.rows["id", "month", "target"].rows():
        months = range(month, month + horizon)
        if (stock, month) in total and covered >= set(months):
            grown = np.prod([1 + total.get((stock, m), bill[m]) for m in months])
            assert target == pytest.approx(
                grown - np.prod([1 + bill[m] for m in months]), abs=1e-12
            )
        else:
            assert target is None


def test_no_target_reaches_into_the_next_sample():
    (window,) = laid_out(month_number(1957, 3), 1987, 1987, 12, horizon=12)
    ends = [month_text(part[-1]) for part in (window.training, window.validation, window.test)]
    assert ends == ["1974-01", "1986-01", "1987-12"]
    with pytest.raises(GkxError, match="no month to validate on"):
        laid_out(0, 1987, 1987, 1, horizon=13)


def test_annual_forecasts_with_placebos_do_not_depend_on_later_data(frames):
    def forecasts(frames, out):
        data = write_files(frames, f"{out} files") | {"placebos": 2}
        study = fit(data, models=["ols", "rf"], horizon=12, out=out)
        return [
            study.forecasts(k).filter(pl.col("month") < pl.date(1988, 2, 1)) for k in study.models
        ]

    later, stocks = pl.col("date") > 19880000, frames["characteristics"]
    returns = frames["returns"].filter(~later | (pl.col("PERMNO") % 3 > 0))
    changed = {
        "returns": returns.with_columns(
            RET=pl.when(later).then(-pl.col("RET") / 2).otherwise("RET")
        ),
        "characteristics": stocks.filter((pl.col("DATE") < 19880200) | (pl.col("permno") % 4 > 0)),
    }
    for before, after in zip(forecasts(frames, "a"), forecasts(frames | changed, "b"), strict=True):
        assert_allclose(before["forecast"], after["forecast"], rtol=0, atol=1e-14)
        assert len(before) and not before["realized"].equals(after["realized"])


def test_placebos_are_persistent_independent_and_leave_the_rest_as_it_was(files, study):
    ids = np.arange(4000)
    placebos = Placebos(5, ids, seed=0)
    first, second = placebos.advance(ids), placebos.advance(ids[::-1])[::-1]
    correlations = np.corrcoef(first.T, second.T)[:5, 5:]
    assert (correlations.diagonal() > 0.89).all() and abs(np.triu(correlations, 1)).max() < 0.06
    assert_allclose(second.std(axis=0), 1, atol=0.05)

    panel = fit(files | {"placebos": 2}, models=["mean"]).panel
    assert panel.characteristics == (*study.panel.characteristics, "placebo1", "placebo2")
    assert_array_equal(panel.ranks[:, :-2], study.panel.ranks)


def test_a_second_study_gets_its_own_folder_by_default():
    assert compose().out == "results/gkx-paper"
    assert (
        compose(["horizon=12"]).out
        == compose(values={"horizon": 12}).out
        == "results/gkx-paper-horizon12"
    )
    assert compose(["experiment=demo", "data.placebos=5"]).out == "results/simulated-demo-placebo"

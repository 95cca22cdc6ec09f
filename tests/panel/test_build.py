import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata

from gkx import GkxError
from gkx.inputs import formats
from gkx.months import month_number
from support import ALWAYS, built, dense


def macro(months=range(1, 7)):
    """Each value gives away its month of 1990."""
    m = pl.col("yyyymm") % 100
    return (
        pl.DataFrame({"yyyymm": [199000 + month for month in months]})
        .with_columns(Index=100, D12=m, E12=2 * m, bm=m / 10, ntis=m / 20, tbl=m / 100, lty=m / 25)
        .with_columns(AAA=m / 50, BAA=m / 40, svar=m / 500, Rfree=m / 1000)
    )


def panel_of(characteristics, returns, macro_frame=None, lag=0):
    tables = {"characteristics": pl.DataFrame(characteristics), "returns": pl.DataFrame(returns)}
    return built(tables | {"macro": macro() if macro_frame is None else macro_frame}, macro_lag=lag)


# Last trading days, one of them no month end, against returns dated at month ends.
STOCKS = {"permno": [1, 2, 1, 2], "DATE": [19900330, 19900330, 19900430, 19900430]}
CHARACTERISTICS = STOCKS | {"mvel1": [10, 20, 40, 30]}
RETURNS = STOCKS | {"DATE": ["1990-03-31"] * 2 + ["1990-04-30"] * 2, "RET": [0.1, 0.2, 0.3, 0.4]}


@pytest.mark.parametrize("lag", [0, 1])
def test_a_row_has_its_own_characteristics_and_return_and_earlier_macro_data(lag):
    sample = panel_of(CHARACTERISTICS, RETURNS, lag=lag).sample(ALWAYS)
    assert_allclose(sample.target, [0.097, 0.197, 0.296, 0.396])
    assert_allclose(sample.design.ranks[:, 0], [-1 / 3, 1 / 3, 1 / 3, -1 / 3], rtol=1e-7)
    expected = [
        [1, np.log(m / 100), np.log(m / 50), m / 10, m / 20, m / 100, 0.03 * m, m / 200, m / 500]
        for m in (2 - lag, 3 - lag)
    ]
    assert_allclose(sample.design.macro, expected)


@pytest.mark.parametrize("seed", range(4))
def test_ranks_are_average_ranks_of_all_observed_values_in_any_row_order(seed):
    generator = np.random.default_rng(seed)
    values = generator.choice([np.nan, np.inf, -np.inf, -1, 0, 0, 1, 1 + 1e-12, 5], (2, 30))
    rows = pl.DataFrame(
        {"permno": np.tile(np.arange(30), 2), "DATE": np.repeat([199002, 199005], 30)}
    ).with_columns(bm=values.ravel(), sp=None)
    returns = rows.select("permno", "DATE", RET=0.01).sample(40, seed=seed)
    panel = panel_of(rows.sample(fraction=1, shuffle=True, seed=seed), returns)

    expected = np.zeros_like(values)
    for month, ranks in zip(values, expected, strict=True):
        seen = np.isfinite(month)
        ranks[seen] = 2 * rankdata(month[seen]) / (seen.sum() + 1) - 1
    order = np.lexsort([panel.rows["id"], panel.rows["month"]])
    assert_allclose(panel.ranks[order, 0], expected.ravel(), atol=1e-7)
    assert_array_equal(panel.missing(ALWAYS)[order, 0], ~np.isfinite(values).ravel())
    assert panel.missing(ALWAYS)[:, 1].all() and not panel.ranks[:, 1].any()
    assert (panel.design(ALWAYS).n_rows, panel.sample(ALWAYS).design.n_rows) == (60, 40)
    assert panel.fingerprint == panel_of(rows, returns).fingerprint


def test_stored_moments_match_the_rows_of_any_window(study):
    sample = study.panel.sample(range(month_number(1982, 1), month_number(1983, 7)))
    z = np.column_stack([dense(sample.design), np.ones(len(sample.target)), sample.target])
    assert_allclose(sample.gram, z.T @ z / len(z), atol=1e-12)


def test_dummies_are_the_codes_of_the_training_sample():
    panel = panel_of(CHARACTERISTICS | {"sic2": [10, None, 10, 35]}, RETURNS)
    march, april = (range(month_number(1990, m), month_number(1990, m + 1)) for m in (3, 4))
    dummies = panel.sample(march).design.dummies
    assert dummies.tolist() == [10]
    assert panel.sample(april, dummies).design.dense()[:, -1].tolist() == [1, 0]


def test_only_the_papers_characteristics_become_features():
    extra = {name: [1.0, 2, 3, 4] for name in ("RET", "prc", "SHROUT", "mve0")}
    panel = panel_of(CHARACTERISTICS | extra, RETURNS)
    assert panel.characteristics == ("mvel1",)
    assert len(panel.description["absent"]) == 93


def test_a_cap_that_is_not_positive_is_missing():
    panel = panel_of(STOCKS | {"mvel1": [0, 20, None, 30]}, RETURNS)
    assert panel.rows["market_cap"].to_list() == [None, 20, None, 30]


def test_delisting_returns_are_compounded_once_and_codes_are_missing():
    returns = STOCKS | {"RET": ["0.1", "C", "-66", "0.2"], "DLRET": ["-0.5", "-0.3", "S", "-55.0"]}
    target = panel_of(CHARACTERISTICS, returns).rows.sort("month", "id")["target"]
    assert_allclose(target, [-0.453, -0.303, np.nan, 0.196])


def test_a_delisting_on_its_own_row_is_matched_by_month():
    delisting = pl.DataFrame({"permno": [2], "DATE": ["1990-04-12"], "DLRET": [-0.5]})
    returns = pl.concat([pl.DataFrame(RETURNS), delisting], how="diagonal")
    assert_allclose(
        panel_of(CHARACTERISTICS, returns).rows["target"], [0.097, 0.197, 0.296, -0.304]
    )


def test_the_ciz_layout_gives_the_same_panel():
    ciz = pl.DataFrame(RETURNS).rename({"DATE": "MthCalDt", "RET": "MthRet"})
    ciz = ciz.with_columns(DLRET=-0.3)  # MthRet holds it already
    expected = panel_of(CHARACTERISTICS, RETURNS).fingerprint
    assert panel_of(CHARACTERISTICS, ciz).fingerprint == expected


def test_identical_rows_collapse_and_conflicting_ones_are_refused():
    once = [pl.DataFrame(CHARACTERISTICS), pl.DataFrame(RETURNS)]
    twice = panel_of(*(pl.concat([frame, frame]) for frame in once))
    assert (twice.fingerprint, len(twice.rows)) == (panel_of(*once).fingerprint, 4)
    for n, column in enumerate(["mvel1", "RET"]):
        tables = list(once)
        tables[n] = pl.concat([once[n], once[n].tail(1).with_columns(pl.col(column) * 2)])
        with pytest.raises(GkxError, match=r"stock 2 in 1990-04 \(rows 4 and 5\)"):
            panel_of(*tables)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"macro_frame": macro([1, 2, 3])}, "no Rfree for 1990-04"),
        ({"macro_frame": macro([3, 4])}, "for 1990-02, which .* split.start=1990-04"),
        ({"macro_frame": macro().with_columns(pl.col("Rfree") * 100)}, "not percent"),
        ({"returns": RETURNS | {"RET": [1.0, -5.2, 3.0, 4.0]}}, "row 2, column RET.*units=percent"),
        ({"returns": RETURNS | {"permno": [7, 8, 7, 8]}}, "No stock-month"),
        ({"characteristics": CHARACTERISTICS | {"sic2": [1, 2, 3571, 4]}}, "two-digit"),
        ({"characteristics": STOCKS | {"size": [1, 2, 3, 4]}}, "none of the paper's"),
    ],
)
def test_data_that_cannot_be_right_is_refused(changes, message):
    with pytest.raises(GkxError, match=message):
        panel_of(**{"characteristics": CHARACTERISTICS, "returns": RETURNS} | changes)


def test_months_after_the_last_return_stay_while_their_macro_data_is_known():
    rows = {"permno": [1] * 5, "DATE": list(range(199002, 199007)), "bm": [1] * 5}
    panel = panel_of(rows, {"permno": [1], "date": [199003], "ret": [0.1]}, macro(range(1, 5)))
    facts = panel.description
    assert (facts["first_month"], facts["last_month"]) == ("1990-03", "1990-05")
    assert [(step["step"], step["rows"]) for step in facts["steps"] if step["rows"] < 0] == [
        ("before the first month with a return", -1),
        ("in months without macro data", -1),
        ("forecast only: no stock has a return that month", -2),
    ]


@pytest.mark.parametrize("order", [["permno", "DATE"], ["bm"]])
def test_the_order_of_a_file_of_many_batches_makes_no_difference(frames, order, monkeypatch):
    expected = panel_of(frames["characteristics"], frames["returns"], frames["macro"])
    monkeypatch.setattr(formats, "BATCH_ROWS", 700)
    panel = panel_of(frames["characteristics"].sort(order), frames["returns"], frames["macro"])
    assert panel.fingerprint == expected.fingerprint


def test_repeated_rows_may_spell_a_missing_value_differently():
    rows = {"permno": [1, 1, 1, 2], "DATE": [199003] * 4, "bm": [None, np.nan, np.inf, 1.0]}
    assert panel_of(rows, RETURNS).missing(ALWAYS).tolist() == [[True], [False]]


@pytest.mark.parametrize(
    ("column", "codes"),
    [("EXCHCD", [1, 3, 3, 1]), ("exchcd", [31.0, None, 2, 1]), ("PrimaryExch", list("NQQN"))],
)
def test_the_exchange_is_that_of_the_month_before(column, codes):
    returns = RETURNS | {column: pl.Series(codes, strict=False)}
    assert panel_of(CHARACTERISTICS, returns).rows["nyse"].to_list() == [False, False, True, False]

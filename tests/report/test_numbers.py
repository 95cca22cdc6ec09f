"""Each table's CSV against `literal`, from the saved forecasts and the input files."""

from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gkx
import literal
from gkx.models import LEARNED

KEYS = {"OLS-3+H": "ols3", "RF": "rf", "NN3": "nn3"}  # few trees tie often
LAGS = 3  # ⌊4(36/100)^(2/9)⌋


@pytest.fixture(scope="module")
def table(complete):
    def read(name, keys=1, folder="tables"):
        frame = pd.read_csv(complete.study.out / folder / f"{name}.csv", dtype={"period": str})
        return frame.drop(columns="simulated").set_index(list(frame.columns[:keys]))

    return read


@pytest.fixture(scope="module")
def stocks(complete):
    """The input files joined, with the exchange of the month before."""

    def monthly(frame, date):
        frame = frame.to_pandas().rename(columns=str.lower).rename(columns={"permno": "id"})
        return frame.assign(month=pd.PeriodIndex(frame[date].astype(str).str[:6] + "01", freq="M"))

    returns, macro = monthly(complete.returns, "date"), monthly(complete.macro, "yyyymm")
    listed = returns.assign(month=returns["month"] + 1, nyse=returns["exchcd"] == 1)
    frame = monthly(complete.characteristics, "date").merge(returns[["id", "month", "ret"]])
    frame = frame.merge(listed[["id", "month", "nyse"]], "left").merge(macro[["month", "rfree"]])
    return frame.assign(excess=frame["ret"] - frame["rfree"], nyse=frame["nyse"].eq(True))


@pytest.fixture(scope="module")
def saved(complete, stocks):
    @cache
    def read(key):
        frame = literal.forecasts(complete.study, key).merge(stocks[["id", "month", "nyse"]])
        caps = frame["market_cap"].where(frame["nyse"]).groupby(frame["month"])
        return frame.assign(
            p20=caps.transform("quantile", 0.2), p50=caps.transform("quantile", 0.5)
        )

    return read


def measures(frame):
    return {
        "r2": literal.r2(frame["realized"], frame["forecast"]),
        "r2_vs_mean": literal.r2(frame["realized"], frame["forecast"], frame["mean"]),
        "rank_ic": 100 * literal.rank_ic(frame).fillna(0).mean(),
        **{f"sharpe_{w}": literal.sharpe(literal.long_short(frame, w)) for w in ("vw", "ew")},
    }


def monthly_loss(frame, forecast="forecast"):
    return ((frame["realized"] - frame[forecast]) ** 2).groupby(frame["month"]).mean()


@pytest.mark.parametrize("label", KEYS)
def test_deciles(label, table, saved):
    frame = saved(KEYS[label])
    for name, weighting, rows in (
        ("table7_deciles_vw", "vw", frame),
        ("tableA9_deciles_ew", "ew", frame),
        ("tableA10_deciles_ew_no_microcaps", "ew", frame.query("market_cap >= p20")),
    ):
        returns, predicted, _ = literal.deciles(rows, weighting)
        expected = 100 * predicted.mean(), 100 * returns.mean(), 100 * returns.std()
        expected = np.transpose([*expected, literal.sharpe(returns)])
        assert_allclose(table(name, 2).loc[label], expected, rtol=1e-8, err_msg=name)


@pytest.mark.parametrize("weighting", ["vw", "ew"])
def test_risk_alphas_costs_and_cumulative_returns(weighting, table, saved, complete):
    every, _, traded = literal.deciles(saved("rf"), weighting)
    returns, path = every["H-L"], np.append(0, np.log1p(every["H-L"]).cumsum())
    factors = complete.factors.tail(36).to_numpy()[:, 1:] / 100
    x = np.column_stack([np.ones(36), factors])
    slopes, (squares,), *_ = np.linalg.lstsq(x, returns)
    error = np.sqrt(squares / (36 - 7))
    expected = {
        "max_drawdown_pct": 100 * max(a - b for a, b in combinations(path, 2)),
        "max_1m_loss_pct": -100 * returns.min(),
        "turnover_pct": 100 * traded[1:].mean().mean(),
        "mean_return_pct": 100 * returns.mean(),
        "ff6_alpha_pct": 100 * slopes[0],
        "alpha_t": slopes[0] / error / np.sqrt(np.linalg.inv(x.T @ x)[0, 0]),
        "ff6_r2_pct": 100 * (1 - squares / (35 * returns.var())),
        "information_ratio": 12**0.5 * slopes[0] / error,
    }
    found = table("table8_drawdown_turnover_alpha", 2).loc[weighting, "RF"]
    assert found.to_dict() == pytest.approx(expected)

    costs = table("trading_costs", 2).loc[weighting]
    net = returns - 0.0025 * (traded[1] + traded[10])
    assert costs.loc["mean_return_pct_at_25bps", "RF"] == pytest.approx(100 * net.mean())
    assert costs.loc["sharpe_at_25bps", "RF"] == pytest.approx(literal.sharpe(net))
    assert (costs.filter(like="mean_return", axis=0).diff()[1:] < 0).all(axis=None)
    even = costs.loc["break_even_bps", "RF"] / 1e4
    assert (returns - even * (traded[1] + traded[10])).mean() == pytest.approx(0)

    own = complete.study.deciles("rf").filter(weighting=weighting)
    assert_allclose(own[:, 2:], every, rtol=1e-8)
    if weighting == "vw":
        drawn = table("figure9_cumulative_returns", 2, "figures").loc["RF"]
        assert_allclose(drawn[["long", "short"]], np.log1p(every[[10, 1]]).cumsum())


def test_yardsticks_and_breakdowns(table, saved):
    frame = saved("nn3")
    scored = frame.dropna(subset="realized")
    within = scored.groupby("month")[["realized", "forecast"]].transform(lambda x: x - x.mean())
    expected = {name: value for name, value in measures(frame).items() if "sharpe" not in name}
    expected["r2_within"] = literal.r2(within["realized"], within["forecast"])
    expected["rank_ic_t"] = literal.newey_west(literal.rank_ic(frame), LAGS)
    assert table("r2_yardsticks").loc["NN3"].to_dict() == pytest.approx(expected, rel=1e-5)

    year = frame[frame["month"].dt.year == 1988]
    found = table("results_by_subperiod", 2)["NN3"].xs("1988", level=1)
    assert found.to_dict() == pytest.approx(measures(year), rel=1e-5)
    yearly = table("results_by_year", 2)["NN3"].xs("1988", level=1)
    assert_allclose(yearly[:2], found[:2])
    assert yearly["long_short_vw"] == pytest.approx(100 * literal.long_short(year, "vw").mean())
    for group, members in {
        "micro": "market_cap < p20",
        "small": "p20 <= market_cap <= p50",
        "large": "market_cap > p50",
        "no_microcaps": "market_cap >= p20",
    }.items():
        found = table("results_by_size", 2)["NN3"].xs(group, level=1)
        assert found.to_dict() == pytest.approx(measures(frame.query(members)), rel=1e-5), group


def test_tests_count_months_not_stock_months(table, saved, complete):
    labels = {m["label"]: key for key, m in complete.study.manifests.items()}
    losses = {label: monthly_loss(saved(key)) for label, key in labels.items()}
    differences = {pair: losses[pair[0]] - losses[pair[1]] for pair in combinations(losses, 2)}
    statistics = {
        frozenset(pair): (pair[0], literal.newey_west(d, LAGS))
        for pair, d in differences.items()
        if d.abs().max() > 1e-15
    }
    found = table("table3_diebold_mariano").stack().dropna()
    assert len(found) > 90
    for (row, column), value in found.items():
        first, statistic = statistics[frozenset((row, column))]
        assert value == pytest.approx(statistic if first == row else -statistic)
    adjusted = literal.holm({p: 2 * stats.norm.sf(abs(t)) for p, (_, t) in statistics.items()})
    found = table("pairwise_holm").stack().dropna()
    assert {frozenset(pair): value for pair, value in found.items()} == pytest.approx(adjusted)

    clark_west = {}
    for label, key in labels.items():
        frame = saved(key)
        gain = 2 * (frame["realized"] - frame["mean"]) * (frame["forecast"] - frame["mean"])
        if gain.abs().max() > 1e-15:
            clark_west[label] = literal.newey_west(gain.groupby(frame["month"]).mean(), LAGS)
    found = table("tests_against_mean").dropna()
    p_values = {label: stats.norm.sf(statistic) for label, statistic in clark_west.items()}
    assert found["clark_west_t"].to_dict() == pytest.approx(clark_west)
    assert found["clark_west_p"].to_dict() == pytest.approx(p_values)
    assert found["holm_p"].to_dict() == pytest.approx(literal.holm(p_values))
    assert (
        table("tests_against_mean").loc[min(losses, key=lambda n: losses[n].mean()), "mcs_p"] == 1
    )


def test_intervals(table, saved):
    frame = saved("rf")
    drawn = literal.stationary_draws(36, 4, 4000, np.random.default_rng(0))
    terms = {"r2": frame["realized"], "r2_vs_mean": frame["realized"] - frame["mean"]}

    def resampled(errors):
        return (errors**2).groupby(frame["month"]).sum().to_numpy()[drawn].sum(axis=1)

    own = resampled(frame["realized"] - frame["forecast"])
    draws = {name: 100 * (1 - own / resampled(errors)) for name, errors in terms.items()}
    for weighting in ("vw", "ew"):
        returns = literal.long_short(frame, weighting).to_numpy()[drawn]
        draws[f"sharpe_{weighting}"] = literal.sharpe(pd.DataFrame(returns.T))
    found, points = table("bootstrap_intervals").loc["RF"], measures(frame)
    for name, values in draws.items():
        assert found[name] == pytest.approx(points[name])
        # The study's 200 draws place a bound to within about a fifth of a standard deviation.
        bounds = found[[f"{name}_low", f"{name}_high"]]
        assert_allclose(bounds, np.percentile(values, [2.5, 97.5]), atol=0.6 * values.std())


def test_seeds_and_meta_strategies(table, saved, complete):
    frame = saved("nn3")
    alone = pd.DataFrame(measures(frame.assign(forecast=frame[f"seed_{n}"])) for n in range(3))
    for name, found in table("seed_spread", 2).xs("NN3", level=1).iterrows():
        expected = [3, measures(frame)[name], *alone[name].agg(["mean", "std", "min", "max"])]
        assert_allclose(found, expected, rtol=1e-5)

    members = pd.DataFrame({key: saved(key)["forecast"] for key in LEARNED})
    validation = {key: complete.study.windows(key)["validation_r2"] for key in LEARNED}
    best = pd.DataFrame(validation, [1987, 1988, 1989]).idxmax(axis=1)
    chosen = [members.at[row, key] for row, key in frame["month"].dt.year.map(best).items()]
    for label, forecast in (("Average", members.mean(axis=1)), ("Best on validation", chosen)):
        expected = measures(frame.assign(forecast=forecast))
        del expected["rank_ic"]
        assert table("meta_strategies").loc[label, list(expected)].to_dict() == pytest.approx(
            expected
        )


def portfolios(stocks, column):
    """The value-weighted mean of a column, in each month and pre-specified portfolio."""
    sorts = {
        "value": ("bm", "HML", "Value", "Growth", "Neutral"),
        "investment": ("agr", "CMA", "Conservative", "Aggressive", "Neutral"),
        "profitability": ("operprof", "RMW", "Robust", "Weak", "Neutral"),
        "momentum": ("mom12m", "UMD", "Up", "Down", "Medium"),
    }

    def weighted(rows):
        rows = rows.dropna(subset=["excess", column])
        return np.average(rows[column], weights=rows["mvel1"]) if len(rows) else np.nan

    months = {}
    for month, every in stocks.groupby("month"):
        rows = every.dropna(subset="mvel1")
        means = months[month] = {("factor", "S&P 500"): weighted(rows)}
        big = rows["mvel1"] > rows["mvel1"][rows["nyse"]].median()
        for group, (name, factor, long, short, middle) in sorts.items():
            values = -rows[name] if name == "agr" else rows[name]  # the file has it negated
            low, high = values[rows["nyse"]].quantile([0.3, 0.7], "lower")
            ends = (values <= low, values > high)[:: 1 if name == "agr" else -1]
            sides = {long: ends[0], short: ends[1], middle: (values > low) & (values <= high)}
            for size, sized in (("Big", big), ("Small", ~big)):
                means |= {
                    (group, f"{size} {s}"): weighted(rows[sized & m]) for s, m in sides.items()
                }
            spreads = [
                means[group, f"{s} {long}"] - means[group, f"{s} {short}"] for s in ("Big", "Small")
            ]
            means["factor", factor] = np.mean(spreads)
        means["factor", "SMB"] = np.mean(
            [means["value", f"Small {s}"] - means["value", f"Big {s}"] for s in sorts["value"][2:]]
        )
    return pd.DataFrame(months).T


def test_pre_specified_portfolios(table, saved, stocks):
    history = portfolios(stocks[stocks["month"].dt.year >= 1982], "excess")
    forecasts = portfolios(stocks.merge(saved("nn3")[["id", "month", "forecast"]]), "forecast")
    returns = history.loc[forecasts.index]
    r2, monthly = literal.r2(returns, forecasts), returns.mean() / returns.std()
    assert table("table5_portfolio_r2", 2)["NN3"].to_dict() == pytest.approx(r2.to_dict())
    implied = 12**0.5 * (((monthly**2 + r2 / 100) / (1 - r2 / 100)) ** 0.5 - monthly.abs())[r2 >= 0]
    assert len(implied) and table("tableA7_implied_sharpe_gain", 2)[
        "NN3"
    ].dropna().to_dict() == pytest.approx(implied.to_dict())

    weights = forecasts / (3 * history.rolling(60, 24).var().shift().loc[forecasts.index])
    long_only = [name for name in weights if name[0] != "factor" or name[1] == "S&P 500"]
    weights[long_only] = weights[long_only].clip(0, 1.5)
    gains = literal.sharpe(weights * returns) - literal.sharpe(returns)
    assert table("table6_timing_sharpe_gain", 2)["NN3"].to_dict() == pytest.approx(gains.to_dict())

    own = measures(saved("nn3"))
    expected = own["r2"], r2["factor", "S&P 500"], own["sharpe_ew"], own["sharpe_vw"]
    assert_allclose(table("tableA11_ols_benchmarks").loc["NN3"], expected)


def test_annual_tables_come_from_the_second_study(table, stocks, complete):
    frame = literal.forecasts(gkx.Study(complete.folder / "annual"), "pls")
    expected = literal.r2(frame["realized"], frame["forecast"])
    assert table("table2_annual_r2").loc["all", "PLS"] == pytest.approx(expected)
    rows = stocks.merge(frame).assign(excess=lambda merged: merged["realized"])
    r2 = literal.r2(portfolios(rows, "excess"), portfolios(rows, "forecast"))
    assert table("tableA8_annual_portfolio_r2", 2)["PLS"].to_dict() == pytest.approx(r2.to_dict())


def test_importance_and_effects_of_a_linear_model(table, complete):
    study, names = complete.study, complete.study.panel.characteristics
    bm, drops, squares, slopes = names.index("bm"), [], [], []
    for year in (1987, 1988, 1989):
        sample, fit = study.panel.sample(range(12 * (year - 2))), study.fit("pls", year)
        z, theta, macro = sample.design.dense(), fit.coefficients, sample.design.macro
        error = sample.target - fit.intercept - z @ theta
        without = ((error[:, None] + z * theta) ** 2).sum(axis=0)[: 9 * len(names)]
        drops.append((without - error @ error) / (sample.target @ sample.target))
        theta = theta[: 9 * len(names)].reshape(9, -1)
        derivatives = np.repeat(macro, sample.design.sizes, axis=0) @ theta
        squares.append((derivatives**2).sum(axis=0) / (derivatives**2).sum())
        held = np.median(macro, axis=0)
        held[3] = np.quantile(macro[:, 3], 0.9)
        slopes.append([np.median(macro, axis=0) @ theta[:, bm], held @ theta[:, bm]])
    shares = np.mean(drops, axis=0).clip(0).reshape(9, -1)
    found = table("figureA4_product_importance")["PLS"]
    assert_allclose(
        found[["bm", "bm × dp", "bm × svar"]], 100 * shares[[0, 1, 8], bm] / shares.sum()
    )
    found = table("figureA2_importance_by_derivatives")["PLS"]
    assert found["bm"] == pytest.approx(100 * np.mean(squares, axis=0)[bm])
    curves = study.marginal("pls", "BM"), study.marginal("pls", "bm", "macro_bm").filter(level=0.9)
    for curve, slope in zip(curves, np.mean(slopes, axis=0), strict=True):
        assert_allclose(curve["effect"], 100 * slope * curve["rank"], atol=1e-7)

    own = study.importance("nn3").filter(test_year=1988, kind="characteristic")["r2_drop"].clip(0)
    found = table("figureA1_importance_over_time", 1, "figures")["1988"]
    assert found["bm"] == pytest.approx(100 * own[bm] / own.sum())


def test_an_interaction_is_the_forecast_for_made_up_stocks(table, complete):
    study, names = complete.study, complete.study.panel.characteristics
    ranks = np.zeros((41, len(names)), dtype=np.float32)
    ranks[:, names.index("acc")], ranks[:, names.index("mvel1")] = np.linspace(-1, 1, 41), 0.5
    curves = []
    for year in (1987, 1988, 1989):
        design = study.panel.design(range(12 * (year - 2)))
        month = {"starts": np.array([0]), "offsets": np.array([0, 41]), "industry": np.full(41, -1)}
        made_up = replace(design, ranks=ranks, macro=np.median(design.macro, 0)[None], **month)
        curves.append(100 * study.fit("nn3", year).predict(made_up))
    found = table("figure7_size_interactions", 3, "figures").sort_index().loc["acc", "mvel1", 0.5]
    assert_allclose(found["effect"], np.mean(curves, axis=0) - np.mean(curves), atol=1e-4)

"""The report's statistics, written out from their definitions with pandas and plain loops."""

import numpy as np
import pandas as pd


def forecasts(study, key):
    frame = study.forecasts(key).to_pandas()
    frame["month"] = pd.PeriodIndex(frame["month"], freq="M")
    means = study.windows(key).to_pandas().set_index("test_year")["training_mean"]
    return frame.assign(mean=frame["month"].dt.year.map(means))


def r2(realized, forecast, benchmark=0):
    return 100 * (1 - ((realized - forecast) ** 2).sum() / ((realized - benchmark) ** 2).sum())


def sharpe(returns):
    return 12**0.5 * returns.mean() / returns.std()


def decile_shares(forecast):
    """Each stock gets ten slots in the sorted order. A tie shares out its group's slots."""
    count = len(forecast)
    shares = np.zeros((count, 10))
    for place, stock in enumerate(np.argsort(forecast)):
        tied = forecast == forecast[stock]
        for slot in range(10 * place, 10 * place + 10):
            shares[tied, slot // count] += 0.1 / tied.sum()
    return shares


def deciles(frame, weighting):
    """Monthly returns and forecasts of deciles 1 to 10 and H-L, and each leg's trades."""
    returns, predicted, traded, held = {}, {}, {}, {}
    for month, stocks in frame.groupby("month"):
        stocks = stocks.set_index("id")
        shares = pd.DataFrame(
            decile_shares(stocks["forecast"].to_numpy()), stocks.index, range(1, 11)
        )
        stocks = stocks.dropna(
            subset=["realized", "market_cap"] if weighting == "vw" else "realized"
        )
        weights = shares.loc[stocks.index].mul(
            stocks["market_cap"] if weighting == "vw" else 1, axis=0
        )
        weights /= weights.sum()
        returns[month] = weights.mul(stocks["realized"], axis=0).sum(min_count=1)
        predicted[month] = weights.mul(stocks["forecast"], axis=0).sum(min_count=1)
        traded[month] = {}
        for leg in (1, 10):
            before = held.get(leg, 0 * weights[leg])
            traded[month][leg] = weights[leg].sub(before, fill_value=0).abs().sum()
            held[leg] = weights[leg] * (1 + stocks["realized"]) / (1 + returns[month][leg])
    returns, predicted, traded = (pd.DataFrame(part).T for part in (returns, predicted, traded))
    for part in (returns, predicted):
        part["H-L"] = part[10] - part[1]
    return returns, predicted, traded


def long_short(frame, weighting):
    return deciles(frame, weighting)[0]["H-L"]


def rank_ic(frame):
    scored = frame.dropna(subset="realized").groupby("month")
    return scored.apply(lambda m: m["forecast"].corr(m["realized"], method="spearman"))


def newey_west(series, lags):
    values = np.asarray(series, dtype=float)
    count, centred = len(values), values - values.mean()
    variance = centred @ centred
    for lag in range(1, lags + 1):
        variance += 2 * (1 - lag / (lags + 1)) * (centred[lag:] @ centred[:-lag])
    return values.mean() / np.sqrt(variance) * count


def holm(p_values):
    adjusted, running = {}, 0
    for place, name in enumerate(sorted(p_values, key=p_values.get)):
        adjusted[name] = running = max(running, min(1, (len(p_values) - place) * p_values[name]))
    return adjusted


def stationary_draws(count, block, draws, generator):
    """Politis and Romano's bootstrap: take the next month, or start anew with chance 1/block."""
    positions = generator.integers(count, size=(draws, count))
    for t in range(1, count):
        going_on = generator.random(draws) >= 1 / block
        positions[going_on, t] = (positions[going_on, t - 1] + 1) % count
    return positions


def confidence_set(losses, positions):
    """Hansen, Lunde and Nason's elimination by the range statistic."""
    means, drawn = losses.mean(axis=0), losses[positions].mean(axis=1)
    alive, p_values, running = list(range(len(means))), np.ones(len(means)), 0
    while len(alive) > 1:
        observed, simulated = {}, []
        for i, j in ((i, j) for i in alive for j in alive if i != j):
            noise = drawn[:, i] - drawn[:, j] - (means[i] - means[j])
            error = np.sqrt(np.mean(noise**2))
            observed[i, j] = (means[i] - means[j]) / error
            simulated.append(noise / error)
        worst, _ = pair = max(observed, key=observed.get)
        running = max(running, np.mean(np.max(simulated, axis=0) > observed[pair]))
        p_values[worst] = running
        alive.remove(worst)
    return p_values

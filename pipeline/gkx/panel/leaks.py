"""Whether any column holds the return that it is to forecast, or a later one."""

import numpy as np

from gkx.inputs.sources import Inputs
from gkx.panel import timing
from gkx.panel.correlations import LEAST_PAIRS, at_least
from gkx.panel.probe import AGAINST, CAP, PRICE, Correlations
from gkx.panel.trail import Trail

# By the months that it is measured over: what no predictor's level or change reaches with a future
# return, and with the size of the return or the target. Real predictors stay below 0.15 in the long
# run, though one month can reach 0.5. But volatility does predict a return's size, and a long
# horizon averages out much of the noise.
LIMITS = {36: (0.5, 0.35, 0.95), 12: (0.75, 0.6, 0.98), 1: (0.95, 0.9, 1.0)}
DOUBTFUL = 0.25

_FUTURE = np.array([isinstance(other, int) and other >= 0 for other in AGAINST])
_DERIVED = np.array([isinstance(other, str) for other in AGAINST])


def judge(found: Correlations, inputs: Inputs, trail: Trail) -> None:
    count = len(found.months)
    # The longest stretch first, so that the evidence is as broad as the fault.
    for length in (count, *(length for length in LIMITS if length < count)):
        level, change, derived = LIMITS[max(months for months in LIMITS if months <= length)]
        limit = np.where(_FUTURE, np.reshape([level, change], (2, 1, 1)), 1)
        dates, values, pairs = found.stretches(length)
        beyond = at_least(values, pairs) > np.where(_DERIVED, derived, limit)
        if beyond.any():
            start, *place = _position(np.where(beyond, abs(values), 0))
            guilty = [found.names[n] for n in np.flatnonzero(beyond.any(axis=(0, 1, 3)))]
            file = next((g for g in timing.groups(found, inputs) if place[1] in g.positions), None)
            evidence = f"{found.evidence(values[start], *place)} {dates[start]}"
            return _fail(evidence, guilty, timing.settings_to_try(True, file, inputs), trail)

    values, pairs = found.pooled()
    sure = np.where(_FUTURE & (pairs >= LEAST_PAIRS), at_least(values, pairs), -np.inf)
    evidence = found.evidence(values, *_position(sure))
    if sure.max() == -np.inf:
        trail.note("leak", "undecided", "There are too few returns to look for a leak.")
    elif sure.max() > DOUBTFUL:
        trail.note("leak", "doubtful", f"Check for a leak: {evidence}, more than real predictors.")
    else:
        trail.note("leak", "passed", f"The clearest link to month t or later is that {evidence}.")


def _position(values: np.ndarray) -> list[int]:
    """Where the largest value is."""
    return [int(n) for n in np.unravel_index(values.argmax(), values.shape)]


def _fail(evidence: str, guilty: list[str], settings: list[str], trail: Trail) -> None:
    features = [name for name in guilty if name not in (CAP, PRICE)]
    several = len(features) > 1
    exclude = f", or set 'data.exclude=[{','.join(features[:12])}]'" * bool(features)
    alone = f"Lag or mend {'these columns' if several else 'the column'}{exclude}."
    # Leaving out the columns that give a shift away would hide it in the others.
    whole = "Check first whether the whole file is dated too early."
    trail.fail(
        "leak",
        f"The future is in the data: in the rows that forecast month t, {evidence}. No predictor "
        "comes near that." + f" In all, this holds for {', '.join(guilty[:12])}." * several,
        " ".join([whole, *settings, f"Otherwise: {alone}"] if several else [alone, *settings]),
    )

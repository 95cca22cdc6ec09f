"""The verdicts on timing: nothing from month t or later, and no month lost on the way."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gkx.inputs.sources import Inputs
from gkx.months import month_text
from gkx.panel.correlations import LEAST_PAIRS, at_least, correlation
from gkx.panel.probe import AGAINST, MEASURES, OFFSETS, Correlations
from gkx.panel.trail import Trail

CAP, PRICE = "the market cap", "the price"
# A correlation counts only by what it exceeds this many standard errors.
MARGIN = 4.0
# No predictor's level or change comes near these, over so many months. Real ones stay below 0.15
# in the long run, though one month can reach 0.5.
LEAK = {1: (0.95, 0.9), 12: (0.75, 0.6), 36: (0.5, 0.35)}
DOUBTFUL = 0.25
# Volatility does predict the size of a return, and a long horizon averages out much of the noise.
SAME = 0.85
TRACKS = 0.3


@dataclass(frozen=True)
class Anchor:
    """Characteristics whose `measure` follows the return of `offset` months after t."""

    names: tuple[str, ...]
    measure: str
    offset: int


# The most telling first. Momentum skips a month, though not in everyone's definition.
REVERSAL = Anchor(("mom1m", "streversal", "ret_1_0"), "level", -1)
PRICES = Anchor(
    ("mvel1", "market_equity", "me", "size", "prc", "price", "high52", "maxret", "chmom", CAP),
    "change",
    -1,
)
MOMENTUM = Anchor(("mom12m", "mom6m", "ret_12_1", "ret_6_1"), "change", -2)


@dataclass(frozen=True)
class Group:
    """The columns of one file, by their positions, and the settings that would move them."""

    file: str
    positions: list[int]
    timing: str
    shift: int


def table(found: Correlations, names: Sequence[str]) -> pl.DataFrame:
    """The pooled correlation of each column's level and change with each month's return."""
    values, pairs = found.pooled()
    values = np.where(pairs >= LEAST_PAIRS, values, np.nan)[..., : len(OFFSETS)]
    keys = pl.DataFrame({"measure": MEASURES}).join(
        pl.DataFrame({"characteristic": names}), how="cross", maintain_order="left_right"
    )
    numbers = pl.DataFrame(np.concatenate(values), list(map(_month, OFFSETS)), orient="row")
    return keys.select("characteristic", "measure").hstack(numbers.fill_nan(None))


def judge(found: Correlations, names: list[str], inputs: Inputs, trail: Trail) -> None:
    """`names` are the characteristics in the panel's order, and then `CAP` and `PRICE`."""
    first, signals = len(inputs.stocks.names), inputs.signals
    later = range(first, len(inputs.read_names))
    own = [n for n in range(len(names)) if n not in later]
    facts = {names.index(CAP): "market_cap", names.index(PRICE): "price"}
    apart = [n for n in own if n >= first and facts.get(n) not in inputs.stocks.table.columns]
    positions = [n for n in own if n not in apart]
    groups = [Group(inputs.stocks.table.name, positions, "data.timing", inputs.stocks.shift)]
    if signals:
        groups.append(Group(signals.table.name, [*later], "data.signals_timing", signals.shift))
    values, pairs = found.pooled()
    sure = at_least(values, pairs, MARGIN)
    for group in groups:
        _shifted(values, sure, names, group, inputs, trail)
    _leaks(found, names, trail)


def _month(offset: int) -> str:
    return f"t{offset:+}" if offset else "t"


def _shifted(
    values: np.ndarray,
    sure: np.ndarray,
    names: list[str],
    group: Group,
    inputs: Inputs,
    trail: Trail,
) -> None:
    """The most telling anchor that follows any month's return decides."""
    sure = sure[..., : len(OFFSETS)]
    # A user's own name for last month's return shows in how closely it follows one.
    twins = [n for n in group.positions if sure[0, n].max() > SAME]
    latest = sure[..., OFFSETS.index(-1)]
    fresh = any(latest[: 1 if n in twins else 2, n].max() > TRACKS for n in group.positions)
    for anchor in (REVERSAL, PRICES, MOMENTUM):
        measure = MEASURES.index(anchor.measure)
        named = [n for n in group.positions if names[n] in anchor.names]
        candidates = named or twins * (anchor is REVERSAL and not fresh)
        if not candidates or sure[measure, candidates].max() <= TRACKS:
            continue
        # The newest return is the one that entered; an older one may have left.
        column = max(candidates, key=lambda n: sure[measure, n].max())
        strong = sure[measure, column] > 0.6 * sure[measure, column].max()
        seen = OFFSETS[np.flatnonzero(strong)[-1]]
        if seen < anchor.offset and fresh and anchor is not REVERSAL:
            continue
        if (
            anchor is MOMENTUM
            and seen == -1
            and (group.timing != "data.timing" or inputs.settings.source == "table")
        ):
            continue
        row = values[measure, column]
        evidence = (
            f"{'the change in ' * bool(measure)}{names[column]} has a rank correlation of "
            f"{row[OFFSETS.index(seen)]:.2f} with the return of {_month(seen)}"
        )
        if seen == anchor.offset:
            evidence += f", and {row[OFFSETS.index(0)]:.2f} with that of t"
            return trail.note("timing", "passed", f"In {group.file}, {evidence}.")
        months = abs(seen - anchor.offset)
        return trail.fail(
            "timing",
            f"{group.file} is {months} month{'s' * (months > 1)} "
            f"{'ahead of' if seen > anchor.offset else 'behind'} the returns: in the row that "
            f"forecasts month t, {evidence}, but {row[OFFSETS.index(anchor.offset)]:.2f} with that "
            f"of {_month(anchor.offset)}, which it should follow.",
            _fix(seen > anchor.offset, names[column], group, inputs),
        )
    trail.note(
        "timing",
        "undecided",
        f"Nothing in {group.file} is known to follow past returns, as mom1m and size do, so a "
        "shift in its dates may go unseen.",
    )


def _fix(ahead: bool, name: str, group: Group, inputs: Inputs) -> str:
    fixes = []
    if group.shift != ahead:
        known, timing = ("its month's end", "current") if ahead else ("the month before", "lagged")
        fixes.append(f"If a row holds what was known at {known}, set {group.timing}={timing}.")
    if group.timing == "data.timing" and (inputs.settings.return_timing == "next") == ahead:
        month, timing = ("own", "current") if ahead else ("next", "next")
        fixes.append(
            f"If a return is that of its row's {month} month, set data.return_timing={timing}."
        )
    undo = "If the file was shifted by hand" + ", or lagged a second time" * (not ahead)
    alone = f"If {name} alone is off, " + ("lag it." if name == CAP else "add it to data.exclude.")
    return " ".join([*fixes, f"{undo}, use it as published.", alone])


def _leaks(found: Correlations, names: list[str], trail: Trail) -> None:
    future = np.array([n in ("size", "target") or int(n) >= 0 for n in AGAINST])
    plain = future & np.array([isinstance(n, int) for n in AGAINST])
    total, count = np.cumsum(found.sums, axis=0, dtype=float), len(found.months)
    total = np.concatenate([np.zeros_like(total[:1]), total])
    # The longest stretch first, so that the evidence is as broad as the fault.
    for length, least in ((count, min(count, 36)), (36, 36), (12, 12), (1, 1)):
        if length > count:
            continue
        limit = np.array(LEAK[max(n for n in LEAK if n <= least)])[:, None, None]
        limit = np.where(
            plain, limit, np.where(future & (least >= 12), SAME + 0.1 * (least < 36), 1)
        )
        starts = np.unique([*range(0, count - length, length), count - length])
        values, pairs = correlation((total[starts + length] - total[starts]).swapaxes(0, 1))
        beyond = at_least(values, pairs, MARGIN) > limit
        if not beyond.any():
            continue
        start, *place = np.unravel_index(np.where(beyond, abs(values), 0).argmax(), beyond.shape)
        months = found.months[[starts[start], starts[start] + length - 1]]
        guilty = [names[n] for n in np.flatnonzero(beyond.any(axis=(0, 1, 3)))]
        features = [name for name in guilty if name not in (CAP, PRICE)]
        return trail.fail(
            "leak",
            f"The future is in the data: {_evidence(values[start], names, *place)} from "
            f"{' to '.join(map(month_text, months))}, in the rows that forecast month t. No "
            "predictor comes near that."
            + f" In all, this holds for {', '.join(guilty[:12])}."
            * (len(guilty) > 1),
            f"Lag or mend {'them' if guilty[1:] else 'it'}"
            + f", or set 'data.exclude=[{','.join(features[:12])}]'" * bool(features)
            + ". If the whole file is dated too early, check its timing setting.",
        )
    values, pairs = found.pooled()
    sure = np.where(plain, at_least(values, pairs, MARGIN), 0)
    if not (pairs >= LEAST_PAIRS).any():
        return trail.note("leak", "undecided", "There are too few returns to look for a leak.")
    strongest = np.where(plain & (pairs >= LEAST_PAIRS), sure, -1).argmax()
    evidence = _evidence(values, names, *np.unravel_index(strongest, sure.shape))
    if sure.max() > DOUBTFUL:
        trail.note("leak", "doubtful", f"Check for a leak: {evidence}, more than real predictors.")
    else:
        trail.note(
            "leak", "passed", f"Of all links to month t or later, the clearest is that {evidence}."
        )


def _evidence(values: np.ndarray, names: list[str], *place: np.integer) -> str:
    measure, column, against = map(int, place)
    words = {"size": "the size of the return of t", "target": "the target"}
    other = AGAINST[against]
    return (
        f"{'the change in ' * bool(measure)}{names[column]} has a rank correlation of "
        f"{values[measure, column, against]:.2f} with "
        + (f"the return of {_month(other)}" if isinstance(other, int) else words[other])
    )

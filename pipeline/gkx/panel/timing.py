"""Whether each file of characteristics is a month ahead of the returns, or behind them."""

from dataclasses import dataclass

import numpy as np

from gkx.inputs.sources import Inputs
from gkx.panel.correlations import at_least
from gkx.panel.probe import CAP, MEASURES, OFFSETS, Correlations, relative
from gkx.panel.trail import Trail

# Above these a column follows a month's return, and is that return under another name.
TRACKS, TWIN = 0.3, 0.85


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


def judge(found: Correlations, inputs: Inputs, trail: Trail) -> None:
    main, first = inputs.stocks.table, len(inputs.stocks.names)
    cap = [found.names.index(CAP)] * ("market_cap" in main.columns)
    groups = [Group(main.name, [*range(first), *cap], "data.timing", inputs.stocks.shift)]
    if signals := inputs.signals:
        later = [*range(first, len(inputs.read_names))]
        groups.append(Group(signals.table.name, later, "data.signals_timing", signals.shift))
    for group in groups:
        _judge_file(found, group, inputs, trail)


def _judge_file(found: Correlations, group: Group, inputs: Inputs, trail: Trail) -> None:
    """The most telling anchor that follows any month's return decides."""
    (values, pairs), names = found.pooled(), found.names
    sure = at_least(values, pairs)[..., : len(OFFSETS)]
    # A user's own name for last month's return shows in how closely it follows one.
    twins = [n for n in group.positions if sure[0, n].max() > TWIN]
    latest = sure[..., OFFSETS.index(-1)]
    fresh = any(latest[: 1 if n in twins else 2, n].max() > TRACKS for n in group.positions)
    published = group.timing == "data.timing" and inputs.settings.source != "table"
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
        if anchor is MOMENTUM and seen == -1 and not published:
            continue
        row = values[measure, column]
        evidence = found.evidence(values, measure, column, OFFSETS.index(seen))
        if seen == anchor.offset:
            evidence += f", and {row[OFFSETS.index(0)]:z.2f} with that of t"
            return trail.note("timing", "passed", f"In {group.file}, {evidence}.")
        months = abs(seen - anchor.offset)
        return trail.fail(
            "timing",
            f"{group.file} is {months} month{'s' * (months > 1)} "
            f"{'ahead of' if seen > anchor.offset else 'behind'} the returns: in the row that "
            f"forecasts month t, {evidence}, but {row[OFFSETS.index(anchor.offset)]:z.2f} with "
            f"that of {relative(anchor.offset)}, which it should follow.",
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

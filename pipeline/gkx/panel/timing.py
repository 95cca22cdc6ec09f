"""Whether each file of characteristics is a month ahead of the returns, or behind them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gkx.inputs.sources import Inputs
from gkx.panel.correlations import at_least
from gkx.panel.probe import CAP, MEASURES, OFFSETS, Correlations, relative
from gkx.panel.trail import Trail

# Above these a column follows a month's return, and is that return under another name.
TRACKS, TRACKS_IN_A_YEAR, TWIN = 0.3, 0.6, 0.85
ENOUGH_PAIRS = 200
# A name such as ret_lag2 means to be late.
_LAG = re.compile(r"(?<!\d)[23](?!\d)")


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


@dataclass(frozen=True)
class Sighting:
    """The `column` of an anchor that follows a return most closely, and that return's month."""

    anchor: Anchor
    column: int
    offset: int
    evidence: str


def groups(found: Correlations, inputs: Inputs) -> list[Group]:
    main, first = inputs.stocks.table, len(inputs.stocks.names)
    cap = [found.names.index(CAP)] * ("market_cap" in main.columns)
    files = [Group(main.short_name, [*range(first), *cap], "data.timing", inputs.stocks.shift)]
    if signals := inputs.signals:
        later = [*range(first, len(inputs.read_names))]
        files.append(Group(signals.table.short_name, later, "data.signals_timing", signals.shift))
    return files


def judge(found: Correlations, inputs: Inputs, trail: Trail) -> None:
    """In each file the most telling anchor decides, over all months and then year by year."""
    values, pairs = found.pooled()
    dates, yearly, yearly_pairs = found.stretches(min(12, len(found.months)))
    for group in groups(found, inputs):
        published = group.timing == "data.timing" and inputs.settings.source != "table"
        seen = [*_sightings(found, values, pairs, group, TRACKS, published)]
        wrong = [(s, "") for s in seen[:1] if s.offset != s.anchor.offset]
        for when, year, count in zip(dates, yearly, yearly_pairs, strict=True):
            first = next(_sightings(found, year, count, group, TRACKS_IN_A_YEAR, published), None)
            if seen and first and first.anchor is seen[0].anchor:
                wrong += [(first, f" {when}")] * (first.offset != first.anchor.offset)
        if wrong:
            _fail(*wrong[0], found, group, inputs, trail)
            continue
        reversals = [n for n in group.positions if found.names[n] in REVERSAL.names]
        reversals = [n for n in reversals if pairs[0, n, OFFSETS.index(-1)] >= ENOUGH_PAIRS]
        if reversals and not (seen and seen[0].anchor is REVERSAL):
            evidence = found.evidence(values, 0, reversals[0], OFFSETS.index(-1))
            advice = "which it should equal. Check that ids and dates match those of the returns."
            trail.note("timing", "doubtful", f"In {group.file}, {evidence}, {advice}")
        elif late := [s for s in seen if s.offset < s.anchor.offset]:
            trail.note("timing", "doubtful", f"In part, {group.file} is late: {late[0].evidence}.")
        elif seen:
            trail.note("timing", "passed", f"In {group.file}, {seen[0].evidence}.")
        else:
            trail.note(
                "timing",
                "undecided",
                f"Nothing in {group.file} is seen to follow past returns, so a shift in its dates "
                "may go unseen.",
            )


def _sightings(
    found: Correlations,
    values: np.ndarray,
    pairs: np.ndarray,
    group: Group,
    least: float,
    published: bool,
) -> Iterator[Sighting]:
    """Of each anchor that follows a return by more than `least`. In a file that is not `published`,
    momentum may include the last month."""
    sure, names = at_least(values, pairs)[..., : len(OFFSETS)], found.names
    latest = sure[..., OFFSETS.index(-1)]
    # Under a user's own names, a return or a price shows in how closely it follows one month's.
    twins = [[n for n in group.positions if kind[n].max() > TWIN] for kind in sure]
    right = [[n for n in twins[kind] if latest[kind, n] > TWIN] for kind in (0, 1)]
    others = set(group.positions).difference(*twins)
    fresh = any(right) or any(latest[:, n].max() > TRACKS for n in others)
    for anchor in (REVERSAL, PRICES, MOMENTUM):
        measure = MEASURES.index(anchor.measure)
        candidates = [n for n in group.positions if names[n] in anchor.names]
        if not candidates and anchor is not MOMENTUM:
            unexplained = [n for n in twins[measure] if not (fresh or _LAG.search(names[n]))]
            candidates = right[measure] or unexplained
        if not candidates or sure[measure, candidates].max() <= least:
            continue
        column = max(candidates, key=lambda n: sure[measure, n].max())
        # The newest return is the one that entered; an older one may have left.
        against = int(np.flatnonzero(sure[measure, column] > 0.6 * sure[measure, column].max())[-1])
        offset, usual = OFFSETS[against], anchor.offset
        if (anchor is MOMENTUM and offset == -1 and not published) or (
            offset < usual and fresh and not right[0] and anchor is not REVERSAL
        ):
            continue
        other = 0 if offset == usual else usual
        evidence = (
            f"{found.evidence(values, measure, column, against)}, and "
            f"{values[measure, column, OFFSETS.index(other)]:z.2f} with that of {relative(other)}"
        )
        yield Sighting(anchor, column, offset, evidence + ", which it should follow" * bool(other))


def _fail(
    seen: Sighting, when: str, found: Correlations, group: Group, inputs: Inputs, trail: Trail
) -> None:
    months, name = seen.offset - seen.anchor.offset, found.names[seen.column]
    ahead = months > 0
    undo = "If the file was shifted by hand" + ", or lagged a second time" * (not ahead)
    fixes = [f"{undo}, use it as published."]
    if not when and abs(months) == 1:
        settings = settings_to_try(ahead, group, inputs)
        fixes = [*settings, *fixes] if ahead or group.shift else [*fixes, *settings]
    fixes.append(
        f"If {name} alone is off, {'mend it' if name == CAP else 'add it to data.exclude'}."
    )
    trail.fail(
        "timing",
        f"{group.file} is {abs(months)} month{'s' * (abs(months) > 1)} "
        f"{'ahead of' if ahead else 'behind'} the returns{when}: in the row that forecasts month "
        f"t, {seen.evidence}.",
        " ".join(fixes),
    )


def settings_to_try(ahead: bool, group: Group | None, inputs: Inputs) -> list[str]:
    """The settings that would move a file by a month, each with what it claims."""
    fixes = []
    if group and group.shift != ahead:
        known, timing = ("its month's end", "current") if ahead else ("the month before", "lagged")
        fixes.append(f"If a row holds what was known at {known}, set {group.timing}={timing}.")
    led = inputs.settings.return_timing == "next"
    if group and group.timing == "data.timing" and led == ahead:
        month, timing = ("own", "current") if ahead else ("next", "next")
        fixes.append(
            f"If a return is that of its row's {month} month, set data.return_timing={timing}."
        )
    return fixes

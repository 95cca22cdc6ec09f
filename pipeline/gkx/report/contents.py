"""A study's exhibits, each made when it is first asked for."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property
from typing import Generic, TypeVar

import polars as pl
from matplotlib.figure import Figure

from gkx import published
from gkx.errors import GkxError, suggestion
from gkx.models import PUBLISHED
from gkx.panel import placebo
from gkx.report import notes
from gkx.report.catalogue import ANNUAL_R2, ENTRIES, MONTHLY_R2, OTHER_R2, Entry
from gkx.report.evaluation import Evaluation
from gkx.report.exhibit import Exhibit, Unsupported
from gkx.report.exhibits import needs
from gkx.report.figures.style import styled
from gkx.report.options import Options

T = TypeVar("T")

_SECOND = {
    "monthly": needs.MONTHLY,
    "annual": "It needs a second study with horizon=12, named as report.annual.",
    "placebo": "It needs a second study with data.placebos=5, named as report.placebo.",
}


class Contents:
    """Attributes
    ----------
    headline : the name of the table of R² at the study's own horizon
    entries : what the report should hold, by name
    """

    def __init__(self, evaluation: Evaluation, options: Options) -> None:
        self.evaluation, self.options = evaluation, options
        self.headline = {1: MONTHLY_R2, 12: ANNUAL_R2}.get(evaluation.horizon, OTHER_R2)
        self.entries = {
            name: entry
            for name, entry in ENTRIES.items()
            if (name != OTHER_R2 or name == self.headline) and entry.wanted(evaluation, options)
        }
        self.outcome, self._source = cache(self._made), cache(self._evaluation)
        self._provenance = cache(notes.provenance)

    @cached_property
    def exhibits(self) -> dict[str, Exhibit]:
        outcomes = {name: self.outcome(name) for name in self.entries}
        return {name: made for name, made in outcomes.items() if isinstance(made, Exhibit)}

    @property
    def missing(self) -> dict[str, str]:
        """For each exhibit that is absent or incomplete, the input that it needs."""
        outcomes = {name: self.outcome(name) for name in self.entries}
        reasons = {
            n: " ".join(o.gaps) if isinstance(o, Exhibit) else o for n, o in outcomes.items()
        }
        return {name: reason for name, reason in reasons.items() if reason}

    @property
    def seconds(self) -> dict[str, Evaluation]:
        """The second studies that exhibits were made from, by role."""
        roles = {self.entries[name].study for name in self.exhibits}
        found = {role: self._source(role) for role in sorted(roles)}
        return {role: other for role, other in found.items() if other is not self.evaluation}

    @property
    def tables(self) -> Mapping[str, pl.DataFrame]:
        return _Lazy(self, [n for n, e in self.entries.items() if e.table], lambda e: e.frame)

    @property
    def figures(self) -> Mapping[str, Figure]:
        return _Lazy(self, [n for n, e in self.entries.items() if e.figure], drawn)

    def _made(self, name: str) -> Exhibit | str:
        """The exhibit, or why there is none."""
        entry = self.entries[name]
        try:
            evaluation = self._source(entry.study)
            exhibit = entry.build(evaluation, self.options)
            exhibit = _beside_published(entry, exhibit, evaluation.study.target == "excess")
        except Unsupported as reason:
            return str(reason)
        exhibit = replace(
            exhibit, gaps=[*exhibit.gaps, *self._differences(entry.study, evaluation)]
        )
        note = " ".join([exhibit.note, *exhibit.gaps, self._provenance(evaluation)])
        marks, stamp = evaluation.study.marks, notes.stamp(evaluation)
        return replace(exhibit, name=name, title=entry.title, note=note, marks=marks, stamp=stamp)

    def _differences(self, role: str, second: Evaluation) -> Iterator[str]:
        """How a second study falls short of this one."""
        own = self.evaluation
        if absent := [key for key in own.windows if key in PUBLISHED and key not in second.windows]:
            yield f"The {role} study lacks {', '.join(absent)}: add them to its models."
        if _data(own) != _data(second):
            yield f"The {role} study has other data, years or design: give it the same settings."

    def _evaluation(self, role: str) -> Evaluation:
        own = self.evaluation
        roles = {"": True, "monthly": own.horizon == 1, "annual": own.horizon == 12}
        if roles.get(role, own.study.panel.description["placebos"]):
            return own
        try:
            study = None if role == "monthly" else self.options.second(role)
        except GkxError as error:
            raise Unsupported(str(error)) from error
        if study is None:
            raise Unsupported(_SECOND[role])
        return study.evaluation([key for key in study.models if key in own.windows] or study.models)


def _data(evaluation: Evaluation) -> list[object]:
    """What a study shares with its second studies."""
    facts = evaluation.study.panel.description
    names = set(facts["characteristics"]) - set(placebo.names(facts["placebos"]))
    # Annual returns end up to a year earlier. A different last_test_year shows in the rows.
    split = evaluation.split | {"last_test_year": None}
    return [
        split,
        evaluation.study.design,
        names,
        *(facts[name] for name in ("marks", "rows", "stocks")),
    ]


def drawn(exhibit: Exhibit) -> Figure:
    assert exhibit.draw
    with styled():
        return exhibit.draw(exhibit)


def _beside_published(entry: Entry, exhibit: Exhibit, comparable: bool) -> Exhibit:
    """With the paper's numbers if they are `comparable`, and its columns before any others."""
    if not published.has(entry.name):
        return replace(exhibit, published_below=False)
    paper, keys = published.table(entry.name), exhibit.frame.columns[: exhibit.keys]
    shared = [name for name in paper.columns if name in exhibit.columns]
    further = [name for name in exhibit.columns if name not in shared]
    # A triangle of pairs keeps its order.
    frame = exhibit.frame if "row_model" in keys else exhibit.frame.select(*keys, *shared, *further)
    if not comparable:
        return replace(exhibit, frame=frame, published_below=False)
    paper = paper.cast({key: frame.schema[key] for key in keys})
    beside = frame.select(keys).join(paper, keys, "left", maintain_order="left")
    beside = beside.with_columns(pl.lit(None).alias(name) for name in further).select(frame.columns)
    note = exhibit.note
    if exhibit.published_below:
        note += " Published: Gu, Kelly and Xiu (2020), on their data for 1987 to 2016."
    return replace(exhibit, frame=frame, published=beside, note=note)


class _Lazy(Mapping[str, T], Generic[T]):
    """Something of each of these exhibits that the study supports."""

    def __init__(self, contents: Contents, names: list[str], part: Callable[[Exhibit], T]) -> None:
        self._contents, self._names, self._part = contents, names, cache(part)

    def __getitem__(self, name: str) -> T:
        if name not in self._names:
            raise KeyError(f"There is no {name}.{suggestion(name, self._names)}")
        outcome = self._contents.outcome(name)
        if isinstance(outcome, str):
            raise KeyError(f"The study does not support {name}. {outcome}")
        return self._part(outcome)

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._names if isinstance(self._contents.outcome(name), Exhibit))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __reduce__(self) -> tuple[type, tuple[dict[str, T]]]:
        return dict, (dict(self),)

    def __repr__(self) -> str:
        return f"<{', '.join(self)}>"

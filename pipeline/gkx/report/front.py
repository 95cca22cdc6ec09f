"""What the page and the manuscript say before the exhibits: how complete the study is, and why."""

from collections import defaultdict

from gkx.models import PUBLISHED
from gkx.report.catalogue import Entry
from gkx.report.contents import Contents


def label(entry: Entry) -> str:
    """Such as "Table A.7": the number under which the paper has it, if it does."""
    as_figure = entry.name.startswith("figure")
    return f"Figure {entry.figure}" if as_figure else f"Table {entry.table}"


def status(contents: Contents) -> tuple[bool, str]:
    """Whether nothing is lacking, and a sentence that says so."""
    study, made = contents.evaluation.study, len(contents.exhibits)
    models = len(set(PUBLISHED) & set(contents.evaluation.windows))
    partly = len(set(contents.missing) & set(contents.exhibits))
    whole = models == len(PUBLISHED) and not contents.missing and not study.failures
    return whole, (
        f"{'Complete' if whole else 'Partial'} report: {models} of the paper's {len(PUBLISHED)} "
        f"models, and {made} of {len(contents.entries)} exhibits"
        + f", of which {partly} lack something" * bool(partly)
        + (f". Failed: {', '.join(study.failures)}." if study.failures else ".")
    )


def lacking(contents: Contents) -> list[str]:
    """A sentence for each reason, with the exhibits that it leaves absent or incomplete."""
    labels = defaultdict(list)
    for name, reason in contents.missing.items():
        state = "incomplete" if name in contents.exhibits else "absent"
        labels[state, reason].append(label(contents.entries[name]))
    return [
        f"{', '.join(who)}: {state}. {reason}" for (state, reason), who in sorted(labels.items())
    ]

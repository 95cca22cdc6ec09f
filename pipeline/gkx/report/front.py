"""What the page and the manuscript say before the exhibits: how complete the study is, and why."""

from collections import defaultdict

from gkx.models import PUBLISHED
from gkx.report import doubts
from gkx.report.catalogue import Entry
from gkx.report.contents import Contents


def label(entry: Entry) -> str:
    """Such as "Table A.7": the number under which the paper has it, if it does."""
    as_figure = entry.name.startswith("figure") or not entry.table
    return f"Figure {entry.figure}" if as_figure else f"Table {entry.table}"


def status(contents: Contents) -> tuple[bool, str]:
    """Whether nothing is lacking, and a sentence that says so."""
    study, made = contents.evaluation.study, len(contents.exhibits)
    models = len(set(PUBLISHED) & set(contents.evaluation.windows))
    partly = len(set(contents.missing) & set(contents.exhibits))
    unscored = len(contents.evaluation.unscored)
    whole = models == len(PUBLISHED) and not (contents.missing or study.failures or unscored)
    return whole, (
        f"{'Complete' if whole else 'Partial'} report: {models} of the paper's {len(PUBLISHED)} "
        f"models, and {made} of {len(contents.entries)} exhibits"
        + f", of which {partly} lack something" * bool(partly)
        + (f". Failed: {', '.join(study.failures)}." if study.failures else ".")
        + f" {unscored} test months have no return." * bool(unscored)
    )


def distrust(contents: Contents) -> dict[str, list[str]]:
    """The doubts by topic: the study's own, and those about the fits of its second studies."""
    found = doubts.by_topic(contents.evaluation)
    for role, second in contents.seconds.items():
        for topic, sentences in doubts.of_fitting(second).items():
            found[topic] += [f"In the {role} study: {sentence}" for sentence in sentences]
    return found


def lacking(contents: Contents) -> list[str]:
    """A sentence for each reason, with the exhibits that it leaves absent or incomplete."""
    labels = defaultdict(list)
    for name, reason in contents.missing.items():
        state = "incomplete" if name in contents.exhibits else "absent"
        labels[state, reason].append(label(contents.entries[name]))
    return [
        f"{', '.join(who)}: {state}. {reason}" for (state, reason), who in sorted(labels.items())
    ]

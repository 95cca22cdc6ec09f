"""What every note says: the data, the period, the grids, and the departures from the paper."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from gkx import choices, marks, published
from gkx.models import MODELS
from gkx.report import doubts
from gkx.report.evaluation import Evaluation

# How the fitting of a model departs from the paper, or settles what the paper leaves open.
_FITTING = {
    "the Huber threshold is a quantile of demeaned training returns": ("huber",),
    "grids of components and penalties are ours": ("pls", "pcr", "enet", "glm", "nn"),
    "splines are clamped to the training range": ("glm",),
    "trees split on 255 levels of a rank": ("rf", "gbrt", "tree", "bagging"),
    "networks draw their batches by month": ("nn", "sieve"),
}


def provenance(evaluation: Evaluation) -> str:
    study = evaluation.study
    facts, split = study.panel.description, evaluation.split
    sources = "" if study.simulated else ", ".join(facts.get("sources", ()))
    sentences = [
        *marks.sentences(study.marks),
        f"Data: {sources}{'; ' * bool(sources)}{_characteristics(evaluation)}; training from "
        f"{split['start']}, {split['validation_years']} validation years, test years "
        f"{split['first_test_year']} to {split['last_test_year']}.",
        "The paper trains from 1957-03, validates on 12 years and tests on 1987 to 2016."
        * (split != published.SPLIT),
        f"Returns are compounded over {evaluation.horizon} months, with the risk-free rate for a "
        "stock that has left." * (evaluation.horizon > 1),
        f"Macro predictors are delayed by {facts['macro_lag']} more months."
        * bool(facts["macro_lag"]),
        *facts["remarks"],
        choices.sentence(study.design),
        *_grids(evaluation),
        *_users_models(evaluation),
        _fitting(evaluation),
        *doubts.of_models(evaluation),
        *doubts.of_fits(evaluation),
    ]
    return " ".join(filter(None, sentences))


def stamp(evaluation: Evaluation) -> str:
    """What a figure must say even without its note; nothing for the paper's grids on real data."""
    manifests = evaluation.study.manifests
    experiments = sorted({manifests[key]["experiment"] for key in evaluation.windows} - {"paper"})
    parts = marks.labels(evaluation.study.marks)
    parts += [f"experiment={name}" for name in experiments]
    changed = any(manifests[key]["overridden"] for key in evaluation.windows)
    return ", ".join(
        parts + ["settings changed"] * changed + ["design changed"] * bool(evaluation.study.design)
    )


def breakpoints(evaluation: Evaluation) -> str:
    """Whose percentiles divide the stocks."""
    listed = evaluation.rows.group_by("month").agg("nyse")["nyse"].list.any()
    if not listed.any():
        return "Breakpoints are on all stocks, not the NYSE's: the returns have no exchange code."
    text = "Breakpoints are on NYSE stocks"
    return text + ("." if listed.all() else f", or on all in {(~listed).sum()} months without any.")


def _characteristics(evaluation: Evaluation) -> str:
    panel = evaluation.study.panel
    observed, placebos = set(panel.observed), panel.description["placebos"]
    paper = len(observed & set(published.characteristics()))
    counts = {"other": len(observed) - paper - placebos, "simulated placebo": placebos}
    parts = [f"{count} {name}{'s' * (count > 1)}" for name, count in counts.items() if count]
    return " and ".join([f"{paper} of the paper's 94 characteristics", *parts])


def _grids(evaluation: Evaluation) -> list[str]:
    experiments, changed = defaultdict(list), defaultdict(list)
    for key in evaluation.windows:
        manifest = evaluation.study.manifests[key]
        experiments[manifest["experiment"]].append(manifest["label"])
        changes = [f"{n}={_setting(manifest['settings'][n])}" for n in manifest["overridden"]]
        changes += [f"seed={manifest['seed']}"] * bool(manifest["seed"])
        if changes:
            changed[", ".join(changes)].append(manifest["label"])
    grids = "; ".join(
        f"experiment={name}"
        + " (smaller than the paper's)" * (name in ("quick", "demo"))
        + " (the user's own)" * (name not in ("paper", "quick", "demo"))
        + f" for {', '.join(labels)}" * (len(experiments) > 1)
        for name, labels in experiments.items()
    )
    return [
        f"Grids: {grids}.",
        *(
            f"{', '.join(who)} {'have' if who[1:] else 'has'} {what}."
            for what, who in changed.items()
        ),
    ]


def _users_models(evaluation: Evaluation) -> Iterator[str]:
    for key in (key for key in evaluation.windows if key not in MODELS):
        label, settings = evaluation.labels[key], evaluation.study.manifests[key]["settings"]
        if key in evaluation.own:
            limits = {
                name: settings[name] for name in ("rows", "characteristics") if settings[name]
            }
            limits |= {name: False for name in ("interactions", "dummies") if not settings[name]}
            given = (settings["parameters"] | settings["grid"] | limits).items()
            listed = "".join(f", {name}={_setting(value)}" for name, value in given)
            yield f"{label} is {settings['estimator'].rpartition('.')[2]}{listed}."
        else:
            filled = evaluation.windows[key]["filled_rows"].sum()
            yield (
                f"{label} was made elsewhere ({Path(settings['forecasts']).name}), and not checked "
                "for look-ahead."
            ) + f" {filled:,} rows without a forecast have the training mean." * bool(filled)


def _setting(value: object) -> str:
    return f"[{', '.join(map(str, value))}]" if isinstance(value, list) else str(value)


def _fitting(evaluation: Evaluation) -> str:
    manifests = evaluation.study.manifests
    used = {key.rstrip("0123456789") for key in evaluation.windows if key in MODELS}
    used |= {manifests[key]["settings"].get("loss") for key in evaluation.windows}
    found = [choice for choice, models in _FITTING.items() if used & set(models)]
    return f"Departures in fitting: {'; '.join(found)}." if found else ""

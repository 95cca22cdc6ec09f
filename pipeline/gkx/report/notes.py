"""What a reader must know to judge a table: the data, the period, the grids and any doubts."""

from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from gkx import published
from gkx.analysis.scores import SIZE_GROUP
from gkx.study import Study


def provenance(study: Study, keys: Sequence[str]) -> str:
    facts, split = study.panel.description, study.manifests[keys[0]]["split"]
    sentences = [
        "SIMULATED DATA: these numbers say nothing about real markets." if study.simulated else "",
        f"{_characteristics(study)}; training from "
        f"{split['start']}, {split['validation_years']} validation years, test years "
        f"{split['first_test_year']} to {split['last_test_year']}.",
        f"Macro predictors are delayed by {facts['macro_lag']} more months."
        * bool(facts["macro_lag"]),
        *_grids(study, keys),
        *_doubts(study, keys),
    ]
    return " ".join(filter(None, sentences))


def scored_rows(forecasts: pl.DataFrame) -> str:
    months = forecasts.drop_nulls("realized")["month"].sort()
    if months.is_empty():
        return "No test row has a return, so nothing is scored."
    text = (
        f"Against a forecast of zero, on {len(months):,} stock-months from {months[0]:%Y-%m} to "
        f"{months[-1]:%Y-%m}. "
    )
    sizes = forecasts.group_by("month").agg(pl.col("market_cap").count())["market_cap"]
    if not sizes.sum():
        return text + "Top and bottom are blank: there is no market cap (mvel1)."
    text += "Top and bottom are each month's 1,000 largest and smallest stocks"
    thin = (sizes <= SIZE_GROUP).sum()
    return text + (f"; {thin} of {len(sizes)} months have no more than that." if thin else ".")


def importance_sample(study: Study, keys: Sequence[str]) -> str:
    sampled = defaultdict(list)
    for key in keys:
        fewer = study.windows(key).filter(pl.col("importance_rows") < pl.col("training_rows"))
        if len(fewer):
            sampled[fewer["importance_rows"][0]].append(study.manifests[key]["label"])
    return (
        " ".join(
            f"{', '.join(labels)}: on a seeded sample of at most {rows:,} training rows."
            for rows, labels in sampled.items()
        )
        or "All training rows are used."
    )


def _characteristics(study: Study) -> str:
    observed = set(study.panel.observed)
    others = len(observed - set(published.characteristics()))
    text = f"{len(observed) - others} of the paper's 94 characteristics"
    return text + (f" and {others} other{'s' * (others > 1)}" if others else "")


def _grids(study: Study, keys: Sequence[str]) -> list[str]:
    experiments, sentences = defaultdict(list), []
    for key in keys:
        manifest = study.manifests[key]
        experiments[manifest["experiment"]].append(manifest["label"])
        changes = [
            f"{name}={_setting(manifest['settings'][name])}" for name in manifest["overridden"]
        ]
        changes += [f"seed={manifest['seed']}"] * bool(manifest["seed"])
        if changes:
            sentences.append(f"{manifest['label']} has {', '.join(changes)}.")
    grids = "; ".join(
        f"experiment={name}" + (f" for {', '.join(labels)}" if len(experiments) > 1 else "")
        for name, labels in experiments.items()
    )
    return [f"Grids: {grids}.", *sentences]


def _setting(value: object) -> str:
    return f"[{','.join(map(str, value))}]" if isinstance(value, list) else str(value)


def _doubts(study: Study, keys: Sequence[str]) -> list[str]:
    sentences = []
    for key in keys:
        windows, label = study.windows(key), study.manifests[key]["label"]
        checks = {
            "converged": (~pl.col("converged"), "did not converge"),
            "collapsed_seeds": (pl.col("collapsed_seeds") > 0, "has seeds with a flat forecast"),
        }
        for column, (condition, problem) in checks.items():
            if column in windows.columns and (count := len(windows.filter(condition))):
                sentences.append(f"{label} {problem} in {count} of {len(windows)} windows.")
    for key, failure in study.failures.items():
        shown = "its earlier results are shown" if key in keys else "it is left out"
        sentences.append(f"The latest fit of {failure['label']} failed; {shown}.")
    if study.outdated:
        sentences.append(f"Left out, fitted on other data or years: {', '.join(study.outdated)}.")
    return sentences

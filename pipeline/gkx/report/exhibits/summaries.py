"""R² and Sharpe ratios in one row for each of a few models: meta-strategies and Table A.11."""

from collections import Counter

import numpy as np

from gkx.compose import compose
from gkx.models import LEARNED, MODELS
from gkx.report.evaluation import Evaluation
from gkx.report.exhibit import Exhibit, Unsupported, frame_of
from gkx.report.exhibits import needs
from gkx.report.options import Options

WORDS = {
    "model": "Model",
    "r2": "R²",
    "r2_top1000": "R², top",
    "r2_bottom1000": "R², bottom",
    "r2_vs_mean": "R² against the mean",
    "r2_stock": "R², stocks",
    "r2_sp500": "R², largest 500",
    "sharpe_vw": "Sharpe, VW",
    "sharpe_ew": "Sharpe, EW",
}


def meta(evaluation: Evaluation, options: Options) -> Exhibit:
    needs.returns(evaluation)
    if not evaluation.learned:
        raise Unsupported("It needs two of the learned models, PLS to NN5: add them to models.")
    columns = [name for name in evaluation.metrics if name.startswith(("r2", "sharpe"))]
    shown = [0, 1, *map(evaluation.position, [*evaluation.learned, "mean"])]
    values = np.transpose([evaluation.metrics[name] for name in columns])[shown]
    frame = frame_of({"model": [evaluation.series[n] for n in shown]}, columns, values)
    chosen = Counter(evaluation.labels[key] for key in evaluation.selected).most_common()
    note = (
        f"The average forecast of the {len(evaluation.learned)} learned models below, "
        "and each year the one with the best validation R², which was "
        f"{', '.join(f'{label} in {count}' for label, count in chosen)} of the windows. R² is in "
        "percent; top and bottom are the 1,000 largest and smallest stocks."
    ) + " Sharpe ratios are those of H-L, annualised." * (evaluation.horizon == 1)
    absent = ", ".join(key for key in LEARNED if key not in evaluation.learned)
    gaps = [f"The paper draws on 11 models: add {absent} to models."] * bool(absent)
    return Exhibit(frame, note, gaps, words=WORDS)


def benchmarks(evaluation: Evaluation, options: Options) -> Exhibit:
    needs.monthly_returns(evaluation)
    needs.return_forecasts(evaluation)
    wanted = ("ols3", "ols7", "ols15", "rf", "nn3")
    keys = [key for key in wanted if key in evaluation.labels]
    absent = [key for key in wanted if key not in keys]
    supply = f"{', '.join(absent)} in models"
    if few := {"ols7", "ols15"} & set(absent):
        needed = {name for key in few for name in compose().model[key].characteristics}
        if lacking := sorted(needed - set(evaluation.study.panel.observed)):
            supply += f", and for those {', '.join(lacking)} in data.characteristics"
    if not keys:
        raise Unsupported(f"It needs {supply}.")
    metrics = evaluation.metrics
    columns = (
        metrics["r2"],
        evaluation.portfolios.r2()[0],
        metrics["sharpe_ew"],
        metrics["sharpe_vw"],
    )
    values = np.transpose(columns)[[evaluation.position(key) for key in keys]]
    names = "r2_stock", "r2_sp500", "sharpe_ew", "sharpe_vw"
    frame = frame_of({"model": [MODELS[key].name for key in keys]}, names, values)
    settings = {MODELS[key].name: evaluation.study.manifests[key]["settings"] for key in keys}
    note = (
        "R² in percent, of stocks and of the 500 largest, which stand in for the S&P 500; and "
        "annualised Sharpe ratios of H-L."
    ) + "".join(
        f" {name}: {', '.join(own['characteristics'])}, with loss={own['loss']}."
        for name, own in settings.items()
        if "characteristics" in own
    )
    gaps = [f"The other rows need {supply}."] * bool(absent) + needs.value_weights(evaluation)
    return Exhibit(frame, note, gaps, words=WORDS)

"""Forecasts of pre-specified portfolios: Tables 5, 6, A.7 and A.8."""

import numpy as np

from gkx.analysis import performance
from gkx.analysis.prespecified import FACTORS, INDEX, PORTFOLIOS, SORTS
from gkx.report import notes
from gkx.report.evaluation import Evaluation
from gkx.report.exhibit import Exhibit, frame_of
from gkx.report.exhibits import needs
from gkx.report.options import Options

WORDS = {
    INDEX: "Largest 500",
    "portfolio": "",
    "factor": "The market and factors",
    **{group: f"Size and {group}" for group in SORTS},
}


def r2(evaluation: Evaluation, options: Options) -> Exhibit:
    needs.returns(evaluation)
    needs.return_forecasts(evaluation)
    needs.caps(evaluation)
    note = "Against a forecast of zero. A portfolio's forecast is the weighted sum of its stocks'."
    return _exhibit(evaluation, evaluation.portfolios.r2(), note)


def timing(evaluation: Evaluation, options: Options) -> Exhibit:
    needs.monthly_returns(evaluation)
    needs.return_forecasts(evaluation)
    needs.caps(evaluation)
    returns, forecasts = evaluation.portfolios.returns, evaluation.portfolios.forecasts
    gains = [
        performance.timing_gain(returns[:, n], forecasts[:, n], long_only=name not in FACTORS)
        for n, (_, name) in enumerate(PORTFOLIOS)
    ]
    note = (
        "The annualised Sharpe ratio of Campbell and Thompson's timing strategy less that of "
        "buying and holding. It holds the forecast over 3 times the variance of the 60 months "
        "before (at least 24), within 0 and 1.5 for a long-only portfolio and freely for a factor. "
        "Blank where it never invests."
    )
    return _exhibit(evaluation, np.array(gains), note)


def implied(evaluation: Evaluation, options: Options) -> Exhibit:
    needs.monthly_returns(evaluation)
    needs.return_forecasts(evaluation)
    needs.caps(evaluation)
    portfolios = evaluation.portfolios
    gains = performance.implied_gain(portfolios.tested[:, :, None], portfolios.r2() / 100)
    note = (
        "√((SR² + R²)/(1 − R²)) − |SR| on monthly figures, annualised, where SR is the portfolio's "
        "Sharpe ratio in the test years; blank where R² is negative. The paper subtracts SR "
        "itself, which would credit any forecast with the gain from shorting a portfolio that lost "
        "money."
    )
    return _exhibit(evaluation, gains, note)


def _exhibit(evaluation: Evaluation, values: np.ndarray, note: str) -> Exhibit:
    keys = dict(zip(("group", "portfolio"), zip(*PORTFOLIOS, strict=True), strict=True))
    frame = frame_of(keys, [*evaluation.labels.values()], values[:, evaluation.models])
    note += (
        " The 500 largest stocks stand in for the S&P 500. Portfolios are value-weighted and "
        "formed monthly, by the median of size and the 30th and 70th percentiles of bm, agr, "
        f"operprof or mom12m; SMB comes from the sort on bm. {notes.breakpoints(evaluation)}"
    )
    panel = evaluation.study.panel
    if panel.description.get("agr_negated"):
        note += " Most values of agr are negative, so it is read as asset growth negated."
    absent = {
        g: s.characteristic for g, s in SORTS.items() if s.characteristic not in panel.observed
    }
    gaps = [
        f"The sorts on {', '.join(absent)}, and their factors, need "
        f"{', '.join(absent.values())} in data.characteristics."
    ] * bool(absent)
    if "agr" in panel.observed and "agr" not in evaluation.sortable:
        gaps.append("The sort on investment needs the sign of agr: `gkx run` records it.")
    return Exhibit(frame, note, gaps, keys=2, words=WORDS, section=True)

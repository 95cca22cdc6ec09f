"""Inputs that several exhibits need. Each check raises `Unsupported`, with the way to supply it."""

from gkx.report.evaluation import Evaluation
from gkx.report.exhibit import Unsupported

CAPS = "market caps: a column mvel1 in data.characteristics, or data.columns.market_cap."
MONTHLY = "It needs monthly forecasts: a study with horizon=1."


def returns(evaluation: Evaluation) -> None:
    if not evaluation.rows["realized"].count():
        raise Unsupported("It needs returns in the test years: a longer data.returns.")


def return_forecasts(evaluation: Evaluation) -> None:
    if evaluation.study.target != "excess":
        raise Unsupported("It needs forecasts of returns: a study with design.target=excess.")


def caps(evaluation: Evaluation) -> None:
    if not evaluation.has_caps:
        raise Unsupported(f"It needs {CAPS}")


def macro(evaluation: Evaluation) -> tuple[str, ...]:
    if not evaluation.study.panel.macro:
        raise Unsupported("It needs macro predictors: data.macro.")
    return evaluation.study.panel.macro


def monthly_returns(evaluation: Evaluation) -> None:
    if evaluation.horizon != 1:
        raise Unsupported(MONTHLY)
    returns(evaluation)


def value_weights(evaluation: Evaluation) -> list[str]:
    """The gap in an exhibit that has value-weighted figures among others."""
    return [] if evaluation.has_caps else [f"Value weights need {CAPS}"]

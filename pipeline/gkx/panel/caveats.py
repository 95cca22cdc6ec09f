"""What every output has to say about the data that it was made from."""

from gkx.inputs.sources import Inputs
from gkx.panel import universe
from gkx.panel.trail import Trail


def marks(inputs: Inputs, trail: Trail) -> list[str]:
    """The keys of those `gkx.marks.MARKS` that hold."""
    holds = {
        "simulated": any(table.simulated for table in inputs.tables),
        "returns_from_mom1m": inputs.settings.returns_from_mom1m,
        "failed_checks": any(check["result"] == "skipped" for check in trail.checks),
    }
    return [mark for mark, held in holds.items() if held]


def remarks(inputs: Inputs, trail: Trail) -> list[str]:
    """Sentences for the notes under tables and figures."""
    macro, settings = inputs.macro, inputs.settings
    sentences = [
        *(inputs.priced.remarks if inputs.priced else ()),
        *universe.remarks(settings.universe),
        "There are no macro predictors." * (not macro or not macro.predictors),
        "There is no risk-free rate, so returns are total and not excess returns."
        * (not settings.excess and not (macro and macro.has_rate)),
        "There are no industry dummies." * (not settings.dummies),
    ]
    failed = dict.fromkeys(c["check"] for c in trail.checks if c["result"] == "skipped")
    sentences += [f"The data failed the {check} check, which was skipped." for check in failed]
    return [sentence for sentence in sentences if sentence]

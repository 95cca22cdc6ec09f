"""Facts about a study that stand on every output: in headings, CSV columns and metadata."""

from collections.abc import Sequence

MARKS = {
    "simulated": ("SIMULATED DATA", "these numbers say nothing about real markets."),
    "returns_from_mom1m": (
        "RETURNS FROM MOM1M",
        "they are winsorised and lack each stock's last month, which flatters the results.",
    ),
    "failed_checks": ("FAILED DATA CHECKS", "data.skip_checks let the study run regardless."),
    **{
        f"{kind}_target": (
            f"{kind.upper()} TARGET",
            f"forecasts, R² and tests are of {what}, not of returns; a forecast in percent is 100 "
            "times that. Sorted portfolios earn the returns themselves.",
        )
        for kind, what in (
            ("demeaned", "returns less their month's mean"),
            ("ranked", "the returns' ranks within their month"),
        )
    },
}


def of_target(target: str) -> tuple[str, ...]:
    return () if target == "excess" else (f"{target}_target",)


def labels(marks: Sequence[str]) -> list[str]:
    return [MARKS[mark][0] for mark in marks]


def suffix(marks: Sequence[str]) -> str:
    """For the end of a heading."""
    return f" ({', '.join(labels(marks))})" * bool(marks)


def sentences(marks: Sequence[str]) -> list[str]:
    return [": ".join(MARKS[mark]) for mark in marks]

"""How large an input may be. Each limit is far above the largest public data set."""

from gkx.errors import GkxError

LIMITS = {"columns": 5000, "rows": 200_000_000, "bytes unpacked": 100_000_000_000}


def require_within(name: object, what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise GkxError(
            f"{name} has more than {LIMITS[what]:,} {what}, which is the most that gkx reads. "
            "Export fewer columns, stocks or years."
        )

"""What happened to the rows while a panel was built, and what the checks found."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from gkx.errors import GkxError

Result = Literal["passed", "undecided", "doubtful", "skipped", "failed"]


@dataclass
class Trail:
    """A failed check raises, unless it is among the `skipped` or an audit is `collecting` them."""

    skipped: Collection[str]
    collecting: bool
    steps: list[dict[str, Any]] = field(default_factory=list)
    checks: list[dict[str, str]] = field(default_factory=list)

    def count(self, file: str, step: str, rows: int, *, always: bool = False) -> None:
        """Negative `rows` are lost."""
        if rows or always:
            self.steps.append({"file": Path(file).name, "step": step, "rows": int(rows)})

    def note(self, check: str, result: Result, evidence: str) -> None:
        self.checks.append({"check": check, "result": result, "evidence": evidence})

    def fail(self, check: str, evidence: str, fix: str, *, can_skip: bool = True) -> None:
        if check in self.skipped:
            return self.note(check, "skipped", evidence)
        way_out = f" If it is meant, add {check} to data.skip_checks; results then say so."
        message = f"{evidence} {fix}{way_out * can_skip}"
        if not self.collecting:
            raise GkxError(message)
        self.note(check, "failed", message)

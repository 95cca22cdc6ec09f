"""The report stage: write the report, unless its files already hold just that."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from gkx import fingerprints, storage
from gkx.errors import GkxError
from gkx.report.options import FILE, SECOND, Options
from gkx.study import Study

OUTPUTS = ("tables/*.*", "figures/*.*", "metrics.*", "paper.tex", "report.html", FILE)


def code_fingerprint() -> str:
    template = fingerprints.of_file(fingerprints.PACKAGE / "report" / "formats" / "page.html")
    return fingerprints.of_values(fingerprints.of_code("gkx.report.write"), template)


def ensure_report(study: Study, keys: Sequence[str], options: Options) -> str:
    """Return the headline table as text."""
    out, stamp = study.out, study.out / "checkpoints" / "report.json"
    if not keys:
        raise GkxError(f"No model has finished in {out}. See its failures folder.")
    inputs = [keys, _state(study), options.content(), code_fingerprint()]
    for role in SECOND:
        with suppress(GkxError):  # the report says that it is gone
            if second := options.second(role):
                inputs.append(_state(second))

    def state() -> str:
        files = (path for pattern in OUTPUTS for path in out.glob(pattern) if path.is_file())
        return fingerprints.of_values(
            inputs, {str(p.relative_to(out)): fingerprints.of_file(p) for p in files}
        )

    if stamp.is_file() and (written := storage.read_json(stamp))["state"] == state():
        return written["summary"]
    from gkx.report.write import write_report  # Matplotlib and statsmodels load slowly

    summary = write_report(study.evaluation(keys), options)
    storage.write_json(stamp, {"state": state(), "summary": summary})
    return summary


def _state(study: Study) -> list[Any]:
    return [
        study.panel.description,
        study.manifests,
        study.failures,
        study.outdated,
        study.unfinished,
    ]

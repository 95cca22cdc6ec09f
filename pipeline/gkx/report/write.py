"""The report's files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gkx import storage
from gkx.report import front
from gkx.report.catalogue import ENTRIES
from gkx.report.contents import Contents, drawn
from gkx.report.evaluation import Evaluation
from gkx.report.exhibit import frame_of
from gkx.report.figures.style import encoded
from gkx.report.formats import latex, manuscript, page, text
from gkx.report.options import Options

KINDS = ("csv", "tex", "md", "png", "pdf")


def write_report(evaluation: Evaluation, options: Options) -> str:
    """Write every exhibit that the study supports. Return the headline table as text."""
    contents, out = Contents(evaluation, options), evaluation.study.out
    # All is made before anything is written, so that a fault leaves the last report whole.
    files = dict(_files(contents))
    for path, content in files.items():
        storage.write_bytes(out / path, content.encode() if isinstance(content, str) else content)
    # An exhibit that is no longer supported must not linger from an earlier report.
    for path in (
        Path(f, f"{n}.{k}") for f in ("tables", "figures") for n in ENTRIES for k in KINDS
    ):
        if path not in files:
            (out / path).unlink(missing_ok=True)
    _write_metrics(evaluation)
    options.save()
    return f"{text.terminal(contents.exhibits[contents.headline])}\n\n{front.status(contents)[1]}"


def _files(contents: Contents) -> Iterator[tuple[Path, str | bytes]]:
    pictures = {}
    for name, exhibit in contents.exhibits.items():
        entry = contents.entries[name]
        data = text.csv(exhibit.frame, marks=exhibit.marks)
        yield Path("tables" if entry.table else "figures", f"{name}.csv"), data
        if entry.table:
            yield Path("tables", f"{name}.tex"), latex.table(exhibit)
            yield Path("tables", f"{name}.md"), text.markdown(exhibit)
        if entry.figure:
            files = dict(encoded(drawn(exhibit)))
            pictures[name] = files["png"]
            yield from ((Path("figures", f"{name}.{kind}"), file) for kind, file in files.items())
            yield Path("figures", f"{name}.tex"), latex.figure(exhibit)
    yield Path("paper.tex"), manuscript.document(contents)
    yield Path("report.html"), page.html(contents, pictures)


def _write_metrics(evaluation: Evaluation) -> None:
    study = evaluation.study
    names = list(map(study.metric_name, evaluation.metrics))
    values = np.transpose(list(evaluation.metrics.values()))[evaluation.models]
    frame = frame_of({"model": [*evaluation.labels.values()]}, names, values)
    by_key = dict(zip(evaluation.labels, frame.drop("model").to_dicts(), strict=True))
    facts = {"simulated": False} | dict.fromkeys(study.marks, True)
    storage.write_json(study.out / "metrics.json", {**facts, **by_key})
    storage.write_text(study.out / "metrics.csv", text.csv(frame, marks=study.marks))

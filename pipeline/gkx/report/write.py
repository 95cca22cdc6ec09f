"""The report's files."""

from collections.abc import Sequence

import matplotlib
import polars as pl

from gkx import storage
from gkx.analysis.scores import metric_name
from gkx.errors import GkxError
from gkx.report import figures, render, tables
from gkx.study import Study


def write_report(study: Study, keys: Sequence[str]) -> str:
    """Write tables/, figures/ and the metrics for these models. Return Table 1 as text."""
    if not keys:
        raise GkxError(f"No model has finished in {study.out}. See its failures folder.")
    out, described = study.out, tables.all_tables(study, keys)
    drawn = figures.all_figures(study, keys, described)
    for table in described:
        stem = out / "tables" / table.name
        text = render.csv_text(table.frame, simulated=study.simulated)
        storage.write_text(stem.with_suffix(".csv"), text)
        storage.write_text(stem.with_suffix(".tex"), render.latex(table))
        storage.write_text(stem.with_suffix(".md"), render.markdown(table))
    with matplotlib.rc_context(figures.STYLE):
        for name, figure in drawn.items():
            for kind, metadata in (("png", None), ("pdf", {"CreationDate": None})):
                with storage.atomic(out / "figures" / f"{name}.{kind}") as partial:
                    figure.savefig(partial, format=kind, dpi=200, metadata=metadata)
                figure.set_layout_engine("none")  # the first save has placed everything

    # An exhibit that these models do not support must not linger from an earlier report.
    for name in set(tables.NAMES) - {table.name for table in described}:
        for kind in ("csv", "tex", "md"):
            (out / "tables" / f"{name}.{kind}").unlink(missing_ok=True)
    for name in set(figures.NAMES) - set(drawn):
        for kind in ("png", "pdf"):
            (out / "figures" / f"{name}.{kind}").unlink(missing_ok=True)

    r2 = described[0].frame
    labels = {"mean": tables.MEAN} | {key: study.manifests[key]["label"] for key in keys}
    names = [metric_name(sample) for sample in r2["sample"]]
    metrics = {key: dict(zip(names, r2[label], strict=True)) for key, label in labels.items()}
    storage.write_json(out / "metrics.json", {"simulated": study.simulated, **metrics})
    bars = pl.DataFrame([{"model": labels[key], **values} for key, values in metrics.items()])
    storage.write_text(out / "metrics.csv", render.csv_text(bars, simulated=study.simulated))
    return render.terminal(described[0])

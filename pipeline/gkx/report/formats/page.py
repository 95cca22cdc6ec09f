"""report.html: one page that loads nothing and runs nothing."""

from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from gkx import marks, published
from gkx.report import front, notes
from gkx.report.catalogue import PARTS
from gkx.report.contents import Contents
from gkx.report.formats.layout import arrange


def html(contents: Contents, pictures: Mapping[str, bytes]) -> str:
    """`pictures` holds each figure's PNG."""
    evaluation = contents.evaluation
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        name=evaluation.study.out.resolve().name,
        contents=contents,
        stamp=marks.suffix(evaluation.study.marks),
        warnings=marks.sentences(evaluation.study.marks),
        status=front.status(contents),
        provenance=notes.provenance(evaluation),
        lacking=front.lacking(contents),
        doubts=front.distrust(contents),
        parts={
            part: [e for e in entries if e.name in contents.entries]
            for part, entries in PARTS.items()
            if any(entry.name in contents.entries for entry in entries)
        },
        pictures={name: b64encode(picture).decode() for name, picture in pictures.items()},
        misprints=published.MISPRINTS,
        label=front.label,
        arrange=arrange,
    )

"""paper.tex: every exhibit under the paper's own number, in a document that pdflatex compiles."""

from collections.abc import Iterator, Sequence

from gkx import marks
from gkx.report import front, notes
from gkx.report.catalogue import PARTS
from gkx.report.contents import Contents
from gkx.report.formats.latex import escaped

PREAMBLE = r"""% Compile in this folder with: pdflatex paper.tex
\documentclass[11pt]{article}
\usepackage[margin=1in]{geometry}
\usepackage{booktabs,graphicx}
\makeatletter\setlength{\@fptop}{0pt}\makeatother
\begin{document}
\sloppy"""


def document(contents: Contents) -> str:
    stamp = marks.suffix(contents.evaluation.study.marks)
    lines = [
        PREAMBLE,
        rf"\section*{{Empirical asset pricing via machine learning{stamp}}}",
        rf"\textbf{{{escaped(front.status(contents)[1])}}}\par\smallskip\noindent",
        escaped(notes.provenance(contents.evaluation)),
        r"{\small",
        *_listed("What is missing", front.lacking(contents)),
    ]
    for topic, sentences in front.distrust(contents).items():
        lines += _listed(topic, sentences)
    lines.append("}")
    for part, entries in PARTS.items():
        lines.append(f"% {part}")
        for entry in (entry for entry in entries if entry.name in contents.exhibits):
            for kind, number in (("table", entry.table), ("figure", entry.figure)):
                if number:
                    numbered = rf"\clearpage\renewcommand{{\the{kind}}}{{{number}}}"
                    lines.append(rf"{numbered}\input{{{kind}s/{entry.name}}}")
    return "\n".join([*lines, r"\end{document}", ""])


def _listed(title: str, sentences: Sequence[str]) -> Iterator[str]:
    if sentences:
        yield rf"\subsection*{{{title}}}\begin{{itemize}}\setlength{{\itemsep}}{{0pt}}"
        yield from (rf"\item[--] {escaped(sentence)}" for sentence in sentences)
        yield r"\end{itemize}"

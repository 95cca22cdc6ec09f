"""Time gkx and its peers one after the other, and print a Markdown table for each panel."""

import argparse
from pathlib import Path

from benchmarks import markets, process, report, scaling, sources, whole_study
from benchmarks.measure import Data, Result

FURTHER = ("selection", "tree_sizes", "sieve")
CASES = ("panel", "linear", "glm", "trees", "networks", "importance", *FURTHER)
ALONE = {
    "scaling": scaling.report,
    "study": whole_study.report,
    "report": report.report,
    "sources": sources.report,
}


def compare(case: str, data: Data) -> None:
    results: list[tuple[Result, int]] = []
    for side in range(process.alone(process.count_sides, case)):
        results += process.alone(process.run_side, case, side, data)
    ours = {result.work: result.seconds for result, _ in results if result.side == "gkx"}
    for result, peak in sorted(results, key=lambda entry: list(ours).index(entry[0].work)):
        ratio = "" if result.side == "gkx" else f"{result.seconds / ours[result.work]:.1f}"
        cells = [result.work, f"{result.rows:,}", result.side, f"{result.seconds:.3g}", ratio]
        cells += [f"{peak / 1e9:.1f}", f"{result.score:.4f}", result.remark]
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--cases", nargs="+", choices=[*CASES, *ALONE], default=CASES, help="default: with peers")
    add("--folder", type=Path, default=Path("results/benchmarks"), help="needs 15 GB of disk")
    add("--memory", type=float, default=16, help="GB that a peer may fill; this picks its window")
    add("--stocks", type=int, default=markets.PAPER_STOCKS, help="in the first month; 0 skips")
    add("--real", nargs="+", metavar="OVERRIDE", help="a real panel's files and split, as for gkx")
    options = parser.parse_args()

    panels, memory = [], options.memory * 1e9
    if options.stocks:
        panels.append(process.alone(markets.simulated, options.folder, options.stocks, memory))
    if options.real:
        panels.append(Data("real", (*options.real, f"out={options.folder / 'real'}"), memory))
    for data in panels:
        process.alone(process.build_panel, data)
        print(f"\n## The {data.name} panel\n")
        if compared := [case for case in options.cases if case in CASES]:
            print("| Work | Rows | Side | Seconds | ÷ gkx | Peak GB so far | Score | |")
            print("|---|---:|---|---:|---:|---:|---:|---|")
        for case in compared:
            compare(case, data)
        for case in (case for case in options.cases if case in ALONE):
            ALONE[case](data)


if __name__ == "__main__":
    main()

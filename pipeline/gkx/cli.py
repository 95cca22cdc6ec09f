"""The command line: a verb followed by Hydra overrides."""

import re
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from gkx import messages
from gkx.errors import GkxError, is_full_disk, suggestion

VERBS = {
    "demo": "every model on a simulated market; no files needed",
    "run": "panel, fit, report and track in turn, skipping finished work",
    "audit": "what the input files hold and what the study will cost, before any fitting",
    "panel": "read, align and rank the input files",
    "fit": "fit the models, window by window",
    "report": "write tables, figures, report.html and paper.tex from the saved results",
    "track": "log the saved results to MLflow",
    "predict": "forecast rows that have no return yet, with the saved fits",
    "compare": "several studies side by side: gkx compare FOLDER FOLDER",
    "init": "write conf/, params.yaml and dvc.yaml into a project of your own",
    "montecarlo": "the paper's simulation study, Tables A.1 to A.4; no files needed",
    "ui": "open the MLflow UI on 127.0.0.1",
}
SWEEP = ("-m", "--multirun")

HELP = """\
usage: gkx COMMAND [--multirun] [SETTING=VALUE ...]

Gu, Kelly and Xiu's "Empirical Asset Pricing via Machine Learning", from files to tables.

commands:
{commands}

main settings:
  data=gkx|osap|jkp|table|prices|simulated   the source (gkx); see docs/data.md
  data.characteristics=FILE   its main file: the authors' datashare.zip, your panel or your prices
  data.returns=FILE           CRSP monthly returns
  data.macro=FILE             the Welch-Goyal predictors
  'data.factors=[FILE,FILE]'  Ken French's five factors and momentum, for alphas
  data.timing=lagged|current  whether a row dated t was known at the end of t-1 or of t
  data.signals=FILE           further characteristics, with data.signals_timing
  data.universe.min_price=5   also min_size_percentile, exchanges, share_codes and countries
  experiment=paper|quick|demo the grids (paper)
  'models=[ols3,rf]'          from mean, ols, ols3, pls, pcr, enet, glm, rf, gbrt, nn1 to nn5 (all)
                              and, on request, ols7, ols15, lasso, lasso_huber, ridge,
                              ridge_huber, best_subset, forward, backward, stepwise, l2boost,
                              tree, bagging and sieve; or your own, from conf/model/KEY.yaml
  model.KEY.SETTING=VALUE     such as model.rf.trees=100 or 'model.gbrt.depth=[1,2,3]'
  split.first_test_year=1987  also split.start, split.last_test_year, split.validation_years
  design.target=ranked        also training_years, refit_years, refit_on_validation, weights,
                              characteristics, interactions and macro_scaling
  executor=local|dask         with executor.workers, or executor.address=tcp://...|slurm
  horizon=12, data.placebos=5 a second study, to name as report.annual or report.placebo
  device=auto|cpu|cuda        where networks and trees are fitted (auto)
  seed=0
  out=FOLDER                  the study's folder (results/SOURCE-EXPERIMENT)

--multirun (-m) makes a study for each value, as in design.weights=equal,value.
predict takes the study's out=, new data files, predict.start=MONTH and predict.to=FILE.
montecarlo takes repetitions=100, models=, model.KEY.SETTING=, seed= and out=.

example:
  gkx run data.characteristics=datashare.zip data.returns=crsp.csv data.macro=Data2024.xlsx \\
      experiment=quick out=results/first

docs/settings.md in the repository lists every setting.\
"""


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if not arguments or {"-h", "--help"} & set(arguments):
        print(HELP.format(commands="\n".join(f"  {v:<12}{job}" for v, job in VERBS.items())))
        return 0
    return guarded(lambda: _dispatch([a for a in arguments if a not in SWEEP], arguments))


def guarded(action: Callable[[], object]) -> int:
    """Run a command. Turn a fault that the user can mend into a message and an exit status."""
    # A batch system ends a job with SIGTERM. Workers and jobs must then be stopped as on Ctrl-C.
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with messages.shown():
            action()
    except (GkxError, OSError) as error:
        advice = "\nThere is no room to write. Free some; the same command then resumes."
        print(f"gkx: {error}{advice * is_full_disk(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\ngkx: interrupted. The same command resumes from here.", file=sys.stderr)
        return 130
    finally:
        signal.signal(signal.SIGTERM, usual)
    return 0


def _dispatch(words: Sequence[str], arguments: Sequence[str]) -> None:
    (verb, *overrides), sweeping = words or ["run"], len(words) < len(arguments)
    if verb not in VERBS:
        raise GkxError(
            f"There is no command {verb}.{suggestion(verb, VERBS)} "
            f"The commands are {', '.join(VERBS)}."
        )
    if sweeping and verb in ("montecarlo", "compare", "init", "ui"):
        raise GkxError(f"{verb} takes no --multirun.")
    # Imported late, so that help and a mistyped command answer at once.
    if verb == "init":
        from gkx import project

        project.init(overrides)
        return
    if verb == "compare":
        from gkx import comparison

        folders = [
            word for word in overrides if not re.match(r"[\w.]+=", word) or Path(word).is_dir()
        ]
        given = [word for word in overrides if word not in folders]
        comparison.run(comparison.compose(given, {"studies": folders} if folders else None))
        return
    if verb == "montecarlo":
        from gkx.monte_carlo import settings, stage

        stage.run(settings.compose(overrides))
        return
    from gkx import stages, sweep
    from gkx.compose import compose

    if verb == "demo":
        verb, overrides = "run", ["experiment=demo", *overrides]
    if sweeping:
        sweep.run(getattr(stages, verb), overrides)
    else:
        getattr(stages, verb)(compose(overrides))

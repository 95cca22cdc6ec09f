"""Small problems, and literal versions of the design to check the factored one against."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from gkx import stages
from gkx.compose import compose, flatten
from gkx.inputs.sources import open_inputs
from gkx.models import MODELS
from gkx.models.bins import Binned, find_edges
from gkx.models.contract import Context
from gkx.panel.build import Recipe, build
from gkx.panel.design import Design
from gkx.panel.sample import Sample
from gkx.panel.store import Panel
from gkx.study import Study

ROOT = Path(__file__).parents[1]
REAL_DATA = ROOT.parent / "shared" / "data"
GKX = [sys.executable, "-m", "gkx"]
ALWAYS = range(10**6)

SMALL_MARKET = {
    "stocks": 60,
    "n_characteristics": 4,
    "industries": 3,
    "first_year": 1980,
    "last_year": 1989,
}
NETWORK = {"seeds": 2, "epochs": 2, "batch_size": 500, "learning_rate": [0.01], "l1": [1e-4]}
SMALL_STUDY = {
    "split.first_test_year": 1988,
    "split.validation_years": 2,
    "importance.rows": 2000,
    "model.rf.trees": 4,
    "model.rf.features": [5],
    "model.gbrt.trees": 6,
    "model.bagging.trees": 3,
    "model.best_subset.screen": 12,
    "model.sieve.width": [2, 4],
    **{
        f"model.{key}.{name}": value
        for key in (*(f"nn{n}" for n in range(1, 6)), "sieve")
        for name, value in NETWORK.items()
    },
}
USUAL = compose().models
CONTEXT = Context(("a", "b", "c", "d"), seed=(0, 1990))


def settings_for(data, **changes):
    """The small study's settings by dotted name."""
    values = dict(flatten({"data": dict(data), **changes}))
    if "data.source" in values:
        values["data"] = values.pop("data.source")
    return SMALL_STUDY | {"out": "out"} | values


def arguments_for(data, **changes):
    """The same, for the command line."""
    return [
        f"{name}={json.dumps(value) if isinstance(value, list) else value}"
        for name, value in settings_for(data, **changes).items()
    ]


def fit(data, **changes):
    """The panel and fit stages alone, which spares a test the report and MLflow."""
    config = compose(values=settings_for(data, **changes))
    stages.fit(config)
    return Study(config.out)


@cache
def _usual(source):
    return compose([f"data={source}"]).data


def built(sources, source="gkx", horizon=1, auditing=False, **changes):
    """The panel of these frames or files, without Hydra's and the stage's overhead."""
    usual, folder = _usual(source), Path(mkdtemp(dir="."))
    universe = replace(usual.universe, **changes.pop("universe", {}))
    columns = usual.columns | changes.pop("columns", {})
    settings = replace(usual, universe=universe, columns=columns, **changes)
    recipe = Recipe(ALWAYS.start, ALWAYS.stop, settings.macro_lag, horizon, 0, 0)
    build(open_inputs(settings, sources), folder, recipe, None, auditing=auditing)
    return Panel(folder)


def write_files(frames, folder="."):
    Path(folder).mkdir(exist_ok=True)
    for name, frame in frames.items():
        frame.write_csv(Path(folder, f"{name}.csv"))
    return {name: Path(folder, f"{name}.csv") for name in frames}


def snapshot(folder):
    """The content of every result file under a folder."""
    paths = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.read_bytes() for path in paths}


def shell(*command, cwd=None, **variables):
    """Run a command with this environment's programs first on the path, and return its output."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | variables
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def model_settings(key, **changes):
    return compose(values={f"model.{key}.{k}": v for k, v in changes.items()}).model[key]


def train(key, samples, context=CONTEXT, **settings):
    return MODELS[key].train(model_settings(key, **settings), *samples, context)


def bins_of(samples):
    """Each sample's features as trees see them."""
    edges, features = find_edges(samples[0].design), np.arange(samples[0].design.n_features)
    return [np.vstack(list(Binned.of(s.design, edges).dense(features))) for s in samples]


def problem(seed=0, months=24, stocks=60, singular=False, weighted=False):
    """A training and a validation sample with fat tails, missing values and a 0/1 flag.

    Months differ in size and lie apart in the stored ranks. One macro term changes sign and is
    sometimes 0. Industry 9 appears in validation only. A singular design has a repeated and an
    empty characteristic, and dummies that sum to 1.
    """
    generator = np.random.default_rng(seed)
    samples = []
    for codes in ([2, 5, 7], [2, 5, 9]):
        sizes = generator.integers(stocks // 2, 3 * stocks // 2, months)
        starts = np.append(0, np.cumsum(sizes + 3))
        ranks = generator.uniform(-1, 1, (starts[-1], 4)).astype(np.float32)
        ranks[generator.random(ranks.shape) < 0.1] = 0
        shift = np.repeat(generator.uniform(0.05, 0.15, months), sizes + 3)
        ranks[:, 3] = (generator.random(len(ranks)) < 0.1) - shift
        if singular:
            ranks[:, 2], ranks[:, 3] = ranks[:, 0], 0
        level = -3 + 0.3 * generator.standard_normal(months)
        swing = generator.standard_normal(months) * (np.arange(months) % 7 > 0)
        design = Design(
            ranks,
            starts[:-1],
            np.append(0, sizes.cumsum()),
            np.column_stack([np.ones(months), level, swing]),
            generator.choice(codes if singular else [*codes, -1], sizes.sum()).astype(np.int16),
            np.array([2, 5, 7], dtype=np.int16),
            np.ones((3, 4), dtype=bool),
        )
        z = dense(design)
        signal = 0.03 * z[:, 0] + 0.05 * z[:, 1] ** 2 + 0.03 * z[:, 9] + 0.02 * z[:, 12]
        target = signal + 0.05 * generator.standard_t(3, len(z))
        weight = generator.integers(1, 4, len(z)).astype(float) if weighted else None
        samples.append(Sample(design, target, weight))
    return samples


def dense(design):
    """The design as the paper writes it, one row at a time."""
    rows = []
    for t, macro in enumerate(design.macro):
        for i in range(design.offsets[t + 1] - design.offsets[t]):
            ranks = design.ranks[design.starts[t] + i].astype(float)
            products = [x * c for x in macro for c in ranks] * design.mask.ravel()
            code = design.industry[len(rows)]
            rows.append([*products, *(design.use_dummies and code == d for d in design.dummies)])
    return np.array(rows, dtype=float)


def standardised(training, other, weight=None):
    """Both matrices centred and scaled by the first, without its constant columns."""
    varying = np.ptp(training, axis=0) > 0
    training, other = training[:, varying], other[:, varying]
    mean = np.average(training, axis=0, weights=weight)
    scale = np.sqrt(np.average((training - mean) ** 2, axis=0, weights=weight))
    return (training - mean) / scale, (other - mean) / scale

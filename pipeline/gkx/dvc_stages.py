"""The commands in dvc.yaml: ``python -m gkx.dvc_stages STAGE OUT [ARGUMENT ...]``.

DVC does not compose conf/, so the first stage turns params.yaml into OUT/config.json. Each later
stage tracks its own keys in that file, the fingerprint of its own code among them.
"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from dvc.utils.serialize import load_yaml

from gkx import fingerprints, stages, storage
from gkx.cli import guarded
from gkx.compose import compose, content_of, flatten
from gkx.config import Config
from gkx.errors import GkxError, suggestion
from gkx.inputs.settings import INPUTS, Files
from gkx.panel_stage import panel_settings
from gkx.report import stage as report_stage
from gkx.training import plan

PARAMETERS = ("experiment", "overrides", "models", "inputs")
WATCHED = (*(f"data.{name}" for name in (*INPUTS, "factors")), "report.annual", "report.placebo")
# DVC needs a file behind every dependency; this one stands for "no file".
SIMULATED = "conf/data/simulated.yaml"


def configure(out: str, factors: str, annual: str, placebo: str, signals: str) -> None:
    parameters = load_yaml("params.yaml")
    for name in parameters:
        if name not in PARAMETERS:
            raise GkxError(
                f"params.yaml cannot hold {name}.{suggestion(name, PARAMETERS)} "
                "Other settings go in its list of overrides."
            )
    overrides = parameters.get("overrides") or []
    overrides = [str(item) for item in (overrides if isinstance(overrides, list) else [overrides])]
    values = {
        "experiment": parameters.get("experiment"),
        "models": parameters["models"],
        "report.models": parameters["models"],
        "out": out,
        "data.factors": [factors] * (factors != SIMULATED),
        "report.annual": annual * (annual != SIMULATED),
        "report.placebo": placebo * (placebo != SIMULATED),
    }
    inputs = parameters["inputs"]
    if unknown := set(inputs) - set(INPUTS[:3]):
        raise GkxError(f"params.yaml has no input {unknown.pop()}. Signals are set in dvc.yaml.")
    values["data.signals"] = signals * (signals != SIMULATED)
    files = {f"data.{name}": inputs[name] for name in INPUTS[:3]}
    for override in overrides:
        # DVC would not see a model or a file that is named only here.
        if override.partition("=")[0].lstrip("+") in (*values, *files):
            raise GkxError(
                f"{override} cannot be among the overrides. Set experiment, models and inputs at "
                "the top of params.yaml, and out, signals, factors, annual and placebo in dvc.yaml."
            )
    files = {name: path for name, path in files.items() if path != SIMULATED}
    own = dict(flatten(content_of("config", values={"experiment": values["experiment"]})))
    for name in WATCHED:
        if own.get(name) and not (values | files).get(name):
            raise GkxError(
                f"experiment={values['experiment']} sets {name}, which DVC would not watch. Name "
                "the inputs in params.yaml, and signals, factors, annual and placebo in dvc.yaml."
            )
    source = own["data.source"]
    if source in ("gkx", "simulated"):
        source = "gkx" if files else "simulated"
    config = compose([f"data={source}", *overrides], values | files)
    if isinstance(config.data, Files) and "data.characteristics" not in files:
        raise GkxError("params.yaml must name the characteristics among its inputs.")
    plan.check_settings(config)
    publishing = plan.publishing_fingerprint()
    code = {
        key: fingerprints.of_values(plan.source_fingerprint(config, key), publishing)
        for key in config.models
    }
    code["report"] = report_stage.code_fingerprint()
    derived = {"panel": panel_settings(config), "code": code}
    storage.write_json(Path(out, "config.json"), config.plain() | derived)


def run_stage(stage: str, out: str, *arguments: str) -> None:
    if stage == "configure":
        return configure(out, *arguments)
    content = storage.read_json(Path(out, "config.json"))
    del content["panel"], content["code"]
    config = Config.of(content)
    if stage == "panel":
        return stages.panel(config, in_dvc=True)
    if arguments:
        config = replace(config, models=arguments, report=replace(config.report, models=None))
    if isinstance(config.data, Files):
        # DVC has checked the panel against the files, so they need not be read again.
        unnamed: dict[str, Any] = dict.fromkeys(INPUTS)
        config = replace(config, data=replace(config.data, **unnamed))
    getattr(stages, stage)(config)


if __name__ == "__main__":
    raise SystemExit(guarded(lambda: run_stage(*sys.argv[1:])))

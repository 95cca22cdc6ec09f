"""`--multirun`: one study for each combination of the swept settings, in Hydra's grammar."""

import logging
import os
import re
import shlex
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product
from math import prod
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from gkx import storage
from gkx.compose import PATH_LISTS, compose, folder_name, is_text
from gkx.config import Config
from gkx.errors import GkxError
from gkx.panel_stage import panel_settings

ORDER = "sweep.json"
MAX_STUDIES = 500

log = logging.getLogger("gkx")


def run(stage: Callable[[Config], object], overrides: Sequence[str]) -> None:
    """A study that fails stops no other."""
    configs, failures = studies(overrides), []
    parent = configs[0].folder.parent
    storage.write_json(parent / ORDER, {"studies": [config.folder.name for config in configs]})
    for number, config in enumerate(configs):
        log.info("\nStudy %d of %d: %s", number + 1, len(configs), config.folder)
        _share_panel(config, configs[:number])
        try:
            stage(config)
        except GkxError as error:
            log.error("%s", error)
            failures.append(config.folder.name)
    log.info("\nCompare them with: gkx compare %s", shlex.quote(str(parent)))
    if failures:
        raise GkxError(f"{len(failures)} of {len(configs)} studies failed: {', '.join(failures)}.")


def studies(overrides: Sequence[str]) -> list[Config]:
    """Each in a folder under `out` that is named after its swept settings."""
    values = {override: _swept(override) for override in overrides}
    fixed = [override for override in overrides if not values[override]]
    swept = {override.partition("=")[0]: found for override, found in values.items() if found}
    if not swept:
        raise GkxError(
            "--multirun needs a setting with several values: design.target=excess,ranked."
        )
    if prod(map(len, swept.values())) > MAX_STUDIES:
        raise GkxError(f"A sweep has at most {MAX_STUDIES} studies. Split it.")
    named = any(override.startswith("out=") for override in fixed)
    # Only the settings that the default `out` depends on; others may need a swept one.
    naming = [
        o for o in fixed if re.match(r"(data|experiment|out|horizon|data\.placebos|design\..*)=", o)
    ]
    parent, configs = Path(compose(naming).out + "-sweep" * (not named)), []
    for point in (dict(zip(swept, chosen, strict=True)) for chosen in product(*swept.values())):
        config = compose([*fixed, *(f"{name}={value}" for name, value in point.items())])
        configs.append(replace(config, out=str(parent / folder_name(point))))
    if len({config.out for config in configs}) < len(configs):
        raise GkxError("The sweep names a value twice.")
    return configs


def _swept(override: str) -> list[str]:
    key = override.partition("=")[0]
    with suppress(HydraException):  # composing explains it
        if not (is_text(key) or key in PATH_LISTS):
            (parsed,) = OverridesParser.create().parse_overrides([override])
            if parsed.is_discrete_sweep():
                return list(islice(parsed.sweep_string_iterator(), MAX_STUDIES + 1))
    return []


def _share_panel(config: Config, earlier: Sequence[Config]) -> None:
    """Link the files of an earlier study's panel, which are never changed in place. The panel stage
    still checks them against the data."""
    folder, wanted = config.folder / "panel", panel_settings(config)
    same = [other.folder / "panel" for other in earlier if panel_settings(other) == wanted]
    if same and not folder.exists():
        partial = folder.with_name(".panel.partial")
        shutil.rmtree(partial, ignore_errors=True)
        with suppress(OSError):  # where links are impossible, it is built again
            shutil.copytree(same[0], partial, copy_function=os.link)
            partial.rename(folder)

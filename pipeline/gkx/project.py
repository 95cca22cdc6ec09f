"""`gkx init`: a DVC project of the user's own."""

import logging
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from gkx import storage
from gkx.errors import GkxError
from gkx.fingerprints import PACKAGE

# A wheel has dvc.yaml beside the templates; a checkout has it at the top.
TEMPLATES = PACKAGE / "templates"
STAGES = next(
    path for path in (TEMPLATES / "dvc.yaml", PACKAGE.parents[1] / "dvc.yaml") if path.is_file()
)
IGNORED = (
    "__pycache__/",
    "/.venv/",
    "/data/",
    "/results/",
    "/dvc_plots/",
    "mlflow.db*",
    "mlartifacts/",
)

log = logging.getLogger("gkx")


def init(arguments: Sequence[str]) -> None:
    """No file of the user's is replaced, so running it again only restores what is missing."""
    if len(arguments) > 1 or any("=" in a and not a.startswith("out=") for a in arguments):
        raise GkxError("init takes only a folder: gkx init out=FOLDER. By default it is this one.")
    folder = Path(arguments[0].removeprefix("out=") if arguments else ".").expanduser()
    if not shutil.which("git"):
        raise GkxError("A DVC project needs Git. Install it, and run this again.")
    files = {path.relative_to(TEMPLATES): path for path in sorted(TEMPLATES.rglob("*.yaml"))}
    for name, template in (files | {Path("dvc.yaml"): STAGES}).items():
        if (folder / name).exists():
            log.info("Kept your %s.", folder / name)
        else:
            storage.write_bytes(folder / name, template.read_bytes())
            log.info("Wrote %s.", folder / name)
    ignore = folder / ".gitignore"
    held = ignore.read_bytes() if ignore.exists() else b""
    if absent := [line for line in map(str.encode, IGNORED) if line not in held.splitlines()]:
        storage.write_bytes(ignore, b"\n".join([*held.splitlines(), *absent, b""]))
    _init_dvc(folder)
    there = f"In {folder}, " if arguments else ""
    log.info("%s`dvc repro` runs the demo. Name your own data in params.yaml.", there)


def _init_dvc(folder: Path) -> None:
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    if (folder / ".dvc").exists():
        return
    top = subprocess.run(
        ["git", "rev-parse", "--show-cdup"], cwd=folder, capture_output=True, check=False
    )
    if top.returncode:
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    try:
        with (
            Repo.init(str(folder), subdir=bool(top.stdout.strip())) as project,
            project.config.edit() as config,
        ):
            config["core"] |= {"analytics": False, "check_update": False}
    except DvcException as error:
        raise GkxError(f"DVC cannot make a project in {folder}: {error}") from error
    # DVC has staged the file without those two settings.
    subprocess.run(["git", "add", ".dvc/config"], cwd=folder, check=False)

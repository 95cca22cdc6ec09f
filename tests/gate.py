"""A model whose fits stop where a test wants them, and commands that run it."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from support import GKX, arguments_for

SOURCE = """
import os, time
from pathlib import Path
import numpy as np
import gkx

class Gate(gkx.Forecaster):
    def fit(self, training, context):
        if context.seed[1] == 1989:
            Path(f"inside.{os.getpid()}").touch()
            while not Path("open").exists():
                time.sleep(0.05)

    def predict(self, design):
        return np.zeros(design.n_rows)
"""
KEYS = ["pls", "gate", "gbrt"]


def command(files, *overrides, verb="fit", models=KEYS):
    """The fit of `gate` for 1989 waits until there is a file named open."""
    if not Path("gated.py").exists():
        Path("gated.py").write_text(SOURCE)
    settings = arguments_for(files, models=models)
    return [*GKX, verb, *settings, "model.gate.estimator=gated.Gate", *overrides]


@contextmanager
def started(command, log=None):
    """In a process group of its own, which is killed at the end."""
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    if log:  # a pipe that nobody reads would fill up
        command = ["sh", "-c", f'exec "$@" >> {log} 2>&1', "sh", *command]
    with subprocess.Popen(command, start_new_session=True, **output) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def inside():
    """The process that has reached the gate."""
    (path,) = wait_for(lambda: list(Path().glob("inside.*")))
    path.unlink()
    return int(path.suffix[1:])


def finish(process):
    Path("open").touch()
    output = process.communicate(timeout=240)[0]
    assert process.returncode == 0, output
    return output

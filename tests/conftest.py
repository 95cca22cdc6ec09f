import os

# Test processes run side by side, where threads that spin while they wait slow everything down.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", DVC_NO_ANALYTICS="true")
os.environ.pop("MLFLOW_TRACKING_URI", None)

import polars as pl
import pytest

import complete_study
import gkx
from gkx.models import FURTHER
from support import REAL_DATA, SMALL_MARKET, fit, settings_for


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One process takes every test of the `complete` study, so that it is built once."""
    for item in items:
        if "complete" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("complete"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("realdata") and not REAL_DATA.is_dir():
        pytest.skip("the real files are absent")
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """A small simulated market in the real layouts, by the name of the setting."""
    return gkx.simulate(tmp_path_factory.mktemp("market"), **SMALL_MARKET)


@pytest.fixture(scope="session")
def frames(files):
    return {name: pl.read_csv(path, infer_schema_length=None) for name, path in files.items()}


@pytest.fixture(scope="session")
def study(files, tmp_path_factory):
    """Every model on that market. Tests only read it."""
    folder = tmp_path_factory.mktemp("study")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return gkx.run(**settings_for(files, out=folder / "out"))


@pytest.fixture(scope="session")
def further(files, tmp_path_factory):
    """The models beyond the paper's on that market, fitted only. Tests only read it."""
    return fit(files, models=list(FURTHER), out=tmp_path_factory.mktemp("further") / "out")


@pytest.fixture(scope="session")
def complete(tmp_path_factory):
    """A study that supports every exhibit, with its input frames. Tests only read it."""
    folder = tmp_path_factory.mktemp("complete")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return complete_study.make(folder)

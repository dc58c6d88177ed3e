import gc
import importlib
import os
from contextlib import nullcontext
from functools import cache

import psutil
import pytest
from hypothesis import settings

from tests.support.forkserver import forked_workers
from tests.support.recordings import write_recordings
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.library.projects import Library
from voicekiln.progress import SILENT

os.environ.setdefault("OMP_NUM_THREADS", "1")  # tiny models gain nothing, and workers would fight for the cores
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process that a test starts compiles the package again
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--cold-workers", action="store_true", help="start workers as new interpreters, not as forks")
    parser.addoption("--require-deepspeed", action="store_true", help="fail the ZeRO tests without it, not skip them")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """A whole tier runs in two processes. Named files run in one, which starts sooner."""
    return 0 if config.args_source == pytest.Config.ArgsSource.ARGS else 2


def pytest_collection_finish():
    gc.freeze()  # or each run's collections walk through every library that any test imports


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory):
    """Tests neither wait for a user's run nor write to their cache, and leave no worker behind."""
    locks = str(tmp_path_factory.mktemp("locks"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VOICEKILN_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("VOICEKILN_LOCKS", locks)
        patch.setenv("VOICEKILN_CHECK_WHISPER", str(tmp_path_factory.getbasetemp() / "absent"))  # so, no download
        yield
    for process in psutil.process_iter(["environ"]):
        if process.pid != os.getpid() and (process.info["environ"] or {}).get("VOICEKILN_LOCKS") == locks:
            process.kill()


@pytest.fixture(scope="session", autouse=True)
def warm_workers(pytestconfig, own_folders):
    with nullcontext() if pytestconfig.getoption("cold_workers") else forked_workers():
        yield


@pytest.fixture
def library(tmp_path):
    return Library(tmp_path / "projects")


@pytest.fixture
def project(library):
    return library.create("ada")


@pytest.fixture
def recordings(tmp_path):
    return write_recordings(tmp_path / "recordings")


@pytest.fixture
def stocked_project(project, recordings):
    from voicekiln.dataset.ingest.prepare import prepare

    prepare(project, [(recordings, ImportChoices())], SILENT)
    return project


@pytest.fixture(scope="session")
def tiny_settings(tmp_path_factory, own_folders):
    """A recipe's name -> settings that train a tiny model of it in moments. Add a budget."""

    @cache
    def made(recipe):
        return importlib.import_module(f"tests.recipes.{recipe}.tiny").make_settings(tmp_path_factory.mktemp(recipe))

    return lambda recipe="piper": dict(made(recipe))

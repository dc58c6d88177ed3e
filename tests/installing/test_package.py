"""The installed package, outside the checkout. Each environment borrows this one's libraries, to save downloads."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import httpx
import psutil
import pytest

from tests.browser.driving import Server
from tests.support.recordings import write_recordings
from tests.support.training import eventually, run_app, write_spec
from voicekiln.library.projects import Library
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.records import list_runs

ROOT = Path(__file__).parents[2]
PIP = ["-m", "pip", "--disable-pip-version-check", "--quiet"]
ALONE = {"PIP_NO_DEPS": "1", "PIP_IGNORE_INSTALLED": "1"}
COLAB = {
    "google/colab.py": "class drive:\n    mount = print",
    "IPython/display.py": "from pathlib import Path as Audio\ndisplay = print",
}

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    for name in ("backend", "ui"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("app.py", "pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "All"]):
        subprocess.run(["git", *command], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, *PIP, "wheel", "--no-deps", "--wheel-dir", folder, source], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture
def environment(tmp_path):
    """Its programs' folder and its site-packages. A .pth does not follow others, so the checkout stays unseen."""
    venv.create(tmp_path / "env", symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": tmp_path / "env"})
    Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert subprocess.run([Path(paths["scripts"], "python"), "-c", "import voicekiln"], capture_output=True).returncode
    return Path(paths["scripts"]), Path(paths["purelib"])


def test_the_wheel_holds_every_file_of_the_two_packages_and_no_other(wheel, source):
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    files = [(path, source / top) for top in ("backend", "ui") for path in (source / top).rglob("*")]
    assert packed == {path.relative_to(top).as_posix() for path, top in files if path.is_file()}


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_it_serves_and_trains(
    origin, wheel, source, environment, library, recordings, tiny_settings, tmp_path
):
    programs, packages = environment
    requirement = wheel if origin == "wheel" else f"git+{source.as_uri()}"
    subprocess.run([programs / "python", *PIP, "install", "--no-deps", "--ignore-installed", requirement], check=True)
    assert {path.name for path in packages.iterdir() if not path.suffix} == {"voicekiln", "voicekiln_ui"}

    command = [str(programs / "voicekiln")]
    with Server(library, tmp_path / "server.log", command=command) as server:
        assert "Start training" in httpx.get(server.url, trust_env=False, timeout=120).text
    spec = write_spec(tmp_path, tiny_settings() | {"steps": 1})
    status, report, _ = run_app(tmp_path, "--train", spec, command=command)
    assert status == 0 and Path(report["exports"][0]).suffix == ".onnx" and Path(report["exports"][0]).is_file()


def test_the_notebook_resumes_after_a_disconnect(wheel, environment, tiny_settings, tmp_path):
    drive = tmp_path / "My Drive"
    write_recordings(drive / "recordings")
    shutil.copy(wheel, drive)
    for name, text in COLAB.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    cells = json.loads((ROOT / "notebooks/colab.ipynb").read_text(encoding="utf-8"))["cells"]
    form, *rest = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    answers = {"FOLDER": str(drive), "SOURCE": wheel.name, "SETTINGS": tiny_settings() | {"steps": 40, "save_every": 5}}
    answers["RECIPE"] = "piper"
    (tmp_path / "cells.py").write_text("\n".join([form, f"globals().update({answers!r})", *rest]))

    def run_all():
        command = [environment[0] / "python", tmp_path / "cells.py"]
        return psutil.Popen(command, env=os.environ | ALONE, cwd=tmp_path, stdout=subprocess.PIPE, text=True)

    session, library = run_all(), Library(drive / "projects")

    def saved_or_ended():
        runs = list_runs(library.open("my-voice")) if library.exists("my-voice") else []
        return session.poll() is not None or (runs and list_checkpoints(runs[0]))

    eventually(saved_or_ended)
    assert session.poll() is None, session.stdout.read()
    for process in [session, *session.children(recursive=True)]:
        process.kill()
    session.communicate()

    session = run_all()
    output, _ = session.communicate()
    assert session.returncode == 0, output
    (run,) = list_runs(library.open("my-voice"))
    assert run.finished and 0 < run.resumed_from < run.steps == 40
    assert (drive / "my-voice.wav").stat().st_size > 1000
    assert run.project.query("PRAGMA journal_mode") == [{"journal_mode": "delete"}]
    assert [
        path for path in drive.rglob("*") if path.is_symlink() or path.name.endswith(("-wal", "-shm", ".lock"))
    ] == []

"""launch.sh in a copy of the checkout, with a fake pip, a fake nvidia-smi and an app that reports how it was run."""

import json
import os
import pty
import re
import runpy
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
APP = "import json, os, sys; print(json.dumps([os.getcwd(), sys.argv[1:]])); sys.exit(2 * ('--fail' in sys.argv))"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the choices tested are Linux's")


class Checkout:
    def __init__(self, base):
        self.folder, self.caller, self.programs = base / "Voice kiln (2)", base / "my recordings", base / "bin"
        self.log = base / "pip.log"
        for folder in (self.folder / "scripts", self.caller, self.programs, base / "fakes/pip"):
            folder.mkdir(parents=True)
        for name in ("launch.sh", "scripts/launcher.py", "requirements.txt", "pyproject.toml"):
            shutil.copy(ROOT / name, self.folder / name)
        (self.folder / "app.py").write_text(APP)
        shutil.copy(Path(__file__).with_name("fake_pip.py"), base / "fakes/pip/__main__.py")
        (base / "fakes/pip/__init__.py").touch()
        for name in ("dirname", "readlink", "mkdir", "sh", "ln", "cp"):
            (self.programs / name).symlink_to(shutil.which(name))
        (self.programs / "python3").symlink_to(os.path.realpath(sys.executable))
        self.environment = {
            "PATH": str(self.programs),
            "PYTHONPATH": str(base / "fakes"),
            "FAKE_PIP_LOG": str(self.log),
        }
        venv.create(self.folder / ".venv", symlinks=True)  # without pip, which takes seconds

    def program(self, name, script):
        (self.programs / name).unlink(missing_ok=True)
        (self.programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.programs / name).chmod(0o755)

    def launch(self, *arguments, script=None, stdin=subprocess.DEVNULL, **environment):
        self.log.write_text("")
        command = [script or self.folder / "launch.sh", *arguments]
        return subprocess.run(
            command, stdin=stdin, cwd=self.caller, env=self.environment | environment, capture_output=True, text=True
        )

    def installs(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def indexes(self):
        torch = [call for call in self.installs() if "torch==2.13.0" in call]
        return [call[call.index("--index-url") + 1] if "--index-url" in call else "PyPI" for call in torch]


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


def test_arguments_folder_and_status_pass_through_a_link(checkout):
    link = checkout.programs / "voicekiln"
    link.symlink_to(checkout.folder / "launch.sh")
    arguments = ["--train", "a b/project.json", "--say", "$HOME * 'x'", "--fail"]
    done = checkout.launch(*arguments, script=link)
    projects = ["--projects", str(checkout.folder / "projects")]
    assert json.loads(done.stdout) == [str(checkout.caller), projects + arguments]
    assert done.returncode == 2


@pytest.mark.parametrize(
    ("cuda", "generation", "build"),
    [
        (None, None, "cpu"),
        ("11.4", "8.6", "cpu"),
        ("12.4", "8.6", "cu126"),
        ("13.0", "6.1", "cu126"),
        ("13.1", "12.0", "cu130"),
        ("12.8", "12.0", "cpu"),
        ("12.8", "9.0", "cu126"),
        ("13.0", "6.1 12.0", "cu130"),
        ("12.4", "3.5", "cpu"),
    ],
)
def test_the_torch_build_fits_the_machine(checkout, cuda, generation, build):
    if cuda:
        checkout.program("nvidia-smi", f'[ $# = 0 ] && echo "| CUDA Version: {cuda} |" || printf "%s\\n" {generation}')
    done = checkout.launch()
    assert done.returncode == 0 and ("too old" in done.stderr) == bool(cuda and build == "cpu")
    assert checkout.indexes() == [f"https://download.pytorch.org/whl/{build}"]


def test_a_system_without_builds_is_told_so():
    why_unsupported = runpy.run_path(str(ROOT / "scripts/launcher.py"))["why_unsupported"]
    assert "needs macOS 14" in why_unsupported("darwin", "arm64", "13.6.1")
    assert "Intel Macs" in why_unsupported("darwin", "x86_64", "15.0")
    for supported in [("darwin", "arm64", "14.0"), ("win32", "AMD64", ""), ("linux", "aarch64", "")]:
        assert why_unsupported(*supported) is None


def test_a_driver_without_a_card_gets_the_cpu_build(checkout):
    checkout.program("nvidia-smi", 'echo "CUDA Version: 13.0"; exit 9')
    checkout.launch()
    assert checkout.indexes() == ["https://download.pytorch.org/whl/cpu"]


def test_an_unreachable_index_falls_back_to_pypi(checkout):
    done = checkout.launch(VOICEKILN_TORCH_INDEX="file:///mirror", FAKE_PIP_FAILS="--index-url")
    assert checkout.indexes() == ["file:///mirror", "PyPI"]
    assert done.returncode == 0


def test_it_installs_again_only_when_the_requirements_change(checkout):
    checkout.launch()
    project = checkout.folder / "pyproject.toml"
    project.write_text(project.read_text() + "\n# a comment\n")
    checkout.launch()
    assert checkout.installs() == []
    project.write_text(project.read_text().replace("dependencies = [", 'dependencies = ["six",', 1))
    checkout.launch()
    assert checkout.installs()[-1][-2:] == ["-r", "requirements.txt"]


def test_the_user_sees_steps_and_pip_talks_to_a_log(checkout):
    said = checkout.launch().stderr
    assert re.findall(r"Step (\d) of 4", said) == ["1", "2", "3", "4"] and "chatters" not in said
    assert (checkout.folder / "install.log").read_text().count("chatters") == 2
    assert checkout.launch().stderr == ""


def test_a_failed_install_is_explained_and_tried_again(checkout):
    failed = checkout.launch(FAKE_PIP_FAILS="-r")
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "start again" in failed.stderr and "Traceback" not in failed.stderr
    assert "chatters" in failed.stderr and "install.log" in failed.stderr
    assert checkout.launch().returncode == 0
    assert checkout.installs()


def test_a_half_written_library_is_replaced(checkout):
    checkout.launch(FAKE_PIP_FAILS="-r")
    torch = next(checkout.folder.glob(".venv/lib/*/site-packages/torch.py"))
    torch.write_text("def cut_off(")
    assert checkout.launch().returncode == 0
    assert torch.read_text() == ""


@pytest.fixture
def without_python(checkout):
    """Its curl gives an installer, whose uv "downloads" the Python that runs the tests."""
    checkout.program("python3", "exit 1")
    (checkout.folder / ".venv/bin/python").unlink()
    python = os.path.realpath(sys.executable)
    checkout.program("fake-uv", f'mkdir -p "$5/cpython-$3/bin" && ln -s "{python}" "$5/cpython-$3/bin/python3"')
    checkout.program("installer", f'cp "{checkout.programs}/fake-uv" "$UV_UNMANAGED_INSTALL/uv"')
    checkout.program("curl", f'cp "{checkout.programs}/installer" "$3"')
    return checkout


def answering(checkout, typed):
    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard, "wb", 0) as keys, os.fdopen(terminal) as stdin:
        keys.write(typed)
        return checkout.launch("--status", "a b", stdin=stdin)


def test_python_is_fetched_only_after_a_yes(without_python):
    for refused in (answering(without_python, b"n\n"), answering(without_python, b"\x04"), without_python.launch()):
        assert (refused.returncode, refused.stdout) == (1, "") and "VOICEKILN_FETCH_PYTHON" in refused.stderr
    assert not (without_python.folder / ".python").exists()


@pytest.mark.slow
def test_a_fetched_python_lies_in_the_apps_folder_and_is_used_from_then_on(without_python):
    done = answering(without_python, b"\n")
    assert json.loads(done.stdout)[1][-2:] == ["--status", "a b"] and "[Y/n]" in done.stderr
    assert (without_python.folder / ".python/cpython-3.13/bin/python3").exists()
    without_python.program("curl", "exit 6")
    (without_python.folder / ".venv/bin/python").unlink()
    assert without_python.launch().returncode == 0


def test_a_failed_download_is_explained(without_python):
    without_python.program("curl", "exit 6")
    done = without_python.launch(VOICEKILN_FETCH_PYTHON="1")
    assert done.returncode == 1 and "Check the internet connection" in done.stderr


def test_a_newer_release_updates_the_environment_and_keeps_the_projects(checkout):
    files = ("launch.sh", "scripts/launcher.py", "requirements.txt", "pyproject.toml")
    for name in files:
        released = subprocess.run(["git", "show", f"0dd4f5d:{name}"], cwd=ROOT, capture_output=True)
        if released.returncode:
            pytest.skip("this checkout lacks the release's commit")
        (checkout.folder / name).write_bytes(released.stdout)
    projects = Path(json.loads(checkout.launch().stdout)[1][1])
    (projects / "ada").mkdir(parents=True)
    (checkout.folder / ".venv/downloaded").touch()
    for name in files:
        shutil.copy(ROOT / name, checkout.folder / name)
    done = checkout.launch()
    assert "Updating" in done.stderr and checkout.installs()[-1][-2:] == ["-r", "requirements.txt"]
    assert json.loads(done.stdout)[1] == ["--projects", str(projects)]
    assert (projects / "ada").exists() and (checkout.folder / ".venv/downloaded").exists()
    assert checkout.launch().stderr == ""


def test_the_batch_file_has_windows_line_ends():
    content = (ROOT / "launch.bat").read_bytes()
    assert content.count(b"\n") == content.count(b"\r\n") > 0

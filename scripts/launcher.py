"""What launch.sh and launch.bat do once they have found Python: install what is missing, then start app.py.

It runs before anything is installed, so it uses the standard library alone. It writes only to standard error,
which leaves standard output to `--json`. What pip says goes to install.log.
"""

import itertools
import json
import os
import platform
import re
import signal
import sqlite3
import subprocess
import sys
import tomllib
from contextlib import closing, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
RECEIPT = VENV / "voicekiln-installed.json"  # written last, so that an interrupted install does not count
LOG = ROOT / "install.log"
QUOTED_LINES = 8
TORCH = "torch==2.13.0"
OLDEST_MACOS = 14
# The driver's CUDA version that each needs, and the lowest and highest compute capability that it has kernels for.
CUDA_BUILDS = {"cu130": (13, 7.5, 99.0), "cu126": (12, 5.0, 9.0)}
TORCH_INDEXES = "https://download.pytorch.org/whl"
PIP_FAILED = (
    "The installation failed. Check the internet connection and the free disk space, then start again. "
    "It carries on where it stopped."
)


class SetupError(Exception):
    pass


def main(arguments: list[str]) -> int:
    try:
        if not is_installed():
            # SQLite is the one lock that the standard library has on every system. A double click starts two of us.
            with closing(sqlite3.connect(ROOT / ".install.lock", timeout=24 * 3600)) as lock:
                lock.execute("BEGIN EXCLUSIVE")
                if not is_installed():
                    install()
    except (sqlite3.Error, OSError) as error:
        say(f"Cannot install into {ROOT} ({error}). Move the folder to a place where you can write, with free space.")
        return 1
    except SetupError as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        say("The installation was interrupted. Start again and it carries on.")
        return 130
    # The same projects from whichever folder it is started. The user's own --projects comes later, and wins.
    command = [str(PYTHON), str(ROOT / "app.py"), "--projects", str(ROOT / "projects"), *arguments]
    os.environ["VOICEKILN_LAUNCHER"] = str(ROOT / ("launch.bat" if os.name == "nt" else "launch.sh"))  # for a shortcut
    if os.name != "nt":
        os.execv(PYTHON, command)
    signal.signal(signal.SIGINT, lambda *_: None)  # the app gets Ctrl-C too, and may need time to save
    return subprocess.call(command)


def requirements() -> str:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    listed = (ROOT / "requirements.txt").read_text(encoding="utf-8")
    # The environment refers to this folder by its full path, so a move calls for installing again.
    return json.dumps([project["version"], project["dependencies"], listed, TORCH, str(ROOT)])


def is_installed() -> bool:
    return PYTHON.exists() and RECEIPT.exists() and RECEIPT.read_text(encoding="utf-8") == requirements()


def why_unsupported(system: str, build: str, macos: str) -> str | None:
    if system == "darwin" and build == "x86_64":
        return "PyTorch has no build for Intel Macs. On Apple silicon, install Python 3.13 for it and start again."
    if system == "darwin" and macos and int(macos.split(".")[0]) < OLDEST_MACOS:
        return f"PyTorch needs macOS {OLDEST_MACOS} or later, and this is {macos}. Update macOS and start again."
    return None


def install() -> None:
    if reason := why_unsupported(sys.platform, platform.machine(), platform.mac_ver()[0]):
        raise SetupError(f"{reason} Otherwise train in the cloud: see docs/remote.md.")
    task = "Updating Voicekiln's libraries. Your projects stay" if RECEIPT.exists() else "Setting Voicekiln up"
    say(f"{task}. This takes some minutes, once. The details go to {LOG}")
    RECEIPT.unlink(missing_ok=True)
    LOG.write_bytes(b"")
    reused = runs("-m", "pip", "--version")
    works = take_steps(afresh=not reused)
    if reused and not works:
        say("An earlier installation left damaged files. Starting afresh.")
        works = take_steps(afresh=True)
    require(works, "The libraries are installed but do not load. docs/install.md lists the usual causes.")
    RECEIPT.write_text(requirements(), encoding="utf-8")
    say("Voicekiln is set up. Starting it.")


def take_steps(*, afresh: bool) -> bool:
    """Whether the libraries then load."""
    say("Step 1 of 4: preparing Python")
    if afresh:
        base = getattr(sys, "_base_executable", sys.executable)  # we may be running from the environment being cleared
        made = runs("-m", "venv", "--clear", str(VENV), python=base)
        require(made, "Python could not make an environment. Free some disk space, delete .venv and start again.")
    say("Step 2 of 4: installing PyTorch, the largest download")
    index = torch_index()
    if not (index and pip(TORCH, "--index-url", index, "--retries", "2", "--timeout", "30")):
        if index:
            say(f"{index} did not work. Taking PyPI's torch: on Linux it is large, and on Windows it uses no GPU.")
        require(pip(TORCH), PIP_FAILED)
    say("Step 3 of 4: installing the other libraries")
    require(pip("-r", "requirements.txt"), PIP_FAILED)
    say("Step 4 of 4: checking that they load")
    return runs("-c", "import torch, gradio, onnxruntime, voicekiln")


def torch_index() -> str | None:
    """Where the right build of torch is; None for PyPI."""
    if chosen := os.environ.get("VOICEKILN_TORCH_INDEX"):
        return chosen
    if sys.platform == "darwin":
        return None
    driver = re.search(r"CUDA (?:UMD )?Version: *(\d+)", nvidia_smi())
    if not driver:
        return f"{TORCH_INDEXES}/cpu"
    listed = nvidia_smi("--query-gpu=compute_cap", "--format=csv,noheader")
    capabilities = [float(found) for found in re.findall(r"(?m)^\d+\.\d+", listed)]
    builds = [name for name, (cuda, _, _) in CUDA_BUILDS.items() if int(driver[1]) >= cuda]
    # One for all the cards, or else for the newest, which CUDA makes the first.
    for cards in (capabilities, [max(capabilities, default=0)]):
        for name in builds:
            if all(CUDA_BUILDS[name][1] <= card <= CUDA_BUILDS[name][2] for card in cards):
                return f"{TORCH_INDEXES}/{name}"
    if max(capabilities, default=99) < CUDA_BUILDS["cu126"][1]:
        say("This NVIDIA card is too old for PyTorch, so the processor is used.")
    else:
        say("The NVIDIA driver is too old for PyTorch on this card. Update it, delete .venv and start again.")
    return f"{TORCH_INDEXES}/cpu"


def nvidia_smi(*arguments: str) -> str:
    try:
        command = ["nvidia-smi", *arguments]
        return subprocess.run(command, capture_output=True, check=True, timeout=60, errors="replace").stdout
    except (OSError, subprocess.SubprocessError):
        return ""


def pip(*arguments: str) -> bool:
    return runs("-m", "pip", "install", "--disable-pip-version-check", "--no-input", *arguments)


def require(succeeded: bool, advice: str) -> None:
    if not succeeded:
        last = LOG.read_text(encoding="utf-8", errors="replace").splitlines()[-QUOTED_LINES:]
        raise SetupError("\n".join([f"{LOG} ends with:", *(f"    {line[:300]}" for line in last), advice]))


def runs(*arguments: str, python: str = str(PYTHON)) -> bool:
    with LOG.open("ab") as log:
        try:
            # From our own folder, against which pip resolves the `-e .` in requirements.txt.
            process = subprocess.Popen([python, *arguments], cwd=ROOT, stdout=log, stderr=log)
        except OSError:
            return False
    with process:
        return wait_visibly(process) == 0


def wait_visibly(process: subprocess.Popen[bytes]) -> int:
    """A terminal gets a clock, since a step can be silent for minutes."""
    if not sys.stderr.isatty():
        return process.wait()
    for seconds in itertools.count(1):
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
            break
        print(f"\r    {seconds // 60}:{seconds % 60:02d} ", end="", file=sys.stderr, flush=True)
    print(f"\r{'':12}\r", end="", file=sys.stderr, flush=True)
    return process.returncode


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]))

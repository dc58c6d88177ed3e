"""What launch.sh and launch.bat do once they have found Python: install what is missing, then start app.py.

It runs before anything is installed, so it uses the standard library alone. It writes only to standard error,
which leaves standard output to `--json`.
"""

import json
import os
import platform
import re
import signal
import sqlite3
import subprocess
import sys
import sysconfig
import tomllib
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
RECEIPT = VENV / "voicekiln-installed.json"  # written last, so that an interrupted install does not count
TORCH = "torch==2.13.0"
OLDEST_MACOS = 14
# The driver's CUDA version that each needs, and the lowest and highest compute capability that it has kernels for.
CUDA_BUILDS = {"cu130": (13, 7.5, 99.0), "cu126": (12, 5.0, 9.0)}
TORCH_INDEXES = "https://download.pytorch.org/whl"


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
    if os.name != "nt":
        os.execv(PYTHON, command)
    signal.signal(signal.SIGINT, lambda *_: None)  # the app gets Ctrl-C too, and may need time to save
    return subprocess.call(command)


def requirements() -> str:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    listed = (ROOT / "requirements.txt").read_text(encoding="utf-8")
    # The environment refers to this folder by its full path, so a move calls for installing again.
    return json.dumps([project["dependencies"], listed, TORCH, str(ROOT)])


def is_installed() -> bool:
    return PYTHON.exists() and RECEIPT.exists() and RECEIPT.read_text(encoding="utf-8") == requirements()


def why_unsupported(system: str, build: str, macos: str) -> str | None:
    """`build` is the platform that this Python was built for, which on Windows need not be the processor's."""
    if system == "darwin" and build == "x86_64":
        return "PyTorch has no build for Intel Macs. On Apple silicon, install Python from python.org and start again."
    if system == "darwin" and macos and int(macos.split(".")[0]) < OLDEST_MACOS:
        return f"PyTorch needs macOS {OLDEST_MACOS} or later, and this is {macos}. Update macOS and start again."
    if build == "win-arm64":
        return (
            "Some of Voicekiln's libraries have no build for Windows on ARM. Install the x64 Python from python.org, "
            "which Windows 11 emulates, put its path in VOICEKILN_PYTHON and start again."
        )
    return None


def install() -> None:
    build = sysconfig.get_platform() if os.name == "nt" else platform.machine()
    if reason := why_unsupported(sys.platform, build, platform.mac_ver()[0]):
        raise SetupError(f"{reason} Otherwise train in the cloud: see docs/remote.md.")
    say("Installing Voicekiln's libraries. This takes some minutes, the first time only.")
    RECEIPT.unlink(missing_ok=True)
    reused = runs("-m", "pip", "--version")
    if not reused:
        make_environment()
    install_packages()
    if reused and not imports():
        say("An earlier installation left damaged files. Starting afresh.")
        make_environment()
        install_packages()
    if not imports(show=True):
        raise SetupError("The libraries are installed but do not load. docs/install.md lists the usual causes.")
    RECEIPT.write_text(requirements(), encoding="utf-8")


def make_environment() -> None:
    base = getattr(sys, "_base_executable", sys.executable)  # we may be running from the environment being cleared
    if subprocess.call([base, "-m", "venv", "--clear", str(VENV)], stdout=sys.stderr):
        raise SetupError("Python could not make an environment. On Debian or Ubuntu: sudo apt install python3-venv")


def install_packages() -> None:
    index = torch_index()
    if not (index and pip(TORCH, "--index-url", index, "--retries", "2", "--timeout", "30")):
        if index:
            say(f"{index} did not work. Taking PyPI's torch: on Linux it is large, and on Windows it uses no GPU.")
        require(pip(TORCH))
    require(pip("-r", "requirements.txt"))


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
    return runs("-m", "pip", "install", "--disable-pip-version-check", *arguments, show=True)


def require(installed: bool) -> None:
    if not installed:
        raise SetupError(
            "The installation failed; pip's reason is above. Check the internet connection and the free disk space, "
            "then start again. It carries on where it stopped."
        )


def imports(*, show: bool = False) -> bool:
    return runs("-c", "import torch, gradio, onnxruntime, voicekiln", show=show)


def runs(*arguments: str, show: bool = False) -> bool:
    output = sys.stderr if show else subprocess.DEVNULL
    try:
        # From our own folder, against which pip resolves the `-e .` in requirements.txt.
        return subprocess.call([str(PYTHON), *arguments], cwd=ROOT, stdout=output, stderr=output) == 0
    except OSError:
        return False


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]))

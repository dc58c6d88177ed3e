"""The memory and GPU that a run would have, found without importing torch, since the page asks."""

import platform
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import psutil

APPLE_GPU_SHARE = 2 / 3  # of the unified memory, which is about what Metal allows one process
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


@cache
def memory_gb() -> float:
    """All of it rather than what is free, so that a choice made from it stays the same."""
    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # without a limit, it is missing or holds "max"
        total = min(total, int(CONTAINER_LIMIT.read_text()))
    return total / 2**30


@cache
def gpu_gb() -> float:
    """The memory of the largest GPU that the installed torch can use, or 0."""
    if sys.platform == "darwin" and platform.machine() == "arm64":
        return round(psutil.virtual_memory().total * APPLE_GPU_SHARE / 2**30)
    with suppress(OSError, ValueError, subprocess.SubprocessError, metadata.PackageNotFoundError):
        build = metadata.version("torch").partition("+")[2]
        if build.startswith("rocm"):
            sizes = Path("/sys/class/drm").glob("card*/device/mem_info_vram_total")
            return round(max(int(size.read_text()) for size in sizes) / 2**30)
        has_cuda = build.startswith("cu") if build else sys.platform == "linux"  # PyPI's build has no label
        if has_cuda and (program := shutil.which("nvidia-smi")):
            command = [program, "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
            no_console = getattr(subprocess, "CREATE_NO_WINDOW", 0)
            answer = subprocess.run(command, capture_output=True, timeout=10, check=True, creationflags=no_console)
            return round(max(map(float, answer.stdout.split())) / 1024)
    return 0

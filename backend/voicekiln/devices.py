"""The hardware: which device and precision to train with, and how much memory it has."""

import os
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from voicekiln.errors import InputError


def choose_device(name: str = "auto") -> str:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return next(device for device in available if available[device])
    if not available[name]:
        raise InputError(
            f'The device "{name}" is not available here. Set device to "auto", or run --doctor to see why.'
        )
    return name


def check_gpu(device: str) -> None:
    """torch lists a card that its build has no kernels for, and fails only on using it."""
    try:
        torch.ones(8, device=device).mul(2).sum().item()
    except RuntimeError as error:
        if is_out_of_memory(error):
            return
        raise InputError(
            f"This build of PyTorch cannot run on the GPU ({str(error).splitlines()[0]}). Update the graphics driver, "
            'delete .venv and start again. Until then, set device to "cpu".'
        ) from error


def device_label(device: str) -> str:
    return "CPU" if device == "cpu" else "GPU"


def device_names(device: str, processes: int) -> list[str]:
    """What a run occupies, named alike in every process whatever CUDA_VISIBLE_DEVICES says."""
    if device != "cuda":
        return [device]
    if processes > torch.cuda.device_count():
        raise InputError(f"processes is {processes}, but there are {torch.cuda.device_count()} GPUs here. Lower it.")
    return sorted(str(torch.cuda.get_device_properties(index).uuid) for index in range(processes))


def is_out_of_memory(error: BaseException) -> bool:
    signs = ("out of memory", "can't allocate memory", "not enough memory", "ALLOC_FAILED", "bad_alloc")
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and any(s in str(error) for s in signs))


def finish_queued_work(device: torch.device) -> None:
    if device.type != "cpu":
        torch.accelerator.synchronize(device)


def memory_in_use(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    return torch.mps.driver_allocated_memory() if device.type == "mps" else psutil.Process().memory_info().rss


def free_system_memory() -> int:
    """Within a container's limit, where there is one."""
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()) - psutil.Process().memory_info().rss)
    return free


def fit_threads_to_container() -> None:
    """torch counts the host's cores, and crawls when a container is allowed only a few of them."""
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        if "OMP_NUM_THREADS" not in os.environ:
            torch.set_num_threads(max(1, min(torch.get_num_threads(), quota // period)))

"""The hardware: which device and precision to train with, and how much memory it has."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import cache
from pathlib import Path

import psutil
import torch
from threadpoolctl import threadpool_limits

from voicekiln.errors import InputError
from voicekiln.threads import MOST_THREADS


def choose_device(name: str = "auto") -> str:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return next(device for device in available if available[device] and not (device == "mps" and mps_fault()))
    if not available[name]:
        raise InputError(
            f'The device "{name}" is not available here. Set device to "auto", or run --doctor to see why.'
        )
    return name


@cache
def mps_fault() -> str | None:
    """Why Apple's GPU cannot train. By macOS version, torch lists one that lacks operations or gets them wrong."""
    try:
        with torch.random.fork_rng([]), torch.inference_mode(False), torch.enable_grad():
            torch.default_generator.manual_seed(0)
            layers = [torch.nn.Conv1d(1, 8, 5), torch.nn.LSTM(8, 8), torch.nn.ConvTranspose1d(8, 1, 16, 8)]
            model, sound = torch.nn.ModuleList(layers), torch.randn(2, 1, 64)
            expected, found = (_step(deepcopy(model).to(device), sound.to(device)) for device in ("cpu", "mps"))
    except (RuntimeError, TypeError) as error:
        return (str(error) or repr(error)).splitlines()[0]
    agree = all(math.isclose(one, other, rel_tol=0.02) for one, other in zip(expected, found, strict=True))
    return None if agree else "its results differ from the processor's"


def _step(model: torch.nn.ModuleList, sound: torch.Tensor) -> list[float]:
    """With the kinds of layer and loss that the recipes use. Returns the loss, the gradient's norm and the new loss."""

    def loss() -> torch.Tensor:
        hidden, _ = model[1](model[0](sound).permute(2, 0, 1))
        made, window = model[2](hidden.permute(1, 2, 0))[:, 0], torch.hann_window(64, device=sound.device)
        return torch.stft(made, 64, window=window, return_complex=True).abs().mean()

    (before := loss()).backward()
    norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
    torch.optim.AdamW(model.parameters()).step()
    return [before.item(), norm.item(), loss().item()]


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


def cpu_has_bf16() -> bool:
    """It nearly doubles the speed of wide layers. Elsewhere it would be emulated."""
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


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


@contextmanager
def sharing_cores(device: str) -> Iterator[int]:
    """How many threads should each run a model on a short input. Meanwhile each gets only its share of the cores.

    The operations on one sentence are too small to keep several cores busy.
    """
    cores = torch.get_num_threads()
    threads = min(cores, MOST_THREADS) if device == "cpu" else 1
    torch.set_num_threads(cores // threads)
    try:
        with threadpool_limits(1, "blas"):  # whose idle threads spin
            yield threads
    finally:
        torch.set_num_threads(cores)


def fit_threads_to_container() -> None:
    """torch counts the host's cores, and crawls when a container is allowed only a few of them."""
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        if "OMP_NUM_THREADS" not in os.environ:
            torch.set_num_threads(max(1, min(torch.get_num_threads(), quota // period)))

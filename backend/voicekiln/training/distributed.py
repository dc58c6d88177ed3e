"""Data-parallel training. Rank 0 alone decides and writes, and broadcasts each command to the other ranks."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from datetime import timedelta
from typing import Any

import torch
from torch import distributed

from voicekiln.training.launcher import launched_rank

COLLECTIVE_TIMEOUT = timedelta(days=7)  # the other ranks wait while rank 0 imports, transcribes and scores
INIT_TIMEOUT = timedelta(minutes=10)


def world_size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def broadcast_command(*command: Any) -> None:
    if world_size() > 1:
        distributed.broadcast_object_list([command], src=0)


def receive_command() -> tuple[Any, ...]:
    received: list[Any] = [None]
    distributed.broadcast_object_list(received, src=0)
    return received[0]


def all_gather(value: Any) -> list[Any]:
    """Every rank's value, on every rank."""
    values = [value] * world_size()
    if world_size() > 1:
        distributed.all_gather_object(values, value)
    return values


@contextmanager
def initialized() -> Iterator[None]:
    """Initialize the process group that the environment names. On exit, rank 0 dismisses the other ranks."""
    on_gpus = torch.cuda.is_available() and distributed.is_nccl_available()
    if on_gpus:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    # Commands go by gloo even between GPUs, since it notices at once when a process has died.
    distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpus else "gloo", timeout=INIT_TIMEOUT)
    distributed.distributed_c10d._set_pg_timeout(COLLECTIVE_TIMEOUT)
    try:
        yield
    finally:
        with suppress(RuntimeError):  # a rank may have died
            if rank() == 0:
                broadcast_command("dismiss")
        distributed.destroy_process_group()


def initialized_if_launched() -> AbstractContextManager[None]:
    return nullcontext() if launched_rank() is None else initialized()


@contextmanager
def process_group(processes: int, *, even_alone: bool = False) -> Iterator[None]:
    """Start this many ranks on this machine, as rank 0, unless a launcher has started them already."""
    if launched_rank() is not None or (processes == 1 and not even_alone):
        yield
        return
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": str(processes)}
    shared |= {"LOCAL_WORLD_SIZE": str(processes), "OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // processes))}
    with ExitStack() as cleanup:
        cleanup.callback(_restore, dict(os.environ), torch.get_num_threads())
        os.environ.update(shared | {"RANK": "0", "LOCAL_RANK": "0"})
        torch.set_num_threads(int(shared["OMP_NUM_THREADS"]))
        for number in map(str, range(1, processes)):
            command = [sys.executable, "-P", "-m", "voicekiln.training.rank_worker"]
            worker = subprocess.Popen(command, env=os.environ | {"RANK": number, "LOCAL_RANK": number})
            cleanup.callback(worker.wait)
            cleanup.callback(worker.kill)
        with initialized():
            yield


def _restore(environment: dict[str, str], threads: int) -> None:
    os.environ.clear()
    os.environ.update(environment)
    torch.set_num_threads(threads)

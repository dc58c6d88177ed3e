"""Training in several processes. Rank 0 leads: it alone decides and writes, and tells the others each step."""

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

PATIENCE = timedelta(days=7)  # the others wait while the leader imports, transcribes and scores
JOINING = timedelta(minutes=10)


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def tell(*order: Any) -> None:
    if size() > 1:
        distributed.broadcast_object_list([order], src=0)


def listen() -> tuple[Any, ...]:
    received: list[Any] = [None]
    distributed.broadcast_object_list(received, src=0)
    return received[0]


def gather(value: Any) -> list[Any]:
    """Every rank's value, on every rank."""
    values = [value] * size()
    if size() > 1:
        distributed.all_gather_object(values, value)
    return values


@contextmanager
def joined() -> Iterator[None]:
    """Meet the processes that the environment names. When the leader leaves, the others are dismissed."""
    on_gpus = torch.cuda.is_available() and distributed.is_nccl_available()
    if on_gpus:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    # Orders go by gloo even between GPUs, since it notices at once when a process has died.
    distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpus else "gloo", timeout=JOINING)
    distributed.distributed_c10d._set_pg_timeout(PATIENCE)
    try:
        yield
    finally:
        with suppress(RuntimeError):  # the team may have lost a member
            if rank() == 0:
                tell("dismiss")
        distributed.destroy_process_group()


def joined_if_launched() -> AbstractContextManager[None]:
    return nullcontext() if launched_rank() is None else joined()


@contextmanager
def assembled(processes: int, *, even_alone: bool = False) -> Iterator[None]:
    """Lead this many processes on this machine, unless a launcher has made the team already."""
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
            follower = subprocess.Popen(command, env=os.environ | {"RANK": number, "LOCAL_RANK": number})
            cleanup.callback(follower.wait)
            cleanup.callback(follower.kill)
        with joined():
            yield


def _restore(environment: dict[str, str], threads: int) -> None:
    os.environ.clear()
    os.environ.update(environment)
    torch.set_num_threads(threads)

"""How long a worker's OpenMP threads spin while they wait for each other.

Spinning makes a step a third faster on an idle machine, and several times slower beside busy programs. OpenMP reads its
setting once, as it loads, and fewer threads would change a run's numbers. But GNU's runtime, which torch uses on Linux,
spins only 100 times while it has more threads than CPUs. So teams of sleeping threads are kept while others are busy.
"""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

SPIN_LIMITS = {"GOMP_SPINCOUNT": "10000", "KMP_BLOCKTIME": "1"}  # for GNU's runtime, and for Intel's and LLVM's
PARALLEL_SIZE = 1 << 18  # torch fills a tensor of so many values with all its threads
CHECK_EVERY_S = 1.0
BUSY_SHARE = 0.15  # of all CPUs: more than the page and its server take of two
BUSY_CHECKS = 3  # in a row: the page's redraw of a plot can span two


@contextmanager
def spinning_only_when_idle() -> Iterator[None]:
    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=(done,), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _watch(done: threading.Event) -> None:
    while sys.platform == "linux" and not done.is_set():
        if all(_others_are_busy(done) for _ in range(BUSY_CHECKS)) and "torch" in sys.modules:
            _keep_teams_while_busy(done)


def _keep_teams_while_busy(done: threading.Event) -> None:
    """Each thread that computes gets a team of its own, which lasts as long as it does."""
    import torch

    idle = threading.Event()

    def lead() -> None:
        torch.ones(PARALLEL_SIZE)
        idle.wait()

    if followers := torch.get_num_threads() - 1:
        for _ in range((os.cpu_count() or 1) // followers):
            threading.Thread(target=lead, daemon=True).start()
    while _others_are_busy(done):
        pass
    idle.set()


def _others_are_busy(done: threading.Event) -> bool:
    """Over the next moment. False once done."""
    psutil.cpu_percent()
    began, own = time.monotonic(), time.process_time()
    if done.wait(CHECK_EVERY_S):
        return False
    own_share = (time.process_time() - own) / (time.monotonic() - began) / (os.cpu_count() or 1)
    return psutil.cpu_percent() / 100 - own_share > BUSY_SHARE

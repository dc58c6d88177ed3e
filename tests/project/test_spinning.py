import os
import subprocess
import sys
import threading
from contextlib import ExitStack
from functools import partial

import psutil
import pytest
import torch

from tests.support.training import eventually
from voicekiln.jobs import spinning

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="torch has GNU's OpenMP only on Linux")


def thread_ids():
    return {thread.id for thread in psutil.Process().threads()}


def test_more_threads_than_cpus_are_kept_only_while_others_are_busy_and_change_no_result(monkeypatch, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    busy = threading.Event()
    monkeypatch.setattr(spinning, "_others_are_busy", lambda done: not done.wait(0.01) and busy.is_set())
    values = torch.randn(1_000_000, generator=torch.Generator().manual_seed(0))
    total, threads = values.sum(), torch.get_num_threads()
    with spinning.spinning_only_when_idle():
        before = thread_ids()
        busy.set()
        eventually(lambda: len(thread_ids() - before) > len(os.sched_getaffinity(0)), 60)
        assert values.sum() == total and torch.get_num_threads() == threads
        busy.clear()
        eventually(lambda: not thread_ids() - before, 60)


@pytest.mark.parametrize(("checks", "teams"), [("++-++-+-", 0), ("-+++-", 1)])
def test_a_moment_of_other_work_leaves_the_threads_spinning(monkeypatch, checks, teams):
    done, left, kept = threading.Event(), list(checks), []

    def next_check(_):
        if len(left) == 1:
            done.set()
        return left.pop(0) == "+"

    monkeypatch.setattr(spinning, "_others_are_busy", next_check)
    monkeypatch.setattr(spinning, "_keep_teams_while_busy", kept.append)
    spinning._watch(done)
    assert len(kept) == teams


def test_busy_programs_are_noticed():
    with ExitStack() as others:
        for _ in range(os.cpu_count() // 4 + 1):
            others.callback(subprocess.Popen([sys.executable, "-c", "while True: pass"]).kill)
        assert spinning._others_are_busy(threading.Event())

"""Real signals, kills and limits on a real worker."""

import signal
import subprocess

import psutil
import pytest

from tests.support.training import (
    assert_same_weights,
    eventually,
    outcome_of,
    run_app,
    saved_steps,
    start_app,
    train_here,
    write_spec,
)
from voicekiln.files import PARTIAL_PREFIX
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.plan import Request
from voicekiln.runs.records import list_runs
from voicekiln.workflows.runs import start_run, stop_run

pytestmark = pytest.mark.slow
QUIET = {"sample_every": 0, "validate_every": 1000}
ENDLESS = QUIET | {"steps": 100_000}


def run_past(library, steps, name="ada"):
    def training():
        runs = list_runs(library.open(name)) if library.exists(name) else []
        return runs and runs[0].status() == "running" and runs[0].steps > steps and runs[0]

    return eventually(training)


def test_ctrl_c_and_sigterm_save_first_and_a_second_command_attaches(tmp_path, recordings, library, tiny_settings):
    spec = write_spec(tmp_path, tiny_settings() | ENDLESS)
    first, second = (start_app(tmp_path, "--train", spec) for _ in range(2))
    run = run_past(library, 0)
    assert len(run.project.query("SELECT * FROM jobs")) == 1
    second.send_signal(signal.SIGINT)
    for status, report, _ in map(outcome_of, (first, second)):
        assert (status, report["status"], [report["steps"]]) == (130, "stopped", saved_steps(run))

    for victim in ("front", "worker"):
        stopped_at = saved_steps(run)[-1]
        third = start_app(tmp_path, "--train", spec)
        run_past(library, stopped_at)
        psutil.Process(third.pid if victim == "front" else run.job().pid).terminate()
        status, report, _ = outcome_of(third)
        assert (status, report["resumed_from"], report["steps"]) == (130, stopped_at, saved_steps(run)[-1])


def test_a_kill_in_mid_save_loses_only_that_checkpoint(tmp_path, recordings, library, tiny_settings):
    settings = tiny_settings() | QUIET | {"steps": 30, "save_every": 2}
    front = start_app(tmp_path, "--train", write_spec(tmp_path, settings))
    run = run_past(library, 2)
    worker = psutil.Process(run.job().pid)

    def half_saved():
        return list(run.folder.glob(f"checkpoints/main/{PARTIAL_PREFIX}*"))

    while True:
        assert worker.is_running(), "no save was caught half done"
        if half_saved():
            worker.suspend()
            eventually(lambda: worker.status() == psutil.STATUS_STOPPED)
            if half_saved():
                break
            worker.resume()
    worker.kill()
    status, report, messages = outcome_of(front)
    assert (status, report["status"], run.status()) == (1, "interrupted", "interrupted")
    assert "Run the same command" in messages

    last = saved_steps(run)[-1]
    status, report, _ = run_app(tmp_path, "--train", "project.json")
    assert (status, report["resumed_from"], half_saved()) == (0, last, [])
    assert_same_weights(run, train_here(run.project, "piper", settings))


@pytest.fixture
def small_disk(library):
    library.folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", library.folder]
    try:
        subprocess.run(mount, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs the right to mount a small disk")
    yield library.folder
    subprocess.run(["umount", "--lazy", library.folder], check=True)


@pytest.mark.parametrize("limit", ["disk", "quota"])
def test_a_full_disk_stops_cleanly(tmp_path, recordings, library, tiny_settings, limit, request):
    disk = request.getfixturevalue("small_disk") if limit == "disk" else None
    front = start_app(tmp_path, "--train", write_spec(tmp_path, tiny_settings() | ENDLESS | {"save_every": 2}))
    run = run_past(library, 4)
    if disk:
        with pytest.raises(OSError), (disk / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))
    else:
        worker = psutil.Process(run.job().pid)
        worker.suspend()  # so that it deletes no checkpoint while they are measured
        too_small = max(file.stat().st_size for file in list_checkpoints(run)[-1].folder.iterdir()) - 1024
        worker.rlimit(psutil.RLIMIT_FSIZE, (too_small, too_small))
        worker.resume()
    status, report, messages = outcome_of(front)
    assert (status, report["status"]) == (2, "failed") and "The disk is full" in report["error"], messages
    assert list_checkpoints(run) and all(checkpoint.is_whole() for checkpoint in list_checkpoints(run))
    assert not list(run.folder.rglob(f"{PARTIAL_PREFIX}*"))


def test_runs_of_two_projects_take_turns_on_the_device(tmp_path, stocked_project, library, tiny_settings):
    request = Request("piper", tiny_settings() | ENDLESS)
    start_run(stocked_project, request)
    run_past(library, 0)
    (first,) = list_runs(stocked_project)
    assert start_run(stocked_project, request).id == first.id
    front = start_app(tmp_path, "--train", write_spec(tmp_path, tiny_settings() | QUIET | {"steps": 1}, name="bo"))
    (second,) = eventually(lambda: library.exists("bo") and list_runs(library.open("bo")))
    eventually(lambda: second.status() == "queued" and "Waiting for another run" in second.job().activity)
    stop_run(first)
    assert (outcome_of(front)[0], first.status()) == (0, "stopped")

"""What an open page costs training, what the worker costs against a bare loop, and how good the time estimate is.

    python -m benchmarks.overhead RECORDINGS [--turns 10] [--estimate-steps 60]

A machine's speed drifts by more than the differences sought, so three arrangements take turns: a worker with the
page open on its run, the same worker with server and browser suspended, and a bare loop with all of them suspended.
Validation, samples and checkpoints are work that the user asked for: the estimate includes them, the overhead does not.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import torch
from playwright.sync_api import sync_playwright

from benchmarks.bare_loop import bare_loop, project_of
from tests.browser.driving import Server
from voicekiln.jobs.launch import submit, wait
from voicekiln.library.projects import Library
from voicekiln.project.project import Project
from voicekiln.runs.plan import Request, plan_run
from voicekiln.runs.records import Run, get_run
from voicekiln.workflows.runs import resume_run, stop_run

SETTLING_STEPS = 5
# A page that is resumed redraws its plots at once, so a turn shorter than its time between redraws overstates its cost.
TURN_S = 30
BARE_STEPS = 16  # a multiple of the steps between the duration predictor's
ENDLESS = 1_000_000


def reading_from(run: Run, step: int) -> tuple[int, float]:
    """The first step and training time that the run records from this step on."""
    while (run := get_run(run.project, run.id)).steps < step:
        assert run.status() in ("starting", "queued", "running"), run.job()
        time.sleep(0.2)
    return run.steps, run.seconds_used


@contextmanager
def suspended(processes: list[psutil.Process]) -> Iterator[None]:
    try:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def seconds_per_step(run: Run) -> float:
    """Over the next turn, by the run's own clock."""
    first, began = reading_from(run, get_run(run.project, run.id).steps + 1)
    time.sleep(TURN_S)
    last, ended = reading_from(run, get_run(run.project, run.id).steps + 1)
    return (ended - began) / (last - first)


def cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes if process.is_running())


def report(label: str, times: list[float], against: list[float]) -> None:
    ratios = [one / other for one, other in zip(times, against, strict=True)]
    error = statistics.stdev(ratios) / len(ratios) ** 0.5
    print(f"{label}: {sum(times) / sum(against) - 1:+.1%}, with a standard error of {error:.1%}", flush=True)


def compare(library: Library, project: Project, turns: int) -> None:
    values = {"steps": ENDLESS, "device": "cpu", "sample_every": 0, "save_every": ENDLESS, "validate_every": ENDLESS}
    bare = bare_loop(project, values)
    bare(range(SETTLING_STEPS))
    watched, unwatched, bare_times = [], [], []
    with Server(library, library.folder / "server.log", echo=False) as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"]).new_page()
        run = plan_run(project, Request("piper", values)).record()
        resume_run(run)
        server.visit(page, project.name, "train")
        reading_from(run, SETTLING_STEPS)
        page.locator(".js-plotly-plot .scatterlayer .trace").first.wait_for(state="attached")
        worker = psutil.Process(run.job().pid)
        of_page = [each for each in psutil.Process().children(recursive=True) if each != worker]
        time.sleep(TURN_S)  # until the page has loaded and finds itself untouched
        page_cpu = -cpu_seconds(of_page)
        for turn in range(turns):
            watched.append(seconds_per_step(run))
            with suspended(of_page):
                unwatched.append(seconds_per_step(run))
                with suspended([worker]):
                    bare_times.append(bare(range(turn * BARE_STEPS, (turn + 1) * BARE_STEPS)) / BARE_STEPS)
        page_cpu += cpu_seconds(of_page)
        stop_run(run)
        wait(project, run.job().id)
    print(f"{turns} turns on {torch.get_num_threads()} threads; a bare step takes {statistics.fmean(bare_times):.3f} s")
    print(f"Browser and server use {page_cpu / (turns * TURN_S):.1%} of one core")
    report("The open page, against the worker alone", watched, unwatched)
    report("The worker alone, against the bare loop", unwatched, bare_times)


def check_estimate(project: Project, steps: int) -> None:
    values = {"steps": steps, "score": False, "device": "cpu"}
    estimate = wait(project, submit(project, "estimate", recipe_name="piper", values=values)).result["seconds"]
    run = plan_run(project, Request("piper", values)).record()
    resume_run(run)
    wait(project, run.job().id)
    real = get_run(project, run.id).seconds_used
    print(f"Estimated {estimate:.0f} s, took {real:.0f} s, {estimate / real - 1:+.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--turns", type=int, default=10)
    parser.add_argument("--estimate-steps", type=int, default=60, help="0 to leave the estimate out")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        library = Library(Path(folder))
        project = project_of(options.recordings, library)
        compare(library, project, options.turns)
        if options.estimate_steps:
            check_estimate(project, options.estimate_steps)


if __name__ == "__main__":
    main()

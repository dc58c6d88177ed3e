"""What the worker, the database and an open page cost against a bare loop, and how good the time estimate is.

    python -m benchmarks.overhead RECORDINGS [--turns 6] [--estimate-steps 60]

The bare loop makes the same updates of real Piper in this process, and records nothing. A machine's speed drifts by
more than the difference sought, so the two take turns of 20 s, with worker, server and browser suspended in between.
Validation, samples and checkpoints are work that the user asked for: the estimate includes them, the overhead does not.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import torch
from playwright.sync_api import sync_playwright

from tests.browser.driving import Server
from voicekiln.contract.registry import get_recipe
from voicekiln.contract.task import StepInfo
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import prepare
from voicekiln.jobs.launch import submit, wait
from voicekiln.library.projects import Library
from voicekiln.progress import SILENT
from voicekiln.project.project import Project
from voicekiln.runs.proposal import propose, start_run
from voicekiln.runs.records import Run, get_run
from voicekiln.training.batching import Batching
from voicekiln.training.engine import Engine
from voicekiln.training.stage_data import TokenizedSplits

SETTLING_STEPS = 5
TURN_S = 20
ENDLESS = 1_000_000


def bare_loop(project: Project, values: dict) -> Callable[[range], float]:
    """A function that makes these steps and returns their seconds."""
    recipe, proposal = get_recipe("piper"), propose(project, "piper", values)
    stage = TokenizedSplits.tokenized(
        recipe, recipe.with_resolved_settings(proposal.context()), proposal.snapshot
    ).stage("main", {})
    engine = Engine(stage, SILENT)
    batching = Batching([example.clip for example in stage.training], stage.settings, processes=1)

    def make(steps: range) -> float:
        began = time.perf_counter()
        for step in steps:
            examples, step_info = batching.at(step), StepInfo(step, 0.0)
            engine.task.zero_grad()
            ((_, batch),) = engine.micro_batches(list(enumerate(examples)), step_info, len(examples))
            engine.task(batch, step_info).objective.backward()
            for optimizer in engine.optimizers.values():
                optimizer.step()
            engine.task.after_update(step_info)
        return time.perf_counter() - began

    return make


def reading_from(run: Run, step: int) -> tuple[int, float]:
    """The first step and training time that the run records from this step on."""
    while (run := get_run(run.project, run.id)).steps < step:
        assert run.status() in ("starting", "queued", "running"), run.job()
        time.sleep(1)
    return run.steps, run.seconds_used


@contextmanager
def alone() -> Iterator[None]:
    others = psutil.Process().children(recursive=True)
    try:
        for process in others:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        yield
    finally:
        for process in others:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def compare(library: Library, project: Project, turns: int) -> None:
    values = {"steps": ENDLESS, "device": "cpu", "sample_every": 0, "save_every": ENDLESS, "validate_every": ENDLESS}
    bare = bare_loop(project, values)
    with Server(library, library.folder / "server.log", echo=False) as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"]).new_page()
        run = start_run(project, "piper", values)
        server.visit(page, project.name, "train")
        first, began = reading_from(run, SETTLING_STEPS)
        done, bare_s = 0, 0.0
        for _ in range(turns):
            time.sleep(TURN_S)
            reached, _ = reading_from(run, done + 1)
            with alone():
                bare(range(done, max(done, first)))  # it settles over the same steps
                bare_s += bare(range(max(done, first), reached))
            done = reached
        last, ended = reading_from(run, done + SETTLING_STEPS)
        with alone():
            bare_s += bare(range(done, last))
        assert page.locator(".js-plotly-plot .scatterlayer .trace").count(), "the page was not drawing the run"
    watched_s = ended - began  # the run's clock leaves out the time suspended
    print(
        f"{last - first} steps on {torch.get_num_threads()} threads: bare {bare_s:.1f} s, "
        f"with the page open {watched_s:.1f} s, {watched_s / bare_s - 1:+.1%}",
        flush=True,
    )


def check_estimate(project: Project, steps: int) -> None:
    values = {"steps": steps, "score": False, "device": "cpu"}
    estimate = wait(project, submit(project, "estimate", recipe_name="piper", values=values)).result["seconds"]
    run = start_run(project, "piper", values)
    wait(project, run.job().id)
    real = get_run(project, run.id).seconds_used
    print(f"Estimated {estimate:.0f} s, took {real:.0f} s, {estimate / real - 1:+.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--turns", type=int, default=6)
    parser.add_argument("--estimate-steps", type=int, default=60, help="0 to leave the estimate out")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        library = Library(Path(folder))
        project = library.create("overhead")
        prepare(project, [(options.recordings.resolve(), ImportChoices())], SILENT)
        compare(library, project, options.turns)
        if options.estimate_steps:
            check_estimate(project, options.estimate_steps)


if __name__ == "__main__":
    main()

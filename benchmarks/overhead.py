"""What the worker, the database and an open page cost against a bare loop, and how good the time estimate is.

    python -m benchmarks.overhead RECORDINGS [--steps 60]

The bare loop makes the same updates of real Piper in this process, before and after, and records nothing.
Validation, samples and checkpoints are work that the user asked for: the estimate includes them, the overhead does not.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import torch
from playwright.sync_api import sync_playwright

from tests.browser.driving import Server
from tests.support.training import eventually
from voicekiln.dataset.choices import ImportChoices
from voicekiln.dataset.preparing import prepare
from voicekiln.jobs.launch import submit, wait
from voicekiln.progress import SILENT
from voicekiln.project.library import Library
from voicekiln.project.project import Project
from voicekiln.recipes.registry import get_recipe
from voicekiln.runs.planning import propose, start_run
from voicekiln.runs.records import Run, get_run
from voicekiln.runs.stages import Material
from voicekiln.training.batching import Batching
from voicekiln.training.engine import Engine
from voicekiln.training.task import Moment

SETTLING_STEPS = 5


def bare_seconds_per_step(project: Project, values: dict, steps: range) -> list[float]:
    recipe, proposal = get_recipe("piper"), propose(project, "piper", values)
    context = recipe.settled(proposal.context())
    stage = Material.tokenized(recipe, context, proposal.snapshot).stage("main", {})
    engine = Engine(stage, SILENT)
    batching = Batching([example.clip for example in stage.training], stage.settings, processes=1)
    times = []
    for step in steps:
        began, moment = time.perf_counter(), Moment(step, 0.0)
        examples = batching.at(step)
        engine.task.zero_grad()
        ((_, batch),) = engine.passes(list(enumerate(examples)), moment, len(examples))
        engine.task(batch, moment).objective.backward()
        for optimizer in engine.optimizers.values():
            optimizer.step()
        engine.task.after_update(moment)
        times.append(time.perf_counter() - began)
    return times


def reading_from(run: Run, step: int) -> tuple[int, float]:
    """The first step and training time that the run records from this step on."""
    while (run := get_run(run.project, run.id)).steps < step:
        assert run.status() in ("starting", "queued", "running"), run.job()
        time.sleep(1)
    return run.steps, run.seconds_used


def watched_run(library: Library, project: Project, values: dict) -> tuple[range, float]:
    """The steps that were timed, and the seconds that they took."""
    with Server(library, library.folder / "server.log") as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"]).new_page()
        run = start_run(project, "piper", values)
        server.visit(page, project.name, "train")
        (first, began), (last, ended) = reading_from(run, SETTLING_STEPS), reading_from(run, values["steps"] - 8)
        assert page.locator(".js-plotly-plot .scatterlayer .trace").count(), "the page was not drawing the run"
        eventually(lambda: not run.job().active)
    return range(first, last), ended - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--steps", type=int, default=60)
    options = parser.parse_args()
    usual = {"steps": options.steps, "score": False, "device": "cpu"}
    plain = usual | {"sample_every": 0, "save_every": options.steps, "validate_every": options.steps}
    with tempfile.TemporaryDirectory() as folder:
        library = Library(Path(folder))
        project = library.create("overhead")
        prepare(project, [(options.recordings.resolve(), ImportChoices())], SILENT)

        before = bare_seconds_per_step(project, plain, range(options.steps))
        steps, watched = watched_run(library, project, plain)
        after = bare_seconds_per_step(project, plain, range(options.steps))
        bare = [sum(times[steps.start : steps.stop]) for times in (before, after)]
        print(
            f"{len(steps)} steps on {torch.get_num_threads()} threads: bare {bare[0]:.1f} s and {bare[1]:.1f} s, "
            f"with the page open {watched:.1f} s, {watched / statistics.fmean(bare) - 1:+.1%}",
            flush=True,
        )

        estimate = wait(project, submit(project, "estimate", recipe_name="piper", values=usual)).result["seconds"]
        run = start_run(project, "piper", usual)
        wait(project, run.job().id)
        real = get_run(project, run.id).seconds_used
        print(f"Estimated {estimate:.0f} s, took {real:.0f} s, {estimate / real - 1:+.0%}")


if __name__ == "__main__":
    main()

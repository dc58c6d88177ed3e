"""What the Train tab shows: the form, a run, or work that has no run yet."""

from collections.abc import Callable, Sequence
from typing import Any

import gradio as gr

from voicekiln.errors import InputError
from voicekiln.jobs.queue import ACTIVE, Job, latest_job
from voicekiln.project.project import Project
from voicekiln.project.read_cache import cached_per_poll
from voicekiln.runs.records import Run, list_runs, run_of_job
from voicekiln.workflows.runs import PLANNING_JOBS
from voicekiln_ui.context import PageContext, Picker

FORM, CURRENT = "form", "current"
RUN_JOBS = ("train", *PLANNING_JOBS)


def choose(project: Project, choice: str) -> None:
    """Show the FORM, the CURRENT run or the run with this id, until any run is started, resumed or deleted."""
    project.set_value("draft:focus", [choice, *_history(project)])


def show_started(project: Project, run: Run | None) -> None:
    """Show the work at hand, and say so if the new run has to wait for it. `run` is None until it is recorded."""
    choose(project, "")
    if (ahead := current_run(project)) and ahead.status() in ACTIVE and not (run and run.id == ahead.id):
        PageContext.tell(f"{run.id if run else 'The new run'} will start when {ahead.id} is done.")


@cached_per_poll
def current_run(project: Project) -> Run | None:
    """The one at work, or else the last that was."""
    runs = list_runs(project)
    at_work = [run for run in runs if run.status() in ACTIVE]

    def begun(run: Run) -> float:
        return max(run.created_at, job.created_at if (job := run.job()) else 0)

    return min(at_work, key=begun) if at_work else max(runs, key=begun, default=None)


@cached_per_poll
def shown_run(project: Project) -> Run | None:
    choice, current = _choice(project), current_run(project)
    if chosen := next((run for run in list_runs(project) if run.id == choice), None):
        return chosen
    if choice == FORM or not current:
        return None
    superseded = current.status() not in ACTIVE and (waiting_job(project) or failed_start(project))
    return None if superseded else current


def shows_form(project: Project) -> bool:
    return not shown_run(project) and (_choice(project) == FORM or not waiting_job(project))


def waiting_job(project: Project) -> Job | None:
    """One that will make a run once the recordings are ready."""
    job = _job_without_run(project)
    return job if job and job.active else None


def failed_start(project: Project) -> Job | None:
    """One that ended before it had made its run, unless the user has chosen what to see since."""
    job = _job_without_run(project)
    return job if job and job.went_wrong and not _choice(project) else None


@cached_per_poll
def _job_without_run(project: Project) -> Job | None:
    job = _latest(project)
    if not job or job.kind == "train":
        return None
    return None if run_of_job(project, job.id) else job


@cached_per_poll
def _latest(project: Project) -> Job | None:
    return latest_job(project, RUN_JOBS)


@cached_per_poll
def _choice(project: Project) -> str:
    choice, *history = project.get_value("draft:focus", [""])
    return choice if history == _history(project) else ""


def _history(project: Project) -> list[int]:
    return [job.id if (job := _latest(project)) else 0, len(list_runs(project))]


def of_shown_run(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function(run, *choices)` as a function of the project. Without a run it gives ""."""

    def call(project: Project, *choices: str) -> Any:
        return function(run, *choices) if (run := shown_run(project)) else ""

    return call


class RunView:
    """`PageContext`'s means, for the run that the tab shows."""

    def __init__(self, app: PageContext) -> None:
        self.app = app

    def when(self, holds: Callable[..., object], *pickers: Picker) -> str:
        return self.app.when(of_shown_run(holds), pickers)

    def live(self, html: Callable[[Run], str], signature: Callable[[Run], Any] | None = None, **options: Any) -> None:
        self.app.live(of_shown_run(html), signature=signature and _with_identity(signature), **options)

    def watch(
        self, signature: Callable[[Run], Any], draw: Callable[..., Any], outputs: Sequence[Any], *pickers: Picker
    ) -> None:
        """Calls `draw(run, *choices)`, also when a picker is used."""

        def draw_run(project: Project, *choices: str) -> Any:
            return draw(run, *choices) if (run := shown_run(project)) else gr.skip()

        inputs = [picker.chosen for picker in pickers]
        self.app.watch(_with_identity(signature), draw_run, outputs, inputs, [chosen.change for chosen in inputs])

    def on(
        self, event: Any, handler: Callable[..., Any], inputs: Sequence[Any] = (), outputs: Sequence[Any] = ()
    ) -> Any:
        """Calls `handler(run, *inputs)`."""

        def call(project: Project, *values: Any) -> Any:
            if not (run := shown_run(project)):
                raise InputError("That run is no longer the one shown. Choose it again.")
            return handler(run, *values)

        return self.app.on(event, call, inputs, outputs)


def _with_identity(signature: Callable[[Run], Any]) -> Callable[..., Any]:
    # The time, since a deleted run's id may be given out again.
    return of_shown_run(lambda run: (run.id, run.created_at, signature(run)))

"""Piper's real updates in this process, with no worker and nothing recorded, for the benchmarks that time them."""

import time
from collections.abc import Callable
from pathlib import Path

from voicekiln.contract.registry import get_recipe
from voicekiln.contract.task import StepInfo
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import prepare
from voicekiln.library.projects import Library
from voicekiln.progress import SILENT
from voicekiln.project.project import Project
from voicekiln.runs.plan import Request, plan_run
from voicekiln.training.batching import Batching
from voicekiln.training.engine import Engine
from voicekiln.training.stage_data import TokenizedSplits


def project_of(recordings: Path, library: Library) -> Project:
    project = library.create("timed")
    prepare(project, [(recordings.resolve(), ImportChoices())], SILENT)
    return project


def bare_loop(project: Project, values: dict) -> Callable[[range], float]:
    """A function that makes these steps and returns their seconds."""
    recipe, plan = get_recipe("piper"), plan_run(project, Request("piper", values))
    context = recipe.with_resolved_settings(plan.context())
    stage = TokenizedSplits.tokenized(recipe, context, plan.snapshot).stage("main", {})
    engine, settings = Engine(stage, SILENT), stage.settings
    batching = Batching([example.clip for example in stage.training], settings, processes=1)

    def make(steps: range) -> float:
        began = time.perf_counter()
        for step in steps:
            engine.update(batching.at(step), StepInfo(step, 0.0), settings.learning_rate, settings.batch_size)
        return time.perf_counter() - began

    return make

"""Every name that these tests need and that is not public. When one moves, only this file changes."""

from voicekiln.contract.registry import all_recipes
from voicekiln.dataset.editor.edits import set_text
from voicekiln.dataset.editor.table import page_of_clips
from voicekiln.dataset.history import undo
from voicekiln.jobs.queue import get_job
from voicekiln.narration.overview import sentence_page, shelf_entry
from voicekiln.narration.records import list_narrations
from voicekiln.project.project import Project
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.exports import get_export
from voicekiln.runs.records import get_run
from voicekiln.runs.storage import protected
from voicekiln.scoring.advice import advice_of
from voicekiln.scoring.blind import blind_tests
from voicekiln.scoring.measures import scorecards
from voicekiln.workflows.spec import Source, Spec
from voicekiln_ui.cli import build_parser

__all__ = [
    "Project",
    "Source",
    "Spec",
    "advice_of",
    "all_recipes",
    "blind_tests",
    "build_parser",
    "get_export",
    "get_job",
    "get_run",
    "list_checkpoints",
    "list_narrations",
    "page_of_clips",
    "protected",
    "scorecards",
    "sentence_page",
    "shelf_entry",
    "set_text",
    "undo",
]

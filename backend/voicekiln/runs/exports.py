"""A run's export, as the database knows it. A run has one: exporting another checkpoint replaces it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from voicekiln.project.project import Project
from voicekiln.runs.records import Run

CARD = "README.md"  # the name under which the Hugging Face Hub shows a model card


@dataclass(frozen=True)
class ExportCheck:
    """The exported files, loaded afresh, were asked to say a sentence, or were given a recording."""

    text: str
    seconds: float
    heard: str | None = None  # None if it was not transcribed
    warning: str | None = None
    outcome: str | None = None  # of a model that takes a recording

    def describe(self) -> str:
        if self.outcome:
            heard = "" if self.heard is None else f' It was to say "{self.text}" Whisper heard "{self.heard}"'
            return f"The exported files were loaded afresh and given a clip. {self.outcome}{heard}"
        said = f'The exported files were loaded afresh and asked to say "{self.text}"'
        return f"{said} It was not transcribed." if self.heard is None else f'{said} Whisper heard "{self.heard}"'


@dataclass(frozen=True)
class Export:
    voice: str
    files: list[str]
    check: ExportCheck
    created_at: float


def export_folder(run: Run) -> Path:
    return run.project.path(f"exports/{run.id}")


def get_export(run: Run) -> Export | None:
    for row in run.project.query("SELECT * FROM exports WHERE run = ?", run.id):
        return Export(
            row["voice"], json.loads(row["files"]), ExportCheck(**json.loads(row["proof"])), row["created_at"]
        )
    return None


def export_times(project: Project) -> list[float]:
    return [row["created_at"] for row in project.query("SELECT created_at FROM exports")]


def save_export(run: Run, export: Export) -> None:
    row = [run.id, export.voice, json.dumps(export.files), json.dumps(asdict(export.check)), export.created_at]
    listed = [*export.files, run.project.relative(export_folder(run) / CARD)]
    with run.project.transaction() as db:
        db.execute("INSERT OR REPLACE INTO exports VALUES (?, ?, ?, ?, ?)", row)
        db.execute("UPDATE runs SET exports = ? WHERE id = ?", [json.dumps(listed), run.id])


def archive_path(run: Run) -> Path:
    return run.project.path(f"exports/{run.id}.zip")

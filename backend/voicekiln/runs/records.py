"""A run: one recipe's settings applied to the clips as they were when it began. Also the names of its weights."""

import json
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from voicekiln.contract.registry import get_recipe
from voicekiln.contract.settings import BUDGET_UNITS, TrainingSettings
from voicekiln.dataset.clips import Clip
from voicekiln.errors import InputError, suggestion
from voicekiln.files import fingerprint, read_json, write_json
from voicekiln.jobs.queue import Job, Note, get_job
from voicekiln.project.project import Project
from voicekiln.project.read_cache import cached_per_poll
from voicekiln.tokenizers.cache import clip_key
from voicekiln.validation import checked

JSON_COLUMNS = ("requested", "settings", "plan", "scores", "exports")


@dataclass(frozen=True)
class CheckpointRef:
    """`run-001`, a checkpoint such as `run-001/main/step-200`, or the run's `/base`, `/last` or `/export`."""

    run_id: str
    part: str = ""  # empty for the run as a whole

    @classmethod
    def parse(cls, name: str) -> "CheckpointRef":
        run_id, _, part = name.partition("/")
        return cls(run_id, part)

    def __str__(self) -> str:
        return f"{self.run_id}/{self.part}" if self.part else self.run_id

    @property
    def label(self) -> str:
        """For people, without the run: "step 200"."""
        stage, _, step = self.part.rpartition("/")
        if not stage:
            return {"base": "base", "last": "end of training", "export": "exported voice", "compact": "compact"}[step]
        return ("" if stage == "main" else f"{stage} ") + step.replace("-", " ")


@dataclass(frozen=True)
class Run:
    project: Project
    id: str
    recipe: str
    language: str
    requested: dict[str, Any]  # the user's own choices; it lacks the settings that the run predates
    stored_settings: dict[str, Any]  # read through `settings`
    data: str
    clips: int
    created_at: float
    trained: bool  # every stage has used its budget
    finished: bool  # and the voice is exported
    stage: str | None
    steps: int  # over all stages
    resumed_from: int
    fraction: float  # of the whole budget
    seconds_used: float
    seconds_left: float | None
    plan: dict[str, dict[str, Any]]
    scores: dict[str, Any]
    exports: list[str]

    @property
    def folder(self) -> Path:
        return self.project.path(f"runs/{self.id}")

    @cached_property
    def settings(self) -> TrainingSettings:
        """With the automatic ones resolved. Checked on first use, so that a run of a missing recipe is still listed."""
        return checked(get_recipe(self.recipe).settings, self.stored_settings, "setting")

    def changed_settings(self) -> dict[str, Any]:
        """What to ask for to get this run again: its budget, and whatever is not the recipe's default."""
        defaults = type(self.settings)().model_dump(mode="json") | dict.fromkeys(BUDGET_UNITS)
        values = self.settings.model_dump(mode="json") | self.requested
        return {name: value for name, value in values.items() if value != defaults[name]}

    def job(self) -> Job | None:
        """The job that last worked on this run."""
        return _last_job(self.project, self.id)

    def status(self) -> str:
        """finished, or what became of its job: starting, queued, running, stopped, failed or interrupted."""
        if self.finished:
            return "finished"
        job = self.job()
        return job.status if job else "starting"

    def notes(self) -> list[Note]:
        sql = "SELECT notes.* FROM notes JOIN run_jobs USING (job) WHERE run = ? ORDER BY id"
        return list({row["text"]: Note(**row) for row in self.project.query(sql, self.id)}.values())

    def snapshot(self) -> dict[str, list[Clip]]:
        """Its "train" and "validation" clips. Later edits to the dataset do not reach them."""
        path = self.folder / "clips.json"
        try:
            parts = {part: [Clip(**clip) for clip in clips] for part, clips in read_json(path).items()}
            return snapshot_of(parts["train"], parts["validation"])
        except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(
                f"{path}, the run's list of clips, is missing or damaged. Restore it from a copy, or start a new run."
            ) from error

    def training_snapshot(self) -> dict[str, list[Clip]]:
        """`snapshot`, for more training."""
        if not (snapshot := self.snapshot())["train"]:
            raise InputError(f"All the clips of {self.id} have been deleted. Add recordings, and start a new run.")
        return snapshot

    def erased_clips(self) -> list[Clip]:
        """Those that have been erased from its snapshot. Only their `seconds` are left, and the part as `split`."""
        with suppress(OSError, ValueError, TypeError, AttributeError):
            return [Clip(**clip) for clip in read_json(self.folder / "clips.json").get("erased", [])]
        return []

    def latest_is_closest(self) -> bool:
        return get_recipe(self.recipe).latest_is_closest(self.settings)

    def stages(self) -> list[str]:
        return get_recipe(self.recipe).stages(self.settings)

    def update(self, **columns: Any) -> "Run":
        with self.project.transaction() as db:
            db.table("runs").update(self.id, encoded_columns(columns))
        return get_run(self.project, self.id)

    def attach(self, job_id: int) -> None:
        with self.project.connect() as db:
            db.execute("INSERT OR IGNORE INTO run_jobs VALUES (?, ?)", [self.id, job_id])


@cached_per_poll
def list_runs(project: Project) -> list[Run]:
    """Newest first."""
    return [_run(project, row) for row in project.query("SELECT * FROM runs ORDER BY rowid DESC")]


def get_run(project: Project, run_id: str) -> Run:
    if rows := project.query("SELECT * FROM runs WHERE id = ?", run_id):
        return _run(project, rows[0])
    known = [run.id for run in list_runs(project)]
    raise InputError(
        f'This project has no run "{run_id}". {suggestion(run_id, known) if known else "Train one first."}'
    )


def run_of_job(project: Project, job_id: int) -> Run | None:
    rows = project.query("SELECT run FROM run_jobs WHERE job = ?", job_id)
    return get_run(project, rows[0]["run"]) if rows else None


def snapshot_of(train: list[Clip], validation: list[Clip]) -> dict[str, list[Clip]]:
    """A lone clip is trained on rather than held out."""
    return {"train": train or validation, "validation": validation if train else []}


def data_fingerprint(clips: Sequence[Clip]) -> str:
    return fingerprint(sorted((clip_key(clip), clip.speaker or "", clip.split or "") for clip in clips))


def add_run(project: Project, snapshot: dict[str, list[Clip]], **columns: Any) -> Run:
    with project.transaction() as db:
        # A restored database may not know of the latest runs, whose files must not be taken over.
        names = [run_id for (run_id,) in db.execute("SELECT id FROM runs")]
        names += [path.name for folder in ("runs", "exports") for path in project.path(folder).glob("run-*")]
        numbers = [int(match[1]) for name in names if (match := re.match(r"run-(\d+)", name))]
        run_id = f"run-{max(numbers, default=0) + 1:03d}"
        clips = {part: [asdict(clip) for clip in members] for part, members in snapshot.items()}
        write_json(project.path(f"runs/{run_id}/clips.json"), clips)
        row = {"id": run_id, "created_at": time.time(), "clips": sum(map(len, snapshot.values()))}
        db.table("runs").insert(row | encoded_columns(columns))
    project.back_up()
    return get_run(project, run_id)


def encoded_columns(columns: dict[str, Any]) -> dict[str, Any]:
    return {name: json.dumps(value) if name in JSON_COLUMNS else value for name, value in columns.items()}


@cached_per_poll
def _last_job(project: Project, run_id: str) -> Job | None:
    job_id = project.query("SELECT max(job) AS id FROM run_jobs WHERE run = ?", run_id)[0]["id"]
    return None if job_id is None else get_job(project, job_id)


def _run(project: Project, row: dict[str, Any]) -> Run:
    columns = row | {name: json.loads(row[name]) for name in JSON_COLUMNS}
    return Run(project, stored_settings=columns.pop("settings"), **columns)


def recommended_name(run: Run) -> str | None:
    return run.scores.get("recommended", {}).get("checkpoint")

"""The kinds of job, and the jobs table, where the fronts and the workers meet."""

import json
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from voicekiln.errors import InputError
from voicekiln.jobs.liveness import is_held
from voicekiln.project.project import Project

# Within a project the jobs of one lane take turns, while lanes run side by side: clips can be edited during a run.
LANES = {
    "dataset": {
        "import": "voicekiln.workflows.dataset_jobs:add_recordings",
        "practice": "voicekiln.workflows.practice:add_practice_clips",
        "transcribe": "voicekiln.workflows.dataset_jobs:transcribe",
        "check": "voicekiln.workflows.dataset_jobs:check",
        "keep-voice": "voicekiln.workflows.dataset_jobs:keep_one_voice",
        "clean": "voicekiln.workflows.clean:clean_clips",
        "try-cleaning": "voicekiln.workflows.clean:try_cleaning",
        "export-dataset": "voicekiln.dataset.editor.ljspeech:export_dataset",
    },
    "tokens": {
        "tokenize": "voicekiln.workflows.tokenize:tokenize_clips",
        "preview": "voicekiln.workflows.tokenize:preview_clip",
        "action": "voicekiln.workflows.tokenize:run_action",
    },
    "training": {
        "estimate": "voicekiln.workflows.estimate:estimate_run",
        "train": "voicekiln.workflows.train:train_run",
        "make": "voicekiln.workflows.runs:train_request",
        "pipeline": "voicekiln.workflows.runs:train_from_spec",
        "prepare_spec": "voicekiln.workflows.runs:prepare_from_spec",
    },
    "listening": {
        "score": "voicekiln.scoring.evaluate:score_job",
        "export": "voicekiln.exporting.export:export_job",
    },
    "narration": {"narrate": "voicekiln.narration.job:narrate_job"},
}
ACTIVE = ("starting", "queued", "running")
START_LIMIT_S = 120


def lane_of(kind: str) -> str | None:
    return next((lane for lane, kinds in LANES.items() if kind in kinds), None)


def function_of(kind: str) -> str:
    return next(kinds[kind] for kinds in LANES.values() if kind in kinds)


@dataclass(frozen=True)
class Job:
    id: int
    kind: str
    arguments: dict[str, Any]
    status: str  # one of ACTIVE, or finished, stopped, failed or interrupted
    activity: str
    done: float
    total: float
    stop_requested: bool
    error: str | None
    error_code: str | None  # `InputError.code`
    input_at_fault: bool
    result: dict[str, Any] | None
    pid: int | None
    created_at: float
    seconds_left: float | None  # of its present activity

    @property
    def active(self) -> bool:
        return self.status in ACTIVE

    @property
    def went_wrong(self) -> bool:
        return self.status in ("failed", "interrupted")


@dataclass(frozen=True)
class Note:
    id: int
    job: int
    text: str
    warning: bool


def add_job(project: Project, kind: str, arguments: dict[str, Any]) -> tuple[int, bool]:
    """The job's id, and whether it is new. The same request, still at work, is joined instead of repeated."""
    text = json.dumps(arguments, sort_keys=True)
    with project.transaction() as db:
        twins = db.query(
            "SELECT * FROM jobs WHERE kind = ? AND arguments = ? AND status IN (?, ?, ?) AND NOT stop_requested",
            [kind, text, *ACTIVE],
        )
        for row in list(twins):
            if _is_alive(project, row):
                return row["id"], False
        added = db.execute(
            "INSERT INTO jobs (kind, arguments, status, activity, created_at) VALUES (?, ?, 'starting', 'Starting', ?)",
            [kind, text, time.time()],
        )
        assert added.lastrowid is not None
        return added.lastrowid, True


def get_job(project: Project, job_id: int) -> Job:
    if jobs := _jobs(project, "WHERE id = ?", job_id):
        return jobs[0]
    raise InputError("The project's database was replaced while it was at work. Try again.")


def latest_job(project: Project, kinds: Iterable[str], **arguments: str) -> Job | None:
    """Of one of these kinds, and with these among its arguments."""
    where = "WHERE kind IN (SELECT value FROM json_each(?))" + " AND json_extract(arguments, ?) = ?" * len(arguments)
    wanted = [part for name, value in arguments.items() for part in (f"$.{name}", value)]
    return next(iter(_jobs(project, f"{where} ORDER BY id DESC LIMIT 1", json.dumps(list(kinds)), *wanted)), None)


def active_jobs(project: Project) -> list[Job]:
    return [job for job in _jobs(project, "WHERE status IN (?, ?, ?) ORDER BY id", *ACTIVE) if job.active]


def update_job(project: Project, job_id: int, **columns: Any) -> None:
    with project.transaction() as db:
        db.table("jobs").update(job_id, columns)


def request_stop(project: Project, job_id: int) -> None:
    update_job(project, job_id, stop_requested=True)


def job_notes(project: Project, job_id: int, after: int = 0) -> list[Note]:
    rows = project.query("SELECT * FROM notes WHERE job = ? AND id > ? ORDER BY id", job_id, after)
    return [Note(**row) for row in rows]


def log_path(project: Project, job_id: int) -> Path:
    return project.path(f"logs/job-{job_id:04d}.log")


def log_tail(project: Project, job_id: int, num_bytes: int = 20_000) -> str:
    with suppress(FileNotFoundError), log_path(project, job_id).open("rb") as log:
        log.seek(max(0, log.seek(0, 2) - num_bytes))
        return log.read().decode("utf-8", errors="replace")
    return ""


def lock_name(project: Project, job_id: int) -> tuple[object, ...]:
    return "job", project.folder, job_id


def _jobs(project: Project, where: str, *parameters: Any) -> list[Job]:
    jobs = []
    for row in project.query(f"SELECT * FROM jobs {where}", *parameters):
        if row["status"] in ACTIVE and not _is_alive(project, row):
            # A worker writes its last status before it lets go of its lock, perhaps since the row was read.
            latest = project.query("SELECT * FROM jobs WHERE id = ?", row["id"])[0]
            died = latest["status"] == row["status"]
            row = latest | {"status": "interrupted"} if died else latest
        decoded = {"arguments": json.loads(row["arguments"]), "result": json.loads(row["result"] or "null")}
        jobs.append(Job(**row | decoded))
    return jobs


def _is_alive(project: Project, row: dict[str, Any]) -> bool:
    if is_held(*lock_name(project, row["id"])):
        return True
    if row["status"] != "starting" or time.time() - row["created_at"] > START_LIMIT_S:
        return False
    if row["pid"] is None:
        return time.time() - row["created_at"] < 5  # the front is about to launch it
    try:
        return psutil.Process(row["pid"]).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False

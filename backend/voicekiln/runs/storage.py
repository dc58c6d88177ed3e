"""What a run takes up on disk, and deleting what can be spared."""

from collections.abc import Sequence
from pathlib import Path

from voicekiln.contract.registry import all_recipes, get_recipe
from voicekiln.errors import InputError
from voicekiln.files import discard, size_bytes
from voicekiln.jobs.liveness import named_lock
from voicekiln.jobs.queue import active_jobs
from voicekiln.project.project import Project
from voicekiln.runs.checkpoints import Checkpoint, by_validation, list_checkpoints, pick
from voicekiln.runs.exports import archive_path, export_folder, get_export
from voicekiln.runs.in_use import books_by_version, kept_versions, record_in_use, versions_in_use
from voicekiln.runs.records import CheckpointRef, Run, list_runs


def disk_use(run: Run) -> dict[str, int]:
    """Bytes of "checkpoints", "export" and "other" (samples and what a resume needs)."""
    checkpoints = size_bytes(run.folder / "checkpoints")
    export = size_bytes(export_folder(run)) + size_bytes(archive_path(run))
    return {"checkpoints": checkpoints, "export": export, "other": max(0, size_bytes(run.folder) - checkpoints)}


def disk_use_beside_runs(project: Project) -> dict[str, int]:
    """Bytes of "recordings", "books" and "other". With every run's, they make up the project's folder."""
    recordings = sum(size_bytes(project.path(folder)) for folder in ("clips", "tokens"))
    books = sum(size_bytes(project.path(folder)) for folder in ("narration", "exports/narration"))
    runs = sum(sum(disk_use(run).values()) for run in list_runs(project))
    other = max(0, size_bytes(project.folder) - recordings - books - runs)
    return {"recordings": recordings, "books": books, "other": other}


def is_idle(run: Run) -> bool:
    return not ((job := run.job()) and job.active)


def check_idle(run: Run) -> None:
    if not is_idle(run):
        raise InputError(f"{run.id} is still at work. Wait for it to finish, or stop it in the Train tab.")


def protected(run: Run, *, verify: bool = False) -> dict[str, str]:
    """The checkpoints that must stay, with the reason. `verify` reads them, to see past a damaged one."""
    reasons: dict[str, str] = {}
    stages = [stage for stage in run.stages() if list_checkpoints(run, stage)]
    for stage in stages:
        latest_first = list_checkpoints(run, stage)[::-1]
        last = pick(run, stage, "last") if verify else latest_first[0]
        lowest_loss = pick(run, stage, "lowest_loss") if verify else min(latest_first, key=by_validation)
        if last:
            reasons[last.name] = "training goes on from it"
        if lowest_loss and stage != stages[-1]:
            reasons[lowest_loss.name] = "the later stages build on it"
        if lowest_loss and any(parent == run.id for parent in _parents(run)):
            reasons[lowest_loss.name] = "an unfinished run starts from it"
    reasons |= dict.fromkeys(_parents(run), "an unfinished run starts from it")
    reasons |= dict.fromkeys(_in_blind_test(run), "the blind test that is under way plays it")
    if recommended := run.scores.get("recommended"):
        reasons[recommended["checkpoint"]] = "it is the recommended one"
    if export := get_export(run):
        reasons[export.voice] = "it is the exported one"
    return reasons | kept_versions(run.project)


def spare_checkpoints(run: Run) -> list[Checkpoint]:
    kept = protected(run)
    return [checkpoint for checkpoint in list_checkpoints(run) if checkpoint.name not in kept]


def delete_checkpoints(run: Run, names: Sequence[str]) -> int:
    """All of them or none. Returns the bytes freed."""
    if not names:
        raise InputError("Tick the versions to delete first.")
    with named_lock("start", run.project.folder):
        _check_unused(run)
        kept = protected(run, verify=True)
        if needed := next((name for name in names if name in kept), None):
            raise InputError(f"{needed} has to stay, since {kept[needed]}. Nothing was deleted: untick it.")
        folders = [checkpoint.folder for checkpoint in list_checkpoints(run) if checkpoint.name in names]
        freed = sum(map(size_bytes, folders))
        _delete(folders)
    return freed


def delete_run(run: Run) -> int:
    """With its checkpoints, curves, scores and export. Returns the bytes freed."""
    with named_lock("start", run.project.folder):
        _check_unused(run)
        if any(CheckpointRef.parse(parent).run_id == run.id for parent in _parents(run)):
            raise InputError(f"An unfinished run starts from {run.id}. Finish or delete that one first.")
        if reason := kept_for_a_book(run):
            raise InputError(reason)
        freed = sum(disk_use(run).values())
        if _is_in_use(run) and (version := _successor(run)):
            record_in_use(run.project, version)
        with run.project.transaction() as db:
            db.execute(
                "DELETE FROM blind_tests WHERE one LIKE :voices OR other LIKE :voices", {"voices": f"{run.id}/%"}
            )
            db.execute("DELETE FROM runs WHERE id = ?", [run.id])
        run.project.back_up()
        _delete([path for path in (archive_path(run), run.folder, export_folder(run)) if path.exists()])
    return freed


def kept_for_a_book(run: Run) -> str | None:
    """Why the run cannot be deleted, if a book is read in one of its versions."""
    for version, titles in books_by_version(run.project).items():
        if CheckpointRef.parse(version).run_id == run.id:
            return f'To delete {run.id}, first give the book "{titles[0]}" another voice, or delete that book.'
    return None


def succession_notice(run: Run) -> str:
    """For the question before a run is deleted. Empty, or a sentence and a space."""
    if not _is_in_use(run):
        return ""
    after = "no other is ready"
    if version := _successor(run):
        reference = CheckpointRef.parse(version)
        after = f"{reference.run_id}, {reference.label} takes its place"
    return f"It is the {get_recipe(run.recipe).kind.noun} in use, and {after}. "


def _is_in_use(run: Run) -> bool:
    return any(CheckpointRef.parse(version).run_id == run.id for version in versions_in_use(run.project).values())


def _successor(run: Run) -> str | None:
    """The version in use once this run is gone: of the run that was in use before it, or else the newest export."""
    sql = """
        SELECT recipe, coalesce(voice, version) AS name FROM runs
        LEFT JOIN exports ON exports.run = id LEFT JOIN in_use ON in_use.run = id
        WHERE id != ? AND name IS NOT NULL ORDER BY turn DESC, runs.rowid DESC"""
    kind = get_recipe(run.recipe).kind
    alike = [name for name, recipe in all_recipes().items() if recipe.kind == kind]
    return next((row["name"] for row in run.project.query(sql, run.id) if row["recipe"] in alike), None)


def _delete(paths: Sequence[Path]) -> None:
    held = []
    for path in paths:
        try:
            discard(path)
        except OSError:
            held.append(path)
    if held:
        raise InputError(f"{held[0]} could not be deleted. Close any program that has it open, and delete it by hand.")


def _parents(run: Run) -> list[str]:
    """The runs and checkpoints that the project's other unfinished runs start or learn from."""
    others = [other for other in list_runs(run.project) if other.id != run.id and not other.finished]
    keys = ("start_from", "continue_from", "teacher")
    return [name for other in others for key in keys if (name := other.stored_settings.get(key))]


def _in_blind_test(run: Run) -> list[str]:
    unanswered = "SELECT test FROM blind_rounds WHERE vote IS NULL"
    sql = f"SELECT one, other FROM blind_tests WHERE NOT ended AND id IN ({unanswered})"
    return [name for row in run.project.query(sql) for name in row.values()]


def _check_unused(run: Run) -> None:
    check_idle(run)
    if any(job.kind in ("score", "export") for job in active_jobs(run.project)):
        raise InputError("Checkpoints are being scored or exported. Wait for that to finish, and try again.")

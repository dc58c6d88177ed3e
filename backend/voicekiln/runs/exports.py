"""A run's one export, as the database knows it, and which weights stand for the run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock
from sqlite_utils import Database

from voicekiln.contract.recipe import Weights
from voicekiln.errors import InputError
from voicekiln.files import checksum, read_json
from voicekiln.jobs.liveness import named_lock
from voicekiln.project.project import Project
from voicekiln.project.read_cache import cached_per_poll
from voicekiln.runs.checkpoints import find_checkpoint, list_checkpoints, pick, weights_of
from voicekiln.runs.records import CheckpointRef, Run, recommended_name

CARD = "README.md"  # the name under which the Hugging Face Hub shows a model card
_EDITABLE = (".json", ".md", ".txt")  # people change a voice's config and card, and that is no damage


@dataclass(frozen=True)
class ExportCheck:
    """The exported files, loaded afresh, were asked to say a sentence, or were given a recording.

    The model card quotes this, so `text` and `heard` are empty where the words came from the user's recordings.
    """

    text: str
    seconds: float
    heard: str | None = None  # None if it was not transcribed
    warning: str | None = None
    outcome: str | None = None  # of a model that takes a recording
    unheard: bool = False  # Whisper could not be had, and that is what the warning says

    @property
    def fault(self) -> str | None:
        """The warning, if it is about the export rather than about the check."""
        return None if self.unheard else self.warning

    def describe(self) -> str:
        if self.outcome:
            return f"The exported files were loaded afresh and given a clip. {self.outcome}"
        asked = f'"{self.text}"' if self.text else "a sentence."
        said = f"The exported files were loaded afresh and asked to say {asked}"
        if self.heard is None:
            return f"{said} It was not transcribed."
        return f'{said} Whisper heard "{self.heard}"' if self.text else f"{said} Whisper checked it."


@dataclass(frozen=True)
class Export:
    voice: str
    files: list[str]
    check: ExportCheck
    created_at: float


def export_folder(run: Run) -> Path:
    return run.project.path(f"exports/{run.id}")


def get_export(run: Run) -> Export | None:
    return _export_of(run.project, run.id)


def _read_export(project: Project, run_id: str) -> Export | None:
    for row in project.query("SELECT * FROM exports WHERE run = ?", run_id):
        return Export(
            row["voice"], json.loads(row["files"]), ExportCheck(**json.loads(row["proof"])), row["created_at"]
        )
    return None


_export_of = cached_per_poll(_read_export)


def export_times(project: Project) -> list[float]:
    return [row["created_at"] for row in project.query("SELECT created_at FROM exports")]


def save_export(run: Run, export: Export) -> None:
    row = [run.id, export.voice, json.dumps(export.files), json.dumps(asdict(export.check)), export.created_at]
    listed = [*export.files, run.project.relative(export_folder(run) / CARD)]
    sums = {run.project.relative(file): checksum(file) for file in _files(run, export) if file.suffix not in _EDITABLE}
    replaced = get_export(run)
    with run.project.transaction() as db:
        if replaced and replaced.voice != export.voice:  # votes stay with the checkpoint that was heard
            names = [replaced.voice, f"{run.id}/export"]
            db.execute("UPDATE blind_tests SET one = ? WHERE one = ?", names)
            db.execute("UPDATE blind_tests SET other = ? WHERE other = ?", names)
        db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", [_checksums_key(run), json.dumps(sums)])
        db.execute("INSERT OR REPLACE INTO exports VALUES (?, ?, ?, ?, ?)", row)
        db.execute("UPDATE runs SET exports = ? WHERE id = ?", [json.dumps(listed), run.id])


def forget_export(db: Database, run: Run) -> None:
    """Its version goes on speaking from its checkpoint. The caller removes the files."""
    db.execute("DELETE FROM exports WHERE run = ?", [run.id])
    db.execute("UPDATE runs SET exports = '[]' WHERE id = ?", [run.id])


def export_lock(run: Run) -> FileLock:
    """Held to replace the files and their record, and to read them, so that neither is seen without the other."""
    return named_lock("export", run.project.folder, run.id)


def check_export(run: Run) -> None:
    """Raises InputError if one of its files is missing or damaged."""
    with checked_export(run):
        pass


@contextmanager
def checked_export(run: Run) -> Iterator[list[Path]]:
    """Its files, the main one first. They are not replaced until the block ends."""
    with export_lock(run):
        export = _read_export(run.project, run.id)
        if export:
            _check_files(run, export)
        yield [run.project.path(file) for file in export.files] if export else []


def _check_files(run: Run, export: Export) -> None:
    sums = run.project.get_value(_checksums_key(run), {})
    for file in dict.fromkeys([*_files(run, export), *map(run.project.path, sums)]):
        try:
            expected = sums.get(run.project.relative(file))
            if expected is not None and checksum(file) != expected:
                raise _damaged(file.name)
            if file.suffix == ".json":
                read_json(file)
            file.stat()
        except FileNotFoundError:
            raise _damaged(file.name, "missing") from None
        except (OSError, ValueError):
            raise _damaged(file.name) from None


def _damaged(name: str, state: str = "damaged") -> InputError:
    return InputError(
        f"The exported {name} is {state}. Export it again in the Use tab, under Other programs, "
        "or repeat the --train command."
    )


def archive_path(run: Run) -> Path:
    return run.project.path(f"exports/{run.id}.zip")


def _files(run: Run, export: Export) -> list[Path]:
    listed = map(run.project.path, export.files)
    return [file for path in listed for file in (path.rglob("*") if path.is_dir() else [path]) if not file.is_dir()]


def _checksums_key(run: Run) -> str:
    return f"export_checksums:{run.id}"


def checkpoint_to_export(run: Run) -> CheckpointRef | None:
    """As the setting `export` says. The best is the scorer's choice, or without one that of the lowest loss.

    Where the latest is the closest, the loss has no say.
    """
    wants_last = run.settings.export == "last"
    if not wants_last and (name := recommended_name(run)):
        with suppress(InputError):  # damaged since it was scored
            weights_at(run, recommended := CheckpointRef.parse(name))
            return recommended
    by_loss = not wants_last and not run.latest_is_closest()
    found = (pick(run, stage, "lowest_loss" if by_loss else "last") for stage in reversed(run.stages()))
    if not (checkpoint := next(filter(None, found), None)):
        return None
    if wants_last and weights_of(run, "last") != weights_of(run, checkpoint):
        return CheckpointRef(run.id, "last")
    return CheckpointRef.parse(checkpoint.name)


def weights_at(run: Run, reference: CheckpointRef) -> Weights:
    """The run as a whole stands for what was exported, or else for what would be."""
    if not reference.part:
        export = get_export(run)
        if export and not run.finished and export.voice not in {each.name for each in list_checkpoints(run)}:
            export = None  # the run has gone on since, and pruned it
        chosen = CheckpointRef.parse(export.voice) if export else checkpoint_to_export(run)
        return weights_at(run, chosen) if chosen else {}
    if reference.part == "base":
        return {}
    return weights_of(run, "last" if reference.part == "last" else find_checkpoint(run.project, str(reference)))

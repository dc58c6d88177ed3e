"""Deleting for good: a project, or a clip's sound and words, with every copy and quotation that Voicekiln made."""

import json
import logging
import tempfile
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from sqlite_utils import Database
from sqlite_utils.db import quote_identifier

from voicekiln.contract.registry import all_recipes, get_recipe
from voicekiln.dataset import history
from voicekiln.dataset.clips import Clip
from voicekiln.dataset.editor.ljspeech import LAST_EXPORT
from voicekiln.dataset.history import Row, deletion_times, erased_takes, record_deletions, set_erased_takes
from voicekiln.errors import InputError
from voicekiln.files import fingerprint, remove, remove_abandoned, size_bytes, write_json
from voicekiln.jobs.queue import active_jobs
from voicekiln.library.projects import Library, check_idle
from voicekiln.project.backup import renew_copies
from voicekiln.project.migrations import FORMAT_VERSION
from voicekiln.project.project import DATABASE, Project
from voicekiln.project.store import format_of
from voicekiln.runs.exports import export_folder, forget_export
from voicekiln.runs.records import Run, list_runs
from voicekiln.speaking.phrases import forget_phrases, phrases_of_clips
from voicekiln.tokenizers.cache import clip_key
from voicekiln.workflows.dataset_jobs import worth_another_try

UNDO_DAYS = 7
# Each may hold any clip, and is made again when it is wanted.
CACHES = (
    "clips/trial",
    "exports/*.zip",
    "exports/archive",
    "exports/dataset",
    "logs/*.log",
    "speech",
    "tokens/*/previews*",
    "tokens/fitted",
    "tokens/shared",
)
SHORTEST_TELLING, QUOTED = 4, 40  # characters: a name such as "7" is in every note, and a note cuts a long text short
UNRECORDED_LIFE_S = 3600  # a split writes its files before it records them
_AMONG = "IN (SELECT value FROM json_each(?))"

Snapshot = dict[str, list[Clip]]

log = logging.getLogger("voicekiln")


@dataclass(frozen=True)
class Erased:
    ids: set[int]
    texts: set[str]  # every version of them, but for those that a remaining clip has too
    names: set[str]


def delete_project(library: Library, name: str) -> dict[str, Any]:
    """The report that `--delete --json` prints. The user's own recordings stay."""
    folder = library.folder_of(name)
    freed = size_bytes(folder)
    try:
        library.delete(name)
    finally:
        if not folder.exists():
            for parent in (library.folder, Path(tempfile.gettempdir())):
                remove_abandoned(parent)
            clear_page_cache(library)
    return {"status": "deleted", "project": folder.name, "freed_bytes": freed}


def clear_page_cache(library: Library) -> None:
    """An upload does not say which project it was for, so all go, but for those that another project is using."""
    in_use = _arguments_at_work(library)
    for file in [path for path in library.page_cache.rglob("*") if path.is_file()]:
        with suppress(OSError):
            linked = file.stat().st_nlink > 1  # what the page sends is a hard link, so this is a remaining project's
            if linked or json.dumps(str(file)) in in_use:
                continue
            if not remove(file):
                raise InputError(f"It is deleted, but another program holds the copy {file}. Delete that too.")
            file.parent.rmdir()


def _arguments_at_work(library: Library) -> str:
    arguments = []
    for name in library.names():
        with suppress(InputError):
            arguments += [job.arguments for job in active_jobs(library.open(name))]
    return json.dumps(arguments)


def erasure_times(project: Project) -> dict[int, float]:
    """By id, when each deleted clip is to be erased."""
    with project.connect() as db:
        times = deletion_times(db)
    kept = _needed_to_resume(project) if times else set()
    return {clip_id: at + UNDO_DAYS * 24 * 3600 for clip_id, at in times.items() if clip_id not in kept}


def erase_deleted(library: Library, project: Project, *, only_due: bool = False) -> int:
    """Returns how many clips were erased. Refused while the project is at work."""
    ids = [clip_id for clip_id, at in erasure_times(project).items() if not only_due or at <= time.time()]
    if ids:
        erase_clips(project, ids)
        renew_copies(project.folder / DATABASE)
        clear_page_cache(library)
    return len(ids)


def erase_due(library: Library, project: Project) -> None:
    """What cannot be done now is left for the next time."""
    try:
        with project.connect() as db:
            record_deletions(db)
        erase_deleted(library, project, only_due=True)
    except InputError as error:
        log.info("Deleted clips were not erased: %s", error)
    except Exception as error:  # nobody asked for this, so it must not end what they did ask for
        log.warning("Erasing the deleted clips of %s failed", project.name, exc_info=error)


def erase_due_everywhere(library: Library) -> None:
    """A project of an earlier format waits until the user opens it."""
    for name in library.names():
        with suppress(InputError):
            if format_of(library.folder_of(name) / DATABASE) == FORMAT_VERSION:
                erase_due(library, library.open(name))


def erase_clips(project: Project, clip_ids: Collection[int]) -> None:
    """The files go before the database forgets them, so an erasure that is cut short is done again."""
    runs = list_runs(project)
    # A book's progress and an import that is to be tried again are known from their jobs.
    kept_jobs = [row["id"] for row in project.query("SELECT id FROM jobs WHERE kind = 'narrate'")]
    kept_jobs += [job.id for job in worth_another_try(project)]
    with project.transaction() as db:  # which also keeps a job from starting
        check_idle(project)
        ids = set(clip_ids) & deletion_times(db).keys()
        _remove(forget_phrases(db, project, phrases_of_clips(db, ids)))
        erased = erase_rows(db, ids)
        clips = stored_clips(db)
        left = {(clip.audio, clip.text) for clip in clips}  # a recording may have been added again
        texts = set(erased.texts)
        for run in runs:
            before = snapshot_or_none(run) or {}
            gone = {clip for clip in _all(before) if clip.id in erased.ids and (clip.audio, clip.text) not in left}
            clips += [clip for clip in _all(before) if clip not in gone]
            texts |= {clip.text for clip in gone if clip.text}
            if gone:
                _erase_from_run(db, run, before, gone)
        files = files_in_use(db) | files_of(clips)
        _erase_files(db, project, erased, files, {clip_key(clip) for clip in clips})
        _erase_from_blind_tests(db, texts, files)
        forget_work(db, [*texts, *erased.names], kept_jobs)
        record_deletions(db)


def snapshot_or_none(run: Run) -> Snapshot | None:
    with suppress(InputError):  # a damaged run must not keep the rest from being erased or saved
        return run.snapshot()
    return None


def files_of(clips: Iterable[Clip]) -> set[str]:
    return {file for clip in clips for file in (clip.audio, clip.extras.get("tokens")) if file}


def forget_work(db: Database, private: Iterable[str], kept_jobs: Collection[int] = ()) -> None:
    """Jobs name the user's files and quote their clips. A run keeps its status, and the notes that do neither."""
    starts = {text[:QUOTED] for text in private if len(text) >= SHORTEST_TELLING}

    def is_private(text: str | None) -> bool:
        return any(start in (text or "") for start in starts)

    # The newest row stays, since SQLite would give the ids of deleted ones to new jobs.
    mark = db.execute("INSERT INTO jobs (kind, arguments, status, created_at) VALUES ('erase', '{}', 'finished', 0)")
    others = f"SELECT id FROM jobs WHERE id < ? AND id NOT IN (SELECT job FROM run_jobs) AND id NOT {_AMONG}"
    for table, column in [("notes", "job"), ("jobs", "id")]:
        db.execute(f"DELETE FROM {table} WHERE {column} IN ({others})", [mark.lastrowid, json.dumps([*kept_jobs])])
    db.execute("UPDATE jobs SET arguments = '{}', activity = '' WHERE id IN (SELECT job FROM run_jobs)")
    db.conn.create_function("is_private", 1, is_private)
    db.execute("UPDATE jobs SET error = NULL WHERE is_private(error)")
    db.execute("DELETE FROM notes WHERE is_private(text)")
    db.execute("DELETE FROM rejections WHERE is_private(source) OR is_private(reason)")
    db.execute("DELETE FROM facts WHERE key LIKE 'tokenized:%' OR key = ?", [LAST_EXPORT])


def _needed_to_resume(project: Project) -> set[int]:
    """Clips that have only left project.json's data stay until the runs that began with them have finished."""
    sql = "SELECT id, take, state FROM clips WHERE take IN (SELECT key FROM takes WHERE withdrawn)"
    if not (rows := project.query(sql)):
        return set()
    used = {clip.id for run in list_runs(project) if not run.finished for clip in _all(snapshot_or_none(run) or {})}
    takes = {row["take"] for row in rows if row["id"] in used}
    return {row["id"] for row in rows if row["take"] in takes and row["state"] != "replaced"}


def _erase_from_run(db: Database, run: Run, before: Snapshot, gone: set[Clip]) -> None:
    # Speech is made from a held-out clip's text, and the other samples may copy or imitate any clip.
    spared = "speech" if before["validation"] and gone.isdisjoint(before["validation"]) else None
    db.execute("DELETE FROM samples WHERE run = ? AND label IS NOT ?", [run.id, spared])
    kept = {Path(audio).name for (audio,) in db.execute("SELECT audio FROM samples WHERE run = ?", [run.id])}
    _remove(path for path in run.folder.glob("samples/*") if path.name not in kept)
    _remove(run.folder.glob(f"*-{fingerprint(sorted(map(clip_key, before['train'])))}.*"))  # a recipe's voice prompt
    if run.recipe in all_recipes() and get_recipe(run.recipe).exports_clips:
        forget_export(db, run)
        _remove([export_folder(run)])
    parts = {part: [asdict(clip) for clip in clips if clip not in gone] for part, clips in before.items()}
    lengths = [Clip(clip.id, "", None, clip.seconds, split=part) for part in before for clip in gone & {*before[part]}]
    write_json(run.folder / "clips.json", parts | {"erased": list(map(asdict, run.erased_clips() + lengths))})


def _erase_files(db: Database, project: Project, erased: Erased, in_use: set[str], token_keys: set[str]) -> None:
    folder = project.folder
    recorded = {audio for (audio,) in db.execute("SELECT audio FROM sound_measures")}
    forget_sounds_but(db, in_use)
    remove_abandoned(folder, recursive=True)
    _remove(path for pattern in CACHES for path in folder.glob(pattern))
    _remove(path for path in folder.glob("tokens/*/*.safetensors") if path.stem not in token_keys)
    clones = {f"clip-{clip_id}" for clip_id in erased.ids}
    _remove(path for path in folder.glob("exports/prompts/*") if path.stem in clones)
    for path in list(folder.glob("clips/*/[!.]*")):
        is_settled = path.suffix != ".wav" or time.time() - path.lstat().st_mtime > UNRECORDED_LIFE_S
        if (name := project.relative(path)) not in in_use and (name in recorded or is_settled):
            _remove([path])


def _erase_from_blind_tests(db: Database, texts: set[str], files: set[str]) -> None:
    """Their sentences are held-out clips. The votes that were cast still count."""
    db.execute(f"DELETE FROM blind_rounds WHERE vote IS NULL AND text {_AMONG}", [json.dumps([*texts])])
    db.execute(f"UPDATE blind_rounds SET text = '…' WHERE text {_AMONG}", [json.dumps([*texts])])
    db.execute(f"UPDATE blind_rounds SET reference = NULL WHERE reference NOT {_AMONG}", [json.dumps([*files])])


def _remove(paths: Iterable[Path]) -> None:
    for path in list(paths):
        if not remove(path):
            raise InputError(f"{path} cannot be erased. Close any program that has it open, and try again.")


def _all(snapshot: Snapshot) -> list[Clip]:
    return [clip for clips in snapshot.values() for clip in clips]


def erase_rows(db: Database, clip_ids: Collection[int]) -> Erased:
    """With the clips that they were split or merged from. The other clips' edits can still be undone."""
    texts, names = _texts(db), _column(db, "SELECT name FROM clips")
    ids = history.forget_clips(db, clip_ids)
    imported = "SELECT take, imported_audio FROM clips WHERE imported_audio IS NOT NULL"
    before = set(db.execute(imported))
    by_hand = _column(db, "SELECT take FROM clips WHERE state = 'replaced' AND reason = 'deleted'")
    db.execute(f"DELETE FROM clips WHERE id {_AMONG}", [json.dumps([*ids])])
    db.execute("UPDATE clips SET flags = '{}' WHERE state = 'replaced'")  # a duplicate's flag names another clip
    db.execute("UPDATE clip_revision SET number = number + 1")
    _shorten_takes(db, {take for take, _ in before - set(db.execute(imported))}, by_hand)
    return Erased(ids, texts - _texts(db), names - _column(db, "SELECT name FROM clips"))


def stored_clips(db: Database) -> list[Clip]:
    """Excluded and withdrawn ones too."""
    rows = db.execute("SELECT id, audio, text, seconds, extras FROM clips WHERE state != 'replaced'")
    return [Clip(id, audio, text, seconds, extras=json.loads(extras)) for id, audio, text, seconds, extras in rows]


def files_in_use(db: Database) -> set[str]:
    """The audio and token files of the clips, and of the versions that Undo and Redo can bring back."""
    files = set()
    for version in _versions(db):
        files |= {version.get("audio"), version.get("imported_audio")}
        files.add(json.loads(version.get("extras", "{}")).get("tokens"))
    return set(filter(None, files))


def forget_sounds_but(db: Database, audio_files: Collection[str]) -> None:
    for table in db.table_names():
        if table.startswith("sound_"):
            db.execute(f"DELETE FROM {quote_identifier(table)} WHERE audio NOT {_AMONG}", [json.dumps([*audio_files])])


def _shorten_takes(db: Database, keys: set[str], deleted_by_hand: set[str]) -> None:
    erased = erased_takes(db) | keys
    for key in keys:
        lines = db.execute("SELECT text FROM clips WHERE take = ? AND text_by = 'script' ORDER BY position", [key])
        script = " ".join(text for (text,) in lines) or None
        db.execute("UPDATE takes SET text = ? WHERE key = ?", [script, key])
        db.execute("DELETE FROM rejections WHERE take = ?", [key])
    # What only left project.json's data is imported anew if it returns there.
    emptied = _column(db, "SELECT key FROM takes WHERE withdrawn AND key NOT IN (SELECT take FROM clips)")
    forgotten = (emptied & keys) - deleted_by_hand - erased_takes(db)
    db.execute(f"DELETE FROM takes WHERE key {_AMONG}", [json.dumps([*forgotten])])
    set_erased_takes(db, erased - forgotten)


def _versions(db: Database) -> list[Row]:
    return [*db.query("SELECT * FROM clips"), *history.stored_versions(db)]


def _texts(db: Database) -> set[str]:
    return {version["text"] for version in _versions(db) if version.get("text")}


def _column(db: Database, sql: str) -> set[str]:
    return {value for (value,) in db.execute(sql)}

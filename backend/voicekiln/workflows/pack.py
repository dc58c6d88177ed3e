"""A project as a zip of what is needed to go on elsewhere. `library/archive.py` opens it.

The zip is made as it is read, so the project holds no copy that could go out of date or be deleted with it.
"""

import io
import stat
import zipfile
from collections.abc import Generator
from contextlib import ExitStack, closing, suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from sqlite_utils import Database

from voicekiln.dataset import history
from voicekiln.errors import InputError, is_disk_full
from voicekiln.files import PARTIAL_PREFIX, remove, remove_abandoned, replacing, scratch_folder
from voicekiln.jobs.queue import ACTIVE
from voicekiln.library.archive import BLOCK_BYTES, swap_home
from voicekiln.library.projects import check_not_packing, packing_lock
from voicekiln.project.project import DATABASE, Project
from voicekiln.runs.records import list_runs
from voicekiln.runs.storage import is_idle
from voicekiln.speaking.phrases import phrase_recordings
from voicekiln.workflows.deletion import (
    CACHES,
    erase_clips,
    erasure_times,
    files_of,
    forget_sounds_but,
    forget_work,
    snapshot_or_none,
    stored_clips,
)

BOOKS = ("narration", "exports/narration")
_LEFT_BEHIND = (
    *CACHES,
    "exports/*-settings",
    "exports/prompts/*.wav",
    "narration/*/encoded",
    "runs/*/tensorboard",
    "runs/*/teaching",
)
_REWRITTEN = "clips.json"  # by erasing, which needs no other file's content


def pack(project: Project, target: Path, *, books: bool = False) -> Path:
    try:
        remove_abandoned(target.parent)
        with replacing(target) as partial, partial.open("wb") as file, closing(zip_blocks(project, books)) as blocks:
            file.writelines(blocks)
    except OSError as error:
        advice = "Free some space, or delete old checkpoints." if is_disk_full(error) else "Choose another place."
        raise InputError(f"Cannot write {target} ({error.strerror}). {advice}") from error
    return target


def zip_blocks(project: Project, books: bool) -> Generator[bytes, None, None]:
    """Safe during a run: the copy then resumes from the last checkpoint, as after an interruption."""
    check_not_packing(project)
    with packing_lock(project.folder), scratch_folder() as scratch, ExitStack() as held:
        outline = _outline(project, scratch, books)
        files = _contents(project, outline)
        # A download can take longer than a run keeps its checkpoints.
        changing = tuple(f"runs/{run.id}/checkpoints/" for run in list_runs(project) if not is_idle(run))
        opened = {}
        for name in (name for name in files if name.startswith(changing)):
            with suppress(FileNotFoundError):
                opened[name] = held.enter_context(files[name].open("rb"))
        pipe = _Pipe()
        # Weights hardly shrink. Level 0, since some programs cannot read entries that are stored and of unknown size.
        with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=0) as archive:
            for name, path in files.items():
                with (
                    suppress(FileNotFoundError),
                    opened.get(name) or path.open("rb") as source,
                    archive.open(f"{project.name}/{name}", "w", force_zip64=True) as packed,
                ):
                    while block := source.read(BLOCK_BYTES):
                        packed.write(block)
                        yield pipe.drain()
        yield pipe.drain()


def has_books(project: Project) -> bool:
    return any(project.folder.glob(f"{BOOKS[0]}/*/*.json"))


class _Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self._blocks: list[bytes] = []

    def write(self, block: Any) -> int:
        self._blocks.append(bytes(block))
        return len(block)

    def drain(self) -> bytes:
        blocks, self._blocks = self._blocks, []
        return b"".join(blocks)


def _outline(project: Project, scratch: Path, books: bool) -> Project:
    """A copy in which the large files are empty, and from which all that does not travel is then taken out."""
    outline = Project(scratch.resolve())
    with project.connect() as db:  # before the files, so that it names none that the zip lacks
        db.conn.execute("VACUUM INTO ?", [str(scratch / DATABASE)])
    with outline.transaction() as db:
        db.execute("UPDATE jobs SET status = 'interrupted' WHERE status IN (?, ?, ?)", ACTIVE)
        db.execute("UPDATE jobs SET pid = NULL")
        paths = _given_paths(db)
    for folder in [*(f"runs/{run.id}" for run in list_runs(outline)), "exports", *(BOOKS if books else ())]:
        for path in filter(_is_plain_file, project.path(folder).rglob("*")):
            if PARTIAL_PREFIX not in (name := project.relative(path)):
                (copy := scratch / name).parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(path.read_bytes() if path.name == _REWRITTEN else b"")
    for pattern in _LEFT_BEHIND + (() if books else BOOKS):
        for path in list(scratch.glob(pattern)):
            remove(path)
    if deleted := erasure_times(outline):
        erase_clips(outline, deleted)
    with outline.transaction() as db:
        history.forget_all(db)
        db.execute("UPDATE clips SET text = NULL, extras = '{}', flags = '{}' WHERE state = 'replaced'")
        forget_work(db, [*paths, str(project.folder.parent), str(Path.home())])
        db.execute("DELETE FROM notes WHERE NOT warning")
        db.execute("DELETE FROM rejections")
        db.execute("DELETE FROM facts WHERE key = 'restored' OR key LIKE 'draft:%' AND key != 'draft:recipe'")
        swap_home(db, packing=True)
    return outline


def _contents(project: Project, outline: Project) -> dict[str, Path]:
    """Where each file of the zip is read, by its name there."""
    with outline.connect() as db:
        clips, phrases = stored_clips(db), phrase_recordings(db)
    for run in list_runs(outline):
        if snapshot := snapshot_or_none(run):
            clips += snapshot["train"] + snapshot["validation"]
        else:
            remove(run.folder / "clips.json")
    sounds = files_of(clips)
    with outline.transaction() as db:
        forget_sounds_but(db, sounds)
    with outline.connect() as db:
        db.conn.execute("VACUUM")
    files = {DATABASE: outline.folder / DATABASE}
    for path in sorted(filter(_is_plain_file, outline.folder.glob("*/**/*"))):
        name = outline.relative(path)
        files[name] = path if path.name == _REWRITTEN else project.folder / name
    own = [name for name in sorted(sounds | phrases) if _is_plain_file(project.folder / name)]
    return files | {name: project.path(name) for name in own}


def _given_paths(db: Database) -> set[str]:
    """The files that were imported or left out, and the folders that they lay in."""
    sql = "SELECT atom FROM jobs, json_tree(arguments) WHERE type = 'text' AND fullkey NOT LIKE '%settings%'"
    paths = {text for (text,) in db.execute(sql) if PureWindowsPath(text).root}
    return paths | {source for (source,) in db.execute("SELECT source FROM rejections")}


def _is_plain_file(path: Path) -> bool:
    """A link could lead anywhere."""
    with suppress(FileNotFoundError):
        return stat.S_ISREG(path.lstat().st_mode)
    return False

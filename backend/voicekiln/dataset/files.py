"""The files that an import is offered, with zips opened, under names that do not depend on where they lie."""

import errno
import os
import re
import shutil
import uuid
import zipfile
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from voicekiln import wording
from voicekiln.audio.decode import AUDIO_SUFFIXES, sound_tracks
from voicekiln.dataset.limits import (
    MAX_FOLDER_FILES,
    MAX_UNPACKED_BYTES,
    MAX_ZIP_ENTRIES,
)
from voicekiln.dataset.rejections import Kind, Rejection
from voicekiln.errors import InputError
from voicekiln.library.archive import DAMAGE, Member, members_of
from voicekiln.project.project import DATABASE

# A corpus can hold 100,000 of these, which are not worth asking FFmpeg about.
_READ_AS_DATA = (".txt", ".lab", ".csv", ".tsv", ".json", ".textgrid", ".srt", ".vtt", ".npz", ".zip", ".parquet")
_SYSTEM_NAMES = ("__MACOSX", "__pycache__", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini")
SIDECAR_SUFFIXES = (".txt", ".lab", ".srt", ".vtt", ".textgrid", ".json", ".md", ".docx")
_IS_A_PROJECT = "it is a Voicekiln project, not recordings: drop its zip on the page, by itself, to open it"


@dataclass(frozen=True)
class File:
    name: str  # below the root, with forward slashes; a zip counts as a folder
    path: Path  # where its bytes can be read now
    container: Path | None = None  # the zip or Parquet file that it came out of
    member: str | None = None
    has_sound: bool = False  # though its suffix does not say so

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def base(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.base).suffix.lower()

    @property
    def stem(self) -> str:
        return self.base[: len(self.base) - len(self.suffix)]

    @property
    def is_audio(self) -> bool:
        return self.has_sound or self.suffix in AUDIO_SUFFIXES


def probed(file: File) -> File:
    """With `has_sound` set from its content."""
    unknown = not file.is_audio and file.suffix not in _READ_AS_DATA and file.path.is_file()
    return replace(file, has_sound=True) if unknown and sound_tracks(file.path) else file


@dataclass
class Tree:
    root: Path
    scratch: Path  # for what is unpacked; the caller removes it
    confined: bool  # nothing outside `root` may be read
    chosen: str | None = None  # the one list to read, if the user named it rather than its folder
    files: list[File] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)

    def reject(self, source: str, reason: str, kind: Kind = Kind.BAD_FILE) -> None:
        self.rejected.append(Rejection(source, reason, kind))

    def scratch_file(self, name: str) -> Path:
        """Only the suffix of the name is used, so no name in an archive can steer a write."""
        return self.scratch / (uuid.uuid4().hex + re.sub(r"[^.a-z0-9]", "", PurePosixPath(name).suffix.lower())[:10])


def _is_system_file(name: str) -> bool:
    return name.startswith((".", "~$")) or name in _SYSTEM_NAMES


def require_exists(path: Path) -> None:
    if not os.path.exists(path):  # noqa: PTH110 (Path's raises for a name that is too long)
        raise InputError(f"{path} does not exist. Check the path.")


def list_tree(path: Path, scratch: Path, confined: bool) -> Tree:
    require_exists(path)
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name and neighbours)
    tree = Tree(path if path.is_dir() else path.parent, scratch, confined)
    given = probed(File(printable(path.name), path))
    if (path / DATABASE).is_file():
        tree.reject(given.name, _IS_A_PROJECT)
    elif path.is_dir():
        _walk(tree, path, "", set())
    elif given.suffix == ".zip":
        _add(tree, given)
    elif given.is_audio or given.suffix in (".srt", ".vtt", ".textgrid"):
        _add_with_neighbours(tree, given)
    else:
        tree.chosen = given.name
        _walk(tree, tree.root, "", set())
    tree.files.sort(key=lambda file: natural_order(file.name))
    return tree


def natural_order(name: str) -> list[str]:
    """Puts take 2 before take 10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.casefold())] + [name]


def printable(name: str) -> str:
    """A name that SQLite and JSON accept, though the disk may hold it in a legacy encoding."""
    return name.encode("utf-8", "replace").decode()


def _add_with_neighbours(tree: Tree, given: File) -> None:
    for path in tree.root.iterdir():
        other = File(printable(path.name), path)
        if given.is_audio:
            belongs = other.suffix in SIDECAR_SUFFIXES and other.base.casefold().startswith(f"{given.stem}.".casefold())
        else:
            belongs = other.is_audio and given.base.casefold().startswith(f"{other.stem}.".casefold())
        if belongs or path == given.path:
            _add(tree, other)


def _walk(tree: Tree, folder: Path, prefix: str, visited: set[Path]) -> None:
    if (real := folder.resolve()) in visited:  # a link back up
        return
    visited.add(real)
    try:
        with os.scandir(folder) as listing:
            entries = sorted(
                (entry for entry in listing if not _is_system_file(entry.name)), key=lambda entry: entry.name
            )
    except OSError as error:
        reason = f"the folder cannot be opened ({error.strerror}): check that you may read it"
        tree.reject(prefix or folder.name, reason)
        return
    for entry in entries:
        file = File(prefix + printable(entry.name), Path(entry.path))
        if not entry.is_dir():
            _add(tree, file)
        elif not (file.path / DATABASE).exists() and not _leads_outside(tree, file):  # projects hold copies
            _walk(tree, file.path, f"{file.name}/", visited)
        if len(tree.files) > MAX_FOLDER_FILES:
            raise InputError(f"{tree.root} holds over {MAX_FOLDER_FILES:,} files. Give just the recordings' folder.")


def _add(tree: Tree, file: File) -> None:
    if _leads_outside(tree, file):
        return
    if file.suffix == ".zip" and not tree.chosen:
        _unpack(tree, file)
    elif file.is_audio or file.path.is_file():  # never a pipe or a device, which would block the reader
        tree.files.append(probed(file))


def _leads_outside(tree: Tree, file: File) -> bool:
    outside = tree.confined and file.path.is_symlink() and not file.path.resolve().is_relative_to(tree.root.resolve())
    if outside:
        tree.reject(file.name, "it is a link to something outside the dataset: use the file itself", Kind.UNSAFE)
    return outside


def _unpack(tree: Tree, archive: File) -> None:
    """Add the zip's files to the tree, and its refused entries with their reasons. No name in it is trusted."""
    try:
        opened = zipfile.ZipFile(archive.path)
    except (*DAMAGE, OSError):
        return tree.reject(archive.name, "it is not a whole zip file: download or pack it again")
    with opened:
        _check_limits(tree, archive, opened.infolist())
        members = members_of(opened, archive.name, "Pack just the recordings' folder.")
        if any(member.parts[-1:] == (DATABASE,) for member in members):
            return tree.reject(archive.name, _IS_A_PROJECT)
        for member in members:
            name = "/".join([archive.name, *member.parts])
            if problem := _problem(member):
                tree.reject(f"{archive.name}/{member.name}", *problem)
            elif member.is_file and not any(map(_is_system_file, member.parts)):
                _extract(tree, opened, member.entry, File(name, tree.scratch_file(name), archive.path, member.name))


def _check_limits(tree: Tree, archive: File, entries: list[zipfile.ZipInfo]) -> None:
    # zipfile never gives more bytes than an entry declares, so the declared sizes are a true bound.
    unpacked = sum(entry.file_size for entry in entries)
    already = [file.path.stat().st_size for file in tree.files if file.container]
    advice = "Unpack it yourself and give the folder's path."
    if len(entries) + len(already) > MAX_ZIP_ENTRIES:
        raise InputError(f"{archive.name} goes over the limit of {MAX_ZIP_ENTRIES:,} zipped entries. {advice}")
    if unpacked + sum(already) > MAX_UNPACKED_BYTES:
        raise InputError(f"{archive.name} goes over the limit of {wording.size(MAX_UNPACKED_BYTES)} unpacked. {advice}")
    if unpacked > shutil.disk_usage(tree.scratch).free:
        raise InputError(f"Unpacking {archive.name} needs {wording.size(unpacked)}. Free some disk space.")


def _problem(member: Member) -> tuple[str, Kind] | None:
    if ".." in member.parts or re.match(r"[/\\]|[A-Za-z]:", member.name):
        return "its name leads outside the zip's folder: pack the zip again", Kind.UNSAFE
    if member.is_link:
        return "it is a link: pack the file itself", Kind.UNSAFE
    if member.is_locked:
        return "it is locked with a password: unpack the zip yourself and give the folder", Kind.BAD_FILE
    if member.name.lower().endswith(".zip"):
        return "it is a zip inside a zip: add it by itself", Kind.BAD_FILE
    return None


def _extract(tree: Tree, opened: zipfile.ZipFile, entry: zipfile.ZipInfo, file: File) -> None:
    try:
        with opened.open(entry) as packed, file.path.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
    except (*DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno and error.errno != errno.EINVAL:  # the disk, not the zip
            raise
        reason = "it is damaged, or packed in an unusual way: unpack the zip yourself and give the folder"
        tree.reject(file.name, reason)
    else:
        tree.files.append(probed(file))

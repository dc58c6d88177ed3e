"""The files under a path that the user gave, with zips opened, under names that do not depend on where they lie."""

import os
import re
from pathlib import Path

from voicekiln.dataset.files import File, Tree, is_system_file, probed, project_rejection
from voicekiln.dataset.limits import MAX_FOLDER_FILES
from voicekiln.dataset.rejections import Kind, Rejection
from voicekiln.dataset.zips import unpack
from voicekiln.errors import InputError
from voicekiln.project.project import DATABASE

SIDECAR_SUFFIXES = (".txt", ".lab", ".srt", ".vtt", ".textgrid", ".json", ".md", ".docx")


def require_exists(path: Path) -> None:
    if not os.path.exists(path):  # noqa: PTH110 (Path's raises for a name that is too long)
        raise InputError(f"{path} does not exist. Check the path.")


def list_tree(path: Path, scratch: Path, confined: bool) -> Tree:
    require_exists(path)
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name and neighbours)
    tree = Tree(path if path.is_dir() else path.parent, scratch, confined)
    given = probed(File(printable(path.name), path))
    if (path / DATABASE).is_file():
        tree.rejected.append(project_rejection(given.name))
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
                (entry for entry in listing if not is_system_file(entry.name)), key=lambda entry: entry.name
            )
    except OSError as error:
        reason = f"the folder cannot be opened ({error.strerror}): check that you may read it"
        tree.rejected.append(Rejection(prefix or folder.name, reason, Kind.BAD_FILE))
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
        unpack(tree, file)
    elif file.is_audio or file.path.is_file():  # never a pipe or a device, which would block the reader
        tree.files.append(probed(file))


def _leads_outside(tree: Tree, file: File) -> bool:
    outside = tree.confined and file.path.is_symlink() and not file.path.resolve().is_relative_to(tree.root.resolve())
    if outside:
        tree.rejected.append(
            Rejection(file.name, "it is a link to something outside the dataset: use the file itself", Kind.UNSAFE)
        )
    return outside

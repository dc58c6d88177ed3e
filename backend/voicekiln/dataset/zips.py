"""Opening a zip of recordings, within limits and without trusting its names."""

import errno
import lzma
import re
import shutil
import stat
import zipfile
import zlib
from contextlib import suppress

from voicekiln import wording
from voicekiln.dataset.files import File, Tree, is_system_file, probed, project_rejection
from voicekiln.dataset.limits import MAX_UNPACKED_BYTES, MAX_ZIP_DEPTH, MAX_ZIP_ENTRIES, MAX_ZIP_NAME_CHARACTERS
from voicekiln.dataset.rejections import Kind, Rejection
from voicekiln.errors import InputError
from voicekiln.project.project import DATABASE

_UTF8_NAME = 0x800
_ENCRYPTED = 0x1


def unpack(tree: Tree, archive: File) -> None:
    """Add the zip's files to the tree, and its refused entries with their reasons."""
    try:
        opened = zipfile.ZipFile(archive.path)
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        tree.rejected.append(
            Rejection(archive.name, "it is not a whole zip file: download or pack it again", Kind.BAD_FILE)
        )
        return
    with opened:
        _check_limits(tree, archive, opened.infolist())
        if any(re.split(r"[/\\]", name)[-1] == DATABASE for name in opened.namelist()):
            tree.rejected.append(project_rejection(archive.name))
            return
        for entry in opened.infolist():
            member = _member_name(entry)
            parts = [part for part in re.split(r"[/\\]", member) if part not in ("", ".")]
            name = "/".join([archive.name, *parts])
            if problem := _problem(entry, member, parts):
                tree.rejected.append(Rejection(f"{archive.name}/{member}", *problem))
            elif parts and not member.endswith(("/", "\\")) and not any(map(is_system_file, parts)):
                _extract(tree, opened, entry, File(name, tree.scratch_file(name), archive.path, member))


def _check_limits(tree: Tree, archive: File, entries: list[zipfile.ZipInfo]) -> None:
    # zipfile never gives more bytes than an entry declares, so the declared sizes are a true bound.
    unpacked = sum(entry.file_size for entry in entries)
    already = [file.path.stat().st_size for file in tree.files if file.container]
    advice = "Unpack it yourself and give the folder's path."
    if len(entries) + len(already) > MAX_ZIP_ENTRIES:
        raise InputError(f"{archive.name} goes over the limit of {MAX_ZIP_ENTRIES:,} zipped entries. {advice}")
    if any(_is_too_deep(entry.filename) for entry in entries):
        limits = f"{MAX_ZIP_NAME_CHARACTERS:,} characters or {MAX_ZIP_DEPTH} folders"
        raise InputError(f"{archive.name} holds a path over the limit of {limits}. Pack just the recordings' folder.")
    if unpacked + sum(already) > MAX_UNPACKED_BYTES:
        raise InputError(f"{archive.name} goes over the limit of {wording.size(MAX_UNPACKED_BYTES)} unpacked. {advice}")
    if unpacked > shutil.disk_usage(tree.scratch).free:
        raise InputError(f"Unpacking {archive.name} needs {wording.size(unpacked)}. Free some disk space.")


def _is_too_deep(name: str) -> bool:
    return len(name) > MAX_ZIP_NAME_CHARACTERS or name.count("/") + name.count("\\") > MAX_ZIP_DEPTH


def _member_name(entry: zipfile.ZipInfo) -> str:
    if not entry.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):  # macOS writes UTF-8 without saying so
            return entry.filename.encode("cp437").decode("utf-8")
    return entry.filename


def _problem(entry: zipfile.ZipInfo, member: str, parts: list[str]) -> tuple[str, Kind] | None:
    if ".." in parts or re.match(r"[/\\]|[A-Za-z]:", member):
        return "its name leads outside the zip's folder: pack the zip again", Kind.UNSAFE
    if stat.S_ISLNK(entry.external_attr >> 16):
        return "it is a link: pack the file itself", Kind.UNSAFE
    if entry.flag_bits & _ENCRYPTED:
        return "it is locked with a password: unpack the zip yourself and give the folder", Kind.BAD_FILE
    if member.lower().endswith(".zip"):
        return "it is a zip inside a zip: add it by itself", Kind.BAD_FILE
    return None


def _extract(tree: Tree, opened: zipfile.ZipFile, entry: zipfile.ZipInfo, file: File) -> None:
    try:
        with opened.open(entry) as packed, file.path.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
    except (
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        NotImplementedError,
        ValueError,
        OSError,
    ) as error:
        if isinstance(error, OSError) and error.errno and error.errno != errno.EINVAL:  # the disk, not the zip
            raise
        reason = "it is damaged, or packed in an unusual way: unpack the zip yourself and give the folder"
        tree.rejected.append(Rejection(file.name, reason, Kind.BAD_FILE))
    else:
        tree.files.append(probed(file))

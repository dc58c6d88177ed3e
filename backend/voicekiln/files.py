"""Writing files so that a crash leaves the old version or the new one, never half of either."""

import hashlib
import json
import os
import platform
import re
import shutil
import tempfile
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil

PARTIAL_PREFIX = ".partial-"
RETRY_AFTER_S = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
FOREIGN_PARTIAL_LIFE_S = 24 * 3600  # where it cannot be told whether the writer is alive

_HOST = f"{zlib.crc32(platform.node().encode()) & 0xFFFF:04x}"
_PARTIAL_NAME = re.compile(rf"{re.escape(PARTIAL_PREFIX)}(?:([0-9a-f]{{4}})-(\d{{1,10}})-)?\w{{8,12}}(\..*)?")


@contextmanager
def replacing(target: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path; the file or folder written there becomes `target` if the block succeeds.

    `durable=False` skips the wait for the disk, for small files that can be made again.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = _partial_beside(target)
    displaced = _partial_beside(target)
    try:
        yield partial
        if durable:
            _retried(lambda: _flush(partial))
        if target.is_dir() and partial.is_dir():
            move(target, displaced)  # a folder cannot be renamed over another
        move(partial, target)
    finally:
        if displaced.exists() and not target.exists():
            move(displaced, target)
        remove(partial)
        remove(displaced)


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A private temporary folder. If this process is killed, `remove_abandoned` clears it later."""
    parent = parent or Path(tempfile.gettempdir())
    remove_abandoned(parent)
    folder = _partial_beside(parent / "scratch")
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        remove(folder)


def move(path: Path, target: Path) -> Path:
    _retried(lambda: path.replace(target))
    return target


def remove(path: Path) -> bool:
    """Whether it is gone. What another program holds open stays."""
    is_folder = path.is_dir() and not path.is_symlink()
    try:
        _retried(lambda: shutil.rmtree(path) if is_folder else path.unlink(missing_ok=True))
    except OSError:
        if is_folder:
            shutil.rmtree(path, ignore_errors=True)
    return not os.path.lexists(path)


def discard(path: Path) -> bool:
    """`remove` at one stroke, so that an interruption cannot leave a part of a folder under its name."""
    return remove(move(path, _partial_beside(path)))


def remove_partials(folder: Path) -> None:
    """Clear what a killed writer left. Only the folder's sole writer may call this."""
    for path in list(folder.rglob(f"{PARTIAL_PREFIX}*")):
        remove(path)


def remove_abandoned(folder: Path, *, recursive: bool = False) -> None:
    """Clear the temporary files and folders of writers that have ended. Safe beside those that are at work."""
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            if (match := _PARTIAL_NAME.fullmatch(name)) and _is_abandoned(Path(parent, name), match[1], match[2]):
                remove(Path(parent, name))
        if not recursive:
            return


def write_json(target: Path, value: Any) -> None:
    with replacing(target) as partial:
        partial.write_text(json.dumps(value, indent=1, ensure_ascii=False), encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksum(path: Path) -> int:
    total = 0
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            total = zlib.crc32(block, total)
    return total


def cached_digest(path: Path) -> str:
    """Read again only when the file has changed: a run opens its base many times, and that may be a gigabyte."""
    status = path.stat()
    return _digest_of_version(path, status.st_size, status.st_mtime_ns)


def seal(path: Path) -> None:
    """Record a cached file's digest beside it."""
    write_json(_seal_of(path), file_digest(path))


def is_intact(path: Path) -> bool:
    """Whether a file is as it was when sealed."""
    try:
        return read_json(_seal_of(path)) == file_digest(path)
    except (OSError, ValueError):
        return False


def fingerprint(*values: Any) -> str:
    """A short name that changes whenever any of these JSON values does."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]


def size_bytes(path: Path) -> int:
    total = 0
    for file in path.rglob("*") if path.is_dir() else [path]:
        with suppress(FileNotFoundError):  # a worker may be pruning
            total += file.stat().st_size if file.is_file() else 0
    return total


@cache
def _digest_of_version(path: Path, *_version: int) -> str:
    return file_digest(path)


def _seal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.sha256")


def _partial_beside(target: Path) -> Path:
    return target.with_name(f"{PARTIAL_PREFIX}{_HOST}-{os.getpid()}-{uuid.uuid4().hex[:8]}{target.suffix}")


def _is_abandoned(path: Path, host: str | None, pid: str | None) -> bool:
    with suppress(OSError, OverflowError, psutil.AccessDenied):
        if host != _HOST or pid is None:
            return time.time() - path.lstat().st_ctime > FOREIGN_PARTIAL_LIFE_S
        try:
            return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True
    return False


def _retried(action: Callable[[], object]) -> None:
    """Windows refuses to rename or delete a file while a virus scanner, OneDrive or a memory map holds it."""
    for pause_s in RETRY_AFTER_S:
        with suppress(PermissionError):
            action()
            return
        time.sleep(pause_s)
    action()


def _flush(path: Path) -> None:
    for file in path.rglob("*") if path.is_dir() else [path]:
        if file.is_file():
            with file.open("r+b") as handle:
                os.fsync(handle.fileno())

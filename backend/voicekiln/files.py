"""Writing files so that a crash leaves the old version or the new one, never half of either."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

PARTIAL_PREFIX = ".partial-"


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
            _flush(partial)
        if target.is_dir() and partial.is_dir():
            target.rename(displaced)  # a folder cannot be renamed over another
        partial.replace(target)
    finally:
        remove(partial)
        remove(displaced)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def discard(path: Path) -> None:
    """Remove a folder at one stroke, so that an interruption cannot leave a part of it under its name."""
    remove(path.rename(_partial_beside(path)))


def remove_partials(folder: Path) -> None:
    """Clear what a killed writer left. Only the folder's sole writer may call this."""
    for path in list(folder.rglob(f"{PARTIAL_PREFIX}*")):
        remove(path)


def write_json(target: Path, value: Any) -> None:
    with replacing(target) as partial:
        partial.write_text(json.dumps(value, indent=1, ensure_ascii=False), encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(*values: Any) -> str:
    """A short name that changes whenever any of these JSON values does."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]


def size_bytes(path: Path) -> int:
    total = 0
    for file in path.rglob("*") if path.is_dir() else [path]:
        with suppress(FileNotFoundError):  # a worker may be pruning
            total += file.stat().st_size if file.is_file() else 0
    return total


def _partial_beside(target: Path) -> Path:
    return target.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:12]}{target.suffix}")


def _flush(path: Path) -> None:
    for file in path.rglob("*") if path.is_dir() else [path]:
        if file.is_file():
            with file.open("r+b") as handle:
                os.fsync(handle.fileno())

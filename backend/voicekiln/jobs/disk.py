"""Ending cleanly when the disk fills up."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from voicekiln.files import remove
from voicekiln.project.project import Project

RESERVE_BYTES = 256 * 1024

DISK_FULL = (
    "The disk is full. Everything saved earlier is whole: free some space, then resume or run the same command again."
)


def is_disk_full(error: BaseException) -> bool:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return True
    # SQLite, safetensors and torch keep only the system's words.
    signs = ("disk is full", "No space left", "not enough space", "Disk quota exceeded", "File too large")
    return any(sign in str(error) for sign in signs)


def reserve_path(project: Project, job_id: int) -> Path:
    return project.path(f"logs/job-{job_id:04d}.reserve")


@contextmanager
def reserve_space(project: Project, job_id: int) -> Iterator[None]:
    """Hold a little of the disk during a job, so that there is room to record why it ended."""
    reserve = reserve_path(project, job_id)
    with suppress(OSError):
        reserve.parent.mkdir(exist_ok=True)
        reserve.write_bytes(os.urandom(RESERVE_BYTES))  # zeros would take no room on a compressing disk
    try:
        yield
    finally:
        remove(reserve)

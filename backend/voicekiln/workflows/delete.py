"""Deleting a project, with every copy of its voice that Voicekiln made outside its folder."""

import json
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from voicekiln.errors import InputError
from voicekiln.files import remove, remove_abandoned, size_bytes
from voicekiln.jobs.queue import active_jobs
from voicekiln.library.projects import Library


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

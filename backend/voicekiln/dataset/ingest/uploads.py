"""Uploaded files, gathered into one folder so that a list finds its recordings and can reach nothing else."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pathvalidate import sanitize_filename

from voicekiln import wording
from voicekiln.dataset.limits import MAX_UPLOAD_BYTES, MAX_ZIP_DEPTH
from voicekiln.errors import InputError
from voicekiln.files import scratch_folder


def gather(files: Sequence[Path], folder: Path, names: Sequence[str] = ()) -> Path:
    """`names` are the files' paths within a dropped folder. Without them, namesakes are refused, not mixed up."""
    named = list(dict.fromkeys(zip(files, names or [file.name for file in files], strict=True)))
    if missing := next((file for file in files if not file.is_file()), None):
        raise InputError(f"The upload of {missing.name} is no longer there. Upload it again.")
    if sum(file.stat().st_size for file in files) > MAX_UPLOAD_BYTES:
        raise InputError(f"An upload can hold {wording.size(MAX_UPLOAD_BYTES)}. Add it in parts, or give its path.")
    folder.mkdir(parents=True, exist_ok=True)
    for file, name in named:
        target = folder.joinpath(*_parts(name))
        if target.exists() or any(parent.is_file() for parent in target.parents):
            raise InputError(f"Two of the files are called {name}. Drop the folder that holds them, or its zip.")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            target.hardlink_to(file)
        except OSError:  # another disk
            shutil.copyfile(file, target)
    return folder


@contextmanager
def offered(path: str | None, uploads: Sequence[str], names: Sequence[str] = ()) -> Iterator[Path]:
    """One path for what the user gave in the page."""
    if path:
        yield Path(path)
        return
    with scratch_folder() as scratch:
        yield gather([Path(file) for file in uploads], Path(scratch, "upload"), names)


def _parts(name: str) -> list[str]:
    """The browser chooses the name, so it may neither leave the folder nor be one that this disk refuses."""
    parts = [sanitize_filename(part, "_", platform="auto") for part in re.split(r"[/\\]", name) if part.strip(". ")]
    return [part for part in parts if part.strip(". ")][-MAX_ZIP_DEPTH:] or ["unnamed"]

"""Uploaded files, gathered into one folder so that a list finds its recordings and can reach nothing else."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from voicekiln import wording
from voicekiln.dataset.limits import MAX_UPLOAD_BYTES
from voicekiln.errors import InputError
from voicekiln.files import scratch_folder


def gather(files: Sequence[Path], folder: Path) -> Path:
    """Browsers send a folder's files without their folders, so namesakes are refused rather than mixed up."""
    files = list(dict.fromkeys(files))
    if missing := next((file for file in files if not file.is_file()), None):
        raise InputError(f"The upload of {missing.name} is no longer there. Upload it again.")
    if sum(file.stat().st_size for file in files) > MAX_UPLOAD_BYTES:
        raise InputError(f"An upload can hold {wording.size(MAX_UPLOAD_BYTES)}. Add it in parts, or give its path.")
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        target = folder / file.name
        if target.exists():
            raise InputError(
                f"Two of the files are called {file.name}. Upload their folder as a zip, or give its path."
            )
        try:
            target.hardlink_to(file)
        except OSError:  # another disk
            shutil.copyfile(file, target)
    return folder


@contextmanager
def offered(path: str | None, uploads: Sequence[str]) -> Iterator[Path]:
    """One path for what the user gave in the page."""
    if path:
        yield Path(path)
        return
    with scratch_folder() as scratch:
        yield gather([Path(file) for file in uploads], Path(scratch, "upload"))

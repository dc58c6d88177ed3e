"""Which of the server's files a visitor may name, and which they may be sent."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gradio.utils import get_upload_folder

from voicekiln.errors import InputError
from voicekiln.files import fingerprint, replacing
from voicekiln.project.project import Project

AUDIO_SUFFIXES = (".wav", ".flac", ".mp3")


@dataclass(frozen=True)
class Access:
    exposed: bool = False  # to other computers
    allowed: tuple[Path, ...] = ()

    def server_path(self, typed: str) -> Path:
        """What the user typed or pasted, as a full path. When exposed, it must lie in a folder named at launch."""
        text = typed.strip().strip("\"'")  # Windows' "Copy as path" adds quotes
        if not text or "\0" in text:
            raise InputError("Type the path of a file or folder on the computer that runs Voicekiln.")
        path = Path(os.path.realpath(os.path.expanduser(text)))  # noqa: PTH111 (Path's raises for an unknown user)
        if self.exposed and not any(path.is_relative_to(folder.resolve()) for folder in self.allowed):
            folders = ", ".join(str(folder) for folder in self.allowed) or "none"
            raise InputError(
                f"Other computers can reach this page, so it reads only the folders named at launch ({folders}). "
                "Upload the files, or start Voicekiln again with --allow-path and their folder."
            )
        return path

    def model(self, typed: str) -> str:
        """A model's name on the hub as it is, or else its full path, checked like any other."""
        text = typed.strip().strip("\"'")
        on_hub = re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", text) and not os.path.lexists(text)
        if on_hub:
            return text
        target, named = self.server_path(text), Path(os.path.expanduser(text))  # noqa: PTH111
        # A file keeps its own name: the hub's cache links a model's name to a blob that has none.
        return str(named.parent.resolve() / named.name if target.is_file() else target)


def uploaded(value: Any) -> Path | None:
    """The file in an upload field whose value Gradio has not checked, since its handler takes raw values."""
    if not value:
        return None
    path = Path(os.path.realpath(str(value.get("path")) if isinstance(value, dict) else "."))
    if not path.is_relative_to(os.path.realpath(get_upload_folder())) or not path.is_file():
        raise InputError("The upload is no longer on the server. Clear it, and add the recording again.")
    return path


def offer(project: Project, file: str | Path, name: str | None = None) -> str:
    """A path that Gradio may send, for a project's audio or export. `name` is what a download is saved as."""
    path = project.path(str(file))
    if path.suffix.lower() not in AUDIO_SUFFIXES and "exports" not in path.relative_to(project.folder).parts[:-1]:
        raise InputError(f"{path.name} is neither audio nor an export, so it cannot be downloaded.")
    if not path.is_file():
        raise InputError(
            f"{project.relative(path)} is missing from the project's folder. Restore it, or make it again."
        )
    state = path.stat()
    folder = Path(get_upload_folder()) / fingerprint(str(path), state.st_mtime_ns, state.st_size)
    copy = folder / Path(name or path.name).name
    if not copy.exists():
        with replacing(copy, durable=False) as partial:
            try:
                partial.hardlink_to(path)
            except OSError:  # another disk
                shutil.copyfile(path, partial)
    return str(copy)

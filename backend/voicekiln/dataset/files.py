"""The files that an import is offered."""

import re
import uuid
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from voicekiln.audio.decode import AUDIO_SUFFIXES
from voicekiln.dataset.rejections import Rejection

_SYSTEM_FOLDERS = ("__MACOSX", "__pycache__", "$RECYCLE.BIN")


@dataclass(frozen=True)
class File:
    name: str  # below the root, with forward slashes; a zip counts as a folder
    path: Path  # where its bytes can be read now
    container: Path | None = None  # the zip or Parquet file that it came out of
    member: str | None = None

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
        return self.suffix in AUDIO_SUFFIXES


@dataclass
class Tree:
    root: Path
    scratch: Path  # for what is unpacked; the caller removes it
    confined: bool  # nothing outside `root` may be read
    chosen: str | None = None  # the one list to read, if the user named it rather than its folder
    files: list[File] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)

    def scratch_file(self, name: str) -> Path:
        """Only the suffix of the name is used, so no name in an archive can steer a write."""
        return self.scratch / (uuid.uuid4().hex + re.sub(r"[^.a-z0-9]", "", PurePosixPath(name).suffix.lower())[:10])


def is_system_file(name: str) -> bool:
    return name.startswith((".", "~$")) or name in _SYSTEM_FOLDERS

"""Folders that belong to this computer rather than to a project."""

import os
import tempfile
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Prepared bases. Downloads lie in the Hugging Face cache, which other programs share."""
    return Path(os.environ.get("VOICEKILN_CACHE") or platformdirs.user_cache_dir("voicekiln", appauthor=False))


def lock_folder() -> Path:
    """On local disk, because Drive and network volumes do not promise working locks."""
    owner = os.getuid() if hasattr(os, "getuid") else "user"
    folder = Path(os.environ.get("VOICEKILN_LOCKS") or Path(tempfile.gettempdir()) / f"voicekiln-{owner}")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder

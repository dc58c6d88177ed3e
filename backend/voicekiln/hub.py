"""Models from the Hugging Face Hub. The cache is asked first, so what was used once works without a network."""

import errno
import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from tqdm import tqdm

from voicekiln.errors import InputError, Stopped
from voicekiln.files import fingerprint, read_json, write_json
from voicekiln.locations import cache_folder
from voicekiln.progress import SILENT, Progress

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

MODEL_DESCRIPTIONS = ("*.json", "*.txt")
WEIGHTS_BY_PREFERENCE = ("model*.safetensors", "pytorch_model*.bin")


def cached_file(repo: str, filename: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(repo, filename)
    return Path(found) if isinstance(found, str) else None


def fetch_file(repo: str, filename: str, progress: Progress = SILENT) -> Path:
    from huggingface_hub import hf_hub_download

    name = Path(filename).name
    with _explained(f"{name} from {repo}"):
        if cached := cached_file(repo, filename):
            return cached
        progress.update(f"Downloading {name}")
        return Path(hf_hub_download(repo, filename, tqdm_class=_reporting_bar(progress, f"Downloading {name} (MB)")))


def cached_model(repo: str) -> Path | None:
    """The folder of a model that `fetch_model` downloaded whole. The hub's cache cannot tell whole from partial."""
    receipt = _receipt(repo)
    if not receipt.exists():
        return None
    files = [Path(file) for file in read_json(receipt)]
    return files[0].parent if all(file.exists() for file in files) else None


def fetch_model(name: str, progress: Progress = SILENT) -> Path:
    """A folder for `from_pretrained`: `name` if it is one, or else the hub's model with one copy of its weights."""
    from huggingface_hub import list_repo_files

    if Path(name).is_dir():
        return Path(name)
    if Path(name).is_absolute():
        raise InputError(f"The model folder {name} does not exist. Check the path, or give a model's name on the hub.")
    if cached := cached_model(name):
        return cached
    with _explained(name):
        offered = [file for file in list_repo_files(name) if "/" not in file]
    weights = next((found for kind in WEIGHTS_BY_PREFERENCE if (found := _matching(offered, [kind]))), None)
    if not weights:
        raise InputError(f"{name} holds no model weights. Check the name on huggingface.co.")
    files = [fetch_file(name, file, progress) for file in _matching(offered, MODEL_DESCRIPTIONS) + weights]
    write_json(_receipt(name), [str(file) for file in files])
    return files[0].parent


def _matching(files: Sequence[str], patterns: Sequence[str]) -> list[str]:
    return [file for file in files if any(fnmatch(file, pattern) for pattern in patterns)]


def _receipt(repo: str) -> Path:
    from huggingface_hub.constants import HF_HUB_CACHE

    return cache_folder() / "downloads" / f"{fingerprint(HF_HUB_CACHE, repo)}.json"


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except Stopped:
        raise
    except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the system's
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise InputError(f"The disk filled up while downloading {what}. Free some space and try again.") from error
        raise InputError(
            f"Could not download {what} ({type(error).__name__}). Check the name and your internet connection, "
            "or download it from huggingface.co on another computer and give its path instead."
        ) from error


def _reporting_bar(progress: Progress, activity: str) -> type[tqdm]:
    class Bar(tqdm):
        def __init__(self, *_: Any, total: float | None = None, initial: float = 0, **__: Any) -> None:
            super().__init__(total=total, initial=initial, file=io.StringIO(), disable=False)

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            progress.update(activity, self.n // 1e6, (self.total or 0) // 1e6)

    return Bar

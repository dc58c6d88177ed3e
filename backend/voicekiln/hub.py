"""Models from the Hugging Face Hub. The cache is asked first, so what was used once works without a network."""

import errno
import fnmatch
import io
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

from voicekiln import wording
from voicekiln.errors import InputError, Stopped
from voicekiln.files import file_digest, fingerprint, read_json, remove, write_json
from voicekiln.locations import cache_folder
from voicekiln.progress import SILENT, Progress

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

MODEL_DESCRIPTIONS = (".json", ".txt")
# Not "model*", which also matches a second copy in another precision, such as model.fp32-00001-of-00002.safetensors.
WEIGHTS_BY_PREFERENCE = ("model.safetensors", "model-*.safetensors", "pytorch_model.bin", "pytorch_model-*.bin")
LARGE_BYTES = 50e6  # from which a download's size is announced
LISTING_PATIENCE_S = 10
ABANDONED_AFTER_S = 3600

Answer = TypeVar("Answer")


def cached_file(repo: str, filename: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(repo, filename)
    return Path(found) if isinstance(found, str) else None


def fetch_file(repo: str, filename: str, progress: Progress = SILENT) -> Path:
    """A cached copy that is damaged is downloaded again."""
    name = Path(filename).name
    with _explained(f"{name} from {repo}"):
        cached = cached_file(repo, filename)
        if cached and _is_intact(cached):
            return cached
        if cached:
            progress.note(f"The downloaded {name} is damaged, so it is downloaded again.")
        path = _download(repo, filename, progress, again=bool(cached))
        _record_digest(path, file_digest(path))
        return path


def cached_model(repo: str) -> Path | None:
    """The folder of a model that is in the hub's cache with all its weights, whichever program put it there."""
    with suppress(ValueError):  # not a name that the hub allows
        if (config := cached_file(repo, "config.json")) and _model_files(_names_in(config.parent)):
            return config.parent
    return None


def fetch_model(name: str, progress: Progress = SILENT) -> Path:
    """A folder for `from_pretrained`: `name` if it is one, or else the hub's model with one copy of its weights."""
    if Path(name).is_dir():
        return Path(name)
    if Path(name).is_absolute():
        raise InputError(f"The model folder {name} does not exist. Check the path, or give a model's name on the hub.")
    if not (files := _listing(name, progress)):
        raise InputError(f"{name} holds no model weights. Check the name on huggingface.co.")
    paths = [fetch_file(name, file, progress) for file in files]
    with suppress(OSError):  # the cache may be read-only
        write_json(_receipt(name), files)
    return paths[0].parent


def _listing(repo: str, progress: Progress) -> list[str]:
    from huggingface_hub import model_info

    with suppress(OSError, ValueError, TypeError):
        if files := _model_files(read_json(_receipt(repo))):
            return files
    try:
        with _explained(repo):
            ask = partial(model_info, repo, timeout=LISTING_PATIENCE_S)
            offered = _stoppable(ask, lambda: progress.update(f"Looking up {repo}")).siblings or []
    except InputError:
        # Only now, since another program may have fetched the weights and not the tokenizer.
        if folder := cached_model(repo):
            return _model_files(_names_in(folder))
        raise
    return _model_files([file.rfilename for file in offered if "/" not in file.rfilename])


def _model_files(names: Sequence[str]) -> list[str]:
    """The descriptions and one copy of the weights. Empty if the weights are missing, or a shard of them is."""
    weights = next((found for kind in WEIGHTS_BY_PREFERENCE if (found := fnmatch.filter(names, kind))), [])
    shards = re.search(r"-of-(\d+)\.", weights[0]) if weights else None
    if not weights or (shards and len(weights) != int(shards[1])):
        return []
    return [name for name in names if name.endswith(MODEL_DESCRIPTIONS)] + weights


def _names_in(folder: Path) -> list[str]:
    return sorted(file.name for file in folder.iterdir() if file.is_file())


def _receipt(name: str) -> Path:
    from huggingface_hub.constants import HF_HUB_CACHE

    return cache_folder() / "downloads" / f"{fingerprint(HF_HUB_CACHE, name)}.json"


def _is_intact(path: Path) -> bool:
    """By the digest taken when it was first seen, or else its name in the cache. It is read only if it has changed."""
    blob = path.readlink().name if path.is_symlink() else ""
    expected = blob if re.fullmatch(r"[0-9a-f]{64}", blob) else None
    with suppress(OSError, ValueError, TypeError):
        state, expected = read_json(_receipt(str(path)))
        if state == _state(path):
            return True
    digest = file_digest(path)
    if expected and digest != expected:
        return False
    if not expected and path.suffix == ".json":
        try:
            read_json(path)
        except ValueError:
            return False
    _record_digest(path, digest)
    return True


def _record_digest(path: Path, digest: str) -> None:
    with suppress(OSError):
        write_json(_receipt(str(path)), [_state(path), digest])


def _state(path: Path) -> list[int]:
    return [path.stat().st_size, path.stat().st_mtime_ns]


def _download(repo: str, filename: str, progress: Progress, *, again: bool) -> Path:
    from huggingface_hub import constants, hf_hub_download

    name, megabytes = Path(filename).name, [0.0, 0.0]
    announced, given_up = threading.Event(), threading.Event()

    class Bar(tqdm):
        monitor_interval = 0  # or each download would leave a thread of tqdm's behind

        def __init__(self, *_: Any, total: float | None = None, initial: float = 0, **__: Any) -> None:
            super().__init__(total=total, initial=initial, file=io.StringIO(), disable=False)
            megabytes[:] = initial // 1e6, (total or 0) // 1e6

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            megabytes[:] = self.n // 1e6, (self.total or 0) // 1e6
            if given_up.is_set():
                raise Stopped

    def announce() -> None:
        if (total := megabytes[1] * 1e6) >= LARGE_BYTES and not announced.is_set():
            announced.set()
            progress.note(f"{name} of {repo} is a download of {wording.size(total)}. It is kept for next time.")

    def waiting() -> None:
        announce()
        progress.update(f"Downloading {name} of {repo}, in MB", *megabytes)

    for unfinished in Path(constants.HF_HUB_CACHE, f"models--{repo.replace('/', '--')}").glob("blobs/*.incomplete"):
        with suppress(OSError):
            if time.time() - unfinished.stat().st_mtime > ABANDONED_AFTER_S:
                remove(unfinished)
    # Over plain HTTP: a transfer by Xet cannot be ended from its progress bar, and reports two counts to it.
    usual, constants.HF_HUB_DISABLE_XET = constants.HF_HUB_DISABLE_XET, True
    try:
        path = _stoppable(lambda: hf_hub_download(repo, filename, force_download=again, tqdm_class=Bar), waiting)
        announce()
        return Path(path)
    finally:
        given_up.set()
        constants.HF_HUB_DISABLE_XET = usual


def _stoppable(request: Callable[[], Answer], waiting: Callable[[], None]) -> Answer:
    """The request runs in a thread that is left behind if `waiting` raises, since a silent hub never returns."""
    future: Future[Answer] = Future()

    def run() -> None:
        try:
            future.set_result(request())
        except Exception as error:
            future.set_exception(error)

    waiting()
    threading.Thread(target=run, daemon=True).start()  # an executor's would be waited for at exit
    while not wait([future], timeout=0.2).done:
        waiting()
    return future.result()


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except (Stopped, InputError):
        raise
    except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the system's
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise InputError(f"The disk filled up while downloading {what}. Free some space and try again.") from error
        raise InputError(
            f"Could not download {what} ({type(error).__name__}). Check the name and your internet connection, "
            "or download it from huggingface.co on another computer and give its path instead."
        ) from error

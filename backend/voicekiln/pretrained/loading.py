"""`from_pretrained` that refuses missing weights, which transformers would initialise at random."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers.utils import logging

from voicekiln.errors import InputError
from voicekiln.files import read_json


def load_whole(kind: Any, folder: Path | None, what: str, *, optional: tuple[str, ...] = (), **options: Any) -> Any:
    """`what` names the model and its source for the user; `optional`, the endings of names that may be missing.

    Without a folder, pass `config` and `state_dict`.
    """
    model, missing = load_reporting(kind, folder, what, **options)
    if missing := [name for name in missing if not name.endswith(optional)]:
        raise InputError(f"Weights are missing from {what}, such as {missing[0]}. Check that it is the right model.")
    return model


def load_reporting(kind: Any, folder: Path | None, what: str, **options: Any) -> tuple[Any, list[str]]:
    """The model, and the names of the tensors that were missing and so initialised at random."""
    options.setdefault("dtype", torch.float32)
    try:
        with quietly():
            model, report = kind.from_pretrained(folder, output_loading_info=True, **options)
    except (MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # each of the file formats has errors of its own
        raise InputError(
            f"Could not load {what} ({type(error).__name__}). Its files are incomplete, damaged or of another model: "
            "download or copy them again."
        ) from error
    return model.eval(), sorted(report["missing_keys"])


def model_type(folder: Path) -> str | None:
    """What the folder's config.json says that it holds."""
    try:
        return read_json(folder / "config.json")["model_type"]
    except (OSError, ValueError, KeyError, TypeError):
        return None


@contextmanager
def quietly() -> Iterator[None]:
    """Without transformers' progress bars and load reports, which would bury our own messages."""
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()

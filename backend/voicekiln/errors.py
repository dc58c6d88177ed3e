"""The ways in which work ends early without the program being at fault."""

import difflib
import errno
from collections.abc import Iterable

DISK_FULL = (
    "The disk is full. Everything saved earlier is whole: free some space, then resume or run the same command again."
)


class InputError(Exception):
    """The user can put this right. The message gives the cause and the fix, and is shown without a traceback."""

    code: str | None = None  # stored with a failed job, for the fronts to choose a remedy by


class ClipsError(InputError):
    """The remedy lies in the dataset."""

    code = "clips"


class NothingUsable(InputError):
    """An import found no clip, so trying the same files again would not help."""

    code = "nothing_usable"


class Stopped(Exception):
    """The user asked to stop, and everything worth keeping has been saved."""


def suggestion(given: str, valid: Iterable[str]) -> str:
    """The sentence that follows "Unknown ...": the nearest valid word, or else all of them."""
    choices = sorted(valid)
    nearest = difflib.get_close_matches(given.lower(), choices, n=1, cutoff=0.5)
    return f'Did you mean "{nearest[0]}"?' if nearest else f"Choose from: {', '.join(choices)}."


def is_disk_full(error: BaseException) -> bool:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return True
    # SQLite, safetensors and torch keep only the system's words.
    signs = ("disk is full", "No space left", "not enough space", "Disk quota exceeded", "File too large")
    return any(sign in str(error) for sign in signs)

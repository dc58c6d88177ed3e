"""The ways in which work ends early without the program being at fault."""

import difflib
from collections.abc import Iterable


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

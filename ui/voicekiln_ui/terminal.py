"""Writing to the terminal: progress and messages on standard error, and only the result on standard output."""

import io
import json
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import Any

from voicekiln.progress import Progress

DONE, FAILED, INPUT_AT_FAULT, STOPPED = 0, 1, 2, 130
LOG_LINE_EVERY_S = 15


@dataclass(frozen=True)
class Outcome:
    exit_status: int
    report: dict[str, Any] | None  # for --json
    text: str = ""  # the same for a person
    error: str | None = None


def print_outcome(outcome: Outcome, as_json: bool) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe cannot encode every transcript
    if outcome.error:
        print(printable(outcome.error), file=sys.stderr)
    if as_json and outcome.report is not None:
        print(json.dumps(outcome.report | ({"error": outcome.error} if outcome.error else {})), flush=True)
    elif outcome.text:
        print(printable(outcome.text), flush=True)


def printable(text: str) -> str:
    """A file's name or a transcript must not be able to drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


@contextmanager
def output_kept_clean() -> Iterator[None]:
    """Whatever libraries print, from Python or from C, goes to standard error meanwhile."""
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(original, 1)
        os.close(original)


class TerminalProgress(Progress):
    """One line that is rewritten in a terminal; in a pipe or a log, a new line now and then."""

    def __init__(self) -> None:
        self._rewrites = sys.stderr.isatty()
        self._line = self._topic = ""
        self._shown_at = 0.0
        self._stopping = False

    def __enter__(self) -> "TerminalProgress":
        return self

    def __exit__(self, *_: object) -> None:
        self._clear()

    def show(self, activity: str, done: float = 0, total: float = 0) -> None:
        amount = f" [{done / total:.0%}]" if total else ""
        line, topic = printable(activity) + amount, re.split(r"[:\d]", activity)[0]
        pause = 0.1 if self._rewrites else LOG_LINE_EVERY_S
        if line == self._line or (topic == self._topic and time.monotonic() - self._shown_at < pause):
            return
        if self._rewrites:
            self._clear()
            print(line[: shutil.get_terminal_size().columns - 1], end="", file=sys.stderr, flush=True)
        else:
            print(line, file=sys.stderr, flush=True)
        self._line, self._topic, self._shown_at = line, topic, time.monotonic()

    def note(self, text: str, *, warning: bool = False) -> None:
        self._clear()
        print(printable(f"Warning: {text}" if warning else text), file=sys.stderr, flush=True)

    def request_stop(self, *_: object) -> None:
        self._stopping = True

    def stop_requested(self) -> bool:
        return self._stopping

    def _clear(self) -> None:
        if self._rewrites and self._line:
            blank = " " * min(len(self._line), shutil.get_terminal_size().columns - 1)
            print(f"\r{blank}\r", end="", file=sys.stderr, flush=True)
            self._line = ""

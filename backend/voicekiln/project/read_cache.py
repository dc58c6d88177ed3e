"""Shares a project's database connection, and what is read through it, for one poll of the page."""

import sqlite3
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from sqlite_utils import Database

from voicekiln.project import store

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


@dataclass
class _Poll:
    closing: ExitStack
    answers: dict[Hashable, Any] = field(default_factory=dict)
    connections: dict[Path, Database] = field(default_factory=dict)


_poll: ContextVar[_Poll | None] = ContextVar("poll", default=None)


@contextmanager
def read_cache() -> Iterator[None]:
    """Only for reading: what the block writes, it may not see."""
    with ExitStack() as closing:
        token = _poll.set(_Poll(closing))
        try:
            yield
        finally:
            _poll.reset(token)


@contextmanager
def connect_per_poll(path: Path) -> Iterator[Database]:
    """A new connection parses the whole schema, which takes longer than a poll's queries do."""
    if (poll := _poll.get()) is None:
        with store.connect(path) as db:
            yield db
        return
    if path not in poll.connections:
        poll.connections[path] = poll.closing.enter_context(store.connect(path))
    try:
        yield poll.connections[path]
    except sqlite3.Error:  # a damaged file is about to be replaced
        poll.closing.close()
        poll.connections.clear()
        raise


def cached_per_poll(read: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    @wraps(read)
    def remembered(*arguments: Arguments.args, **options: Arguments.kwargs) -> Answer:
        if (poll := _poll.get()) is None:
            return read(*arguments, **options)
        key = (read, arguments, tuple(options.items()))
        if key not in poll.answers:
            poll.answers[key] = read(*arguments, **options)
        return poll.answers[key]

    return remembered

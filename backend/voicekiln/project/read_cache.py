"""Caches reads of a project for one poll of the page."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")

_answers: ContextVar[dict[Hashable, Any] | None] = ContextVar("answers", default=None)


@contextmanager
def read_cache() -> Iterator[None]:
    """Only for reading: what the block writes, it may not see."""
    token = _answers.set({})
    try:
        yield
    finally:
        _answers.reset(token)


def cached_per_poll(read: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    @wraps(read)
    def remembered(*arguments: Arguments.args, **options: Arguments.kwargs) -> Answer:
        if (answers := _answers.get()) is None:
            return read(*arguments, **options)
        key = (read, arguments, tuple(options.items()))
        if key not in answers:
            answers[key] = read(*arguments, **options)
        return answers[key]

    return remembered

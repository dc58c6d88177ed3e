"""How slow work tells the user what it is doing, and learns that it should stop."""

from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

from voicekiln.errors import Stopped

Item = TypeVar("Item", covariant=True)


class Counted(Protocol[Item]):
    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Item]: ...


class Progress:
    """Reports to nobody. Inside a job, a subclass writes to the project's database."""

    job_id: int | None = None

    def show(self, activity: str, done: float = 0, total: float = 0) -> None:
        """Replace the progress line. A total of 0 means that the amount is unknown."""

    def note(self, text: str, *, warning: bool = False) -> None:
        """Add a sentence that stays: a choice made for the user, or something they should know."""

    def mark_queued(self, queued: bool) -> None:
        """Whether the work is waiting for its turn."""

    def stop_requested(self) -> bool:
        return False

    def update(self, activity: str, done: float = 0, total: float = 0) -> None:
        """`show`, at a point where it is safe to stop."""
        self.show(activity, done, total)
        if self.stop_requested():
            raise Stopped

    def each(self, activity: str, items: Counted[Item]) -> Iterator[Item]:
        for done, item in enumerate(items):
            self.update(activity, done, len(items))
            yield item


class LineProgress(Progress):
    """Calls a function with each note and each new activity."""

    def __init__(self, callback: Callable[[str], object]) -> None:
        self._callback = callback
        self._activity = ""

    def show(self, activity: str, done: float = 0, total: float = 0) -> None:
        if activity != self._activity:
            self._activity = activity
            self._callback(activity)

    def note(self, text: str, *, warning: bool = False) -> None:
        self._callback(text)


SILENT = Progress()


class Phase(Progress):
    """One bar for work of many steps, so that its time left can be told. Steps that count nothing are not shown."""

    def __init__(self, progress: Progress, title: str) -> None:
        self._progress, self._title = progress, title

    def reach(self, step: str, fraction: float) -> None:
        self._progress.update(f"{self._title}: {step}", 100 * fraction, 100)

    def over(self, step: str, items: Counted[Item], span: tuple[float, float]) -> Iterator[Item]:
        """`each`, across this part of the bar."""
        start, end = span
        for done, item in enumerate(items):
            self.reach(step, start + (end - start) * done / len(items))
            yield item

    def show(self, activity: str, done: float = 0, total: float = 0) -> None:
        if total:  # such as a download
            self._progress.show(activity, done, total)

    def note(self, text: str, *, warning: bool = False) -> None:
        self._progress.note(text, warning=warning)

    def stop_requested(self) -> bool:
        return self._progress.stop_requested()

"""Progress through scoring or exporting."""

from collections.abc import Collection, Iterator

from voicekiln.progress import Item, Progress


class Phase(Progress):
    """One bar for work of many steps, so that its time left can be told. Steps that count nothing are not shown."""

    def __init__(self, progress: Progress, title: str) -> None:
        self._progress, self._title = progress, title

    def reach(self, step: str, fraction: float) -> None:
        self._progress.update(f"{self._title}: {step}", 100 * fraction, 100)

    def over(self, step: str, items: Collection[Item], span: tuple[float, float]) -> Iterator[Item]:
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

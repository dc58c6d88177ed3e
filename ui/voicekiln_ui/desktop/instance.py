"""How a second launch finds the page that already serves its projects. It imports no Gradio, so that it is quick."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from voicekiln.files import replacing
from voicekiln.jobs.liveness import named_lock

START_LIMIT_S = 120


class Instance:
    """The first page for a folder of projects holds a lock while it lives, and leaves its address beside it."""

    def __init__(self, projects: Path) -> None:
        self._lock = named_lock("page", projects.resolve())
        self._address = Path(self._lock.lock_file).with_suffix(".url")

    def running_at(self) -> str | None:
        """The first page's address, for which it waits if that is still starting. With none, this one is the first."""
        deadline = time.monotonic() + START_LIMIT_S
        while not self._claim() and time.monotonic() < deadline:
            with suppress(OSError):
                return self._address.read_text(encoding="utf-8")
            time.sleep(0.2)
        return None

    @contextmanager
    def serving(self) -> Iterator[Callable[[str], None]]:
        """Gives the function to call with this page's address, once it answers."""
        if not self._claim():
            yield lambda _: None
            return
        try:
            yield self._publish
        finally:
            self._address.unlink(missing_ok=True)
            self._lock.release()

    def _claim(self) -> bool:
        if not self._lock.is_locked:
            with suppress(Timeout):
                self._lock.acquire(timeout=0)
                self._address.unlink(missing_ok=True)  # of a page that was killed
        return self._lock.is_locked

    def _publish(self, url: str) -> None:
        with replacing(self._address, durable=False) as partial:
            partial.write_text(url, encoding="utf-8")

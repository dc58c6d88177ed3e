"""Whether a worker is alive, told by a file lock that the system releases however the process ends."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from voicekiln.files import fingerprint
from voicekiln.locations import lock_folder
from voicekiln.progress import Progress


def named_lock(*name: object) -> FileLock:
    return FileLock(lock_folder() / f"{fingerprint([str(part) for part in name])}.lock", thread_local=False)


def is_held(*name: object) -> bool:
    # A probe holds the lock for an instant, which a second probe must not take for a worker.
    with named_lock("probe"):
        try:
            with named_lock(*name).acquire(timeout=0):
                return False
        except Timeout:
            return True


@contextmanager
def taking_turn(progress: Progress, waiting_message: str, *name: object) -> Iterator[None]:
    """Hold the lock of this name, waiting for it visibly and stoppably."""
    lock = named_lock(*name)
    waited = False
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.5)
        except Timeout:
            if not waited:
                progress.mark_queued(waited := True)
            progress.update(waiting_message)
    try:
        if waited:
            progress.mark_queued(False)
        yield
    finally:
        lock.release()

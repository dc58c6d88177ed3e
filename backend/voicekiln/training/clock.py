"""Time worked: the wall's, less any for which the process was suspended or the computer slept."""

import threading
import time
from functools import cache

TICK_S = 0.25
LONGEST_GAP_S = 2.0  # between ticks, even on a busy computer


class WorkClock:
    """Tells a pause by the gap that it leaves between the readings of a background thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._worked = 0.0
        self._read_at = time.perf_counter(), time.process_time()

    def seconds(self) -> float:
        with self._lock:
            before, self._read_at = self._read_at, (time.perf_counter(), time.process_time())
            gap, computed = (now - then for now, then in zip(self._read_at, before, strict=True))
            # A long call that holds the interpreter leaves a gap too, but it uses the processor.
            self._worked += gap if gap <= LONGEST_GAP_S else min(gap, computed + TICK_S)
            return self._worked

    def tick_forever(self) -> None:
        while True:
            time.sleep(TICK_S)
            self.seconds()


def worked_seconds() -> float:
    """Like `time.perf_counter`, only differences mean anything."""
    return _clock().seconds()


@cache
def _clock() -> WorkClock:
    clock = WorkClock()
    threading.Thread(target=clock.tick_forever, daemon=True).start()
    return clock

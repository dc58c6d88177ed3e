"""Every process of a team but its leader: `python -m voicekiln.training.rank_worker`."""

import signal
from typing import Any

from voicekiln.memory import release_memory
from voicekiln.progress import SILENT
from voicekiln.training import distributed
from voicekiln.training.deepspeed_engine import engine_for


def follow() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)  # the leader gets them too, and needs the team in order to save
    with distributed.joined():
        engine: Any = None
        while (order := distributed.listen())[0] != "dismiss":
            name, *arguments = order
            if name == "build":
                engine = None
                release_memory()
                engine = engine_for(arguments[0], SILENT)
            else:
                getattr(engine, name)(*arguments)


if __name__ == "__main__":
    follow()

"""The main loop of every rank but 0: `python -m voicekiln.training.rank_worker`."""

import signal
from typing import Any

from voicekiln.memory import release_memory
from voicekiln.progress import SILENT
from voicekiln.training import distributed
from voicekiln.training.deepspeed_engine import engine_for


def serve_commands() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)  # rank 0 gets them too, and needs every rank in order to save
    with distributed.initialized():
        engine: Any = None
        while (command := distributed.receive_command())[0] != "dismiss":
            name, *arguments = command
            if name == "build":
                engine = None
                release_memory()
                engine = engine_for(arguments[0], SILENT)
            else:
                getattr(engine, name)(*arguments)


if __name__ == "__main__":
    serve_commands()

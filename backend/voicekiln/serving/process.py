"""The speech server as a child of the page, which must stay free of models. It ends when the page does."""

import json
import os
import secrets
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from voicekiln.errors import InputError
from voicekiln.files import replacing
from voicekiln.library.projects import Library
from voicekiln.locations import cache_folder
from voicekiln.serving.addresses import HTTP_PORT, LOOPBACK, WYOMING_PORT, next_free_port


@dataclass(frozen=True)
class Serving:
    network: bool  # other computers may connect
    api_key: str | None
    url: str
    wyoming: str | None
    voices: list[str]
    warnings: list[str]


class ServerProcess:
    def __init__(self, library: Library) -> None:
        self.starts = 0
        self._library = library
        self._running: tuple[subprocess.Popen[str], Serving] | None = None
        self._turn = threading.RLock()

    def serving(self) -> Serving | None:
        """Waits for a restart to end, so that it is not taken for a stop."""
        with self._turn:
            return self._running[1] if self._running and self._running[0].poll() is None else None

    def start(self, *, network: bool, wyoming: bool) -> None:
        host = "0.0.0.0" if network else LOOPBACK
        api_key = os.environ.get("VOICEKILN_API_KEY") or (_saved_key() if network else None)
        with self._turn:
            self.stop()
            self.starts += 1
            ports = [next_free_port(host, HTTP_PORT), next_free_port(host, WYOMING_PORT) if wyoming else None]
            command = [sys.executable, "-P", "-m", "voicekiln.serving.process", str(self._library.folder)]
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            assert process.stdin and process.stdout
            print(json.dumps([host, *ports, api_key]), file=process.stdin, flush=True)  # arguments would show the key
            reply = json.loads(process.stdout.readline() or "{}")
            if "url" not in reply:
                process.communicate()
                raise InputError(reply.get("error", "The server could not start. The details are in the terminal."))
            self._running = process, Serving(network, api_key, **reply)

    def stop(self) -> None:
        with self._turn:
            running, self._running = self._running, None
            if running:
                with suppress(OSError), running[0] as process:  # closes its pipes and waits
                    process.kill()


def _saved_key() -> str:
    """Made once, so that clients need not be set up again."""
    path = cache_folder() / "api-key"
    if not path.exists():
        with replacing(path) as partial:
            partial.touch(0o600)
            partial.write_text(secrets.token_urlsafe(24), encoding="ascii")
    return path.read_text(encoding="ascii").strip()


def _main() -> None:
    with os.fdopen(os.dup(1), "w", encoding="utf-8") as replies:
        os.dup2(2, 1)  # whatever a library prints must not be taken for the reply
        from voicekiln.serving.server import SpeechServer

        arguments: list[Any] = json.loads(sys.stdin.readline())
        try:
            server = SpeechServer(Library(Path(sys.argv[1])), *arguments)
        except InputError as error:
            return print(json.dumps({"error": str(error)}), file=replies)
        print(json.dumps(asdict(server.listening)), file=replies)
    threading.Thread(target=server.run, daemon=True).start()
    with suppress(KeyboardInterrupt):
        sys.stdin.read()
    os._exit(0)  # a sentence that is being spoken would hold up an ordinary exit


if __name__ == "__main__":
    _main()

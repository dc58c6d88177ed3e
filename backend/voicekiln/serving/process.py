"""The speech server as a child of the page, which must stay free of models. It ends when the page does."""

import json
import os
import secrets
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from voicekiln.errors import InputError
from voicekiln.files import fingerprint, read_json, replacing, write_json
from voicekiln.library.projects import Library
from voicekiln.locations import cache_folder
from voicekiln.serving.addresses import HTTP_PORT, LOOPBACK, WYOMING_PORT, next_free_port, port_taken
from voicekiln.serving.service import served_voices


@dataclass(frozen=True)
class Choices:
    """Kept from one start to the next, so that clients find the server as they were set up."""

    on: bool = False
    network: bool = False  # other computers may connect
    wyoming: bool = False
    key: bool = False  # even without `network`
    voice: str | None = None
    port: int = HTTP_PORT
    wyoming_port: int = WYOMING_PORT


@dataclass(frozen=True)
class Serving:
    api_key: str | None
    url: str
    wyoming: str | None
    voices: list[str]
    default_voice: str | None
    warnings: list[str]


class ServerProcess:
    def __init__(self, library: Library) -> None:
        self.starts = 0
        self.failure: str | None = None  # of a start that nobody waited for
        self._library = library
        self._running: tuple[subprocess.Popen[str], Serving] | None = None
        self._turn = threading.RLock()
        # Not among the projects: opening the server to the network is a choice for this computer alone.
        self._file = cache_folder() / "serving" / f"{fingerprint(str(library.folder.resolve()))}.json"

    def serving(self) -> Serving | None:
        """Waits for a restart to end, so that it is not taken for a stop."""
        with self._turn:
            return self._running[1] if self._running and self._running[0].poll() is None else None

    def choices(self) -> Choices:
        try:
            return Choices(**read_json(self._file))
        except (OSError, TypeError, ValueError):
            return Choices()

    def choose(self, **changes: Any) -> None:
        """Starts, restarts or stops the server."""
        with self._turn:
            self.stop()
            self.failure, choices = None, replace(self.choices(), **changes)
            write_json(self._file, asdict(replace(choices, on=False)))  # which stands if the start fails
            if choices.on:
                write_json(self._file, asdict(self._start(choices)))

    def resume(self) -> None:
        """If it was on when the page last ended. A port that is taken just now stays the one to try next time."""
        with self._turn:
            try:
                if (choices := self.choices()).on:
                    self._start(choices)
            except (InputError, OSError) as error:
                self.failure = f"The server was on last time, and did not start again. {error}"

    def stop(self) -> None:
        with self._turn:
            running, self._running = self._running, None
            if running:
                with suppress(OSError), running[0] as process:  # closes its pipes and waits
                    process.kill()

    def _start(self, choices: Choices) -> Choices:
        """Returns them with the ports and the default voice that it took."""
        self.starts += 1
        host = "0.0.0.0" if choices.network else LOOPBACK
        api_key = os.environ.get("VOICEKILN_API_KEY") or (_saved_key() if choices.network or choices.key else None)
        voice = choices.voice if choices.voice in served_voices(self._library) else None
        port = next_free_port(host, choices.port)
        wyoming_port = next_free_port(host, choices.wyoming_port) if choices.wyoming else choices.wyoming_port
        command = [sys.executable, "-P", "-m", "voicekiln.serving.process", str(self._library.folder)]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert process.stdin and process.stdout
        arguments = [host, port, wyoming_port if choices.wyoming else None, api_key, voice]
        print(json.dumps(arguments), file=process.stdin, flush=True)  # on the command line, the key would show
        reply = json.loads(process.stdout.readline() or "{}")
        if "url" not in reply:
            process.communicate()
            raise InputError(reply.get("error", "The server could not start. The details are in the terminal."))
        serving = Serving(api_key, **reply)
        for wanted, taken in [(choices.port, port), (choices.wyoming_port, wyoming_port)]:
            if wanted != taken:
                serving.warnings.append(f"Port {taken} is used instead, as {port_taken(wanted)}.")
        if choices.voice and not voice and serving.default_voice:
            serving.warnings.append(f'"{choices.voice}" is gone, so the default voice is "{serving.default_voice}".')
        self._running = process, serving
        return replace(choices, voice=serving.default_voice, port=port, wyoming_port=wyoming_port)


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

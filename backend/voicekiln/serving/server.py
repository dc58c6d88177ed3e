"""Running both protocols in one process."""

import asyncio
import re
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from voicekiln.errors import InputError
from voicekiln.library.projects import Library
from voicekiln.serving.addresses import address_of, host_of, is_loopback, listen
from voicekiln.serving.discovery import announce
from voicekiln.serving.openai_api import build_app
from voicekiln.serving.service import ARRIVAL_S, MOST_REQUEST_BYTES, SpeechService, served_voices
from voicekiln.serving.wyoming_api import handle_connection


@dataclass(frozen=True)
class Listening:
    url: str  # OpenAI's "base URL"
    wyoming: str | None  # host:port
    voices: list[str]
    default_voice: str | None
    warnings: list[str]


class _HttpConnection(H11Protocol):
    """uvicorn would wait for ever for a request's headers, and for the body of one that was refused."""

    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._renew_deadline()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._renew_deadline()

    def _renew_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = self.loop.call_later(ARRIVAL_S, self._close_unless_answering)

    def _close_unless_answering(self) -> None:
        if not self.cycle or self.cycle.response_complete:
            self.transport.close()


class SpeechServer:
    """Listens as soon as it is made, and answers while `run` runs."""

    def __init__(
        self,
        library: Library,
        host: str,
        port: int,
        wyoming_port: int | None,
        api_key: str | None,
        voice: str | None = None,
    ) -> None:
        host = host.strip("[] ")
        if api_key and not re.fullmatch(r"[!-~]+", api_key):
            raise InputError("An API key travels in a header, so it takes ASCII and no spaces. Choose another.")
        if not api_key and not is_loopback(host):
            raise InputError(
                f'At "{host}" other computers could use your voices, so the server needs a key. '
                "Give one with --api-key or VOICEKILN_API_KEY, or leave --host out."
            )
        self.service = SpeechService(library, voice)
        voices = list(served_voices(library))
        default = self.service.find(None).run.project.name if voice or voices else None
        with ExitStack() as opened:
            self._http = opened.enter_context(listen(host, port))
            self._wyoming = None if wyoming_port is None else listen(host, wyoming_port)
            opened.pop_all()
        warnings = [] if voices else [f"No project in {library.folder} has a finished voice yet. Train one."]
        if self._wyoming and not is_loopback(host):
            warnings.append("Wyoming has no login: anyone who can reach its port can make your voices say anything.")
        wyoming = address_of(self._wyoming) if self._wyoming else None
        self.listening = Listening(f"http://{address_of(self._http)}/v1", wyoming, voices, default, warnings)
        app = build_app(self.service, api_key)
        config = uvicorn.Config(
            app, http=_HttpConnection, ws="none", lifespan="off", log_config=None, timeout_graceful_shutdown=1
        )
        self._uvicorn = uvicorn.Server(config)

    def run(self) -> None:
        """Until `stop`, or on the main thread until a signal, which is then raised again."""
        asyncio.run(self._serve())

    def stop(self) -> None:
        self._uvicorn.should_exit = True

    async def _serve(self) -> None:
        async with AsyncExitStack() as stack:
            if self._wyoming:
                handler = partial(handle_connection, self.service)
                wyoming = await asyncio.start_server(handler, sock=self._wyoming, limit=MOST_REQUEST_BYTES)
                stack.callback(wyoming.close)
                if not is_loopback(host := host_of(self._wyoming)):
                    stack.callback(asyncio.create_task(announce(host, self._wyoming.getsockname()[1])).cancel)
            await self._uvicorn.serve([self._http])

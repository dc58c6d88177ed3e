"""OpenAI's speech API, with the lists of voices and models that its clients ask for."""

import asyncio
import json
import re
import secrets
from contextlib import aclosing, suppress
from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from voicekiln.audio.decode import resample
from voicekiln.audio.encoder import FORMATS, RATE, StreamEncoder
from voicekiln.errors import InputError
from voicekiln.serving.addresses import is_loopback
from voicekiln.serving.service import (
    MOST_REQUEST_BYTES,
    PATIENCE_S,
    Busy,
    SpeechService,
    TooLong,
    UnknownVoice,
    explain,
)
from voicekiln.speaking.pronunciations import saved_pronunciations
from voicekiln.speaking.streaming import for_streaming
from voicekiln.speaking.synthesize import Utterance
from voicekiln.speaking.text import MOST_CHARACTERS
from voicekiln.speaking.voices import NamedVoice
from voicekiln.validation import checked

MODELS = [{"id": name, "object": "model", "created": 0, "owned_by": "voicekiln"} for name in ("tts-1", "voicekiln")]
DOCKER_HOST = "host.docker.internal"  # how a container reaches loopback; no web site can have this name
REFUSALS: dict[type[Exception], tuple[int, str]] = {
    UnknownVoice: (400, "voice_not_found"),
    TooLong: (413, "input_too_long"),
    Busy: (429, "rate_limit_exceeded"),
}


class SpeechRequest(BaseModel):
    """Other keys, such as `model` and `instructions`, are ignored."""

    input: str
    voice: str
    response_format: Literal["mp3", "opus", "aac", "flac", "wav", "pcm"] = "mp3"
    speed: float = Field(1.0, ge=0.25, le=4.0)
    stream_format: Literal["audio"] = "audio"

    @field_validator("voice", mode="before")
    @classmethod
    def _custom_voice(cls, voice: Any) -> Any:
        return voice.get("id") if isinstance(voice, dict) else voice


def build_app(service: SpeechService, api_key: str | None) -> Starlette:
    def voices(_: Request) -> Response:
        listed = [
            {"id": name, "name": name, "language": voice.run.language, "recipe": voice.run.recipe}
            for name, voice in service.voices().items()
        ]
        return JSONResponse({"voices": listed})

    def failed(_: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return error_response(error.status_code, f"{error.detail}. Speech is at POST /v1/audio/speech.")
        return _refusal(error)

    routes = [
        Route("/v1/audio/speech", _Speech(service), methods=["POST"]),
        Route("/v1/audio/voices", voices),
        Route("/v1/models", JSONResponse({"object": "list", "data": MODELS}), methods=["GET"]),
        Route("/v1/audio/models", JSONResponse({"models": MODELS}), methods=["GET"]),  # Open WebUI asks here
        Route("/health", JSONResponse({"status": "ok"}), methods=["GET"]),
    ]
    handlers: dict[Any, Any] = {HTTPException: failed, Exception: failed}
    return Starlette(routes=routes, middleware=[Middleware(_Guard, api_key)], exception_handlers=handlers)


def error_response(status: int, message: str, code: str | None = None) -> Response:
    kind = "server_error" if status >= 500 else "rate_limit_error" if status == 429 else "invalid_request_error"
    body = json.dumps({"error": {"message": message, "type": kind, "param": None, "code": code}})
    return Response(body, status, {"Retry-After": "1"} if status == 429 else None, "application/json")


def _refusal(error: Exception) -> Response:
    status, code = REFUSALS.get(type(error), (400 if isinstance(error, InputError) else 500, None))
    return error_response(status, explain(error), code)


class _Guard:
    def __init__(self, app: ASGIApp, api_key: str | None) -> None:
        self.app, self.api_key = app, api_key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._refused(Request(scope)) or self.app)(scope, receive, send)

    def _refused(self, request: Request) -> Response | None:
        headers = request.headers
        # The server has no page of its own, so any request that a page makes is another site's.
        if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            return error_response(403, "Voicekiln does not take requests from web pages. Call it from a server.")
        if not self.api_key:
            host = re.sub(r":\d+$", "", headers.get("host", ""))
            if not is_loopback(host) and host != DOCKER_HOST:  # a site can point its own name at 127.0.0.1
                return error_response(403, "Without --api-key, Voicekiln answers only at localhost.")
        elif request.scope["path"] != "/health":
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secrets.compare_digest(given.strip().encode(), self.api_key.encode()):
                return error_response(401, "The API key is missing or wrong. Give the server's.", "invalid_api_key")
        return None


class _Speech:
    """The status is sent with the first audio, so whatever goes wrong before then gets an error's status."""

    def __init__(self, service: SpeechService) -> None:
        self.service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(ClientDisconnect):
            try:
                wanted = await _read(Request(scope, receive))
                with self.service.admitted():
                    answer = asyncio.create_task(self._answer(wanted, send))
                    hang_up = asyncio.ensure_future(receive())  # after the body, the only message left
                    hang_up.add_done_callback(lambda _: answer.cancel())
                    await asyncio.wait([answer])
                    hang_up.cancel()
                if not answer.cancelled():
                    answer.result()
            except InputError as error:
                await _refusal(error)(scope, receive, send)

    async def _answer(self, wanted: SpeechRequest, send: Send) -> None:
        voice, spoken = await asyncio.to_thread(self._prepare, wanted)
        form = FORMATS[wanted.response_format]
        encoder = StreamEncoder(form)

        async def send_body(body: bytes, more: bool = True) -> None:
            await asyncio.wait_for(send({"type": "http.response.body", "body": body, "more_body": more}), PATIENCE_S)

        async with aclosing(self.service.speak(voice, spoken, wanted.speed)) as pieces:
            bodies = (await asyncio.to_thread(encoder.encode, resample(*piece, RATE)) async for piece in pieces)
            first = await anext(bodies)
            headers = [(b"content-type", form.media_type.encode()), (b"x-accel-buffering", b"no")]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            try:
                await send_body(first)
                async for body in bodies:
                    await send_body(body)
                await send_body(encoder.close(), more=False)
            except Exception as error:  # the response is left unfinished, so the client cannot take it for whole
                explain(error)

    def _prepare(self, wanted: SpeechRequest) -> tuple[NamedVoice, list[Utterance]]:
        voice = self.service.find(wanted.voice)
        return voice, for_streaming(wanted.input, voice.run.language, saved_pronunciations(voice.run.project))


async def _read(request: Request) -> SpeechRequest:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MOST_REQUEST_BYTES:
            raise TooLong
    try:
        values = json.loads(body)
    except (ValueError, RecursionError):
        raise InputError('The request is not JSON. Send one such as {"voice": "ada", "input": "Hello."}.') from None
    if isinstance(values, dict):
        values = {key: value for key, value in values.items() if value is not None}  # as some clients leave a key out
    wanted = checked(SpeechRequest, values, "parameter")
    if len(wanted.input) > MOST_CHARACTERS:
        raise TooLong
    return wanted

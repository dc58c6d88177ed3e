"""OpenAI's speech API, with the lists of voices and models that its clients ask for."""

import asyncio
import base64
import json
import re
import secrets
from contextlib import aclosing, suppress
from typing import Any, Literal
from urllib.parse import quote

from pydantic import BaseModel, Field, field_validator
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from voicekiln.audio.decode import resample
from voicekiln.audio.encoder import FORMATS, RATE, StreamEncoder
from voicekiln.errors import InputError
from voicekiln.serving.addresses import is_loopback
from voicekiln.serving.request_text import RequestText, TooLong, Unreadable
from voicekiln.serving.service import (
    ARRIVAL_S,
    FASTEST,
    MOST_REQUEST_BYTES,
    PATIENCE_S,
    SLOWEST,
    Busy,
    SpeechService,
    Stalled,
    UnknownVoice,
    explain,
    log,
    served_voices,
)
from voicekiln.speaking.synthesize import Utterance
from voicekiln.speaking.voices import NamedVoice
from voicekiln.validation import checked

MODELS = [{"id": name, "object": "model", "created": 0, "owned_by": "voicekiln"} for name in ("tts-1", "voicekiln")]
DOCKER_HOST = "host.docker.internal"  # how a container reaches loopback; no web site can have this name
LEFT_OUT_HEADER = "x-voicekiln-left-out"
MOST_LEFT_OUT = 200  # characters: each takes up to 12 in the header, and a proxy may allow 4,000 for all headers
EVENT_BYTES = 24_000  # some clients refuse lines over 64 KB
NO_TOKENS = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
# Open WebUI asks for its lists without the key. They then hold nothing of the user's, not even the voices' names.
KEYLESS_PATHS = ("/health", "/v1/models", "/v1/audio/models", "/v1/audio/voices")
KEYLESS_VOICES = [{"id": "alloy", "name": "Default voice"}]
REFUSALS: dict[type[Exception], tuple[int, str]] = {
    UnknownVoice: (400, "voice_not_found"),
    Unreadable: (400, "input_unreadable"),
    Stalled: (408, "request_timeout"),
    TooLong: (413, "input_too_long"),
    Busy: (429, "rate_limit_exceeded"),
}


class SpeechRequest(BaseModel):
    """Other keys, such as `model` and `instructions`, are ignored."""

    input: str
    voice: str | None = None
    response_format: Literal["mp3", "opus", "aac", "flac", "wav", "pcm"] = "mp3"
    speed: float = Field(1.0, ge=SLOWEST, le=FASTEST)
    stream_format: Literal["audio", "sse"] = "audio"

    @field_validator("voice", mode="before")
    @classmethod
    def _custom_voice(cls, voice: Any) -> Any:
        return voice.get("id") if isinstance(voice, dict) else voice


def build_app(service: SpeechService, api_key: str | None) -> ASGIApp:
    def voices(request: Request) -> Response:
        if api_key and not _has_key(request, api_key):
            return JSONResponse({"voices": KEYLESS_VOICES})
        listed = [
            {"id": name, "name": name, "language": voice.run.language, "recipe": voice.run.recipe}
            for name, voice in served_voices(service.library).items()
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
    guarded = _Guard(Starlette(routes=routes, exception_handlers=handlers), api_key)
    if not api_key:
        return guarded
    # A browser never adds the key by itself, as it would a cookie, so a page that sends it was given it.
    return CORSMiddleware(
        guarded, ["*"], ["GET", "POST"], ["*"], allow_private_network=True, expose_headers=[LEFT_OUT_HEADER]
    )


def error_response(status: int, message: str, code: str | None = None) -> Response:
    kind = "server_error" if status >= 500 else "rate_limit_error" if status == 429 else "invalid_request_error"
    body = json.dumps({"error": {"message": message, "type": kind, "param": None, "code": code}})
    return Response(
        body, status, {408: {"Connection": "close"}, 429: {"Retry-After": "1"}}.get(status), "application/json"
    )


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
        from_page = "origin" in headers or headers.get("sec-fetch-site", "none") != "none"
        if self.api_key:
            is_open = request.scope["path"] in KEYLESS_PATHS and not from_page and "authorization" not in headers
            if is_open or _has_key(request, self.api_key) or (request.scope["path"] == "/health" and not from_page):
                return None
            return error_response(401, "The API key is missing or wrong. Give the server's.", "invalid_api_key")
        if from_page:
            remedy = 'Tick "Ask for a key" or give --api-key, and enter the key in the page.'
            return error_response(403, f"Voicekiln answers web pages only if they send its key. {remedy}")
        host = re.sub(r":\d+$", "", headers.get("host", ""))
        if not is_loopback(host) and host != DOCKER_HOST:  # a site can point its own name at 127.0.0.1
            return error_response(403, "Without --api-key, Voicekiln answers only at localhost.")
        return None


def _has_key(request: Request, api_key: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and secrets.compare_digest(given.strip().encode(), api_key.encode())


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
        voice, spoken, left_out = await asyncio.to_thread(self._prepare, wanted)
        form, as_events = FORMATS[wanted.response_format], wanted.stream_format == "sse"
        encoder = StreamEncoder(form)
        headers = {"content-type": "text/event-stream" if as_events else form.media_type, "x-accel-buffering": "no"}
        if left_out:
            headers[LEFT_OUT_HEADER] = quote(left_out[:MOST_LEFT_OUT] + "…" * (len(left_out) > MOST_LEFT_OUT))

        async def send_body(body: bytes, more: bool = True) -> None:
            await asyncio.wait_for(send({"type": "http.response.body", "body": body, "more_body": more}), PATIENCE_S)

        async def send_audio(audio: bytes) -> None:
            await send_body(_audio_events(audio) if as_events else audio)

        async with aclosing(self.service.speak(voice, spoken, wanted.speed)) as pieces:
            bodies = (await asyncio.to_thread(encoder.encode, resample(*piece, RATE)) async for piece in pieces)
            first = await anext(bodies)
            await send({"type": "http.response.start", "status": 200, "headers": Headers(headers).raw})
            try:
                await send_audio(first)
                async for body in bodies:
                    await send_audio(body)
                await send_audio(encoder.close())
                await send_body(_event(type="speech.audio.done", usage=NO_TOKENS) if as_events else b"", more=False)
            except TimeoutError:
                log.warning("A client stopped reading its speech, and was cut off.")
            except Exception as error:  # the response is left unfinished, so the client cannot take it for whole
                explain(error)

    def _prepare(self, wanted: SpeechRequest) -> tuple[NamedVoice, list[Utterance], str]:
        voice = self.service.find(wanted.voice)
        text = RequestText(voice)
        spoken = text.add(wanted.input, last=True)
        return voice, spoken, " ".join(text.left_out)


def _audio_events(audio: bytes) -> bytes:
    parts = (audio[start : start + EVENT_BYTES] for start in range(0, len(audio), EVENT_BYTES))
    return b"".join(_event(type="speech.audio.delta", audio=base64.b64encode(part).decode()) for part in parts)


def _event(**fields: Any) -> bytes:
    return f"data: {json.dumps(fields)}\n\n".encode()


async def _read(request: Request) -> SpeechRequest:
    body = bytearray()
    try:
        async with asyncio.timeout(ARRIVAL_S):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MOST_REQUEST_BYTES:
                    raise TooLong
    except TimeoutError:
        raise Stalled from None
    try:
        values = json.loads(body)
    except (ValueError, RecursionError):
        raise InputError('The request is not JSON. Send one such as {"voice": "ada", "input": "Hello."}.') from None
    if isinstance(values, dict):
        values = {key: value for key, value in values.items() if value is not None}  # as some clients leave a key out
    return checked(SpeechRequest, values, "parameter")

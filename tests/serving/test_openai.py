import base64
import io
import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import unquote

import httpx
import numpy as np
import openai
import pytest
import soundfile

import voicekiln
from tests.scoring.humming import HummingVoice, pitch_of
from tests.serving.running import answer_to, decoded, export_humming, running
from voicekiln.errors import InputError
from voicekiln.serving.server import SpeechServer
from voicekiln.serving.service import MOST_REQUESTS
from voicekiln.speaking.in_use import use_voice
from voicekiln.speaking.pronunciations import save_pronunciations

TEXT = "The first sentence is here. And then comes a second one."
PAGE = {"origin": "chrome-extension://abcdef"}
PREFLIGHT = PAGE | {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}


@pytest.fixture
def server(library, project):
    export_humming(project)
    with running(library) as server:
        yield server


def client_of(server, key="anything"):
    return openai.OpenAI(base_url=server.listening.url, api_key=key, max_retries=0)


def speech(client, text=TEXT, voice="ada", response_format="wav", **more):
    return client.audio.speech.create(model="tts-1", voice=voice, input=text, response_format=response_format, **more)


def until(condition):
    while not condition():
        time.sleep(0.01)


@pytest.fixture
def gate(monkeypatch):
    """Holds back every sentence but those that begin with "Open", and lists what the voice was given."""
    gate, speak = SimpleNamespace(open=threading.Event(), given=[], stopped=False), HummingVoice.speak

    def held(self, text, synthesis):
        gate.given.append(text)
        while not text.startswith("Open") and not gate.open.wait(0.01):
            gate.stopped = synthesis.progress.stop_requested()
            synthesis.progress.update("")
        if text.startswith("Fail"):
            raise InputError("This cannot be said.")
        return speak(self, text, synthesis)

    monkeypatch.setattr(HummingVoice, "speak", held)
    yield gate
    gate.open.set()


def test_every_format_holds_the_voices_speech(server, library):
    client, voice = client_of(server), voicekiln.load_voice("ada", projects=library.folder)
    expected = sum(len(samples) for samples, _ in voice.stream(TEXT))
    for kind in ("mp3", "opus", "aac", "flac", "wav"):
        samples = decoded(data := speech(client, response_format=kind).content)
        assert expected <= len(samples) + 2 < expected + 2000 and pitch_of(samples) == pytest.approx(120, rel=0.05)
        assert kind == "aac" or soundfile.read(io.BytesIO(data))[1] == 24_000
    for speed in (0.25, 1, 4):
        pcm = np.frombuffer(speech(client, response_format="pcm", speed=speed).content, "<i2")
        assert len(pcm) / 24_000 == pytest.approx(expected / 16_000 / speed, rel=0.01)


def test_the_lists_hold_only_exported_voices_that_speak(server, library):
    library.create("untrained")
    export_humming(library.create("respeaker"), recipe="echoing")
    export_humming(library.create("Zoë B"), 200, language="de")
    (library.create("damaged").folder / "project.db").write_bytes(b"not a database" * 100)
    client, url = client_of(server), server.listening.url
    voices = httpx.get(f"{url}/audio/voices").json()["voices"]
    assert [(voice["id"], voice["language"]) for voice in voices] == [("ada", "en"), ("Zoë B", "de")]
    assert "tts-1" in [model.id for model in client.models.list()]
    assert pitch_of(decoded(speech(client, voice={"id": "zoë b"}).content)) == pytest.approx(200, rel=0.05)


def test_the_voice_in_use_its_speed_and_pronunciations_are_picked_up(server, project, monkeypatch, tmp_path):
    monkeypatch.setenv("HUMMING_LOADS", str(tmp_path / "loads"))
    client = client_of(server)
    short = len(speech(client, "Ng").content)
    save_pronunciations(project, "Ng = a much longer name")
    assert len(speech(client, "Ng").content) > 3 * short
    assert (tmp_path / "loads").read_text().count("load") == 1
    export_humming(project, 250)
    assert pitch_of(usual := decoded(speech(client).content)) == pytest.approx(120, rel=0.05)
    use_voice(project, "run-002", speed=2)
    assert pitch_of(quick := decoded(speech(client, speed=1).content)) == pytest.approx(250, rel=0.05)
    assert len(quick) == pytest.approx(len(usual) / 2, rel=0.01)
    assert len(decoded(speech(client, speed=0.5).content)) == pytest.approx(len(usual), rel=0.01)


@pytest.mark.parametrize(("chosen", "hz"), [(None, 200), ("ADA", 120)])
def test_openais_names_and_no_name_get_the_default_voice(library, chosen, hz):
    for used_at, (name, pitch_hz) in enumerate([("ada", 120), ("Nova", 300), ("bob", 200)], 1):
        export_humming(project := library.create(name), pitch_hz)
        os.utime(project.path("project.db"), (used_at, used_at))
    library.create("untrained")
    with running(library, voice=chosen) as server, httpx.Client(base_url=server.listening.url) as http:
        assert server.listening.default_voice == (chosen or "bob").lower()
        for voice, expected in [("alloy", hz), ("Shimmer", hz), ("", hz), (None, hz), ("nova", 300)]:
            answer = http.post("audio/speech", json={"input": TEXT, "voice": voice})
            assert pitch_of(decoded(answer.content)) == pytest.approx(expected, rel=0.05)


def test_words_that_are_left_out_are_named_before_the_first_byte(server, gate, caplog):
    gate.open.set()
    client = client_of(server)
    answer = speech(client, "She said привет to me. Это совсем другой язык, да. 今天天气很好。 Then she left.").response
    assert gate.given == ["She said to me.", "Then she left."]
    assert unquote(answer.headers["x-voicekiln-left-out"]).startswith("привет Это совсем другой язык, да. 今天天气很好")
    assert "привет" in caplog.text
    assert len(speech(client, "Hello. " + "язык " * 3000).response.headers["x-voicekiln-left-out"]) < 2500
    assert "x-voicekiln-left-out" not in speech(client).response.headers


@pytest.mark.parametrize(
    ("text", "spoken"),
    [
        ("<think>\nThe user wants light.\n</think>\n\nThe lamp is on.", ["The lamp is on."]),
        ("<think>Never closed.", ["Never closed."]),
        ("It was all so very funny, [laughs] [laughs] [laughs] [laughs]", None),
    ],
)
def test_reasoning_is_not_spoken_and_no_piece_is_without_words(server, gate, text, spoken):
    gate.open.set()
    speech(client_of(server), text)
    assert gate.given == (spoken or [text])


def test_a_text_without_words_is_a_short_silence(server):
    client = client_of(server)
    for text, kind in [
        ("👍", "mp3"),
        (" ... ", "wav"),
        ("", "flac"),
        ("[laughs]", "opus"),
        ("<think>Hm.</think>", "aac"),
    ]:
        samples = decoded(speech(client, text, response_format=kind).content)
        assert 1600 < len(samples) < 8000 and np.abs(samples).max() < 1e-3


def test_events_carry_the_same_audio(server):
    client = client_of(server)
    answer = speech(client, stream_format="sse").response
    *deltas, done = [json.loads(event.removeprefix("data: ")) for event in answer.text.strip().split("\n\n")]
    assert answer.headers["content-type"] == "text/event-stream"
    assert ({delta["type"] for delta in deltas}, done["type"]) == ({"speech.audio.delta"}, "speech.audio.done")
    assert b"".join(base64.b64decode(delta["audio"]) for delta in deltas) == speech(client).content


def test_a_request_that_stalls_is_ended_and_a_slow_answer_is_not(server, gate, monkeypatch):
    client = client_of(server)
    for module in ("openai_api", "server"):
        monkeypatch.setattr(f"voicekiln.serving.{module}.ARRIVAL_S", 0.3)
    head = b"POST /v1/audio/speech HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n"
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(speech, client)
        until(lambda: gate.given or slow.done())
        assert answer_to(server.listening.url, head + b'\r\n{"in').startswith(b"HTTP/1.1 408")
        assert answer_to(server.listening.url, head) == answer_to(server.listening.url, b"") == b""
        gate.open.set()
    assert decoded(slow.result().content).any()


@pytest.mark.parametrize(("megabytes", "loads"), [("1", 3), ("1000000", 2)])
def test_voices_stay_loaded_up_to_the_memory_limit(library, monkeypatch, tmp_path, megabytes, loads):
    for name in "ab":
        export_humming(library.create(name))
    monkeypatch.setattr("voicekiln.speaking.loaded.release_memory", lambda: None)
    monkeypatch.setenv("VOICEKILN_VOICE_MEMORY_MB", megabytes)
    monkeypatch.setenv("HUMMING_LOADS", str(tmp_path / "loads"))
    with running(library) as server:
        client = client_of(server)
        for name in "abba":
            speech(client, "Hello", name)
    assert (tmp_path / "loads").read_text().count("load") == loads


def test_errors_have_openais_shape(server):
    client = client_of(server)
    for arguments, status, message in [
        ({"voice": "af_bella"}, 400, "ada"),
        ({"voice": "../ada"}, 400, "no voice"),
        ({"text": "Привет, мир."}, 400, "Привет.*Cyrillic"),
        ({"text": "word " * 4001}, 413, "20,000"),
        ({"text": "word " * 100_000}, 413, "20,000"),
        ({"speed": 9}, 400, "speed"),
        ({"response_format": "m4b"}, 400, "response_format"),
        ({"stream_format": "rtp"}, 400, "stream_format"),
    ]:
        with pytest.raises(openai.APIStatusError, match=message) as caught:
            speech(client, **arguments)
        assert (caught.value.status_code, caught.value.type) == (status, "invalid_request_error")
    with httpx.Client(base_url=server.listening.url) as http:
        for body in (b"", b"[1]", b"\xff", b"[" * 5000, b'{"voice": "ada"}', b'{"input": "Hi", "voice": "\\ud800"}'):
            answer = http.post("audio/speech", content=body)
            assert answer.status_code == 400 and answer.json()["error"]["message"]
        assert [http.get(path).json()["error"]["type"] for path in ("audio/speech", "chat")] == [caught.value.type] * 2


def test_audio_comes_before_the_rest_is_made_and_hanging_up_stops_the_work(server, gate):
    body = {
        "voice": "ada",
        "input": "Open the gate. The second waits. The third never comes.",
        "response_format": "mp3",
    }
    with httpx.stream("POST", f"{server.listening.url}/audio/speech", json=body) as answer:
        assert len(next(chunks := answer.iter_bytes())) > 1000 and chunks
        until(lambda: len(gate.given) == 2)
    until(lambda: gate.stopped and not server.service.requests)
    speech(client_of(server), "Open again.")
    assert gate.given == ["Open the gate.", "The second waits.", "Open again."]


def test_a_failure_is_never_taken_for_whole_audio(server, gate):
    gate.open.set()
    with pytest.raises(openai.BadRequestError, match="cannot be said"):
        speech(client_of(server), "Fail at once.")
    with pytest.raises(openai.APIConnectionError):
        speech(client_of(server), "This goes well. Fail now.")


def test_twenty_clients_get_their_own_audio_or_a_429(server, gate):
    client = client_of(server)

    def ask(words):
        try:
            return len(speech(client, "word " * words, response_format="pcm").content) / 2 / 24_000 / words
        except openai.RateLimitError:
            return None

    with ThreadPoolExecutor(20) as pool:
        asked = [pool.submit(ask, words) for words in range(1, 21)]
        until(lambda: sum(each.done() for each in asked) == 20 - MOST_REQUESTS)
        gate.open.set()
    assert [each.result() for each in asked if each.result()] == [pytest.approx(0.16, rel=0.01)] * MOST_REQUESTS


def test_other_sites_pages_are_refused(server):
    with httpx.Client(base_url=server.listening.url) as http:
        for headers, status in [
            ({"origin": "https://example.com"}, 403),
            ({"origin": "null"}, 403),
            ({"sec-fetch-site": "cross-site"}, 403),
            ({"host": "example.com"}, 403),
            ({"host": "host.docker.internal:8880"}, 200),
            ({"sec-fetch-site": "none"}, 200),
        ]:
            assert http.get("audio/voices", headers=headers).status_code == status, headers
        assert http.options("audio/speech", headers=PREFLIGHT).status_code == 403


def test_a_key_guards_speech_and_the_voices_names(library, project):
    export_humming(project)
    with running(library, "secret") as server:
        assert speech(client_of(server, "secret")).content
        with pytest.raises(openai.AuthenticationError):
            speech(client_of(server, "secret2"))
        with httpx.Client(base_url=server.listening.url) as http:
            assert http.post("audio/speech", json={"input": "Hello"}).status_code == 401
            assert http.get("audio/voices", headers={"authorization": "Bearer no"}).status_code == 401
            assert (
                http.get("audio/voices", headers={"authorization": "Bearer secret"}).json()["voices"][0]["id"] == "ada"
            )
            keyless = [http.get(path).raise_for_status() for path in ("audio/voices", "audio/models", "models")]
        assert not any("ada" in answer.text for answer in keyless)
        assert speech(client_of(server, "secret"), voice=keyless[0].json()["voices"][0]["id"]).content
        assert httpx.get(server.listening.url.replace("/v1", "/health")).json() == {"status": "ok"}


def test_a_page_is_answered_if_it_has_the_key(library, project):
    export_humming(project)
    with running(library, "secret") as server, httpx.Client(base_url=server.listening.url, headers=PAGE) as http:
        allowed = http.options("audio/speech", headers=PREFLIGHT).raise_for_status().headers
        assert allowed["access-control-allow-headers"] == "authorization"
        answer = http.post("audio/speech", json={"input": "Hello"}, headers={"authorization": "Bearer secret"})
        assert answer.headers["access-control-allow-origin"] == "*" and decoded(answer.content).any()
        assert [http.get(path).status_code for path in ("models", "audio/voices")] == [401, 401]
        assert http.post("audio/speech", json={"input": "Hello"}).status_code == 401


def test_what_cannot_be_served_is_refused_at_the_start(server, library):
    taken = httpx.URL(server.listening.url).port
    for arguments, message in [
        (("0.0.0.0", 0, None, None), "needs a key"),
        (("", 0, None, ""), "needs a key"),
        (("127.0.0.1", 0, None, "clé"), "ASCII"),
        (("127.0.0.1", 0, taken, None), f"port {taken} is taken"),
        (("127.0.0.1", 0, None, None, "eda"), 'Did you mean "ada"'),
        (("127.0.0.1", 70_000, None, None), "not a port"),
    ]:
        with pytest.raises(InputError, match=message):
            SpeechServer(library, *arguments)


def test_wyoming_is_off_unless_asked_for_and_warns_beyond_loopback(library, project, monkeypatch):
    export_humming(project)
    assert SpeechServer(library, "127.0.0.1", 0, None, None).listening.wyoming is None
    assert SpeechServer(library, "127.0.0.1", 0, 0, None).listening.warnings == []
    monkeypatch.setattr("voicekiln.serving.server.is_loopback", lambda host: False)
    assert "no login" in SpeechServer(library, "127.0.0.1", 0, 0, "key").listening.warnings[0]

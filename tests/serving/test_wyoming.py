import asyncio
import json
import threading
from unittest.mock import MagicMock

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from wyoming.client import AsyncClient
from wyoming.info import Describe, Info
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeVoice

from tests.scoring.humming import pitch_of
from tests.serving.running import answer_to, export_humming, running
from voicekiln.serving import addresses
from voicekiln.serving.request_text import RequestText
from voicekiln.speaking.text import reading
from voicekiln.speaking.voices import voice_in_use

ADA = SynthesizeVoice("ada")


@pytest.fixture
def address(library, project):
    export_humming(project)
    export_humming(library.create("kerstin"), 220, language="de_DE")
    with running(library, voice="ada") as server:
        yield f"tcp://{server.listening.wyoming}"


def converse(address, *steps):
    """A step is a message to send, or the type of event to read up to. Returns the events read."""

    async def talk():
        events = []
        async with AsyncClient.from_uri(address) as client:
            for step in steps:
                if not isinstance(step, str):
                    await client.write_event(step.event())
                    continue
                events.append(await client.read_event())
                while events[-1].type != step:
                    events.append(await client.read_event())
        return events

    return asyncio.run(talk())


def sound(events):
    return np.frombuffer(b"".join(event.payload or b"" for event in events), "<i2")


def test_voices_are_described_and_chosen_by_name_or_language(address):
    (program,) = Info.from_event(converse(address, Describe(), "info")[0]).tts
    languages = {voice.name: voice.languages for voice in program.voices}
    assert languages == {"ada": ["en", "en_US", "en-US"], "kerstin": ["de_DE", "de", "de-DE"]}
    assert program.supports_synthesize_streaming
    for voice, hz in [(None, 120), (SynthesizeVoice("kerstin"), 220), (SynthesizeVoice(language="de-AT"), 220)]:
        events = converse(address, Synthesize("Hello there. How are you?", voice), "audio-stop")
        assert (events[0].type, events[0].data["rate"]) == ("audio-start", 16_000)
        assert pitch_of(sound(events)) == pytest.approx(hz, rel=0.05)


def test_a_streamed_text_is_spoken_before_it_ends_and_only_once(address):
    pieces = ["Dr", ". Lee owes $5", ".50 today. Then ", "she **left**."]
    whole = Synthesize("".join(pieces), ADA)
    chunks = [SynthesizeChunk(piece) for piece in pieces]
    steps = [SynthesizeStart(ADA), *chunks[:3], "audio-chunk", chunks[3], whole, SynthesizeStop(), "synthesize-stopped"]
    events = converse(address, *steps, whole, "audio-stop")
    end = [event.type for event in events].index("synthesize-stopped")
    assert [event.type for event in events[:end] if not event.payload] == ["audio-start", "audio-stop"]
    np.testing.assert_array_equal(sound(events[:end]), sound(events[end:]))


def test_refusals_are_error_events_and_an_empty_text_still_ends(address):
    for message, expected in [
        (Synthesize("Hello", SynthesizeVoice("eda")), 'Did you mean "ada"'),
        (Synthesize("Hello", SynthesizeVoice(language="fr")), "language fr"),
        (Synthesize("word " * 4001, ADA), "20,000"),
        (Synthesize("Привет", ADA), "Привет"),
    ]:
        assert expected in converse(address, message, "error")[0].data["text"]
    silence = sound(converse(address, Synthesize("...", ADA), "audio-stop"))
    assert len(silence) and not silence.any()


def test_words_that_are_left_out_are_named(address):
    pieces = ["Say привет now. ", "Это другой язык. ", "The end."]
    events = converse(address, Synthesize("".join(pieces), ADA), "audio-stop")
    assert events[0].data["left_out"] == ["привет", "Это", "другой", "язык."]
    streamed = converse(address, SynthesizeStart(ADA), *map(SynthesizeChunk, pieces), SynthesizeStop(), "audio-stop")
    assert streamed[-1].data["left_out"] == events[0].data["left_out"]
    plain = converse(address, Synthesize("Say now. The end.", ADA), "audio-stop")
    assert len(sound(events)) == len(sound(streamed)) == len(sound(plain)) and "left_out" not in plain[0].data


def test_what_is_no_event_or_stalls_gets_one_message(address, caplog, monkeypatch):
    monkeypatch.setattr("voicekiln.serving.wyoming_api.ARRIVAL_S", 0.2)
    monkeypatch.setattr("voicekiln.serving.wyoming_api.PATIENCE_S", 0.2)
    start = b'{"type": "synthesize-start"}\n'
    for data, code in [
        *((line + b"\n", "Malformed") for line in (b"GET / HTTP/1.1", b"\xff", b"[]", b"{}", b"[" * 5000)),
        (b'{"type": 5}\n', "Malformed"),
        (b'{"type": "ping", "data_length": "x"}\n', "Malformed"),
        (b'{"type": "ping", "data_length": 1}\n5', "Malformed"),
        (b'{"type": "ping", "payload_length": 9999999999}\n', "TooLong"),
        (b'{"type": "synthesize"}\n', "InputError"),
        (b'{"type": "synthesize", "data": {"text": "Hi", "voice": {"name": "\\ud800"}}}\n', "UnknownVoice"),
        (start + b'{"type": "synthesize-chunk", "data": {"text": 5}}\n', "InputError"),
        (b'{"type": "pi', "Stalled"),
        (b'{"type": "ping", "data_length": 9}\n{', "Stalled"),
        (start, "Stalled"),
    ]:
        header, body = answer_to(address.removeprefix("tcp://"), data).splitlines()
        assert (json.loads(header)["type"], json.loads(body)["code"]) == ("error", code), data
    assert not any(record.exc_info for record in caplog.records)


LEAVES = st.none() | st.integers(-1, 2) | st.sampled_from(["", "ada", "Hi", "\ud800"])
FIELDS = st.sampled_from(["text", "voice", "name", "language"])
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=1) | st.dictionaries(FIELDS, inner), max_leaves=4)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["ping", "describe", "synthesize", "synthesize-start"]), VALUES)
def test_no_event_gives_a_traceback(address, caplog, kind, data):
    events = [{"type": kind, "data": data}, {"type": "synthesize-chunk", "data": data}, {}]
    answer = answer_to(address.removeprefix("tcp://"), "".join(f"{json.dumps(each)}\n" for each in events).encode())
    assert b'"type": "error"' in answer and not any(record.exc_info for record in caplog.records)


@pytest.mark.parametrize("host", ["127.0.0.1", "192.0.2.7"])
def test_it_is_announced_only_while_open_to_other_computers(library, monkeypatch, host):
    zeroconf, registered = MagicMock(), threading.Event()
    register = zeroconf.return_value.__aenter__.return_value.async_register_service
    register.side_effect = lambda _: registered.set()
    zeroconf.return_value.__aexit__.return_value = False
    monkeypatch.setattr("voicekiln.serving.discovery.AsyncZeroconf", zeroconf)
    monkeypatch.setattr("voicekiln.serving.server.host_of", lambda listener: host)
    with running(library) as server:
        converse(f"tcp://{server.listening.wyoming}", Describe(), "info")
    assert registered.is_set() == zeroconf.return_value.__aexit__.called == (host != "127.0.0.1")
    if registered.is_set():
        (service,) = register.call_args.args
        assert (service.type, service.parsed_addresses()) == ("_wyoming._tcp.local.", [host])
        assert server.listening.wyoming.endswith(f":{service.port}")


def test_a_server_on_every_address_gives_the_one_that_other_computers_reach(monkeypatch):
    listener, probe = MagicMock(), MagicMock()
    listener.getsockname.return_value, probe.getsockname.return_value = ("0.0.0.0", 8880), ("192.0.2.7", 5)
    probe.__enter__.return_value, probe.__exit__.return_value = probe, False
    monkeypatch.setattr(addresses.socket, "socket", lambda *_: probe)
    assert addresses.address_of(listener) == "192.0.2.7:8880"
    probe.connect.side_effect = OSError
    assert addresses.address_of(listener) == "127.0.0.1:8880"


PHRASES = [
    "Dr. Lee came. ",
    "It cost $5.50! ",
    "a short line\n",
    "and so on. ",
    "\n\n# Title\n",
    "- an item\n",
    "**Yes.** ",
    "Say привет now. ",
    "Это другой язык. ",
    THOUGHT := "\n<think>\nIt is dark. So be it.\n</think>\n",
]


@pytest.fixture
def voice(project):
    export_humming(project)
    return voice_in_use(project)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(PHRASES), max_size=8), st.integers(1, 30))
def test_however_a_text_is_cut_every_word_is_said_once(voice, phrases, length):
    text, growing = "".join([*phrases, "The end."]), RequestText(voice)
    said = [each for start in range(0, len(text), length) for each in growing.add(text[start : start + length])]
    said += growing.add("", last=True)
    whole = reading(text.replace(THOUGHT.strip(), ""), voice, {})
    expected = "".join(passage.spoken for passage in whole.passages)
    assert growing.left_out == whole.left_out
    assert list(filter(str.isalnum, "".join(each.text for each in said))) == list(filter(str.isalnum, expected))

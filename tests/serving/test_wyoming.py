import asyncio

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from wyoming.client import AsyncClient
from wyoming.info import Describe, Info
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeVoice

from tests.scoring.humming import pitch_of
from tests.serving.running import export_humming, running
from voicekiln.serving.wyoming_api import GrowingText
from voicekiln.text.passages import passages

ADA = SynthesizeVoice("ada")


@pytest.fixture
def address(library, project):
    export_humming(project)
    export_humming(library.create("kerstin"), 220, language="de_DE")
    with running(library) as server:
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
    assert [(voice.name, voice.languages) for voice in program.voices] == [("ada", ["en"]), ("kerstin", ["de_DE"])]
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
    ]:
        assert expected in converse(address, message, "error")[0].data["text"]
    assert not len(sound(converse(address, Synthesize("...", ADA), "audio-stop")))


PHRASES = [
    "Dr. Lee came. ",
    "It cost $5.50! ",
    "a short line\n",
    "and so on. ",
    "\n\n# Title\n",
    "- an item\n",
    "**Yes.** ",
]


@given(st.lists(st.sampled_from(PHRASES), max_size=8), st.integers(1, 30))
def test_however_a_text_is_cut_every_word_is_said_once(phrases, length):
    text, growing = "".join(phrases), GrowingText("en", {})
    said = [each for start in range(0, len(text), length) for each in growing.add(text[start : start + length])]
    said += growing.add("", last=True)
    expected = "".join(passage.spoken for passage in passages(text, "en"))
    assert list(filter(str.isalnum, "".join(each.text for each in said))) == list(filter(str.isalnum, expected))

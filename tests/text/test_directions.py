import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import voicekiln
from tests.scoring.making import humming  # noqa: F401
from tests.serving.running import export_humming
from voicekiln.errors import InputError
from voicekiln.serving.request_text import RequestText
from voicekiln.speaking.voices import voice_in_use
from voicekiln.text.directions import Directions
from voicekiln.text.markup import blocks
from voicekiln.text.passages import Reader, passages, passages_of


def turns(text, dialogue="bo"):
    found = passages_of(blocks(text), {"": Reader("en", {}, False)}, Directions(dialogue))
    return " ".join(f"{each.voice}>{each.written}" for each in found)


@pytest.mark.parametrize(
    ("tag", "seconds"),
    [
        *[("[pause 2s]", 2), ("[Pause: 1,5 seconds]", 1.5), ("[pause 250ms]", 0.25), ("[pause 2 min]", 120)],
        *[("[pause]", 1), ("[pause 3]", 3), ("[pause 0s]", 0), ("\n\n[pause 1s]\n\n[pause 2s]", 3)],
        *[('<break time="2s"/>', 2), ("<break time='500ms' />", 0.5), ('<break time=".5s"></break>', 0.5)],
        *[("&lt;break time=”2s”/&gt;", 2), ('<break strength="strong"/>', 1), ("<break/>", 0.5)],
    ],
)
def test_a_pause_is_held_and_not_said(tag, seconds):
    assert [(each.written, each.hold_s) for each in passages(f"Wait {tag}, go.", "en")] == [
        ("Wait", seconds),
        ("go.", None),
    ]


def test_what_only_looks_like_a_direction_is_said():
    (passage,) = passages("Press <Break> or [pause menu] or [voice over].", "en")
    assert passage.spoken == "Press Break or pause menu or voice over."
    with pytest.raises(InputError, match="500ms"):
        passages("Wait [pause 2000].", "en")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("“Come,” she said. “Now. Run!”", "bo>“Come,” >she said. bo>“Now. bo>Run!”"),
        ('He said, "go". The "Titanic" sank.', '>He said, bo>"go" >The "Titanic" sank.'),
        (
            "“It is long.\nAnd more.\n\n“So on.” Ann’s cat left.",
            "bo>“It is long. bo>And more. bo>“So on.” >Ann’s cat left.",
        ),
        ("‘Don’t,’ said the boys’ aunt, 'tis so.", "bo>‘Don’t,’ >said the boys’ aunt, 'tis so."),
        ("„Komm“, sagte er. »Ja«, rief sie.", "bo>„Komm“ >sagte er. bo>»Ja« >rief sie."),
        ("A. [voice:Cy] “B,” c.\n\nD. [voice:narrator] E.", ">A. cy>“B,” cy>c. cy>D. >E."),
    ],
)
def test_speech_and_named_voices_take_turns(text, expected):
    assert turns(text) == expected


@given(
    st.lists(st.sampled_from(["word", " ", "\n", "\n\n", ". ", *"“”‘’\"'«»,", "[pause 1s]", "[voice:x]", "<break/>"]))
)
def test_directions_cost_no_word(pieces):
    assert turns("".join(pieces)).count("word") == pieces.count("word")


def test_speak_and_the_server_hold_a_pause_at_any_speed(project, library):
    export_humming(project)
    voice, text = voicekiln.load_voice("ada", projects=library.folder), "[pause 1s] One. [pause 2s] Two. [pause 3s]"
    words = sum(len(voice.speak(word, speed=2).samples) for word in ("One.", "Two."))
    samples, rate = voice.speak(text, speed=2)
    assert len(samples) == words + 6 * rate and not samples[:rate].any() and not samples[-3 * rate :].any()
    assert np.array_equal(np.concatenate([piece.samples for piece in voice.stream(text, speed=2)]), samples)
    request = RequestText(voice_in_use(project))
    arrived = [each for letter in 'One. <break time="2s"/> Two.' for each in request.add(letter)]
    assert [(each.text, each.hold_s) for each in [*arrived, *request.add("", last=True)]] == [("One.", 2), ("Two.", 0)]
    with pytest.raises(InputError, match="20 minutes"):
        voice.speak("Go [pause 9 min] " * 3)
    with pytest.warns(UserWarning, match="only a book"):
        voice.speak("[voice:bo] Go.")

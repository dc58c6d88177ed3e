from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.scoring.making import make_run
from voicekiln.contract.registry import get_recipe
from voicekiln.errors import InputError
from voicekiln.speaking.pronunciations import as_lines, parse
from voicekiln.speaking.text import MOST_CHARACTERS, checked_reading, script_warning, words_shown
from voicekiln.speaking.voices import list_voices
from voicekiln.text.respelling import respell


def voice_in(language):
    return SimpleNamespace(run=SimpleNamespace(language=language), recipe=get_recipe("piper"))


def passages(text, language, pronunciations):
    return [passage.spoken for passage in checked_reading(text, voice_in(language), pronunciations).passages]


def test_english_rules_leave_other_languages_alone():
    assert passages("Dr. Visser om 3:05", "nl_NL", {}) == ["Dr. Visser om 3:05"]
    assert passages("Dr. Weber", "en_GB", {}) == ["Doctor Weber"]


@pytest.mark.parametrize("text", ["", "  \n ", "?!…", "\u200b", None])
def test_nothing_to_say(text):
    with pytest.raises(InputError, match="nothing to say"):
        passages(text, "en", {})


def test_the_limit_is_exact_and_stated():
    assert len("".join(passages("a" * MOST_CHARACTERS, "en", {}))) == MOST_CHARACTERS
    with pytest.raises(InputError, match="100,000 characters, and 20,000"):
        passages("word " * 20_000, "en", {})


@given(st.text() | st.text(st.sampled_from("$£019.,:-skm StDrİſ٣"), max_size=30))
def test_any_text_gives_passages_or_a_message(text):
    try:
        assert all(passages(text, "en", {"s": "t"}))
    except InputError as error:
        assert "nothing to say" in str(error) or "script" in str(error)


def test_an_entry_in_capitals_leaves_the_word_alone_and_any_apostrophe_matches():
    entries = parse("US = you ess\nO’Neil = oh neel\nd'Arcy = darsey\nIT = eye tea\nit = this")
    assert respell("US, us, Us, O'Neil, D’ARCY, IT, It", entries) == "you ess, us, Us, oh neel, darsey, eye tea, this"


def test_the_words_shown_are_those_said():
    shown = words_shown("# Part II\nNg [laughs] paid **$5**... twice. 你好", voice_in("en"), {"Ng": "Ing"})
    assert shown.startswith('Part 2\nIng paid 5 dollars. Twice.\nLeft out "你好"')


def test_another_script_is_named():
    assert "Chinese or Cyrillic" in script_warning("你好 and Привет", {"Latin"})
    assert script_warning("Café, naïve, 5º ＡＢ 😀", {"Latin"}) is None


def test_what_is_left_out_is_known_before_any_speech(project, monkeypatch):
    make_run(project)
    voice = list_voices(project)[0]
    found = checked_reading("One. 你好。Two Привет.", voice, {})
    assert ([each.spoken for each in found.passages], found.left_out) == (["One.", "Two."], ["你好。", "Привет"])
    assert '"你好。 Привет"' in found.warning and "Chinese or Cyrillic" in found.warning
    for text, message in [("Привет [laughs]", "Cyrillic script"), ("[laughs]", "nothing to say")]:
        with pytest.raises(InputError, match=message):
            checked_reading(text, voice, {})
    monkeypatch.setattr(type(voice.recipe), "reads_any_script", True)
    found = checked_reading("Привет", voice, {})
    assert (found.passages[0].spoken, found.left_out) == ("Привет", []) and "not trained on Cyrillic" in found.warning


def test_pronunciations_match_whole_words_once():
    entries = parse("\ufeffAnn = an\r\n\r\nAnn Arbor=an arbour\nan\tone\nC++ = see plus plus \\1\n李 = Lee")
    spoken = respell("ANN's banner, Ann Arbor and C++ 我是李先生", entries)
    assert spoken == "an's banner, an arbour and see plus plus \\1 我是Lee先生"


@pytest.mark.parametrize(
    ("lines", "message"),
    [("a = b\nSiobhan", "Line 2"), ("= b", "Line 1"), ("ab = b\nAb = c", "second"), ("a" * 300, "200")],
)
def test_a_bad_pronunciation_names_its_line(lines, message):
    with pytest.raises(InputError, match=message):
        parse(lines)


@given(st.lists(st.tuples(st.text(max_size=8), st.text(max_size=8)), max_size=3))
def test_saved_pronunciations_read_back_the_same(pairs):
    try:
        entries = parse("\n".join(f"{written}={spoken}" for written, spoken in pairs))
    except InputError:
        return
    assert parse(as_lines(entries)) == entries

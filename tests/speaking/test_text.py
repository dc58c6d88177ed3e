import pytest
from hypothesis import given
from hypothesis import strategies as st

from voicekiln.errors import InputError
from voicekiln.speaking.normalize_en import write_out
from voicekiln.speaking.pronunciations import as_lines, parse, respell
from voicekiln.speaking.text import MOST_CHARACTERS, PASSAGE_CHARACTERS, divide, passages, script_warning


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("Dr. Smith met Mrs. Lee and Prof Ng.", "Doctor Smith met Missus Lee and Professor Ng."),
        ("Ask Dr. Lee to fly to St. Louis.", "Ask Doctor Lee to fly to Saint Louis."),
        ("She lives at 42 Baker St. Then she moved.", "She lives at 42 Baker Street. Then she moved."),
        ("In 1984 Dr. Lee left.", "In 1984 Doctor Lee left."),
        ("On Baker St. at noon", "On Baker Street at noon"),
        ("$5.50, $1, £0.01 or €1,200.00", "5 dollars and 50 cents, 1 dollar, 1 penny or 1,200 euros"),
        ("It cost $3.5 million, not $20k.", "It cost 3.5 million dollars, not 20 thousand dollars."),
        ("At 3:05, 12:00, 7:00 pm and 18:30", "At 3 oh 5, 12 o’clock, 7 pm and 18 30"),
        ("1 km at 70 mph in 20°C", "1 kilometer at 70 miles per hour in 20 degrees Celsius"),
        ("On 2024-03-21 or Jan. 5", "On March 21st, 2024 or January 5"),
        ("No. 5, e.g. the 1990s", "number 5, for example the nineteen nineties"),
        ("No. I said 3.14 and 1:23:45.", "No. I said 3.14 and 1:23:45."),
    ],
)
def test_english_shorthand_is_written_out(written, spoken):
    assert write_out(written) == spoken


def test_english_rules_leave_other_languages_alone():
    assert passages("Dr. Weber um 3:05", "de_DE", {}) == ["Dr. Weber um 3:05"]
    assert passages("Dr. Weber", "en_GB", {}) == ["Doctor Weber"]


@pytest.mark.parametrize("text", ["", "  \n ", "?!…", "\u200b", None])
def test_nothing_to_say(text):
    with pytest.raises(InputError, match="nothing to say"):
        passages(text, "en", {})


def test_the_limit_is_exact_and_stated():
    assert len("".join(passages("a" * MOST_CHARACTERS, "en", {}))) == MOST_CHARACTERS
    with pytest.raises(InputError, match="100,000 characters, and 20,000"):
        passages("word " * 20_000, "en", {})


def test_long_text_is_cut_at_sentences_and_paragraphs_but_not_at_wrapped_lines():
    sentence = "This one, with its clause, ends here."
    assert all(piece.endswith("here.") for piece in divide(" ".join([sentence] * 50)))
    assert passages("A title\r\n\r\nOne line\r\nwrapped.\n\n***", "en", {}) == ["A title", "One line wrapped."]


@given(st.text(st.sampled_from('ab .,!。你"'), max_size=40), st.integers(1, 60))
def test_dividing_loses_nothing(piece, repeats):
    pieces = divide(piece * repeats)
    assert max(map(len, pieces)) <= PASSAGE_CHARACTERS
    assert "".join(pieces).replace(" ", "") == (piece * repeats).replace(" ", "")


@given(st.text() | st.text(st.sampled_from("$£019.,:-skm StDrİſ٣"), max_size=30))
def test_any_text_gives_passages_or_a_message(text):
    try:
        assert all(passages(text, "en", {"s": "t"}))
    except InputError as error:
        assert "nothing to say" in str(error)


def test_another_script_is_named():
    assert "Chinese or Cyrillic" in script_warning("你好 and Привет", {"Latin"})
    assert script_warning("Café, naïve, 5º ＡＢ 😀", {"Latin"}) is None


def test_pronunciations_match_whole_words_once():
    entries = parse("\ufeffAnn = an\r\n\r\nAnn Arbor=an arbour\nan\tone\nC++ = see plus plus \\1\n李 = Lee")
    spoken = respell("ANN's banner, Ann Arbor and C++ 我是李先生", entries)
    assert spoken == "an's banner, an arbour and see plus plus \\1 我是Lee先生"


@pytest.mark.parametrize(
    ("lines", "message"),
    [("a = b\nSiobhan", "Line 2"), ("= b", "Line 1"), ("a = b\nA = c", "second"), ("a" * 300, "200")],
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

import pytest
from hypothesis import given
from hypothesis import strategies as st

from voicekiln.text.passages import Pause, joined, passages
from voicekiln.text.sentences import LONGEST_PASSAGE, divide

MARKS = {Pause.CLAUSE: ",", Pause.SENTENCE: "/", Pause.LINE: "//", Pause.PARAGRAPH: "¶", Pause.HEADING: "§"}
WRAPPED = (
    "It was a long line that the editor broke just before Mr.\nHolmes came in, and it went on for a while to\nLondon."
)


def read(text, language="en"):
    return " ".join(f"{passage.spoken} {MARKS[passage.pause]}" for passage in passages(text, language))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Please **close** the _gate_.", "Please close the gate. ¶"),
        ("<b>Close</b> the gate.<br>Now.", "Close the gate. // Now. ¶"),
        ("<style>p {}</style><h2>Tea &amp; cake</h2><p>One.<!-- no --></p>", "Tea & cake § One. ¶"),
        ("--- \ntitle: x\n--- \n# Title\r\n\r\nOne. Two!\n\n***\n\n> Three", "Title § One. / Two! ¶ Three ¶"),
        ("See [the map](https://a.b/c) ![logo](l.png) and `code`.", "See the map and code. ¶"),
        ("Buy:\n- milk\n- [x] eggs\n\n1. Go\n7. Pay", "Buy: ¶ milk // eggs ¶ 1. Go // 7. Pay ¶"),
        ("milk\neggs\n• bread", "milk // eggs // bread ¶"),
        ("| a | b |\n|---|---|\n| one | two |", "a, b // one, two ¶"),
        ("    One line\r\n    wrapped.", "One line wrapped. ¶"),
        (WRAPPED, WRAPPED.replace("\n", " ").replace("Mr.", "Mister") + " ¶"),
        ("I met J. R. Smith. He said “Go.” Why?", "I met J R Smith. / He said “Go.” / Why? ¶"),
        ("2*3*4 is 24", "2 times 3 times 4 is 24 ¶"),
        ("Ha.\n\n[laughs]\n\nWell... so", "Ha. [laughs] ¶ Well... so ¶"),
        ("Привет\n\nThat means hello.", "Привет That means hello. ¶"),
        ("😀\n\n---", ""),
    ],
)
def test_a_document_is_read_with_its_pauses(text, expected):
    assert read(text) == expected


def test_other_languages_are_divided_too():
    assert read("你好。再见！", "zh") == "你好。 / 再见！ ¶"
    assert read("Am 12. Mai kam er. Dann z. B. Anna.", "de") == "Am 12. Mai kam er. / Dann z. B Anna. ¶"


def test_a_passage_keeps_its_writing_and_its_heading_level():
    heading, sentence = passages("## Part *II*\nNg paid $5.", "en", {"Ng": "Ing"})
    assert (heading.written, heading.spoken, heading.heading) == ("Part II", "Part two", 2)
    assert (sentence.written, sentence.spoken, sentence.heading) == ("Ng paid $5.", "Ing paid 5 dollars.", 0)


def test_sentences_are_joined_only_within_a_line_and_the_limit():
    found = joined(passages("This one, with its clause, ends here. " * 15 + "\nNext.", "en"))
    assert [passage.pause for passage in found] == [Pause.SENTENCE, Pause.LINE, Pause.PARAGRAPH]
    assert all(len(passage.spoken) <= LONGEST_PASSAGE for passage in found)


@given(st.text(st.sampled_from('ab .,!。你"'), max_size=40), st.integers(1, 60))
def test_dividing_loses_nothing(piece, repeats):
    pieces = divide(piece * repeats)
    assert max(map(len, pieces)) <= LONGEST_PASSAGE
    assert "".join(pieces).replace(" ", "") == (piece * repeats).replace(" ", "")


@given(st.lists(st.sampled_from(["word", "word", " ", "\n", "\n\n", "# ", "- ", "**", ". ", "> ", "<br>", "😀"])))
def test_markup_costs_no_word(pieces):
    found = passages("".join(pieces), "en")
    assert sum(passage.spoken.count("word") for passage in found) == pieces.count("word")

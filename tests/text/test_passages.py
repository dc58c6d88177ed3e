import re

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from voicekiln.text.normalize import spoken_text
from voicekiln.text.passages import Pause, caption, joined, passages
from voicekiln.text.scripts import in_own_script
from voicekiln.text.sentences import LONGEST_PASSAGE, divide

MARKS = {Pause.CLAUSE: ",", Pause.SENTENCE: "/", Pause.LINE: "//", Pause.PARAGRAPH: "¶", Pause.HEADING: "§"}
MARKS[Pause.SCENE] = "⁂"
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
        ("--- \ntitle: x\n--- \n# Title\r\n\r\nOne. Two!\n\n***\n\n> Three", "Title § One. / Two! ⁂ Three ¶"),
        ("See [the map](https://a.b/c) ![logo](l.png) and `code`.", "See the map and code. ¶"),
        ("Buy:\n- milk\n- [x] eggs\n\n1. Go\n7. Pay", "Buy: ¶ milk // eggs ¶ 1. Go // 7. Pay ¶"),
        ("milk\neggs\n• bread", "milk // eggs // bread ¶"),
        ("| a | b |\n|---|---|\n| one | two |", "a, b // one, two ¶"),
        ("    One line\r\n    wrapped.", "One line wrapped. ¶"),
        (WRAPPED, WRAPPED.replace("\n", " ").replace("Mr.", "Mister") + " ¶"),
        ("I met J. R. Smith. He said “Go.” Why?", "I met J R Smith. / He said “Go.” / Why? ¶"),
        ("2*3*4 is 24", "2 times 3 times 4 is 24 ¶"),
        ("Ha.\n\n[laughs]\n\nWell... so", "Ha. [laughs] ¶ Well... so ¶"),
        ("Привет\n\nThat means hello.", "Привет ¶ That means hello. ¶"),
        ("😀\n\n---", ""),
    ],
)
def test_a_document_is_read_with_its_pauses(text, expected):
    assert read(text) == expected


def test_other_languages_are_divided_too():
    assert read("你好。再见！", "zh") == "你好。 / 再见！ ¶"
    assert read("Am 12. Mai kam er. Dann z. B. Anna.", "de") == "Am zwölften Mai kam er. / Dann zum Beispiel Anna. ¶"


def test_a_passage_keeps_its_writing_and_its_heading_level():
    heading, sentence = passages("## Part *II*\nNg paid $5.", "en", {"Ng": "Ing"})
    assert (heading.written, heading.spoken, heading.heading) == ("Part II", "Part 2", 2)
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


def heard(text):
    """As Piper and Kokoro read the passages, with what was left out and the subtitles."""
    found = passages(text, "en", any_script=False)
    said = [in_own_script(spoken_text(each.spoken, "en"), "en") for each in joined(p for p in found if p.spoken)]
    captions = [caption(each.written, each.left_out) for each in found if each.spoken]
    return " ".join(said), " ".join(word for each in found for word in each.left_out), " ".join(captions)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Press <Enter>", "Press Enter"),
        ("Press <Del>, <A> or <B>.", "Press Del, A or B."),
        ("She cast [Frost Bolt] at it.\n\n[Quest Complete]", "She cast Frost Bolt at it. Quest Complete"),
        ("<Can you hear me> the hawk asked.\n\n<I am here>", "Can you hear me the hawk asked. I am here"),
        ("<p>&lt;Can you hear me?&gt; it asked.</p><p>&lt;Fly. Now.&gt;</p>", "Can you hear me? it asked. Fly. Now."),
        ("They played <<Rebirth>> all night.", "They played Rebirth all night."),
        ("Put the <title> here, <script> there <!-- and stop", "Put the title here, script there! – and stop"),
        ("If a<b and c>d then stop", "If a b and c d then stop"),
        ("[Ann]: Hello\n\n[Frost](ready) now", "Ann: Hello Frost (ready) now"),
        ("[T]he cat walk[ed] to [[Main Page]].", "The cat walked to Main Page."),
        ("Press [1] now.[2] Say [[θɪŋk]] in 5 μm.", "Press 1 now. Say [[θɪŋk]] in 5 μm."),
        ("Take ٥٥, ⅖, ⓰ and ፳ of H₂O\u2060—or none.", "Take 55, 2/5, 16 and 20 of H 2 O – or none."),
        ("~~~ The End ~~~", "The End"),
        ("Which?\n\n12.\n\nYes.", "Which? 12. Yes."),
        ("| a | b |\n|---|---|\n| one | two | three |", "a, b one, two, three"),
        ('<speak>Go <break time="1s"/><answer>on</answer> [laughs] <sigh></speak>', "Go on"),
    ],
)
def test_only_known_tags_are_markup(text, said):
    assert heard(text)[0] == said


def test_a_sentence_in_another_script_is_listed_and_costs_no_neighbour():
    text = "Yes. Это очень длинное предложение. No. 我有3个。He said 你好, [sighs] twice."
    assert heard(text) == (
        "Yes. No. He said, twice.",
        "Это очень длинное предложение. 我有3个。 你好",
        "Yes. No. He said, twice.",
    )
    assert heard("Say ꦛꦛ.")[:2] == ("Say.", "ꦛꦛ")
    assert passages("李 came.", "en", {"李": "Lee"}, any_script=False)[0].left_out == ()


WORDS = ["wab", "Wob", "wubwub" * 9, "Привет", "你好", "λόγος"]
BETWEEN = r"< > << [ ] [[ ( ) { } &lt; &gt; * ** _ ` ``` ~~~ # - | |-| : . ? ! , \" ' … 😀 --> <!-- <br> <b> </b> 7."


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(WORDS),
            st.lists(st.sampled_from([*BETWEEN.split(), "[laughs]", " ", " ", "\n", "\n\n"]), min_size=1, max_size=3),
        ),
        max_size=14,
    )
)
def test_every_word_is_spoken_or_reported_and_subtitles_hold_what_is_spoken(pieces):
    text = "".join(word + "".join(between) for word, between in pieces)
    assume(not re.search(r"(?s)<!--.*-->|\][(:].*(\w\.\w|/)", text))  # a comment, or a link to an address

    def words(text):
        return re.findall("|".join(WORDS).lower(), text.lower())

    said, left_out, subtitles = map(words, heard(text))
    assert sorted(said + left_out) == sorted(words(text))
    assert subtitles == said == [word for word in words(text) if word.isascii()]

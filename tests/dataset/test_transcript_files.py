"""Transcripts from other tools, and the files and columns that are not transcripts."""

import io
import json

import docx
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.dataset.making import look, reasons, talk, texts, write, zipped

SAID = 'She said "go", at ten.'
LONG, SPANS = talk([6, 6, 6], 1.5)
PARTS = ["One is first.", "Two is next.", "Three is last."]


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return saved(book)


def word_document(heading, *paragraphs):
    document = docx.Document()
    document.add_heading(heading)
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    return saved(document)


def textgrid(end, **tiers):
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0", f"xmax = {end}"]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, intervals) in enumerate(tiers.items(), 1):
        lines += [f"item [{number}]:", 'class = "IntervalTier"', f'name = "{name}"', "xmin = 0", f"xmax = {end}"]
        lines.append(f"intervals: size = {len(intervals)}")
        for place, (start, stop, text) in enumerate(intervals, 1):
            quoted = text.replace('"', '""')
            lines += [f"intervals [{place}]:", f"xmin = {start}", f"xmax = {stop}", f'text = "{quoted}"']
    return "\n".join(lines) + "\n"


WORDS = [(0, 0.2, "sil"), *((0.2 + n / 5, 0.4 + n / 5, word) for n, word in enumerate(SAID.split()))]
KINDS = {
    "kaldi": (
        "kaldi",
        {"data/text": f"u1 {SAID}", "data/wav.scp": "u1 sox /x/a.wav -t wav - |", "data/utt2spk": "u1 u1"},
    ),
    "kaldi text alone": ("kaldi", {"text": f"a\t{SAID}\r\n"}),
    "festival": ("festival", {"etc/txt.done.data": '( a "She said \\"go\\", at ten." )\n'}),
    "festival as txt": ("festival", {"prompts.txt": f'(a "{SAID}")'}),
    "textgrid": ("textgrid", {"a.TextGrid": textgrid(1.5, phones=[(0, 1, "SH IY1 S EH1 D G OW1")], words=WORDS)}),
    "textgrid in utf-16": ("textgrid", {"grids/a.TextGrid": textgrid(1.5, Ann=[(0, 1, SAID)]).encode("utf-16")}),
    "whisper": ("whisper", {"a.json": json.dumps({"text": SAID, "segments": [{"start": 0, "end": 1, "text": SAID}]})}),
    "whisper api": ("whisper", {"a.wav.json": json.dumps({"text": f" {SAID}"})}),
    "whisper.cpp": (
        "whisper",
        {"a.json": json.dumps({"transcription": [{"offsets": {"from": 0, "to": 900}, "text": SAID}]})},
    ),
    "whisper.cpp's text": ("text-files", {"a.txt": f"[00:00:00.000 --> 00:00:01.000]  {SAID}"}),
    "workbook": ("spreadsheet", {"list.xlsx": workbook(About=[["Hello"]], Clips=[[], ["Text", "File"], [SAID, "a"]])}),
    "workbook of pipes": ("ljspeech", {"list.xlsx": workbook(Clips=[[f"a|{SAID}"]])}),
    "markdown": ("text-files", {"a.md": '# Take 1\n\nShe said *"go"*,\nat ten.'}),
    "word": ("text-files", {"a.docx": word_document("Take 1", SAID)}),
}


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_of_transcript_gives_the_text(tmp_path, name):
    layout, files = KINDS[name]
    folder = write(tmp_path / "data", {"a.wav": 0} | files)
    for path in (folder, zipped(folder, tmp_path / "data.zip")):
        result = look(path)
        assert (result["layout"], texts(result), result["rejected"]) == (layout, {"a": SAID}, [])


TIMED = [(*span, text) for span, text in zip(SPANS, PARTS, strict=True)]


@pytest.mark.parametrize(
    "files",
    [
        {"talk.TextGrid": textgrid(24, sentences=TIMED)},
        {"talk.json": json.dumps({"chunks": [{"timestamp": [a, b], "text": text} for a, b, text in TIMED]})},
        {
            "text": "".join(f"u{n} {text}\n" for n, text in enumerate(PARTS)),
            "segments": "".join(f"u{n} rec {a} {b}\n" for n, (a, b) in enumerate(SPANS)),
            "wav.scp": "rec talk.wav",
        },
    ],
)
def test_a_long_recording_is_cut_at_its_transcripts_times(tmp_path, files):
    clips = look(write(tmp_path, {"talk.wav": LONG} | files))["clips"]
    assert [clip["text"] for clip in clips] == PARTS
    assert [clip["start"] for clip in clips] == pytest.approx([start for start, _ in SPANS], abs=0.4)


def test_a_document_is_the_script_of_the_one_long_recording_but_a_readme_is_not(tmp_path):
    result = look(write(tmp_path, {"talk.wav": LONG, "README.md": "About this."}))
    assert texts(result) == {"talk": None} and "README.md" in result["notes"][0]
    write(tmp_path, {"script.docx": word_document("Title", *PARTS)})
    assert texts(look(tmp_path)) == {"talk": " ".join(["Title", *PARTS])}


def test_a_plain_transcript_wins_and_every_other_file_is_named(tmp_path):
    others = {"a.json": '{"text": "Old."}', "b.json": '{"title": "A video"}', "cover.jpg": b"\xff\xd8", "x.txt": "Hi."}
    others |= {"c.lab": "0 2500 sil\n2500 4000 h", "d.txt": "Rate: 44100\nMic: NT1\nGain = 3", "e.TextGrid": "junk"}
    result = look(write(tmp_path, {f"{name}.wav": 0 for name in "abcde"} | {"a.txt": "New."} | others))
    assert texts(result) == dict.fromkeys("bcde") | {"a": "New."}
    assert set(reasons(result)) == set(others)


@pytest.mark.parametrize(
    ("manifest", "text", "note"),
    [
        ("a|你好。|ni3 hao3 a5", "你好。", "Column 2"),
        ("a|Hi there.|HH AY1 DH EH1 R", "Hi there.", "Column 2"),
        ("a|Hi.|https://example.com/watch?v=1", "Hi.", None),
        ("a|Hi there.|Guten Tag, meine Damen.", "Guten Tag, meine Damen.", "Column 3"),
        ("file,Wortlaut\na.wav,Hi there.", "Hi there.", 'Column 2 ("Wortlaut")'),
        ("file,notes\na.wav,Too loud; do again.", None, "No column"),
        ("a.wav,1.50", None, "No column"),
        ("a|It is 3.|It is three.", "It is three.", None),
    ],
)
def test_only_words_are_taken_for_text_and_a_doubtful_column_is_named(tmp_path, manifest, text, note):
    result = look(write(tmp_path, {"a.wav": 0, "metadata.csv": manifest}))
    assert texts(result) == {"a": text}
    assert [each[: len(note or "")] for each in result["notes"]] == ([note] if note else [])


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return (write(tmp_path_factory.mktemp("one"), {"a.wav": 0}) / "a.wav").read_bytes()


@pytest.mark.parametrize("kind", ["kaldi text alone", "festival", "textgrid", "whisper", "workbook of pipes"])
@given(start=st.integers(0, 400), length=st.integers(0, 40), junk=st.sampled_from([b"", b"\n", b'"', b"-", b"[1"]))
@settings(max_examples=25)
def test_a_damaged_transcript_is_used_or_named(tmp_path_factory, recording, kind, start, length, junk):
    ((name, content),) = KINDS[kind][1].items()
    content = content if isinstance(content, bytes) else content.encode()
    start %= len(content)
    damaged = content[:start] + junk + content[start + length :]
    result = look(write(tmp_path_factory.mktemp("damaged"), {"a.wav": recording, name: damaged}))
    named = any(source.startswith(name) for source in reasons(result))
    assert named or result["clips"][0]["text"] or result["clips"][0]["sources"][0].startswith(name)


def subtitled(folder, lines):
    samples, spans = talk([1.5] * len(lines), 1.5)
    cues = (f"00:{start:06.3f} --> 00:{end:06.3f}\n{line}\n\n" for (start, end), line in zip(spans, lines, strict=True))
    return write(folder, {"call.wav": samples, "call.transcript.vtt": "WEBVTT\n\n" + "".join(cues)})


@pytest.mark.parametrize(
    ("first", "second"),
    [("Ann Lee", "Bob"), ("ann.lee (she/her)", "Dr. Ode"), ("[SPEAKER_00]", "[SPEAKER_01]"), ("ANN", "BOB")],
)
def test_names_in_front_of_subtitles_are_the_speakers(tmp_path, first, second):
    said = ["The mill stood here.", "Who built it?", "I know this: nobody.", "So it is."]
    data = subtitled(tmp_path, [f"{first}: {said[0]}", f"{second}: {said[1]}", f"{first}: {said[2]}", said[3]])
    first, second = first.strip("[]"), second.strip("[]")
    result = look(data)
    assert [clip["text"] for clip in result["clips"]] == said
    assert [clip["speaker"] for clip in result["clips"]] == [first, second, first, first]
    assert any("names 2 speakers" in note for note in result["notes"])
    assert [clip["text"] for clip in look(data, speaker=second)["clips"]] == [said[1]]


@pytest.mark.parametrize(
    "said",
    [
        ["Warning: it is hot."],
        ["Step One: mix it.", "Then wait.", "Step Two: bake it."],
        ["We met at 10:30.", "She said: go.", "I stayed.", "She said: go now.", "I went."],
    ],
)
def test_a_colon_in_a_subtitle_does_not_make_a_speaker(tmp_path, said):
    clips = look(subtitled(tmp_path, said))["clips"]
    assert [(clip["text"], clip.get("speaker")) for clip in clips] == [(text, None) for text in said]


@pytest.mark.parametrize(
    ("header", "row", "speakers"),
    [
        ("", "{name}|narrator|{word}", ["narrator"] * 3),
        ("", "{name}|{word}|narrator", ["narrator"] * 3),
        ("", "{name}|{who}|{word}", ["alexandra", "bartholomew", "alexandra"]),
        ("", "{name}|Read at home, by the author.|{word}", [None] * 3),
        ("file|prompt|said\n", "{name}|read aloud|{word}", [None] * 3),
    ],
)
def test_a_column_that_repeats_is_not_the_text(tmp_path, header, row, speakers):
    words = {"w1": "Yes", "w2": "No", "w3": "Stop"}
    lines = [row.format(name=n, word=w, who=who) for (n, w), who in zip(words.items(), speakers, strict=True)]
    result = look(write(tmp_path, {f"{name}.wav": 0 for name in words} | {"metadata.csv": header + "\n".join(lines)}))
    assert (texts(result), [clip.get("speaker") for clip in result["clips"]]) == (words, speakers)


def test_a_list_of_files_and_one_name_gives_no_text(tmp_path):
    result = look(write(tmp_path, {"a.wav": 0, "b.wav": 1, "metadata.csv": "a|narrator\nb|narrator"}))
    assert texts(result) == {"a": None, "b": None}
    assert any("gives no text" in note for note in result["notes"])

import csv
import io
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.dataset.making import RATE, bring, look, reasons, spoken, talk, texts, write
from voicekiln.dataset.editor.ljspeech import metadata_line
from voicekiln.dataset.layouts.delimited import split_cells
from voicekiln.errors import InputError
from voicekiln.library.projects import Library
from voicekiln.text.characters import tidy_text

NAMES = [f"take_{letter}" for letter in "abcdef"]
sentences = st.text("abcé ,;|\"'.=", min_size=1, max_size=30).map(lambda text: tidy_text(f"{text} word."))
sounds = st.sampled_from([0, 1, 2, b"", b"junk", spoken()[:4000], np.zeros(2 * RATE, np.float32)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write(tmp_path_factory.mktemp("lists"), {f"wavs/{name}.wav": 0 for name in NAMES})


@given(
    files=st.dictionaries(st.sampled_from(NAMES), sounds),
    lines=st.lists(
        st.one_of(st.just(""), st.just("stray"), st.tuples(st.sampled_from(NAMES), sentences).map("|".join))
    ),
)
@settings(max_examples=40)
def test_clips_offered_are_clips_accepted_plus_clips_explained(files, lines):
    listed = {line.partition("|")[0] for line in lines}
    offered = [f"metadata.csv:{number}" for number, line in enumerate(lines, 1) if line]
    offered = (offered or ["metadata.csv"]) + [f"wavs/{name}.wav" for name in files if name not in listed]
    with tempfile.TemporaryDirectory() as scratch:
        data = {f"wavs/{name}.wav": sound for name, sound in files.items()} | {"metadata.csv": "\n".join(lines)}
        result = look(write(Path(scratch, "data"), data))
        accepted = [source for clip in result["clips"] for source in clip["sources"]]
        assert Counter(accepted + [each["source"] for each in result["rejected"]]) == Counter(offered)

        project = Library(Path(scratch, "projects")).create("ada")
        if not accepted:
            with pytest.raises(InputError):
                bring(project, Path(scratch, "data"))
            return
        prepared = bring(project, Path(scratch, "data"))
        assert (texts(prepared), prepared["rejected"]) == (texts(result), result["rejected"])


@given(
    st.lists(sentences, min_size=1, max_size=6),
    st.sampled_from("|,;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from([[], [["FILE", "Text"]], [["My clips"], [], ["file_name", "sentence"]]]),
)
def test_what_a_csv_writer_saves_is_read_back(folder, written, separator, quoting, encoding, heading):
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator, quoting=quoting).writerows([*heading, *zip(NAMES, written, strict=False)])
    write(folder, {"metadata.csv": saved.getvalue().encode(encoding)})
    assert list(texts(look(folder / "metadata.csv")).values()) == written


@given(st.lists(st.one_of(sentences, st.text(min_size=1, max_size=12).map(tidy_text)), min_size=1, max_size=6))
def test_any_exported_text_is_read_back(folder, written):
    lines = (metadata_line(name, text or "") for name, text in zip(NAMES, written, strict=False))
    write(folder, {"metadata.csv": "".join(lines)})
    assert list(texts(look(folder / "metadata.csv")).values()) == written


@given(st.text('ab "|,'), st.sampled_from("|,"))
def test_dividing_a_line_loses_nothing(line, separator):
    assert separator.join(split_cells(line, separator)) == line


PIECES = ["talk", "talk.wav", "|", ",", "\t", '"', "\n", "\n\n", " --> ", "00:01.5", "0:0:9,0", "1.0", "3", "1e-9", "x"]
PIECES += [
    "file",
    "text",
    "start",
    "end",
    '{"audio": "talk", "offset": ',
    "}",
    "[",
    "]",
    "<v A>",
    "\\",
    "..",
    "/",
    "\0",
]


@pytest.mark.parametrize("name", ["metadata.csv", "talk.srt", "talk.txt", "list.jsonl", "list.parquet", "list.zip"])
@given(content=st.one_of(st.binary(max_size=40), st.lists(st.sampled_from(PIECES), max_size=25).map("".join)))
@settings(max_examples=40)
def test_no_content_crashes_a_reader_or_hides_the_recording(name, content):
    with tempfile.TemporaryDirectory() as scratch:
        result = look(write(Path(scratch), {"talk.wav": talk([1.5, 1.5])[0], name: content}))
    assert accounts_for(result, "talk.wav")


def accounts_for(result, recording):
    """Whether it is a clip, is left out by name, or is named in the reason why a row that points to it is."""
    clips = [Path(clip["audio"]).name for clip in result["clips"]]
    audio_kinds = ("too_short", "silent", "no_speech", "bad_row")
    rows = [each for each in result["rejected"] if each["kind"] in audio_kinds and recording in each["reason"]]
    return recording in clips or recording in reasons(result) or bool(rows)


def test_a_rejection_of_something_else_does_not_account_for_a_recording(tmp_path):
    result = look(write(tmp_path, {"list.zip": b"junk"}))
    assert result["rejected"] and not accounts_for(result, "talk.wav")

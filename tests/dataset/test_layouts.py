import io
import json

import pyarrow
import pyarrow.parquet
import pytest
import soundfile

from tests.dataset.making import RATE, look, reasons, spoken, texts, write, zipped
from voicekiln.errors import InputError

A, B, C = "Hello, there.", 'She said "go" at ten.', "Ça va très bien."
TEXTS = {"a": A, "b": B, "c": C}
QUOTED_B = '"She said ""go"" at ten."'


def clips(folder="wavs", suffix=".wav"):
    return {f"{folder}/{name}{suffix}".lstrip("/"): seed for seed, name in enumerate("abc")}


def lines(template, quoted=False):
    given = TEXTS | ({"b": QUOTED_B} if quoted else {})
    return "".join(template.format(name=name, text=text) + "\n" for name, text in given.items())


def json_lines(**keys):
    return "".join(json.dumps({k: v.format(name=n, text=t) for k, v in keys.items()}) + "\n" for n, t in TEXTS.items())


LAYOUTS = {
    "two columns": ("ljspeech", clips() | {"metadata.csv": lines("{name}|{text}")}),
    "empty third column": ("ljspeech", clips() | {"metadata.csv": lines("{name}|{text}|")}),
    "piper beside": ("ljspeech", clips("") | {"metadata.csv": lines("{name}.wav|{text}")}),
    "piper speakers": ("piper", clips("wav") | {"metadata.csv": lines("{name}|Mary Jane|{text}")}),
    "piper ids": ("piper", clips() | {"metadata.csv": lines("{name}|{text}|1 0 20 0 59 0 24 0 120 0 27 0 100 2")}),
    "piper studio": ("ljspeech", clips("wav") | {"metadata.csv": lines("{name}|{text}\r", quoted=True)}),
    "studio pairs": ("text-files", clips("en", ".webm") | {f"en/{n}.txt": t for n, t in TEXTS.items()}),
    "serp": (
        "serp-bark",
        clips()
        | {"train.txt": f"wavs/a.wav|{A}\nwavs/b.wav|{B}\n", "valid.txt": f"wavs/c.wav|{C}\n"}
        | {"train_valid.txt": f"wavs/a.wav|{A}\n", "valid_valid.txt": f"wavs/c.wav|{C}\n"},
    ),
    "gpt-sovits": ("gpt-sovits", clips("cut") | {"x.list": lines("D:\\My Data\\out\\{name}.wav|ann|EN|{text}")}),
    "coqui": (
        "coqui",
        clips()
        | {"metadata_train.csv": "audio_file|text|speaker_name\n" + lines("wavs/{name}.wav|{text}|coqui", True)},
    ),
    "coqui without its header": ("coqui", clips() | {"metadata.csv": lines("wavs/{name}.wav|{text}|coqui")}),
    "f5 page": ("ljspeech", clips() | {"metadata.csv": "\ufeff" + lines("{name}|{text}")}),
    "f5 script": ("f5-tts", clips() | {"metadata.csv": "audio_file|text\n" + lines("/home/x/wavs/{name}.wav|{text}")}),
    "audiofolder": (
        "audiofolder",
        clips("data")
        | {"metadata.csv": f'file_name,transcription\ndata/a.wav,"{A}"\ndata/b.wav,{QUOTED_B}\ndata/c.wav,{C}'},
    ),
    "audiofolder jsonl": (
        "audiofolder",
        clips("") | {"metadata.jsonl": json_lines(x_file_name="{name}.wav", sentence="{text}")},
    ),
    "common voice": (
        "common-voice",
        clips("clips", ".mp3")
        | {
            name: "client_id\tpath\tsentence_id\tsentence\tup_votes\n" + lines("f00\t{name}.mp3\t9a\t{text}\t2")
            for name in ("validated.tsv", "train.tsv")
        },
    ),
    "nemo": (
        "nemo",
        clips() | {"m.json": json_lines(audio_filepath="/d/{name}.wav", text="x", normalized_text="{text}")},
    ),
    "libritts": (
        "libritts",
        clips("84/12")
        | {f"84/12/{n}.normalized.txt": t for n, t in TEXTS.items()}
        | {f"84/12/{n}.original.txt": "raw" for n in TEXTS}
        | {"84/12/84_12.book.tsv": lines("{name}\tbook\tbook\ttrue")},
    ),
    "libritts list": ("libritts", clips("84/12") | {"84/12/84_12.trans.tsv": lines("{name}\t{text} 1\t{text}")}),
    "librispeech": ("libritts", clips("", ".flac") | {"84-12.trans.txt": lines("{name} {text}")}),
    "spreadsheet": (
        "spreadsheet",
        clips()
        | {
            "list.csv": "My recordings;;\n;;\nNo.;Text;File Name\n".replace("File Name", "Recording")
            + lines("1;{text};{name}", True)
        },
    ),
    "unknown column names": ("spreadsheet", clips() | {"list.csv": "Datei;Wortlaut\n" + lines("{name}.WAV;{text}")}),
    "commas left unquoted": ("spreadsheet", clips() | {"list.csv": lines("{name}.wav,{text}")}),
    "list in another folder": ("ljspeech", clips() | {"filelists/all.txt": lines("DUMMY/{name}.wav|{text}")}),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_same_clips_as_a_folder_and_as_a_zip(tmp_path, name):
    layout, files = LAYOUTS[name]
    folder = write(tmp_path / "data", files)
    for path in (folder, zipped(folder, tmp_path / "data.zip")):
        result = look(path)
        assert (result["layout"], texts(result), result["rejected"]) == (layout, TEXTS, [])
    assert {clip["audio"] for clip in result["clips"]} == {str(tmp_path / "data.zip")}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "mac_roman"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
def test_encodings_and_line_endings_change_nothing(tmp_path, encoding, ending):
    manifest = lines("{name}|{text}").replace("\n", ending).encode(encoding)
    assert texts(look(write(tmp_path, clips() | {"metadata.csv": manifest}))) == TEXTS


def test_a_code_page_is_guessed_aloud_and_can_be_chosen(tmp_path):
    russian = "Съешь ещё этих мягких французских булок, да выпей же чаю."
    write(tmp_path, {"a.wav": 0, "metadata.csv": f"a|{russian}".encode("cp1251")})
    assert texts(look(tmp_path)) == {"a": russian}
    assert "cp1251" in look(tmp_path)["notes"][0]
    write(tmp_path, {"metadata.csv": "a|Zażółć gęślą.".encode("cp1250")})
    assert texts(look(tmp_path, encoding="cp1250")) == {"a": "Zażółć gęślą."}


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        ('a|"Go on, he said.\nb|Two.\nc|Three."', {"a": '"Go on, he said.', "b": "Two.", "c": 'Three."'}),
        ('a|"Hi," he said.\nb|"Yes" or "no"', {"a": '"Hi," he said.', "b": '"Yes" or "no"'}),
        ("a.wav|yes | no\nb.wav|Two.\nc.wav|Three.", {"a": "yes | no", "b": "Two.", "c": "Three."}),
        ("a.wav|yes | no", {"a": "yes | no"}),
        ("a|yes|no\nb|Two.\nc|Three.", {"a": "yes|no", "b": "Two.", "c": "Three."}),
        (
            "a|In 1984, Dr. Who.|In nineteen eighty-four, Doctor Who.\nb|Same.|Same.\nc|Only raw.|",
            {"a": "In nineteen eighty-four, Doctor Who.", "b": "Same.", "c": "Only raw."},
        ),
        ('a|"Open, he said.|"Open, he said.\nb|Shut."|Shut."', {"a": '"Open, he said.', "b": 'Shut."'}),
        ('file,text\na.wav,"Two\nlines"\nb.wav,Next', {"a": "Two lines", "b": "Next"}),
        ("a|\x1b[32mOne.\x1b[0m\nb|Tw\0o.", {"a": "One.", "b": "Two."}),
        ('client_id\tpath\tsentence\nx\ta.wav\t"One\tmore."', {"a": "One more."}),
        ("a | One.\nb | Two.", {"a": "One.", "b": "Two."}),
        ('"a|One, two."\nb|Three.', {"a": "One, two.", "b": "Three."}),
        ("a|One, two.\nb|Three.,", {"a": "One, two.", "b": "Three."}),
        ("sep=;\nfile;text\na;NA\nb;007", {"a": "NA", "b": "007"}),
    ],
)
def test_quotes_and_separators_inside_text_are_text(tmp_path, manifest, expected):
    files = {f"wavs/{name}.wav": seed for seed, name in enumerate(expected)}
    result = look(write(tmp_path, files | {"metadata.csv": manifest}))
    assert (texts(result), result["rejected"]) == (expected, [])


def test_blank_lines_are_skipped_and_bad_rows_explained(tmp_path):
    manifest = f"a|One.\n\n  \nstray words\ngone|Two.\na|Again.\nb|{'x' * 10_001}\n"
    result = look(write(tmp_path, clips() | {"metadata.csv": manifest}))
    assert texts(result) == {"a": "One."}
    why = reasons(result)
    assert "one column" in why.pop("metadata.csv:4")
    assert why.pop("metadata.csv:5") == "gone is missing"
    assert "already listed at metadata.csv:1" in why.pop("metadata.csv:6")
    assert "limit of 10,000" in why.pop("metadata.csv:7")
    assert set(why) == {"wavs/b.wav", "wavs/c.wav"}


def test_a_row_finds_its_recording_by_any_suffix_and_without_leading_zeros(tmp_path):
    files = {"wavs/a.mp3": 0, "wavs/b.flac": 1, "wavs/007.wav": 2, "wavs/v1.2.wav": 3}
    manifest = "a.mp3|One.\nb.wav|Two.\n7|Three.\nv1.2|Four."
    assert texts(look(write(tmp_path, files | {"metadata.csv": manifest}))) == {
        "a": "One.",
        "b": "Two.",
        "007": "Three.",
        "v1.2": "Four.",
    }


def test_a_namesake_in_another_folder_is_never_taken_for_a_missing_file(tmp_path):
    files = {"ann/1.wav": 0, "bob/1.wav": 1, "bob/2.wav": 2, "metadata.csv": "ann/2.wav|A.\nC:\\x\\bob\\1.wav|B.\n1|C."}
    result = look(write(tmp_path, files))
    assert [clip["audio"] for clip in result["clips"] if clip["text"]] == [str(tmp_path / "bob/1.wav")]
    assert reasons(result)["metadata.csv:1"] == "ann/2.wav is missing"
    assert "write its folder too" in reasons(result)["metadata.csv:3"]


def test_splits_and_speakers_are_kept(tmp_path):
    serp = look(write(tmp_path / "serp", LAYOUTS["serp"][1]))
    assert [clip["split"] for clip in serp["clips"]] == ["train", "train", "validation"]
    write(tmp_path / "two", clips() | {"metadata.csv": f"a|ann|{A}\nb|bob|{B}\nc|ann|{C}"})
    chosen = look(tmp_path / "two", speaker="ann")
    assert (list(texts(chosen)), list(reasons(chosen))) == (["a", "c"], ["metadata.csv:2"])
    with pytest.raises(InputError, match='Did you mean "ann"'):
        look(tmp_path / "two", speaker="anne")


def test_the_users_separator_and_columns_win(tmp_path):
    write(tmp_path, {"a.wav": 0, "list.txt": "a.wav#A long remark about this take.#Hi."})
    assert texts(look(tmp_path, separator="#", columns=["audio", "skip", "text"])) == {"a": "Hi."}


def test_common_voice_keeps_quotes_and_skips_rows_that_were_voted_down(tmp_path):
    header = "client_id\tpath\tsentence\n"
    tables = {"validated.tsv": f'{header}x\ta.mp3\t"Yes."\nx\tb.mp3\t"No', "invalidated.tsv": f"{header}x\tc.mp3\tBad"}
    result = look(write(tmp_path, clips("clips", ".mp3") | tables))
    assert (texts(result), list(reasons(result))) == ({"a": '"Yes."', "b": '"No'}, ["clips/c.mp3"])


def test_vctk_takes_one_microphone_and_leaves_missing_text_to_whisper(tmp_path):
    audio = ["p225/p225_001_mic1", "p225/p225_001_mic2", "p315/p315_001_mic1"]
    files = {f"wav48_silence_trimmed/{name}.flac": seed for seed, name in enumerate(audio)}
    result = look(
        write(tmp_path, files | {"txt/p225/p225_001.txt": "Call Stella.\n", "txt/p225/p225_002.txt": "Lost."})
    )
    assert (result["layout"], texts(result)) == ("vctk", {"p225_001_mic1": "Call Stella.", "p315_001_mic1": None})
    assert [clip["speaker"] for clip in result["clips"]] == ["p225", "p315"]
    assert "another microphone" in reasons(result)["wav48_silence_trimmed/p225/p225_001_mic2.flac"]


def test_parquet_with_the_audio_inside_or_beside(tmp_path):
    sound = io.BytesIO()
    soundfile.write(sound, spoken(), RATE, format="FLAC")
    write(tmp_path, {"b.wav": 1})
    inside = [{"audio": {"bytes": sound.getvalue(), "path": "a.flac"}, "text": A}]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(inside), tmp_path / "test-00000-of-00001.parquet")
    pyarrow.parquet.write_table(
        pyarrow.Table.from_pylist([{"file_name": "b.wav", "text": B}]), tmp_path / "metadata.parquet"
    )
    result = look(tmp_path)
    assert texts(result) == {"a": A, "b": B}
    assert result["clips"][1]["split"] == "validation"


def test_phonemes_are_not_taken_for_text(tmp_path):
    result = look(write(tmp_path, {"a.wav": 0, "metadata.csv": "a|həlˈoʊ wˈɜːld"}))
    assert texts(result) == {"a": None}
    assert "phonemes" in result["notes"][0]


def test_one_file_may_be_given_rather_than_its_folder(tmp_path):
    write(tmp_path, clips() | {"wavs/b.txt": B, "one.csv": f"a|{A}", "other.csv": f"c|{C}", "book.xlsx": b"PK"})
    assert texts(look(tmp_path / "one.csv")) == {"a": A}
    assert texts(look(tmp_path / "wavs/b.wav")) == {"b": B}
    assert "save it as CSV" in reasons(look(tmp_path / "book.xlsx"))["book.xlsx"]
    with pytest.raises(InputError, match="does not exist"):
        look(tmp_path / "nowhere")

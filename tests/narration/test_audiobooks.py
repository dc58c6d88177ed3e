"""What players and distributors get, and how a book is directed."""

import json
import re
import struct
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from tinytag import TinyTag

import voicekiln
from tests.narration.making import BOOK, cues_of, picture
from tests.scoring.humming import HummingVoice, pitch_of
from tests.serving.running import decoded, export_humming
from voicekiln.audio.levels import rms
from voicekiln.audio.types import Audio
from voicekiln.errors import InputError
from voicekiln.jobs.queue import add_job
from voicekiln.narration.chapters import outline_of
from voicekiln.narration.formats import read_book
from voicekiln.narration.overview import sentence_page, shelf_entry
from voicekiln.narration.preview import speak_opening
from voicekiln.narration.records import TAKES, Narration
from voicekiln.narration.requests import Request, submit_upload
from voicekiln.narration.takes import Take, take_again
from voicekiln.speaking.in_use import use_voice
from voicekiln_ui.cli import main

RATE = 16_000  # of `decoded`


def sound_of(path):
    return decoded(Path(path).read_bytes())


def titles_in(path):
    with av.open(str(path)) as file:
        return [chapter["metadata"]["title"] for chapter in file.chapters()]


@pytest.fixture
def decodings(monkeypatch):
    keys, samples = [], Take.samples
    monkeypatch.setattr(Take, "samples", lambda take: keys.append(take.key) or samples(take))
    return keys


@pytest.mark.parametrize("suffix", ["m4b", "mp3", "flac"])
def test_players_find_the_tags_and_the_cover(narrate, said, tmp_path, suffix):
    (cover := tmp_path / "cover.png").write_bytes(picture())
    narrate(title="Der Baum 木", author="A. Lee", cover=cover)
    cover.unlink()
    tags = TinyTag.get(out := narrate(f"tree.{suffix}")["out"], image=True)  # they stay with the book
    assert (tags.title, tags.album, tags.artist, tags.composer) == ("Der Baum 木", "Der Baum 木", "A. Lee", "ada")
    assert tags.images.front_cover.data == picture() and "synthetic" in tags.comment
    with av.open(out) as file:
        assert file.metadata["album"] == "Der Baum 木" and file.streams.video[0].width == 60
    cover.write_bytes(picture("GIF", "P"))
    tags = TinyTag.get(narrate(f"tree.{suffix}", cover=cover, narrator="Ada L", title="")["out"], image=True)
    assert (tags.title, tags.composer, tags.images.front_cover.mime_type) == ("tree", "Ada L", "image/jpeg")


@pytest.mark.parametrize("suffix", ["m4b", "mp3"])
def test_hundreds_of_chapters_survive_and_each_begins_on_time(narrate, said, book, suffix, monkeypatch):
    monkeypatch.setattr("voicekiln.narration.script.CHAPTER_PAUSE_S", 0.31)
    titles = ["Woods", "Ice", "Spring"] * 87
    book.write_text("".join(f"# {title}\n\n" for title in titles))
    report = narrate(f"tree.{suffix}")
    samples = sound_of(report["out"])
    assert titles_in(report["out"]) == titles and len(samples) / RATE == pytest.approx(report["seconds"], abs=0.1)
    loud = np.flatnonzero(np.abs(samples) > 0.03) / RATE
    onsets = loud[np.diff(loud, prepend=-1) > 0.2]
    assert onsets == pytest.approx([chapter["start"] for chapter in report["chapters"]], abs=0.075)
    if suffix == "mp3":
        data, tables = Path(report["out"]).read_bytes(), []
        for found in re.finditer(rb"(?s)CTOC(....)\0\0", data):
            _, rest = data[found.end() : found.end() + struct.unpack(">I", found[1])[0]].split(b"\0", 1)
            tables.append(rest[2:].split(b"\0")[:-1])
            assert rest[1] == len(tables[-1])
        assert [len(table) for table in tables] == [255, 7] and tables[0][-1] == b"toc1"
        assert ".m4b" in report["warnings"][0]


@pytest.mark.parametrize("out", ["tree.m4b", "tree.mp3", "chapters/"])
def test_a_correction_encodes_only_its_surroundings(narrate, said, book, project, decodings, out):
    text = "".join(f"# Part {part}\n\n" + f"It is {part}. " * 3 + "\n\n" for part in "ABCD")
    book.write_text(text)
    narrate(out)
    decodings.clear()
    book.write_text(text.replace("It is B.", "It is now much longer.", 1))
    report = narrate(out)
    assert report["spoken"] == 1 and 1 <= len(set(decodings)) <= 3
    patched = [Path(file).read_bytes() for file in report["files"]]
    for file in [*project.folder.glob("narration/*/encoded/*.npz"), *map(Path, report["files"])]:
        file.write_bytes(file.read_bytes()[:100])
    assert [Path(file).read_bytes() for file in narrate(out)["files"]] == patched


def test_one_long_chapter_is_divided_too(narrate, said, book, decodings, monkeypatch):
    monkeypatch.setattr("voicekiln.narration.output.SEGMENT_SENTENCES", 4)
    book.write_text(text := " ".join(f"It is {number}." for number in range(100, 140)))
    narrate("tree.m4b")
    decodings.clear()
    book.write_text(f"A new start. {text}")
    assert narrate("tree.m4b")["spoken"] == 1 and len(set(decodings)) < 15


def test_a_take_that_was_damaged_unnoticed_is_never_written(narrate, said, project, monkeypatch):
    narrate()
    take = next(project.path(TAKES).iterdir())
    take.write_bytes(take.read_bytes()[:500])
    Narration(project, "tree.md").update_state(finished_at=take.stat().st_mtime + 1)
    with pytest.raises(InputError, match="damaged"):
        narrate()
    assert narrate()["spoken"] == 1


def test_a_folder_gets_an_mp3_for_each_chapter_as_distributors_ask(book, said, library, tmp_path, monkeypatch, capsys):
    def with_peaks(self, text, synthesis, speak=HummingVoice.speak):
        samples, rate = speak(self, text, synthesis)
        samples[1000:1010] = 0.9
        return Audio(samples, rate)

    monkeypatch.setattr(HummingVoice, "speak", with_peaks)
    book.write_text(f"# Part: 1/2\n\n{BOOK}")
    command = ["--narrate", str(book), "--project", "ada", "--projects", str(library.folder), "--json"]
    assert main([*command, "--out", f"{tmp_path}/new/"]) == 0
    files = sorted((folder := tmp_path / "new").iterdir())
    assert [file.name for file in files] == ["01 Part 1 2.mp3", "02 Woods.mp3", "03 Winter.mp3"]
    assert json.loads(capsys.readouterr().out)["files"] == list(map(str, files))
    for number, file in enumerate(files, 1):
        with av.open(str(file)) as opened:
            assert {packet.size for packet in opened.demux(audio=0)} <= {0, 626, 627}  # 192 kbit/s
        (samples, rate), tags = soundfile.read(file), TinyTag.get(file)
        assert rate == 44_100 and -23 < 20 * np.log10(rms(samples)) < -18 and np.abs(samples).max() < 10 ** (-3 / 20)
        assert (tags.track, tags.track_total, tags.album) == (number, 3, "tree")

    (folder / "notes.mp3").touch()
    assert main([*command, "--out", str(folder), "--chapters", "3"]) == 0
    assert sorted(file.name for file in folder.iterdir()) == ["01 Winter.mp3", "notes.mp3"]
    book.write_text("# Winter\n\nAnother book has a chapter of that name.")
    assert main([*command, "--out", str(folder)]) == 2 and "not this book's" in capsys.readouterr().out


def test_bad_details_are_refused_before_any_work(narrate, book, project):
    for options, message in [
        ({"cover": book}, "no picture"),
        ({"cover": "absent.png"}, "no file"),
        ({"title": "a" * 400}, "300 characters"),
        ({"dialogue": "ad"}, 'Did you mean "ada"'),
        ({"out": "tree.md/"}, "Cannot write"),
    ]:
        with pytest.raises(InputError, match=message):
            narrate(**options)
    assert not Narration(project, "tree.md").state()


def test_pauses_and_dashes_have_their_lengths(narrate, said, book, tmp_path):
    book.write_text('[pause 1s] One came. <break time="3s"/> Two came—and went.\n\n[pause 500ms]')
    report = narrate(subtitles=tmp_path / "tree.srt", speed=1.25)
    (one_start, one_end, _), (two_start, two_end, two) = cues_of(tmp_path / "tree.srt")
    assert [one_start, two_start - one_end, report["seconds"] - two_end] == pytest.approx([1, 3, 0.5], abs=0.002)
    assert (two, said) == ("Two came—and went.", ["One came.", "Two came,", "and went."])
    samples, rate = soundfile.read(report["out"])
    assert np.diff(np.flatnonzero(samples[int(two_start * rate) :])).max() / rate == pytest.approx(0.2, abs=0.02)


def test_other_voices_take_their_turns_and_are_kept(narrate, said, book, project, library, speaker):
    for name, pitch_hz in [("Bo", 200), ("Cy Lee", 300)]:
        export_humming(library.create(name), pitch_hz)
    book.write_text("“Come here,” she said.\n\n[voice:cy lee] A letter.\n\n[voice:Ada] “Yes, now.”", encoding="utf-8")
    narrate(dialogue="bo")

    def pitches():
        return [round(pitch_of(sound_of(row.audio)), -1) for row in sentence_page(narration).rows]

    narration = Narration(project, "tree.md")
    assert (
        pitches() == pytest.approx([200, 120, 300, 200], abs=10)
        and "ada and Bo and Cy Lee" in shelf_entry(narration).voice
    )
    export_humming(other := library.open("Bo"), 400)
    use_voice(other, "run-002")
    take_again(narration, sentence_page(narration).rows[0].id, "Go there,", speaker)
    assert narrate()["spoken"] == 0 and pitches()[0] == pytest.approx(200, abs=10)
    assert narrate(revoice=True)["spoken"] == 2 and pitches()[0] == pytest.approx(400, abs=10)
    library.delete("Bo")
    assert narrate("tree.mp3")["spoken"] == 0
    book.write_text(book.read_text("utf-8") + " More.", encoding="utf-8")
    with pytest.raises(InputError, match='"bo".*--revoice'):
        narrate()
    assert narrate(dialogue="")["sentences"] == 4


@pytest.mark.parametrize("suffix", [".srt", ".vtt"])
def test_subtitles_are_spoken_at_their_times_and_a_misfit_is_reported(book, said, library, tmp_path, suffix):
    cues = [(2, 4, "<i>One came.</i>\n- Two came."), (6, 6.5, "This is far too long to be said in so little time.")]
    cues += [(6.5, 9, "<v Ann>Late."), (10, 11, "[music]"), (12, 15, "{\\an8}On time.")]
    text = "".join(f"{n}\n00:00:{a:06.3f} --> 00:00:{b:06.3f}\n{words}\n\n" for n, (a, b, words) in enumerate(cues, 1))
    (path := tmp_path / f"film{suffix}").write_text(
        f"WEBVTT\n\n{text}" if suffix == ".vtt" else re.sub(r"\.(?=\d)", ",", text)
    )
    with pytest.raises(InputError, match="would be lost"):
        voicekiln.narrate(path, "ada", tmp_path / "film.wav", projects=library.folder, subtitles=path)
    report = voicekiln.narrate(path, "ada", tmp_path / "film.m4b", projects=library.folder)
    loud = np.flatnonzero(np.abs(sound_of(report["out"])) > 0.03) / RATE
    assert loud[np.diff(loud, prepend=-9) > 1] == pytest.approx([2, 6, 12], abs=0.05) and report["seconds"] == 15
    assert said == ["One came.", "Two came.", cues[1][2], "Late.", "On time."]
    too_long, late = report["doubtful"]
    assert (
        (too_long["start"], late["text"]) == (6, "Late.")
        and "s over" in too_long["reason"]
        and "late" in late["reason"]
    )
    assert "2 sentences" in report["warnings"][0]
    assert len(sentence_page(Narration(library.open("ada"), path.name), doubtful_only=True).rows) == 2


def test_waiting_books_are_stopped_and_deleted_one_by_one(book, said, project, monkeypatch):
    done = submit_upload(project, book, [".zip"], Request())
    assert [file.name for file in shelf_entry(done).files] == ["tree.zip"]
    monkeypatch.setattr("voicekiln.jobs.queue._is_alive", lambda *_: True)
    monkeypatch.setattr("voicekiln.narration.requests.submit", lambda _, kind, **given: add_job(project, kind, given))
    for name in ("a.txt", "b.txt"):
        book.with_name(name).write_text("Words.")
    first, second = (submit_upload(project, book.with_name(name), [], Request()) for name in ("a.txt", "b.txt"))
    second.stop()
    assert [shelf_entry(each).job.stop_requested for each in (first, second)] == [False, True]
    with pytest.raises(InputError, match="Stop it"):
        first.delete()
    done.delete()
    assert not done.files()


def test_the_sample_is_the_opening_of_the_chosen_chapters(book, project, speaker):
    whole, last = (speak_opening(project, outline_of(read_book(book), choice), speaker) for choice in (None, "2"))
    assert soundfile.info(project.path(whole)).duration > 2 * soundfile.info(project.path(last)).duration > 2


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "Siobhán = shiv-awn, please\r\n"),
        ("a.csv", 'Word,Pronunciation\n\nSiobhán,"shiv-awn, please",\n,,\n'),
        ("a.csv", "Name;Said as\nSiobhán;shiv-awn, please\n"),
        ("a.tsv", "Siobhán\tshiv-awn, please\n"),
        ("a.json", '{"name": "ada", "pronunciations": {"Siobhán": "shiv-awn, please"}}'),
    ],
)
def test_pronunciations_are_set_imported_and_exported(project, library, tmp_path, name, content):
    at = {"projects": library.folder}
    voicekiln.set_pronunciations({"siobhán": "see-oh-ban", "Ng": "ing", "Ann": "an"}, "ada", **at)
    (tmp_path / name).write_text(content, encoding="utf-16")
    voicekiln.set_pronunciations(tmp_path / name, "ada", **at)
    expected = {"Ng": "ing", "Siobhán": "shiv-awn, please"}
    assert voicekiln.set_pronunciations({"ann": None}, "ada", **at) == expected
    assert voicekiln.pronunciations("ada", out=tmp_path / "out.txt", **at) == expected
    library.create("bo")
    assert voicekiln.set_pronunciations(tmp_path / "out.txt", "bo", **at) == expected
    for wrong in ({"a": 1}, {"a": "b\nc = d"}, tmp_path / "absent.txt"):
        with pytest.raises(InputError):
            voicekiln.set_pronunciations(wrong, "ada", **at)

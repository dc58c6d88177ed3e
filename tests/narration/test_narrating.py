import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np
import psutil
import pytest
import soundfile

import voicekiln
from tests.narration.making import BOOK, cues_of
from tests.scoring.humming import HummingVoice, pitch_of
from tests.scoring.making import make_run
from tests.serving.running import decoded, export_humming
from voicekiln.audio.levels import rms
from voicekiln.errors import InputError
from voicekiln.exporting.export import export_voice
from voicekiln.jobs.queue import add_job, latest_job
from voicekiln.jobs.worker import run_job
from voicekiln.narration.overview import sentence_page, shelf_entry
from voicekiln.narration.records import TAKES, Narration, list_narrations
from voicekiln.narration.requests import Request, submit_update, submit_upload
from voicekiln.narration.takes import take_again
from voicekiln.progress import SILENT
from voicekiln.runs.storage import protected
from voicekiln.speaking.in_use import use_voice
from voicekiln.speaking.pronunciations import save_pronunciations
from voicekiln.speaking.voices import trained_voices
from voicekiln_ui.cli import main

SENTENCES = ["Woods", "It grew there.", "Quiet winds <3 blew.", "It cost $5.", "Winter", "Snow came down."]


def files_of(narration):
    return {file.name: is_current for file, is_current in shelf_entry(narration).files.items()}


def pitch_in(path):
    return pitch_of(decoded(Path(path).read_bytes()))


def test_subtitles_fit_the_sound_pauses_fit_the_text_and_the_level_is_even(narrate, said, tmp_path):
    report = narrate(subtitles=tmp_path / "tree.srt")
    (samples, rate), cues = soundfile.read(report["out"]), cues_of(tmp_path / "tree.srt")
    assert [text for *_, text in cues] == SENTENCES and "It cost 5 dollars." in said
    assert len(samples) / rate == report["seconds"]
    levels = [20 * np.log10(rms(samples[int(start * rate) : int(end * rate)])) for start, end, _ in cues]
    assert levels == [pytest.approx(-20, abs=1.5)] * len(cues)
    gaps = [(cue[1], following[0]) for cue, following in zip(cues, cues[1:], strict=False)]
    assert not any(samples[int((start + 0.002) * rate) : int((end - 0.002) * rate)].any() for start, end in gaps)
    heading, sentence, paragraph, chapter, _ = (end - start for start, end in gaps)
    assert sentence < paragraph < heading < chapter
    assert narrate(speed=2)["seconds"] == pytest.approx(report["seconds"] / 2, rel=0.05)


def test_each_format_holds_the_same_takes_and_two_hold_the_chapters(narrate, said, tmp_path):
    for suffix in ("m4b", "MP3", "flac"):
        report = narrate(f"new/tree.{suffix}", subtitles=tmp_path / "tree.vtt")
        assert len(decoded((tmp_path / report["out"]).read_bytes())) / 16_000 == pytest.approx(
            report["seconds"], abs=0.1
        )
        with av.open(report["out"]) as file:
            marks = [(each["metadata"]["title"], each["start"] * each["time_base"]) for each in file.chapters()]
        winter = cues_of(tmp_path / "tree.vtt")[4][0]
        assert suffix == "flac" or marks == [("Woods", 0), ("Winter", pytest.approx(winter, abs=0.002))]
    assert len(said) == len(SENTENCES)
    assert re.match(r"(?s)WEBVTT\n\n.*&lt;3", (tmp_path / "tree.vtt").read_text())


def test_only_what_changed_or_was_damaged_is_spoken_again(narrate, said, book, project):
    narrate()
    book.write_text(BOOK.replace("It grew there.", "A new start. It grew here."))
    assert (narrate()["spoken"], said[-2:]) == (2, ["A new start.", "It grew here."])
    assert len(takes := list(project.path(TAKES).iterdir())) == 7
    for take in takes:
        take.write_bytes(take.read_bytes()[: take.stat().st_size // 2])
        assert narrate()["spoken"] == 1


def test_a_stopped_narration_resumes_in_a_moved_project(narrate, said, book, tmp_path, library):
    book.write_text("One came. Two came. Stop came. Four came.")
    with pytest.raises(voicekiln.JobFailed, match="Stopped"):
        narrate()
    assert not (tmp_path / "tree.wav").exists()
    voicekiln.unpack(
        voicekiln.pack("ada", tmp_path / "ada.zip", projects=library.folder, books=True), projects=tmp_path / "home"
    )
    assert voicekiln.narrate(book, "ada", tmp_path / "tree.wav", projects=tmp_path / "home")["spoken"] == 2


def test_two_waiting_versions_each_get_their_own_text(book, said, project, monkeypatch):
    waiting = []
    monkeypatch.setattr("voicekiln.narration.requests.submit", lambda _, *kind, **given: waiting.append((*kind, given)))
    for text in ("It is the same in both. One.", "It is the same in both. Two."):
        book.write_text(text)
        submit_upload(project, book, [".wav"], Request())
    for kind, arguments in waiting:
        run_job(project, add_job(project, kind, arguments)[0])
    assert said[1:] == ["One.", "Two."] and len(list(project.folder.glob("narration/*/texts/*"))) == 1


def test_a_sentence_that_cannot_be_said_is_left_out_and_listed(narrate, said, book):
    book.write_text("One came. Unsayable words. Three came.")
    report = narrate()
    assert [each["text"] for each in report["doubtful"]] == ["Unsayable words."] and "1 sentence" in report["warnings"][
        0
    ]
    book.write_text("Unsayable words.")
    with pytest.raises(InputError, match="^It is in another script"):
        narrate()


def test_bad_requests_are_refused_before_any_work(narrate, project, book):
    for options, message in [
        ({"out": "a.ogg"}, ".m4b, .mp3, .wav or .flac"),
        ({"out": "tree.md/a.mp3"}, "Cannot write"),
        ({"out": f"{'a' * 300}.mp3"}, "Cannot write"),
        ({"subtitles": book}, ".srt or .vtt"),
        ({"speed": float("nan")}, "speed"),
        ({"options": {"octav": 1}}, "octave"),
    ]:
        with pytest.raises(InputError, match=message):
            narrate(**options)
    assert latest_job(project, ["narrate"]) is None


def test_a_correction_and_a_retake_outlive_an_edit_of_the_file(narrate, said, book, project, speaker):
    submit_upload(project, book, [".mp3", ".srt"], Request())
    before = sentence_page(narration := Narration(project, "tree.md"))
    assert shelf_entry(narration).next_step is None and files_of(narration) == {"tree.mp3": True, "tree.srt": True}
    take_again(narration, before.rows[1].id, "It grew for 2 years.", speaker)
    take_again(narration, before.rows[5].id, before.rows[5].text, speaker)
    with pytest.raises(InputError, match="nothing to say"):
        take_again(narration, before.rows[0].id, " ", speaker)
    after = sentence_page(narration)
    assert (shelf_entry(narration).next_step, files_of(narration)) == (
        "Update the file",
        {"tree.mp3": False, "tree.srt": False},
    )
    assert soundfile.info(after.rows[5].audio).frames != soundfile.info(before.rows[5].audio).frames
    assert [row.text for row in sentence_page(narration, " YEARS", False, 9).rows] == ["It grew for 2 years."]

    book.write_text(f"A preface.\n\n{BOOK}")
    assert narrate(subtitles=book.with_suffix(".srt"))["spoken"] == 1
    assert cues_of(book.with_suffix(".srt"))[2][2] == "It grew for 2 years."
    narration.delete()
    assert not [file for file in project.folder.glob("**/narration/**/*") if file.is_file()]


def test_another_book_of_the_same_name_leaves_the_first_whole(narrate, said, book, project):
    first = submit_upload(project, book, [".mp3"], Request())
    sound = first.file(".mp3").read_bytes()
    book.write_text(other := "The sea was calm. A ship came in. Snow came down.")
    assert submit_upload(project, book, [".mp3"], Request()).name == "tree (2).md"
    assert first.file(".mp3").read_bytes() == sound and all(row.audio for row in sentence_page(first).rows)

    book.write_text(f"{BOOK}\nIt melted.")
    assert submit_upload(project, book, [".mp3"], Request()) == first
    book.write_text(other)
    assert narrate()["book"] == "tree (2).md"
    book.write_text("The sea was calm. The rest of it is new.")  # little is left, but it is the same file
    assert narrate()["book"] == "tree (2).md"
    book.write_text("Nothing is left of it.")
    assert narrate()["book"] == "tree (3).md" and len(list_narrations(project)) == 3


def test_every_output_stays_through_another_format_and_a_stop(narrate, said, book, project):
    narration = submit_upload(project, book, [".m4b", ".srt"], Request())
    submit_update(narration, ".mp3")
    narrate()
    assert files_of(narration) == {"tree.m4b": True, "tree.mp3": True, "tree.srt": True}

    book.write_text(f"{BOOK}\nStop here.")
    submit_upload(project, book, [".flac"], Request())
    assert files_of(narration) == {"tree.m4b": False, "tree.mp3": False, "tree.srt": False}
    assert shelf_entry(narration).next_step == "Resume"
    submit_update(narration)
    assert files_of(narration) == {"tree.flac": True, "tree.m4b": True, "tree.mp3": True, "tree.srt": True}
    assert cues_of(narration.file(".srt"))[-1][2] == "Stop here."


def test_a_book_keeps_its_voice_and_speed_until_the_user_changes_them(narrate, said, book, project):
    run = make_run(project, [{"pitch_hz": 200}, {"pitch_hz": 300}, {"pitch_hz": 400}])
    own, later, _ = trained_voices(run)
    export_voice(own, SILENT, "cpu")
    use_voice(project, own.name, 1.25)
    seconds = narrate()["seconds"]
    export_voice(own, SILENT, "cpu")
    export_voice(later, SILENT, "cpu")
    use_voice(project, later.name, 1.0)
    report = narrate()
    assert (report["spoken"], report["seconds"]) == (0, seconds) and "--revoice" in report["warnings"][0]
    assert "tree.md" in protected(run)[own.name]

    book.write_text(f"{BOOK}\nMore of it came.")
    narration = submit_upload(project, book, [".wav"], Request())
    assert pitch_in(sentence_page(narration, "More", False, 1).rows[0].audio) == pytest.approx(200, rel=0.05)
    report = narrate(revoice=True)
    assert report["spoken"] == 7 and pitch_in(report["out"]) == pytest.approx(300, rel=0.05)
    assert "tree.md" not in protected(run).get(own.name, "")


def test_a_change_that_is_stopped_costs_no_take(narrate, said, book, tmp_path):
    book.write_text("One came. Stop came. Three came.")
    said.append("Stop came.")
    narrate()
    said.clear()
    with pytest.raises(voicekiln.JobFailed, match="Stopped"):
        narrate(speed=1.5)
    book.rename(kept := tmp_path / "kept")
    book.write_text("Another book, whose end clears the takes that none uses.")
    narrate()
    kept.replace(book)
    assert narrate(speed=1)["spoken"] == 0


def test_a_book_whose_run_is_gone_gives_files_but_says_nothing_new(narrate, said, book, project, speaker):
    narration = submit_upload(project, book, [".wav"], Request())
    with project.transaction() as db:
        db.execute("DELETE FROM runs")
    submit_update(narration, ".mp3")
    assert files_of(narration) == {"tree.mp3": True, "tree.wav": True}
    export_humming(project, 200)
    with pytest.raises(InputError, match="no longer in the project"):
        take_again(narration, list(narration.script())[0].id, "Trees", speaker)
    book.write_text(f"{BOOK}\nMore.")
    with pytest.raises(InputError, match="--revoice"):
        narrate()
    assert narrate(revoice=True)["spoken"] == 7


def test_a_retake_has_the_latest_pronunciations_and_a_heading_names_its_chapter(narrate, said, book, project, speaker):
    narration = submit_upload(project, book, [".wav"], Request())
    lines = list(narration.script())
    save_pronunciations(project, "snow = white powder")
    assert shelf_entry(narration).next_step == "Update the file"
    take_again(narration, lines[5].id, lines[5].written, speaker)
    assert list(narration.script())[5].spoken == "white powder came down."
    take_again(narration, lines[4].id, "Deep Winter", speaker)
    report = narrate()
    assert ([chapter["title"] for chapter in report["chapters"]], report["spoken"]) == (["Woods", "Deep Winter"], 0)
    save_pronunciations(project, "")
    narrate()
    assert list(narration.script())[5].spoken == "Snow came down."


def test_subtitles_hold_what_was_spoken_and_the_rest_is_listed(narrate, said, book, tmp_path):
    book.write_text("Yes. 你好。Press <Enter> Иван [sighs].\n\n00:00:01,000 --> 00:00:02,000\n\nNo.", encoding="utf-8")
    report = narrate(subtitles=tmp_path / "tree.srt")
    assert [each["text"] for each in report["doubtful"]] == ["你好。", "Press <Enter> Иван [sighs]."]
    assert "你好。 Иван" in report["warnings"][0] and said[1] == "Press Enter [sighs]."
    with av.open(report["subtitles"]) as file:
        texts = [bytes(packet).decode() for packet in file.demux() if packet.size]
    assert texts == ["Yes.", "Press ‹Enter›.", "00:00:01,000 → 00:00:02,000", "No."]
    book.write_text("Привет, мир.", encoding="utf-8")
    with pytest.raises(InputError, match="Cyrillic script"):
        narrate()


def test_chosen_chapters_are_read_and_the_others_keep_their_takes(narrate, said, book, library, capsys):
    book.write_text(f"# Contents\n\n- Woods\n- Winter\n\n{BOOK}")
    command = ["--narrate", str(book), "--project", "ada", "--projects", str(library.folder)]
    assert main([*command, "--list", "--json"]) == 0 and not said
    contents, *rest = json.loads(capsys.readouterr().out)["chapters"]
    assert contents == {"number": 1, "title": "Contents", "words": 3, "included": False} and len(rest) == 2
    assert narrate()["left_out"] == [contents]
    assert main([*command, "--out", str(book.with_suffix(".mp3")), "--chapters", "3"]) == 0
    assert "1 chapter" in (printed := capsys.readouterr().out) and "Left out: Contents, Woods" in printed
    assert narrate(chapters="2-3")["spoken"] == 0
    for wrong in ("4", "3-2", "", "two"):
        with pytest.raises(InputError, match="--list"):
            narrate(chapters=wrong)


def test_without_whisper_the_file_is_written_with_a_warning(narrate, said):
    report = narrate(check=True)
    assert soundfile.info(report["out"]).frames and "could not check" in report["warnings"][0]


@pytest.mark.slow
def test_whisper_lists_the_sentence_that_came_out_wrong(narrate, said, book, monkeypatch):
    from voicekiln.recipes.piper.base import Base
    from voicekiln.recipes.piper.voice import OnnxVoice

    base = Base.open("en_US-ljspeech-medium")
    piper = OnnxVoice.of(base.path, base.config)
    wrong = {"The children walked to school in the rain.": "The kitchen was too cold."}
    monkeypatch.setattr(HummingVoice, "speak", lambda _, text, synthesis: piper.speak(wrong.get(text, text), synthesis))
    monkeypatch.delenv("VOICEKILN_SCORING_WHISPER")
    book.write_text(f"It was a long and very cold winter. {next(iter(wrong))} Nobody came to the house that year.")
    (doubt,) = narrate(check=True, variation=0)["doubtful"]
    assert doubt["text"] in wrong and "kitchen" in doubt["reason"]


def test_the_command_narrates_and_say_points_to_it(book, said, library, capsys):
    rest = ["--project", "ada", "--out", str(book.with_suffix(".mp3")), "--projects", str(library.folder)]
    assert main(["--say", str(book), *rest]) == 2 and "--narrate" in capsys.readouterr().err
    assert main(["--narrate", str(book), "--speed", "1.2", *rest]) == 0 and "2 chapters" in capsys.readouterr().out


@pytest.mark.slow
def test_a_killed_worker_loses_only_the_sentence_at_hand(narrate, book, project):
    book.write_text("One came. Two came.\n\nForever\n\nFour came.")
    with ThreadPoolExecutor() as pool:
        narrating = pool.submit(narrate)
        while len(list(project.path(TAKES).glob("[!.]*"))) < 2 and not narrating.done():
            time.sleep(0.05)
        psutil.Process(latest_job(project, ["narrate"]).pid).kill()
        with pytest.raises(voicekiln.JobFailed, match="killed"):
            narrating.result()
    book.write_text("One came. Two came.\n\nThree came.\n\nFour came.")
    assert narrate()["spoken"] == 2

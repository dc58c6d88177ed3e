"""A project that commit 0dd4f5d made opens whole, and scripts written to that commit's manual work on it.

It has two Kokoro runs, and a corrected book that was narrated before the second of them.
"""

import json
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import httpx
import pytest
import soundfile

import voicekiln
from tests.released import internals
from tests.released.queries import CLIPS, CURVES
from tests.released.stored import EXPECTED_2 as EXPECTED
from tests.released.stored import copy_into, rows
from tests.support.training import run_app, start_app

SAID_SECONDS = pytest.approx(EXPECTED["said_seconds"], abs=0.03)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(copy_into(tmp_path, 2))
    return tmp_path / "projects/bea"


def contents(folder, names):
    return [(folder / name).read_bytes() for name in names]


def test_it_opens_whole(folder):
    kept = [*EXPECTED["book_files"], *EXPECTED["exports"][:2]]
    before = contents(folder, kept)
    project = internals.Project.at(folder)
    assert rows(folder, CLIPS) == EXPECTED["clips"] and rows(folder, CURVES) == EXPECTED["curves"]
    assert contents(folder, kept) == before
    report = voicekiln.status("bea")
    assert report["exports"] == [str(folder / file) for file in EXPECTED["exports"]]
    assert not any("damaged" in warning for warning in report["warnings"])
    for name, quoted in EXPECTED["checks"]:
        assert [each.is_whole() for each in internals.list_checkpoints(internals.get_run(project, name))] == [True] * 2
        assert quoted not in (folder / f"exports/{name}/README.md").read_text("utf-8")

    [book] = internals.list_narrations(project)
    found = internals.shelf_entry(book)
    assert [row.text for row in internals.sentence_page(book).rows if row.audio] == EXPECTED["book_lines"]
    assert found.files == {folder / file: True for file in EXPECTED["book_files"]} and not found.next_step
    assert "cuento" in " ".join(internals.protected(internals.get_run(project, "run-001")).values())


def test_an_upgrade_that_was_cut_short_is_made_again(folder):
    database = (folder / "project.db").read_bytes()
    internals.Project.at(folder)
    (folder / "project.db").write_bytes(database)
    [book] = internals.list_narrations(internals.Project.at(folder))
    assert all(row.audio for row in internals.sentence_page(book).rows)


def test_a_bark_export_forgets_the_folder_of_its_base(folder):
    with closing(sqlite3.connect(folder / "project.db")) as db, db:
        db.execute("UPDATE runs SET recipe = 'bark' WHERE id = 'run-001'")
    (config := folder / "exports/run-001/bark/config.json").parent.mkdir()
    config.write_text(json.dumps({"codec_config": {"_name_or_path": r"C:\Users\ann\bark", "layers": 2}}))
    internals.Project.at(folder)
    assert json.loads(config.read_text()) == {"codec_config": {"_name_or_path": "", "layers": 2}}


def test_it_speaks_with_the_voice_and_pronunciations_that_it_had(folder):
    made = voicekiln.say("Xavi duerme.", "bea", "said.wav")
    assert (made["voice"], made["seconds"]) == ("run-002/export", SAID_SECONDS)
    voice = voicekiln.load_voice("bea")
    samples, rate = voice.speak("Xavi duerme.")
    assert (voice.name, voice.language, samples.dtype, len(samples) / rate) == ("bea", "es", "float32", SAID_SECONDS)
    assert len(voice.speak("Xavi duerme.", speed=0.5)[0]) > len(samples)
    assert [each_rate for _, each_rate in voice.stream("Una frase. Y otra.")] == [rate, rate]


def test_the_same_project_json_has_nothing_to_do(folder):
    assert [voicekiln.train(f"{name}.json")["run"] for name in ("first", "second")] == ["run-001", "run-002"]
    assert rows(folder, CURVES) == EXPECTED["curves"]


@pytest.mark.slow
def test_narrate_keeps_the_books_takes_and_corrections(folder):
    arguments = ["--narrate", "cuento.md", "--project", "bea", "--out", "a.m4b", "--subtitles", "a.srt"]
    status, report, _ = run_app(Path.cwd(), *arguments, "--speed", "1.25")
    assert (status, report["status"], report["run"], report["spoken"]) == (0, "finished", "run-001", 0)
    assert {key: report[key] for key in EXPECTED["book"]} == EXPECTED["book"]
    assert {"out", "subtitles", "voice", "doubtful", "warnings"} <= set(report) and Path(report["out"]).is_file()
    assert Path("a.srt").read_bytes() == (folder / EXPECTED["book_files"][1]).read_bytes()


@pytest.mark.slow
def test_serve(folder):
    with start_app(Path.cwd(), "--serve", "--port", "0") as server:
        try:
            report = json.loads(server.stdout.readline())
            request = {"model": "tts-1", "voice": "bea", "input": "Xavi duerme.", "response_format": "flac"}
            Path("said.flac").write_bytes(httpx.post(f"{report['url']}/audio/speech", json=request, timeout=60).content)
        finally:
            server.send_signal(signal.SIGTERM)
        assert (server.wait(), report["voices"], report["wyoming"]) == (0, ["bea"], None)
    with soundfile.SoundFile("said.flac") as said:
        assert len(said.read(10 * said.samplerate)) / said.samplerate == SAID_SECONDS


@pytest.mark.slow
def test_delete(folder):
    assert run_app(Path.cwd(), "--delete", "bea", stdin=subprocess.DEVNULL)[0] != 0 and folder.exists()
    assert run_app(Path.cwd(), "--delete", "bea", "--yes")[0] == 0 and not folder.exists()


def test_an_unfinished_kokoro_run_says_that_it_goes_on_inexactly_and_does_go_on(folder):
    shutil.rmtree(folder / "runs/run-002/checkpoints/main/step-2")
    with closing(sqlite3.connect(folder / "project.db")) as db, db:
        db.execute("UPDATE runs SET trained = 0, finished = 0, steps = 1, exports = '[]' WHERE id = 'run-002'")
        db.execute("DELETE FROM exports WHERE run = 'run-002'")
    project = internals.Project.at(folder)
    [warning] = [text for text in voicekiln.status("bea")["warnings"] if "not exactly as it would have" in text]
    assert warning not in [note.text for note in internals.get_run(project, "run-001").notes()]

    report = voicekiln.train("second.json")
    assert (report["run"], report["status"], report["resumed_from"]) == ("run-002", "finished", 1)
    assert warning in report["warnings"]
    spec = json.loads(Path("second.json").read_text())
    longer = voicekiln.train(spec | {"settings": {"continue_from": "run-002/main/step-1", "steps": 3}})
    assert (longer["run"], longer["resumed_from"], longer["steps"]) == ("run-003", 1, 3)
    assert internals.get_run(project, "run-003").settings.feature_model is None


def test_what_was_stored_as_a_sentence_gets_its_code(folder):
    wordless = "Whisper heard no words in it: type its text to use it"
    proof = {
        "text": "",
        "seconds": 1,
        "warning": "The export loads and speaks, but Whisper was not available to check it.",
    }
    with closing(sqlite3.connect(folder / "project.db")) as db, db:
        db.execute("UPDATE runs SET scores = ?", [json.dumps({"advice": "Record more: its figures are good."})])
        db.execute("UPDATE exports SET proof = ?", [json.dumps(proof)])
        db.execute("UPDATE jobs SET error = 'No clip is usable. a.wav is silent.' WHERE id = 1")
        db.execute("UPDATE clips SET state = 'excluded', reason = ? WHERE name = 'clip0'", [wordless])
    run = internals.get_run(internals.Project.at(folder), "run-001")
    assert internals.advice_of(run) == "record_more" and internals.get_export(run).check.fault is None
    assert internals.get_job(run.project, 1).error_code == "nothing_usable"
    [clip] = internals.page_of_clips(run.project, "excluded").clips
    internals.set_text(run.project, clip.id, "Escrito a mano.")
    assert clip.reason == wordless and not internals.page_of_clips(run.project, "excluded").clips

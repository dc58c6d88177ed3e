import math
import subprocess
import sys
import threading
import zipfile

import pytest

from tests.scoring.humming import HummingRecipe
from tests.scoring.making import LEARNING, TEXTS, Notes, make_run
from voicekiln.errors import InputError
from voicekiln.exporting.card import STATEMENT, record_permission
from voicekiln.exporting.distribution import check_exported, pack
from voicekiln.exporting.export import export_job, finish_run
from voicekiln.files import read_json, write_json
from voicekiln.progress import SILENT, Progress
from voicekiln.runs.exports import CARD, check_export, export_folder, get_export, save_export
from voicekiln.runs.records import get_run
from voicekiln.scoring.intelligibility import WerScorer
from voicekiln.speaking.voices import find_voice, list_voices
from voicekiln.text.samples import sample_sentences

EARLY = {"stage": "a", "pitch_hz": 200, "validation": 1}
TWO_STAGES = [EARLY, EARLY | {"pitch_hz": 300, "validation": 2}, {"stage": "b", "hiss": 0}]


@pytest.mark.parametrize(
    ("checkpoints", "settings", "pitch_hz"),
    [
        ([{"pitch_hz": 1e2, "validation": 1}, {"pitch_hz": 2e2, "validation": 2}], {}, 100),
        ([{"pitch_hz": 1e2, "validation": 1}, {"pitch_hz": 2e2, "validation": 1}], {}, 200),
        ([{"pitch_hz": 1e2, "validation": 1}, {"pitch_hz": 2e2, "validation": 2}], {"export": "last"}, 200),
        (TWO_STAGES, {"stages": ["a", "b"]}, 200),
        (TWO_STAGES, {"stages": ["a", "b"], "export": "last"}, 300),
    ],
)
def test_which_weights_are_exported_without_scores(project, checkpoints, settings, pitch_hz):
    finish_run(make_run(project, checkpoints, **settings), SILENT, "cpu")
    run = get_run(project, "run-001")
    assert run.finished and run.scores == {}
    assert read_json(project.path(run.exports[0]))["pitch_hz"] == pitch_hz


def test_no_scorer_is_even_imported_when_scoring_is_off(project):
    make_run(project)
    script = """
import pathlib, sys
from voicekiln.exporting.export import *
finish_run(get_run(Project.at(pathlib.Path(sys.argv[1])), "run-001"), Progress(), "cpu")
sys.exit(bool({"torch", "transformers", "onnxruntime"} & set(sys.modules)))
"""
    subprocess.run([sys.executable, "-c", script, project.folder], check=True)
    assert get_run(project, "run-001").finished


def test_an_export_that_does_not_load_is_an_error(project, monkeypatch):
    monkeypatch.setattr(HummingRecipe, "load_export", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        finish_run(run := make_run(project), SILENT, "cpu")
    assert not get_run(project, run.id).finished and not export_folder(run).exists()


def test_a_failed_export_leaves_the_earlier_one(project):
    finish_run(run := make_run(project, [{"hiss": math.nan}, *LEARNING]), SILENT, "cpu")
    before = (export_folder(run) / "voice.json").read_bytes()
    with pytest.raises(InputError, match="does not work"):
        export_job(project, SILENT, "run-001/main/step-10", {})
    assert (export_folder(run) / "voice.json").read_bytes() == before
    assert get_export(run).voice == "run-001/main/step-30"


def test_the_zip_follows_the_export(project):
    finish_run(make_run(project), SILENT, "cpu")
    pack(get_run(project, "run-001"))
    export_job(project, SILENT, "run-001/main/step-10", {"liner_notes": True})
    with zipfile.ZipFile(pack(get_run(project, "run-001"))) as archive:
        assert archive.namelist() == ["voice.json", "notes/liner.json", CARD]
        assert b"330" in archive.read("voice.json")
    record_permission(project, True)
    with zipfile.ZipFile(pack(get_run(project, "run-001"))) as archive:
        assert STATEMENT in archive.read(CARD).decode()


def test_the_card(project, with_likeness):
    run = make_run(project, LEARNING[1:], held_out=1, language="fi", score=True, base="/home/ann/voices/old.onnx")
    finish_run(run, notes := Notes(), "cpu")
    assert "Whisper was not available" in notes.warnings[-1]
    card = (export_folder(run) / CARD).read_text(encoding="utf-8")
    likeness = get_run(project, run.id).scores["recommended"]["likeness"]
    for words in ["old.onnx", "Free to hum.", "6 clips", "no statement", "`hum voice.json`", "| seed | 0 |"]:
        assert words in card
    assert f"| This voice | {likeness:.3f} |" in card and "/home/ann" not in card
    record_permission(project, "Ann said <b>yes</b>\n# to [this](x)")
    assert r"Ann said \<b\>yes\</b\> \# to \[this\](x)" in (export_folder(run) / CARD).read_text(encoding="utf-8")


def test_an_export_is_not_handed_over_for_another_checkpoint(project):
    finish_run(make_run(project), SILENT, "cpu")
    assert [voice.part for voice in list_voices(project) if voice.is_exported] == ["export", "main/step-20"]
    with pytest.raises(InputError, match="not the exported version"):
        check_exported(find_voice(project, "run-001/main/step-10"))


def test_a_withdrawn_permission_leaves_the_next_download(project):
    finish_run(make_run(project), SILENT, "cpu")
    for stated in (True, False):
        record_permission(project, stated)
        with zipfile.ZipFile(pack(get_run(project, "run-001"))) as archive:
            assert (STATEMENT in archive.read("README.md").decode()) is stated


@pytest.mark.parametrize(("recipe", "language"), [("humming", "de"), ("humming", "fi"), ("echoing", "en")])
def test_nothing_that_is_handed_over_quotes_the_recordings(project, monkeypatch, recipe, language):
    monkeypatch.setattr(WerScorer, "__init__", lambda *_: None)
    monkeypatch.setattr(WerScorer, "hear", lambda *_: ["Ein Wort" if language == "de" else "It went over."])
    monkeypatch.setattr(WerScorer, "error_rate", lambda *_: 1.0)
    run = make_run(project, language=language, recipe=recipe, score=True, sample_text=TEXTS[0])
    export_job(project, SILENT, "run-001/main/step-20", {})
    with zipfile.ZipFile(pack(get_run(project, run.id))) as archive:
        contents = "".join(archive.read(name).decode() for name in archive.namelist())
    assert "went over" not in contents + repr(get_export(run)) and "hard to understand" in contents
    assert (sample_sentences("de")[0] in contents) == (language == "de")


def test_a_voice_is_exported_after_its_recordings_are_erased(project):
    run = make_run(project, language="fi")
    erased = [{"id": 1, "audio": "", "text": None, "seconds": 4, "split": "train"}]
    write_json(run.folder / "clips.json", {"train": [], "validation": [], "erased": erased})
    export_job(project, SILENT, "run-001/main/step-20", {})
    assert "Trained on 1 clip (4 s)" in (export_folder(run) / CARD).read_text(encoding="utf-8")


def test_an_export_is_not_called_damaged_while_it_is_replaced(project, monkeypatch):
    finish_run(run := make_run(project, liner_notes=True), SILENT, "cpu")
    outcomes = []

    def check():
        try:
            outcomes.append(check_export(run))
        except InputError as error:
            outcomes.append(error)

    def save_later(*arguments):
        reader.start()
        reader.join(0.3)
        save_export(*arguments)

    reader = threading.Thread(target=check)
    monkeypatch.setattr("voicekiln.exporting.export.save_export", save_later)
    export_job(project, SILENT, "run-001/main/step-10", {"liner_notes": False})
    reader.join()
    assert outcomes == [None]


def test_scoring_and_exporting_each_fill_one_bar(project, with_likeness, monkeypatch):
    class Bars(Progress):
        def show(self, activity, done=0, total=0):
            shares.setdefault(activity.partition(":")[0], []).append(done / total)

    shares = {}
    monkeypatch.setattr("voicekiln.scoring.evaluate._quality", lambda _: "skipped")
    finish_run(make_run(project, score=True, language="fi"), Bars(), "cpu")
    assert list(shares) == ["Scoring", "Exporting the voice"]
    assert all(each == sorted(each) and each[0] == 0 and 0.5 < each[-1] < 1 for each in shares.values())

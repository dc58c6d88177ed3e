"""A project that commit dedf859 made, as a folder and as a zip, still opens whole and goes on as it did there."""

import zipfile
from pathlib import Path

import pytest
import soundfile

import voicekiln
from tests.released import internals
from tests.released.queries import CLIPS, CURVES, VOTES
from tests.released.stored import EXPECTED, copy_into, rows

CHECKPOINT_STEP = 3  # of the interrupted run, which was killed after step 5
TOLERANCE = 2e-3  # other CPUs round differently


@pytest.fixture(params=["folder", "zip"])
def ada(request, tmp_path, monkeypatch):
    monkeypatch.chdir(copy_into(tmp_path))
    if request.param == "zip":
        Path("projects").rename("unused")
        assert voicekiln.unpack("ada.zip") == "ada"
    return internals.Project.at(tmp_path / "projects/ada")


def holding(report, expected):
    return {key: report.get(key) for key in expected}


def losses(curves, run):
    return {(name, step): value for of, _, name, step, value in curves if of == run}


def test_the_clips_are_whole(ada):
    clips = rows(ada.folder, CLIPS)
    assert clips == EXPECTED["clips"]
    for *_, audio, seconds in clips:
        samples, rate = soundfile.read(ada.folder / audio)
        assert len(samples) / rate == pytest.approx(seconds, abs=1e-3)


def test_every_edit_can_be_undone(ada):
    for step in reversed(EXPECTED["history"]):
        assert internals.undo(ada) == step["edit"]
        assert rows(ada.folder, CLIPS) == step["clips_before"]
    with pytest.raises(voicekiln.InputError, match="nothing to undo"):
        internals.undo(ada)


def test_the_votes_count_for_the_same_voices(ada):
    assert rows(ada.folder, VOTES) == EXPECTED["votes"]
    [test] = internals.blind_tests(ada)
    assert [test.preferred(entry) for entry in test.rounds] == EXPECTED["preferred"]
    assert test.current.number == 5


def test_the_curves_checkpoints_and_scores_are_whole(ada):
    assert rows(ada.folder, CURVES) == EXPECTED["curves"]
    report = holding(voicekiln.status("ada"), EXPECTED["interrupted"])
    assert "not exactly as it would have" in report["warnings"].pop()
    assert report == EXPECTED["interrupted"]
    finished, interrupted = (internals.get_run(ada, name) for name in ("run-001", "run-002"))
    for run in (finished, interrupted):
        assert [(each.step, each.is_whole()) for each in internals.list_checkpoints(run)] == [(CHECKPOINT_STEP, True)]
    assert list(internals.scorecards(finished)) == ["real", "run-001/base", "run-001/main/step-3"]


def test_the_export_speaks(ada):
    with zipfile.ZipFile("ada.zip") as packed:
        for file in EXPECTED["finished"]["exports"]:
            assert file.endswith("README.md") or (ada.folder / file).read_bytes() == packed.read(f"ada/{file}")
    made = voicekiln.say("Mind the gap.", "ada", "gap.wav")
    samples, _ = soundfile.read("gap.wav")
    assert made["voice"] == "run-001/export" and made["seconds"] > 0.2 and abs(samples).max() > 0.01


def test_the_card_loses_only_its_quotation_of_the_recordings(ada):
    with zipfile.ZipFile("ada.zip") as packed:
        then = packed.read("ada/exports/run-001/README.md").decode().splitlines()
    now = (ada.folder / "exports/run-001/README.md").read_text("utf-8").splitlines()
    [(removed, added)] = [pair for pair in zip(then, now, strict=True) if pair[0] != pair[1]]
    assert "asked to say" in removed and '"' not in added


@pytest.mark.parametrize("when", ["before", "after"])
def test_an_export_without_checksums_is_known_to_be_damaged(tmp_path, when):
    projects = copy_into(tmp_path) / "projects"
    if when == "after":
        assert not any("damaged" in text for text in voicekiln.status("ada", projects=projects)["warnings"])
    model = projects / "ada" / EXPECTED["finished"]["exports"][0]
    model.write_bytes(model.read_bytes()[:100_000])
    with pytest.raises(voicekiln.InputError, match=f"{model.name} is damaged"):
        voicekiln.load_voice("ada", projects=projects)


def test_the_same_project_json_has_nothing_to_do(ada):
    lines = []
    report = voicekiln.train("finished.json", progress=lines.append)
    expected = EXPECTED["finished"] | {
        "base": str(Path("en_US-tiny-medium.onnx").resolve()),
        "exports": [str(ada.folder / file) for file in EXPECTED["finished"]["exports"]],
    }
    assert holding(report, expected) == expected
    assert any("nothing to do" in line for line in lines)
    assert rows(ada.folder, CLIPS) == EXPECTED["clips"] and rows(ada.folder, CURVES) == EXPECTED["curves"]


@pytest.mark.parametrize("ada", ["folder", pytest.param("zip", marks=pytest.mark.slow)], indirect=True)
def test_the_interrupted_run_says_that_it_differs_and_resumes(ada):
    report = voicekiln.train("interrupted.json")
    expected = {"status": "finished", "run": "run-002", "resumed_from": CHECKPOINT_STEP, "steps": 8}
    assert holding(report, expected) == expected and Path(report["exports"][0]).is_file()

    then, now = losses(EXPECTED["resumed_curves"], "run-002"), losses(rows(ada.folder, CURVES), "run-002")
    assert ("train/loss", 8) in then and ("validation/loss", 8) in then
    assert any("not exactly as it would have" in warning for warning in report["warnings"])
    assert then.keys() <= now.keys()

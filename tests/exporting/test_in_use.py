import pytest

from tests.scoring.humming import SPEAKER_HZ, pitch_of
from tests.scoring.making import LEARNING, Notes, make_run
from voicekiln.audio.decode import read_audio
from voicekiln.contract.recipe import RESPEAKS
from voicekiln.errors import InputError
from voicekiln.exporting.export import export_job, export_stopped_run, export_voice, finish_run, repair_export
from voicekiln.exporting.promotion import why_not_in_use
from voicekiln.files import remove
from voicekiln.progress import SILENT
from voicekiln.runs.checkpoints import list_checkpoints, prune
from voicekiln.runs.exports import export_folder, get_export
from voicekiln.runs.in_use import keep_version, speed_in_use
from voicekiln.runs.records import get_run
from voicekiln.runs.storage import delete_checkpoints, delete_run, spare_checkpoints, succession_notice
from voicekiln.scoring.measures import Scorecard, save_scores
from voicekiln.speaking.in_use import use_voice
from voicekiln.speaking.synthesize import say_to_file
from voicekiln.speaking.voices import find_voice, run_in_use, voice_in_use, voice_of_version

HIGH = [{"pitch_hz": 250}]
GOOD = {"likeness": [0.8, 0.7, 0.75], "wer": [0.0, 0.1, 0.0]}


def finished(project, checkpoints=LEARNING, notes=SILENT, **settings):
    finish_run(run := make_run(project, checkpoints, **settings), notes, "cpu")
    return get_run(project, run.id)


def scored(project, values, test="same", method="ear", **settings):
    """An exported run with these figures, sentence by sentence."""
    run = make_run(project, HIGH, **settings)
    name, base = f"{run.id}/main/step-10", {"likeness": [0.3, 0.3, 0.3]}
    cards = {"real": Scorecard(), f"{run.id}/base": Scorecard(base), name: Scorecard(values, [10, 10, 10])}
    run = save_scores(run, {"methods": dict.fromkeys(values, method), "test": test, "steps": run.steps}, cards)
    export_voice(find_voice(project, name), SILENT, "cpu")
    return get_run(project, run.id)


def pitch_said(project):
    return pitch_of(read_audio(say_to_file(project, "Hello there", project.folder.parent / "said.wav")["out"])[0])


def near(hz):
    return pytest.approx(hz, rel=0.05)


def test_an_unmeasured_trial_does_not_become_the_voice(project):
    first = finished(project)
    trial = finished(project, HIGH, notes := Notes())
    assert pitch_said(project) == near(SPEAKER_HZ) and why_not_in_use(first) is None
    assert notes.remarks[-1] == why_not_in_use(trial)
    for words in ["stays run-001, step 20", "not both scored", "--use run-002"]:
        assert words in why_not_in_use(trial)
    use_voice(project, "run-002")
    assert pitch_said(project) == near(250) and why_not_in_use(trial) is None


@pytest.mark.parametrize(
    ("change", "options", "objection"),
    [
        ({}, {}, None),
        ({"likeness": [0.9, 0.6, 0.74]}, {"test": "other"}, None),
        ({"likeness": [0.9, 0.4, 0.7]}, {"test": "other"}, "Likeness: 0.667 against 0.750"),
        ({"likeness": [0.9, 0.9, 0.9], "wer": [0.0, 0.9, 0.0]}, {}, "Words misheard: 30% against 3%"),
        ({"likeness": [0.7, 0.6, 0.65]}, {"start_from": "run-001"}, "scores worse"),
        ({}, {"method": "eye"}, "not both scored in the same way"),
        ({}, {"language": "de"}, "different languages"),
    ],
)
def test_a_later_run_takes_the_place_only_if_it_is_measured_to_be_no_worse(project, change, options, objection):
    scored(project, GOOD)
    later = scored(project, GOOD | change, **options)
    assert run_in_use(project) == ("run-001" if objection else "run-002")
    assert not objection or objection in why_not_in_use(later)


@pytest.mark.parametrize(
    ("checkpoints", "in_use"),
    [
        (HIGH, "run-002"),
        ([{"pitch_hz": 250, "validation": 1}, {"pitch_hz": 300, "validation": 9}], "run-001"),
        ([{"pitch_hz": 0}], "run-001"),
    ],
    ids=["sound", "diverged", "silent"],
)
def test_a_continued_run_takes_the_place_unless_it_fails_a_check(project, checkpoints, in_use):
    finished(project)
    finished(project, checkpoints, continue_from="run-001", export="last")
    assert run_in_use(project) == in_use


def test_each_kind_of_model_has_its_own_place(project):
    finished(project)
    finished(project, recipe="echoing")
    assert (run_in_use(project), voice_in_use(project, RESPEAKS).run.id) == ("run-001", "run-002")


def test_exporting_another_version_leaves_the_one_in_use(project):
    run = finished(project, [*HIGH, *LEARNING[1:], {"pitch_hz": 300, "validation": 9}])
    export_job(project, notes := Notes(), "run-001/main/step-10", {})
    assert pitch_said(project) == near(SPEAKER_HZ) and "stays run-001, step 20" in notes.remarks[-1]
    prune(run, "main", 1)
    with pytest.raises(InputError, match="it is the voice in use"):
        delete_checkpoints(run, ["run-001/main/step-20"])


def test_an_export_that_is_the_only_copy_of_the_voice_is_not_replaced(project):
    run = finished(project)
    list_checkpoints(run)[-1].weights.write_bytes(b"torn")
    with pytest.raises(InputError, match="only whole copy"):
        export_job(project, SILENT, "run-001/main/step-10", {})
    assert get_export(run).voice == "run-001/main/step-20" and pitch_said(project) == near(SPEAKER_HZ)


def test_mending_an_export_does_not_undo_the_users_choice(project):
    finished(project)
    child = finished(project, HIGH, continue_from="run-001")
    use_voice(project, "run-001")
    remove(export_folder(child))
    assert repair_export(child, SILENT) and run_in_use(project) == "run-001"


def test_training_does_not_prune_the_version_in_use(project):
    run = make_run(project, HIGH * 3)
    use_voice(project, "run-001/main/step-10")
    prune(run, "main", 1)
    assert [checkpoint.step for checkpoint in list_checkpoints(run)] == [10, 30]


def test_no_other_voice_stands_in_for_one_that_is_lost(project):
    run = finished(project)
    use_voice(project, "run-001/main/step-10")
    remove(list_checkpoints(run)[0].folder)
    with pytest.raises(InputError, match="voice in use .* missing"):
        voice_in_use(project)
    assert finished(project, HIGH).id == run_in_use(project)


@pytest.mark.parametrize(
    ("name", "speed", "message"),
    [
        ("run-009", None, "no run"),
        ("run-002/base", None, "before training"),
        ("run-002/main/step-7", None, "no voice"),
        ("run-003", None, "saved no version"),
        ("run-002", 9, "speed is a number"),
        ("run-002", float("nan"), "speed is a number"),
    ],
)
def test_a_refused_switch_changes_nothing(project, name, speed, message):
    finished(project)
    use_voice(project, "run-001", 1.2)
    make_run(project), make_run(project, [])
    with pytest.raises(InputError, match=message):
        use_voice(project, name, speed)
    assert (run_in_use(project), speed_in_use(project)) == ("run-001", 1.2)


def test_deleting_the_run_in_use_brings_back_the_one_before(project):
    for _ in range(3):
        finished(project)
    assert "run-001, step 20 takes its place" in succession_notice(run := use_voice(project, "run-002").run)
    assert not succession_notice(get_run(project, "run-003"))
    delete_run(run)
    assert run_in_use(project) == "run-001"
    delete_run(get_run(project, "run-001"))
    finished(project)
    assert run_in_use(project) == "run-003"


def test_a_books_version_stays_speakable_until_the_book_is_gone(project):
    run = finished(project, [*HIGH, *LEARNING])
    keep_version(book := project.path("narration/1"), "run-001/main/step-10", "Emma")
    assert [checkpoint.step for checkpoint in spare_checkpoints(run)] == [20]
    assert voice_of_version(project, "run-001/main/step-10").load().pitch_hz == 250
    with pytest.raises(InputError, match='book "Emma"'):
        delete_run(run)
    remove(book)
    assert [checkpoint.step for checkpoint in spare_checkpoints(run)] == [10, 20]


def test_the_speed_is_kept_with_the_project(library, project, tmp_path):
    finished(project)
    usual = say_to_file(project, "Hello there", tmp_path / "a.wav")["seconds"]
    use_voice(project, "run-001", 2)
    finished(project, continue_from="run-001")
    assert say_to_file(library.open("ada"), "Hello there", tmp_path / "a.wav")["seconds"] == near(usual / 2)
    assert say_to_file(project, "Hello there", tmp_path / "a.wav", speed=1)["seconds"] == usual


def test_a_stopped_run_speaks_from_its_export_and_bars_no_later_run(project):
    export_stopped_run(stopped := make_run(project, [*LEARNING, *HIGH]), SILENT, "cpu")
    assert get_export(stopped).voice == "run-001/main/step-30" and pitch_said(project) == near(250)
    assert finished(project).id == run_in_use(project)

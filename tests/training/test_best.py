import pytest

from tests.support.training import new_run
from voicekiln.contract.settings import overridden
from voicekiln.exporting.export import export_voice, finish_run
from voicekiln.progress import SILENT
from voicekiln.runs.checkpoints import find_checkpoint, pick
from voicekiln.runs.contexts import context_of
from voicekiln.runs.exports import checkpoint_to_export, get_export
from voicekiln.runs.records import CheckpointRef
from voicekiln.speaking.voices import find_voice


@pytest.fixture
def run(train_toy):
    run = train_toy(steps=6, save_every=2)
    assert pick(run, "main", "lowest_loss").step == 6
    return run


def starting_step(run):
    child = new_run(run.project, "toy", {"steps": 1, "start_from": run.id})
    return context_of(child).parent.weights["main"].parent.name


def test_start_from_takes_the_scorers_choice_as_the_export_does(run, monkeypatch):
    scores = {"recommended": {"checkpoint": f"{run.id}/main/step-2", "reason": "It sounds best."}}
    monkeypatch.setattr("voicekiln.exporting.export.score_run", lambda run, *_: run.update(scores=scores))
    finish_run(run.update(settings=run.stored_settings | {"score": True}), SILENT, "cpu")
    assert get_export(run).voice == f"{run.id}/main/step-2"
    assert starting_step(run) == "step-2"


def test_start_from_takes_a_checkpoint_that_was_exported_by_hand(run):
    export_voice(find_voice(run.project, f"{run.id}/main/step-4"), SILENT, "cpu")
    assert starting_step(run) == "step-4"


def test_a_damaged_recommendation_gives_way_to_the_lowest_loss(run):
    name = f"{run.id}/main/step-2"
    find_checkpoint(run.project, name).weights.write_bytes(b"")
    assert checkpoint_to_export(run.update(scores={"recommended": {"checkpoint": name}})).part == "main/step-6"


@pytest.mark.parametrize("name", ["run-001", "run-001/last", "run-012/coarse/step-200"])
def test_a_reference_is_written_as_it_was_read(name):
    assert str(CheckpointRef.parse(name)) == name


def test_a_new_budget_replaces_the_old_and_an_empty_one_does_not():
    assert overridden({"minutes": 3, "seed": 1}, {"steps": 5}) == {"steps": 5, "seed": 1}
    assert overridden({"minutes": 3, "base": "a"}, {"minutes": None, "base": None}) == {"minutes": 3, "base": None}

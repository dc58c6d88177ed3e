"""What the page's buttons start."""

import pytest

from tests.support.jobs import at_work
from tests.support.training import NoteCollector, go_on, new_run, stop_after
from voicekiln.contract.amounts import plain_number, read_budget
from voicekiln.dataset.clips import included_clips
from voicekiln.dataset.editor.edits import set_included
from voicekiln.errors import InputError
from voicekiln.jobs.queue import add_job, update_job
from voicekiln.runs import proposal
from voicekiln.runs.building_on import continuation, describe_improvement, improvement
from voicekiln.runs.history import ask, curve
from voicekiln.runs.project_json import save_project_json
from voicekiln.runs.records import get_run, list_runs
from voicekiln.workflows import making
from voicekiln.workflows.commands import train_from_spec
from voicekiln.workflows.spec import read_spec


@pytest.fixture
def submitted(monkeypatch):
    """The jobs asked for. No worker starts, since it would not know the toy recipe."""
    jobs = []

    def submit(project, kind, **arguments):
        jobs.append(arguments)
        return add_job(project, kind, arguments)[0]

    for module in (making, proposal):
        monkeypatch.setattr(module, "submit", submit)
    return jobs


def ended(run, status):
    job_id, _ = add_job(run.project, "train", {})
    update_job(run.project, job_id, status=status)
    run.attach(job_id)


def test_a_run_waits_for_the_import_and_takes_what_it_left(stocked_project, submitted):
    with at_work(stocked_project, "import"):
        assert making.make(stocked_project, "toy", {"steps": 1}) is None
        set_included(stocked_project, [included_clips(stocked_project)[0].id], False)
    making.make_when_ready(stocked_project, NoteCollector(), **submitted[0])
    (run,) = list_runs(stocked_project)
    assert run.finished and run.clips == 11


def test_nothing_is_trained_on_half_an_import(stocked_project, submitted):
    with at_work(stocked_project, "import", ending={"status": "failed", "error": "The zip is cut short."}):
        making.make(stocked_project, "toy", {"steps": 1})
    with pytest.raises(InputError, match="not all ready. The zip is cut short"):
        making.make_when_ready(stocked_project, NoteCollector(), **submitted[0])
    assert not list_runs(stocked_project)


def test_a_finished_run_is_repeated_only_when_asked_and_a_stopped_one_is_resumed(train_toy, submitted):
    run = train_toy(steps=1)
    with pytest.raises(making.AlreadyTrained, match="run-001"):
        making.make(run.project, "toy", {"steps": 1})
    assert making.make(run.project, "toy", {"steps": 1}, again=True).id == "run-002"
    ended(stopped := new_run(run.project, "toy", {"steps": 5}), "stopped")
    assert making.make(run.project, "toy", {"steps": 5}).id == stopped.id == submitted[-1]["run_id"]


def test_the_saved_project_json_repeats_a_run(train_toy):
    run = train_toy(steps=1)
    spec = read_spec(save_project_json(run, repeat=True)).model_dump(mode="json")
    assert train_from_spec(run.project, NoteCollector(), spec) == {"run": "run-002"}
    assert get_run(run.project, "run-002").requested == run.requested


def test_trying_again_with_nothing_saved_takes_the_mended_clips(stocked_project, submitted):
    ended(failed := new_run(stocked_project, "toy", {"steps": 5}), "failed")
    set_included(stocked_project, [included_clips(stocked_project)[0].id], False)
    making.try_again(failed)
    assert (list_runs(stocked_project)[0].clips, submitted) == (11, [{"run_id": "run-002"}])


def test_a_better_voice_is_always_of_todays_clips(stocked_project, train_toy):
    ids = [clip.id for clip in included_clips(stocked_project)]
    set_included(stocked_project, ids[:4], False)
    first = train_toy(steps=2)
    longer = train_toy(**improvement(first))
    assert (longer.settings.continue_from, longer.steps) == (first.id, 4)

    set_included(stocked_project, ids[:4], True)
    wider = train_toy(**improvement(longer))
    assert (wider.settings.start_from, wider.clips) == (longer.id, 12)

    set_included(stocked_project, [wider.snapshot()["train"][0].id], False)
    assert "left out" in describe_improvement(wider)
    afresh = train_toy(**improvement(wider))
    assert (afresh.settings.start_from, afresh.settings.continue_from, afresh.clips) == (None, None, 11)


def test_clips_that_the_starting_weights_learned_from_are_not_held_out(stocked_project, train_toy, monkeypatch):
    parent = train_toy(steps=1)
    monkeypatch.setattr("voicekiln.dataset.split.VALIDATION_SHARE", 0.3)
    snapshot = proposal.propose(stocked_project, "toy", {"start_from": parent.id}).snapshot
    assert snapshot["validation"] == parent.snapshot()["validation"] and len(snapshot["train"]) == 11


def test_training_longer_states_the_rate_that_it_inherits(stocked_project, after_update, monkeypatch):
    run = new_run(stocked_project, "toy", {"steps": 50, "schedule": "constant"})
    with at_work(stocked_project, "train", ending={"status": "stopped"}) as job_id:
        run.attach(job_id)
        after_update(lambda *_: ask(run, "learning_rate", 0.002))
        run = stop_after(run, 2, monkeypatch)
    after_update(lambda *_: None)
    longer = go_on(new_run(stocked_project, "toy", continuation(run, run.id, {"steps": 4})))
    assert longer.settings.learning_rate == curve(longer, "main", "system/learning_rate")[1][-1] == 0.002


@pytest.mark.parametrize(
    ("typed", "unit", "budget"),
    [
        ("1,5", "minutes", {"minutes": 1.5}),
        (" 10 minutes ", "steps", {"minutes": 10}),
        ("1,5h", "minutes", {"minutes": 90}),
        ("30 Sec.", "minutes", {"minutes": 0.5}),
        ("20,000", "steps", {"steps": 20_000}),
        ("1 000 steps", "minutes", {"steps": 1000}),
        ("1e3", "epochs", {"epochs": 1000}),
    ],
)
def test_a_budget_is_read_as_people_write_it(typed, unit, budget):
    assert read_budget(typed, unit, "Train for") == budget


@pytest.mark.parametrize("typed", ["", "ten", "0", "-1", "nan", "inf", "1,5 steps", "1 h 30 min", "3 weeks"])
def test_any_other_budget_is_refused_by_its_label(typed):
    with pytest.raises(InputError, match='^"Train for"'):
        read_budget(typed, "minutes", "Train for")


def test_a_comma_after_a_zero_is_a_decimal_one():
    assert [plain_number(typed) for typed in ("0,001", "1,000", "1,5e-4", "a,b")] == ["0.001", "1000", "1.5e-4", "a,b"]

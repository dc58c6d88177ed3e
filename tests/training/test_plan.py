"""Which run a request leads to, from the page and from project.json alike."""

import json

import pytest

from tests.support import toy
from tests.support.jobs import at_work
from tests.support.recordings import write_recordings
from tests.support.training import NoteCollector, go_on, new_run, stop_after
from voicekiln.contract.amounts import plain_number, read_budget
from voicekiln.contract.registry import all_recipes
from voicekiln.dataset.checks.gate import open_questions
from voicekiln.dataset.clips import included_clips
from voicekiln.dataset.editor.edits import set_included
from voicekiln.dataset.languages import accept_language
from voicekiln.errors import ClipsError, InputError, Stopped
from voicekiln.jobs.queue import add_job, update_job
from voicekiln.runs.history import ask, curve
from voicekiln.runs.parent_runs import continuation
from voicekiln.runs.plan import Request, changes_since, describe_improvement, plan_run
from voicekiln.runs.records import get_run, list_runs
from voicekiln.runs.storage import delete_run
from voicekiln.speaking.in_use import use_voice
from voicekiln.speaking.pronunciations import save_pronunciations, saved_pronunciations
from voicekiln.workflows import dataset_jobs, runs
from voicekiln.workflows.runs import AlreadyTrained, start_run, train_from_spec, train_request
from voicekiln.workflows.spec import read_spec, save_project_json


class ChoosingSettings(toy.ToySettings):
    manner: str = "auto"


class ChoosingRecipe(toy.ToyRecipe):
    """It makes choices for the user, as the real ones do."""

    settings = ChoosingSettings

    def refuses(self, language):
        return "The toy knows no Thai." if language == "th" else None

    def suggestions(self, language):
        return {"base": [f"{language}-listed"]}

    def resolve_settings(self, context):
        manner = f"for {len(context.clips)}" if context.settings.manner == "auto" else context.settings.manner
        base = context.settings.base or f"{context.language}-{len(context.clips)}"
        return context.settings.model_copy(update={"base": base, "manner": manner})


@pytest.fixture(autouse=True)
def choosing(toy_recipe, monkeypatch):
    monkeypatch.setitem(all_recipes(), "toy", ChoosingRecipe())


@pytest.fixture
def submitted(monkeypatch):
    """The jobs asked for. No worker starts, since it would not know the toy recipe."""
    jobs = []

    def submit(project, kind, **arguments):
        jobs.append(arguments)
        return add_job(project, kind, arguments)[0]

    monkeypatch.setattr(runs, "submit", submit)
    return jobs


def ended(run, status):
    job_id, _ = add_job(run.project, "train", {})
    update_job(run.project, job_id, status=status)
    run.attach(job_id)


def improved(run):
    request = {"recipe": "toy", "improves": run.id}
    return get_run(run.project, train_request(run.project, NoteCollector(), request)["run"])


def trained(project, progress=None, **keys):
    spec = {"name": project.name, "data": [], "recipe": "toy", "settings": {"steps": 1}} | keys
    return get_run(project, train_from_spec(project, progress or NoteCollector(), spec)["run"])


def make_german(project):
    dataset_jobs.set_language(project, "de")
    accept_language(project)


def leave_out_a_clip(project):
    set_included(project, [included_clips(project)[0].id], False)


def test_a_run_waits_for_the_import_and_takes_what_it_left(stocked_project, submitted):
    with at_work(stocked_project, "import"):
        assert start_run(stocked_project, Request("toy", {"steps": 1})) is None
        leave_out_a_clip(stocked_project)
    train_request(stocked_project, NoteCollector(), **submitted[0])
    (run,) = list_runs(stocked_project)
    assert run.finished and run.clips == 11


@pytest.mark.parametrize("ending", [{"status": "failed", "error": "The zip is cut short."}, {"status": "stopped"}])
def test_nothing_is_trained_on_half_an_import(stocked_project, submitted, ending):
    request, refusal = Request("toy", {"steps": 1}), "not all ready. The (zip is cut short|work on them was stopped)"
    with at_work(stocked_project, "import", ending=ending):
        start_run(stocked_project, request)
    with pytest.raises(InputError, match=refusal):
        train_request(stocked_project, NoteCollector(), **submitted[0])
    update_job(stocked_project, runs.jobs_without_run(stocked_project)[0].id, status="failed")
    with pytest.raises(InputError, match=refusal):
        start_run(stocked_project, request)
    with pytest.raises(InputError, match=refusal):
        trained(stocked_project)
    assert not list_runs(stocked_project)
    dataset_jobs.dismiss_outcomes(stocked_project)
    assert trained(stocked_project).finished


def test_nor_on_half_of_project_jsons_data(project, tmp_path, submitted):
    first, second = write_recordings(tmp_path / "first"), tmp_path / "second"
    second.mkdir()
    data = [{"path": str(first)}, {"path": str(second)}]
    with pytest.raises(Stopped):
        trained(project, NoteCollector(stop_when=lambda: len(included_clips(project)) == 12), data=data)
    for _ in range(2):
        with pytest.raises(InputError, match="not all ready"):
            start_run(project, Request("toy", {"steps": 1}))
        with pytest.raises(Stopped):
            trained(project, NoteCollector(stop_when=lambda: True), data=data)
    assert trained(project, data=data[:1]).clips == 12


def test_both_fronts_check_the_clips_before_the_run_takes_them(stocked_project, submitted, monkeypatch):
    def check(project, progress, choices, **_):
        asked.append(choices.texts)
        leave_out_a_clip(project)

    asked = []
    monkeypatch.setattr(runs, "check_clips", check)
    assert start_run(stocked_project, Request("toy", {"steps": 1})) is None
    train_request(stocked_project, NoteCollector(), **submitted[0])
    trained(stocked_project, checks={"texts": "matching"})
    trained(stocked_project, settings={"continue_from": "run-002", "steps": 2})
    assert asked == [None, "matching"] and [run.clips for run in list_runs(stocked_project)] == [10, 10, 11]


def test_two_speakers_stop_project_json_until_it_chooses(project, recordings, monkeypatch):
    monkeypatch.setattr(ChoosingRecipe, "speakers", "one")
    rows = [line.split("|") for line in (recordings / "metadata.csv").read_text().splitlines()]
    listed = [f"{row[0]}|{'ann' if number < 7 else 'bob'}|{row[-1]}" for number, row in enumerate(rows)]
    (recordings / "metadata.csv").write_text("\n".join(listed))
    with pytest.raises(InputError, match="The data names 2 speakers"):
        trained(project, data=[str(recordings)])
    assert not list_runs(project)
    assert trained(project, data=[str(recordings)], checks={"voice": "ann"}).clips == 7


def test_a_run_from_before_the_checks_is_resumed_with_its_own_clips(stocked_project, monkeypatch):
    monkeypatch.setattr(runs, "check_clips", lambda *_, **__: pytest.fail("It was checked."))
    assert new_run(stocked_project, "toy", {"steps": 1}).id == trained(stocked_project).id


def test_speech_in_another_language_stops_a_run_until_the_user_chooses(stocked_project, submitted):
    with pytest.raises(ClipsError, match='seem to be in English.*as German.*"language": "en"'):
        trained(stocked_project, language="de")
    assert [question.kind for question in open_questions(stocked_project)] == ["language"]
    assert start_run(stocked_project, Request("toy", {"steps": 1})) is None and not list_runs(stocked_project)
    assert trained(stocked_project, checks={"language": "keep"}).language == "de"
    assert not open_questions(stocked_project)


def test_a_finished_run_is_repeated_only_when_asked(train_toy, submitted):
    run = train_toy(steps=1)
    with pytest.raises(AlreadyTrained, match="run-001"):
        start_run(run.project, Request("toy", {"steps": 1}))
    assert start_run(run.project, Request("toy", {"steps": 1}, repeat=True)).id == "run-002"


@pytest.mark.parametrize("status", ["stopped", "failed", "interrupted"])
def test_both_fronts_resume_the_same_unfinished_run(stocked_project, submitted, status):
    ended(run := new_run(stocked_project, "toy", {"steps": 1}), status)
    assert start_run(run.project, Request("toy", {"steps": 1})).id == run.id == submitted[-1]["run_id"]
    assert trained(run.project).id == run.id


def test_the_saved_project_json_repeats_a_run(train_toy):
    run = train_toy(steps=1)
    spec = read_spec(save_project_json(run, repeat=True)).model_dump(mode="json")
    assert train_from_spec(run.project, NoteCollector(), spec) == {"run": "run-002"}
    assert get_run(run.project, "run-002").requested == run.requested


@pytest.mark.parametrize(("key", "steps"), [("continue_from", 3), ("start_from", 5)])
def test_the_saved_project_json_needs_no_other_run_and_keeps_its_language(train_toy, key, steps):
    parent = train_toy(steps=2, base="mine")
    child = train_toy(steps=3, **{key: parent.id})
    saved = json.loads(save_project_json(child, repeat=True).read_text())
    use_voice(child.project, child.id)
    delete_run(parent)
    dataset_jobs.set_language(child.project, "de")

    again = trained(child.project, heard := NoteCollector(), **saved)
    assert (again.id, again.language, again.steps, again.settings.base) == ("run-003", "en", steps, "mine")
    assert heard.heard("from German to English")


def test_project_json_adds_its_pronunciations(stocked_project):
    save_pronunciations(stocked_project, "siobhan = she-von\nNiamh = neev")
    trained(stocked_project, pronunciations={"Siobhan": "shiv-awn"})
    assert saved_pronunciations(stocked_project) == {"Niamh": "neev", "Siobhan": "shiv-awn"}


def test_going_on_with_nothing_saved_takes_the_mended_clips(stocked_project):
    ended(failed := new_run(stocked_project, "toy", {"steps": 1}), "failed")
    leave_out_a_clip(stocked_project)
    assert (improved(failed).id, list_runs(stocked_project)[0].clips) == ("run-002", 11)


def test_a_stopped_run_goes_on_with_the_changes_or_says_that_it_does_not(stocked_project, monkeypatch):
    ids = [clip.id for clip in included_clips(stocked_project)]
    set_included(stocked_project, ids[:4], False)
    stopped = stop_after(new_run(stocked_project, "toy", {"steps": 3}), 1, monkeypatch)
    assert not changes_since(stopped)

    set_included(stocked_project, ids[:4], True)
    wider = improved(stopped)
    assert (wider.settings.start_from, wider.clips) == (stopped.id, 12)
    make_german(stocked_project)
    german = improved(stopped)
    assert (german.settings.start_from, german.language) == (None, "de")

    go_on(stopped, heard := NoteCollector())
    assert heard.heard("its own 8 clips, in English, though the language has changed from English to German")


def test_a_better_voice_is_always_of_todays_clips(stocked_project, train_toy):
    ids = [clip.id for clip in included_clips(stocked_project)]
    set_included(stocked_project, ids[:4], False)
    first = train_toy(steps=2)
    longer = improved(first)
    assert (longer.settings.continue_from, longer.steps) == (first.id, 4)

    set_included(stocked_project, ids[:4], True)
    wider = improved(longer)
    assert (wider.settings.start_from, wider.clips) == (longer.id, 12)

    set_included(stocked_project, [wider.snapshot()["train"][0].id], False)
    assert "left out" in describe_improvement(wider)
    afresh = improved(wider)
    assert (afresh.settings.start_from, afresh.settings.continue_from, afresh.clips) == (None, None, 11)

    # What the weights need is kept, the rest is chosen anew, and nothing counts as the user's own choice.
    lineage = [first, longer, wider, afresh]
    assert [run.settings.base for run in lineage] == ["en-7", "en-7", "en-7", "en-10"]
    assert [run.settings.manner for run in lineage] == ["for 7", "for 7", "for 11", "for 10"]
    assert {(run.requested["base"], run.requested["manner"]) for run in lineage} == {(None, "auto")}


@pytest.mark.parametrize(("base", "in_german"), [(None, "de-11"), ("en-listed", "de-11"), ("my.onnx", "my.onnx")])
def test_after_a_change_of_language_the_next_run_is_in_the_new_one(stocked_project, train_toy, base, in_german):
    longer = improved(train_toy(steps=1, base=base))
    make_german(stocked_project)
    assert "from English to German" in describe_improvement(longer)
    german = improved(longer)
    assert (german.language, german.settings.base, german.settings.continue_from) == ("de", in_german, None)
    with pytest.raises(InputError, match="learned English, so it cannot be continued in German"):
        trained(stocked_project, settings={"continue_from": longer.id, "steps": 9})


def test_a_language_that_the_recipe_lacks_is_refused_by_every_front_before_a_run_is_made(stocked_project, submitted):
    with pytest.raises(InputError, match="no Thai"):
        trained(stocked_project, language="th")
    with pytest.raises(InputError, match="no Thai"):
        start_run(stocked_project, Request("toy"))
    assert not list_runs(stocked_project) and not submitted


def test_clips_that_the_starting_weights_learned_from_are_not_held_out(stocked_project, train_toy, monkeypatch):
    parent = train_toy(steps=1)
    monkeypatch.setattr("voicekiln.dataset.split.VALIDATION_SHARE", 0.3)
    snapshot = plan_run(stocked_project, Request("toy", {"start_from": parent.id})).snapshot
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

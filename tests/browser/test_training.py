"""Making a voice by clicks, with real workers on tiny models. Each test has a project of its own on one server."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from tests.browser.driving import Server, choose, drawn, field, open_tab, press, shown, unfold
from tests.browser.training_steps import (
    ENDLESS,
    LAST_STEP,
    PLOT,
    choose_recipe,
    downloaded_voice,
    finished,
    fold,
    go_to_listen,
    open_advanced_settings,
    primary_button,
    start_button,
    start_training,
    status_is,
    type_settings,
    wait_for_more_steps,
)
from tests.support.jobs import at_work
from tests.support.training import eventually, new_run, stop_after, train_here
from voicekiln.contract.hardware import gpu_gb
from voicekiln.dataset.clips import included_clips
from voicekiln.dataset.editor.edits import set_included
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import prepare
from voicekiln.jobs.queue import active_jobs, latest_job, request_stop
from voicekiln.library.projects import Library
from voicekiln.progress import SILENT
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.history import add_metrics
from voicekiln.runs.plan import Request, plan_run
from voicekiln.runs.records import get_run, list_runs
from voicekiln.workflows.dataset_jobs import set_language
from voicekiln.workflows.runs import jobs_without_run
from voicekiln.workflows.spec import read_spec
from voicekiln_ui.recipe_form.drafts import draft


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    with Server(Library(folder / "projects"), folder / "server.log") as running:
        yield running


@pytest.fixture
def project(server):
    project = server.library.create(f"ada{len(server.library.names())}")
    project.set_value("draft:recipe", "piper")
    yield project
    for job in active_jobs(project):  # or the next test's run would wait for the CPU
        request_stop(project, job.id)


def test_from_recordings_that_are_still_being_read_to_a_downloaded_voice(
    page, server, project, recordings, tiny_settings
):
    outside = []
    page.on("request", lambda sent: sent.url.startswith((server.url, "blob:", "data:")) or outside.append(sent))
    project.set_value("draft:piper:settings", tiny_settings() | {"steps": str(ENDLESS)})
    with at_work(project, "import"):
        server.visit(page, project.name)
        press(page, "Make my voice")
        drawn(page, "train")
        status_is(page, "Waiting for the recordings")
        prepare(project, [(recordings, ImportChoices())], SILENT)

    wait_for_more_steps(page)
    status_is(page, re.compile("About .* left.*running"))
    expect(start_button(page)).to_have_count(0)
    expect(page.get_by_text("Training starts")).to_have_count(0)
    for part in ("#run-curves", "#run-samples", "#run-status"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    page.locator("#run-curves").hover()
    page.locator("#run-curves [data-title='Zoom in']").click()
    zoom = page.evaluate(f"{PLOT}.layout.xaxis.range")
    unfold(page, "Steer it")
    press(page, "Sample now")
    expect(page.locator("#run-samples")).to_contain_text(re.compile("Sample, step [1-9]"))
    assert page.request.get(page.locator("#run-samples a[download]").get_attribute("href")).body()[:4] == b"RIFF"
    wait_for_more_steps(page)
    assert page.evaluate(f"{PLOT}.layout.xaxis.range") == zoom

    worker = get_run(project, "run-001").job().pid
    page.reload()
    wait_for_more_steps(page)
    server.restart()
    page.wait_for_function(f"{LAST_STEP} > {get_run(project, 'run-001').steps}", polling=500)  # with no reload
    assert get_run(project, "run-001").job().pid == worker

    press(page, "Stop")
    expect(primary_button(page)).to_have_text("Resume")
    total = get_run(project, "run-001").steps + 2
    open_tab(page, "Train longer")
    field(page, "Total").fill(f"{total:,} steps")
    press(page, "Train longer")
    status_is(page, f"run-002: finished · {total:,} steps")
    expect(primary_button(page)).to_have_text("Listen")
    expect(page.get_by_text("Exporting step").filter(visible=True)).to_have_count(0)
    open_tab(page, "Log")
    shown(page, "Exporting step")
    go_to_listen(page)
    voice = f"en_US-{project.name}-medium.onnx"
    assert {voice, f"{voice}.json"} <= {Path(name).name for name in downloaded_voice(page)}
    assert not outside
    assert not any("libtorch" in region.path for region in psutil.Process(server.process.pid).memory_maps())


def test_a_killed_run_is_resumed_steered_and_built_on(page, server, stocked_project, tiny_settings):
    project = stocked_project
    project.set_value("draft:piper:settings", tiny_settings() | {"minutes": 7})
    server.visit(page, project.name, "train")
    expect(field(page, "Train for")).to_have_value("7")
    start_training(page, "ten")
    shown(page, '"Train for" cannot be "ten"')
    field(page, "Train for").fill(str(ENDLESS))
    press(page, "Estimate first")
    press(page, "Stop the estimate")
    expect(page.locator("#estimate")).to_have_text("Stopped.")
    press(page, "Estimate first")
    expect(page.locator("#estimate")).to_contain_text(re.compile("About .* for 1,000,000 steps.*of disk"))

    start_button(page).dblclick()
    wait_for_more_steps(page)
    (run,) = list_runs(project)
    unfold(page, "Steer it")
    press(page, "Save now")
    checkpoint = eventually(lambda: list_checkpoints(run))[0]
    psutil.Process(run.job().pid).kill()
    shown(page, "Training was interrupted")
    press(page, "Resume")
    status_is(page, f"resumed from step {list_checkpoints(run)[-1].step:,}")

    field(page, "New peak learning rate").fill("0,00003")
    press(page, "Change it")
    press(page, "Evaluate now")
    page.wait_for_function(f"{PLOT}.data.find(trace => trace.name.startsWith('Validation')).x.length > 1", polling=500)
    choose(page, "Chart", "Learning rate")
    page.wait_for_function(f"Math.abs({PLOT}.data[0].y.at(-1) - 3e-5) < 1e-6", polling=500)
    open_tab(page, "Settings")
    expect(page.locator("#run-settings")).to_contain_text("3e-05, changed while training from 0.0003")

    open_tab(page, "Train longer")
    field(page, "Total").fill(f"{2 * ENDLESS} steps")
    press(page, "Train longer")
    shown(page, "run-002 will start when run-001 is done")
    choose(page, "From", checkpoint.name)
    press(page, "Resume from there with the same budget")
    status_is(page, "2 more runs will follow")
    press(page, "Set up a new run from there")
    start_training(page, 2)
    status_is(page, "3 more runs will follow")
    third, second, _ = list_runs(project)
    (fourth,) = jobs_without_run(project)  # its clips are checked when its turn comes
    assert (second.settings.learning_rate, third.settings.learning_rate) == (3e-5, 3e-4)
    assert third.settings.continue_from == fourth.arguments["request"]["settings"]["start_from"] == checkpoint.name
    press(page, "Cancel the new run")
    status_is(page, "2 more runs will follow")

    open_tab(page, "Log")
    expect(page.locator("#run-log pre")).to_contain_text("Going on from step")
    choose(page, "Run", "run-003")
    status_is(page, re.compile("Waiting its turn.*run-003"))
    press(page, "Set up a new run")
    expect(start_button(page)).to_be_visible()
    assert "start_from" not in draft(project, "piper")


def test_every_edit_reaches_the_run_and_a_bad_one_can_be_put_right(page, server, stocked_project, tiny_settings):
    project, settings = stocked_project, tiny_settings()
    base = settings.pop("base")
    project.set_value("draft:piper:settings", settings | {"minutes": "100", "seed": "123"})
    server.visit(page, project.name, "train")
    assert page.get_by_role("button", name="Preset: long on a GPU").count() == (gpu_gb() >= 8)
    page.get_by_role("button", name="Preset: quick").get_by_text("3 min").click()
    expect(field(page, "Train for")).to_have_value("3")
    page.get_by_role("radio", name="Piper").press("ArrowUp")
    field(page, "Train for").fill("4")  # Kokoro's, though its controls may not be there yet
    page.get_by_role("radio", name="Kokoro").press("ArrowDown")
    expect(field(page, "Train for")).to_have_value("3")
    assert draft(project, "kokoro") == {"minutes": "4"}
    fold(page, "Other recipes").click()
    shown(page, re.compile("This computer.* GPU"))

    open_advanced_settings(page, "Starting point")
    field(page, "Base").select_option("en_GB-cori-medium")
    expect(field(page, "Typed base")).to_have_value("en_GB-cori-medium")
    field(page, "Typed base").select_text()
    page.keyboard.insert_text(f"{base}.gone.onnx")  # as a paste does, with no key pressed
    field(page, "Seed").press("End")
    field(page, "Seed").press("Backspace")
    field(page, "Train for").fill("91,5")
    field(page, "Train for").press("Home")
    field(page, "Train for").press("Delete")
    open_tab(page, "Tokenize")
    unfold(page, "Models and tokenizer settings")
    expect(field(page, "Typed base")).to_have_value(f"{base}.gone.onnx")
    open_tab(page, "Train")
    start_button(page).click()

    shown(page, "does not exist")
    (run,) = list_runs(project)
    assert (run.settings.base, run.settings.seed, run.settings.minutes) == (f"{base}.gone.onnx", 12, 1.5)
    expect(primary_button(page)).to_have_text("Change the settings")
    primary_button(page).click()
    type_settings(page, "piper", {"base": base, "batch_size": 0})
    field(page, "Train for").fill("10 minutes")
    start_button(page).click()
    shown(page, 'The setting "Batch size" cannot be "0"')
    type_settings(page, "piper", {"batch_size": 2, "precision": "fp16"})
    start_button(page).click()
    shown(page, 'Set "Precision" to "auto"')
    assert list_runs(project)[0].settings.minutes == 10

    press(page, "Delete the run shown above")
    choose(page, "Run", "run-001")
    status_is(page, "run-001: failed")
    expect(page.get_by_role("button", name="Yes, delete it")).to_have_count(0)
    press(page, "Delete the run shown above")
    press(page, "Yes, delete it")
    status_is(page, "run-002: failed")
    assert [run.id for run in list_runs(project)] == ["run-002"]


def test_a_finished_run_is_repeated_only_when_asked_and_made_better(
    page, server, stocked_project, tiny_settings, tmp_path
):
    project, settings = stocked_project, tiny_settings() | {"steps": 2, "sample_every": 0}
    newest = included_clips(project)[-1].id
    set_included(project, [newest], False)
    run = train_here(project, "piper", settings)
    project.set_value("draft:piper:settings", settings)
    server.visit(page, project.name, "train")
    press(page, "Set up a new run")
    start_button(page).click()
    shown(page, "You have made this already")
    assert len(list_runs(project)) == 1
    press(page, "Show that run")

    open_tab(page, "Repeat")
    press(page, "Save this run as project.json")
    with page.expect_download() as download:
        page.locator("a[download='project.json']").click()
    spec = read_spec(download.value.path())
    assert plan_run(project, Request(spec.recipe, spec.settings)).differences(run) == []
    command = shlex.split(page.locator("#run-repeat pre").inner_text())
    done = subprocess.run([*command, "--json"], cwd=tmp_path, capture_output=True, check=True)
    assert Path(command[0]).is_absolute() and json.loads(done.stdout)["run"] == "run-002"

    set_included(project, [newest], True)
    open_tab(page, "Dataset")
    press(page, "Make my voice better")
    finished(page, "run-003")
    better = get_run(project, "run-003")
    assert (better.clips, better.settings.start_from) == (12, "run-002")


def test_a_stopped_run_goes_on_with_what_has_changed(page, server, stocked_project, tiny_settings, monkeypatch):
    project = stocked_project
    run = new_run(project, "piper", tiny_settings() | {"steps": 3, "sample_every": 0, "text_encoder": "trained"})
    with at_work(project, "train", ending={"status": "stopped"}) as job_id:
        run.attach(job_id)
        stop_after(run, 1, monkeypatch)
    server.visit(page, project.name, "train")
    expect(primary_button(page)).to_have_text("Resume")
    set_language(project, "en_GB")
    status_is(page, "the language has changed from English to")
    expect(page.get_by_role("button", name="Resume without them")).to_be_visible()
    expect(primary_button(page)).to_have_text("Go on with the changes")
    primary_button(page).click()
    finished(page, "run-002")
    assert get_run(project, "run-002").language == "en_GB"


def test_the_overfitting_note_goes_when_the_loss_falls_again(page, server, stocked_project, tiny_settings):
    def validated(*losses):
        add_metrics(run, [("main", "validation/loss", 10 * n, loss) for n, loss in enumerate(losses)], stage="main")

    run = new_run(stocked_project, "piper", tiny_settings())
    with at_work(stocked_project, "train") as job_id:
        run.attach(job_id)
        validated(3, 2, 2.5, 2.6)
        server.visit(page, stocked_project.name, "train")
        expect(page.locator("#run-warnings")).to_contain_text("has risen since step 10")
        validated(3, 2, 2.5, 2.6, 1.9)
        expect(page.locator("#run-warnings")).to_have_text("")


def test_tokenize_keeps_the_draft_and_shows_only_the_chosen_recipe(page, server, stocked_project, tiny_settings):
    project, settings = stocked_project, tiny_settings()
    project.set_value("draft:recipe", "bark")
    project.set_value("draft:piper:settings", settings)
    server.visit(page, project.name, "tokenize")
    shown(page, "12 clips in the dataset")
    page.evaluate("""() => {
        const list = document.getElementById('vk-recipe-list');
        list.value = 'piper';
        list.dispatchEvent(new Event('input', { bubbles: true }));
        [...document.querySelectorAll('#tab-tokenize button.primary')].find(button => button.offsetParent).click();
    }""")  # both before anything can be redrawn
    expect(page.locator("#clip-tokens")).to_contain_text(re.compile("Pass the salt.*Phonemes.*sˈ"))
    assert draft(project, "piper") == settings == latest_job(project, ["tokenize"]).arguments["values"]
    choose(page, "Clip", "Mind the gap")
    expect(page.locator("#clip-tokens")).to_contain_text(re.compile("Mind the gap.*Phonemes.*ɡˈæp"))
    expect(page.locator("#clip-spectrogram .heatmaplayer image")).to_have_count(2)
    expect(primary_button(page)).to_have_text("Go to Train")

    choose_recipe(page, "Bark")
    expect(page.locator("#tokenize-verdict")).to_contain_text("You may skip this")
    expect(page.locator("#clip-tokens")).not_to_contain_text("Phonemes")
    expect(page.locator("#clip-spectrogram .heatmaplayer image")).to_have_count(1)


def test_bark_through_the_tabs(page, server, stocked_project, tiny_settings):
    settings = tiny_settings("bark")
    server.visit(page, stocked_project.name, "tokenize")
    choose_recipe(page, "Bark")
    shown(page, "An expressive voice")
    unfold(page, "Models and tokenizer settings")
    type_settings(page, "bark", {name: settings.pop(name) for name in ("base", "hubert", "quantizer")}, folded=False)
    press(page, "Tokenize")
    shown(page, "12 clips tokenized")
    shown(page, "Its tokens, turned back into sound")
    press(page, "Clone this clip's voice")
    expect(page.locator("#tab-tokenize a[download$='.npz']")).to_be_visible()

    base = field(page, "Typed base").input_value()
    press(page, "Go to Train")
    open_advanced_settings(page, "Starting point")
    expect(field(page, "Typed base")).to_have_value(base)
    type_settings(page, "bark", settings | {"sample_every": 0, "save_every": 2, "validate_every": 2})
    start_training(page, 2)
    status_is(page, "run-001: finished · 6 steps")
    choose(page, "Stage", "coarse")
    page.wait_for_function(f"{PLOT}.layout.uirevision === 'run-001/coarse/loss' && {LAST_STEP} === 2")
    go_to_listen(page)
    assert any(name.endswith("model.safetensors") for name in downloaded_voice(page))

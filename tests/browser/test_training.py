"""The way from recordings to a voice, by clicks, with real workers on tiny models."""

import re
import zipfile
from pathlib import Path

import psutil
from playwright.sync_api import expect

from tests.browser.driving import choose, field, open_tab, press, saved, shown, unfold
from tests.support.training import eventually
from voicekiln.contract.registry import get_recipe
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.proposal import propose
from voicekiln.runs.records import get_run, list_runs
from voicekiln.workflows.spec import read_spec
from voicekiln_ui.forms import FIELD_WIDTH_PX, fields_of

PLOT = "document.querySelector('#run-curves .js-plotly-plot')"
LAST_STEP = f"({PLOT}?.data?.find(trace => trace.name === 'Training')?.x.at(-1) ?? 0)"
ENDLESS = 1_000_000


def wait_for_more_steps(page):
    page.wait_for_function(f"{LAST_STEP} > {page.evaluate(LAST_STEP)}", polling=500)


def start_project(page, server, recordings):
    server.visit(page)
    field(page, "Name of a new project").fill("ada")
    press(page, "Create")
    page.wait_for_url(re.compile("project=ada.*tab=dataset"))
    files = [file for file in recordings.rglob("*") if file.is_file()]
    page.locator("#dataset-files input[type=file]").set_input_files(files)
    expect(page.locator("#dataset-preview")).to_contain_text("12 recordings")
    press(page, "Add to the project")
    open_tab(page, "Tokenize")
    shown(page, "12 clips in the dataset")


def type_settings(page, recipe, values, *, folded=True):
    opened = set()
    for setting in fields_of(get_recipe(recipe).settings):
        if setting.name in values:
            if folded and (group := setting.extra("group")) not in opened:
                page.get_by_role("button", name=re.compile(f"^{group}")).click()
                opened.add(group)
            label, value = setting.name.replace("_", " ").capitalize(), values[setting.name]
            if isinstance(value, bool):
                field(page, label).set_checked(value)
            elif setting.choices:
                choose(page, label, value)
            else:
                field(page, label).fill(str(value))


def go_to_the_advanced_settings(page):
    base = field(page, "Base").input_value()
    press(page, "Go to Train")
    unfold(page, "Advanced settings")
    unfold(page, "Starting point")
    expect(field(page, "Base")).to_have_value(base)


def start_training(page, steps):
    field(page, "Train for").fill(str(steps))
    choose(page, "Counted in", "steps")
    press(page, "Start training")


def downloaded_voice(page):
    press(page, "Go to Listen")
    return zipfile.ZipFile(saved(page, "Download the voice").path()).namelist()


def test_from_an_empty_project_to_a_downloaded_voice(page, server, library, recordings, tiny_settings):
    outside, settings = [], tiny_settings()
    page.on(
        "request", lambda request: request.url.startswith((server.url, "blob:", "data:")) or outside.append(request)
    )
    start_project(page, server, recordings)
    unfold(page, "Models and tokenizer settings")
    field(page, "Base").fill(settings.pop("base"))
    press(page, "Tokenize")
    expect(page.locator("#clip-tokens")).to_contain_text(re.compile("Pass the salt.*Phonemes.*sˈ"))
    choose(page, "Clip", "Mind the gap")
    expect(page.locator("#clip-tokens")).to_contain_text(re.compile("Mind the gap.*Phonemes.*ɡˈæp"))
    expect(page.locator("#clip-spectrogram .heatmaplayer image")).to_have_count(2)

    go_to_the_advanced_settings(page)
    type_settings(page, "piper", settings)
    assert field(page, "Match pitch").evaluate("box => box.closest('.block').offsetWidth") >= FIELD_WIDTH_PX
    start_training(page, ENDLESS)
    wait_for_more_steps(page)
    expect(page.locator("#run-status")).to_contain_text(re.compile("running.*about .* left"))
    page.locator("#run-curves").hover()
    page.locator("#run-curves [data-title='Zoom in']").click()
    zoom = page.evaluate(f"{PLOT}.layout.xaxis.range")
    wait_for_more_steps(page)
    assert page.evaluate(f"{PLOT}.layout.xaxis.range") == zoom
    press(page, "Sample now")
    expect(page.locator("#run-samples")).to_contain_text(re.compile("Sample, step [1-9]"))
    assert page.request.get(page.locator("#run-samples a[download]").get_attribute("href")).body()[:4] == b"RIFF"

    project = library.open("ada")
    worker = get_run(project, "run-001").job().pid
    page.reload()
    expect(field(page, "Train for")).to_have_value(str(ENDLESS))
    wait_for_more_steps(page)
    server.restart()
    steps = get_run(project, "run-001").steps
    page.wait_for_function(f"{LAST_STEP} > {steps}", polling=500)  # with no reload
    assert get_run(project, "run-001").job().pid == worker

    press(page, "Stop")
    shown(page, "run-001 was stopped")
    total = get_run(project, "run-001").steps + 2
    unfold(page, "Train longer, go back")
    field(page, "Total").fill(str(total))
    page.get_by_label("Counted in").last.click()
    page.get_by_role("option", name="steps").click()
    press(page, "Train longer")
    shown(page, f"run-002 has finished, after {total:,} steps")
    assert {"en_US-ada-medium.onnx", "en_US-ada-medium.onnx.json"} <= {
        Path(name).name for name in downloaded_voice(page)
    }
    assert not outside
    assert not any("libtorch" in region.path for region in psutil.Process(server.process.pid).memory_maps())


def test_a_killed_run_is_resumed_steered_and_built_on(page, server, stocked_project, tiny_settings):
    project = stocked_project
    project.set_value("draft:piper:settings", tiny_settings() | {"minutes": 7})
    server.visit(page, project.name, "train")
    expect(field(page, "Train for")).to_have_value("7")
    start_training(page, "ten")
    shown(page, 'The setting "steps" cannot be "ten"')
    field(page, "Train for").fill(str(ENDLESS))
    press(page, "Estimate first")
    expect(page.locator("#estimate")).to_contain_text(re.compile("About .* for 1,000,000 steps.*of disk"))

    page.get_by_role("button", name="Start training").dblclick()
    wait_for_more_steps(page)
    (run,) = list_runs(project)
    press(page, "Save now")
    checkpoint = eventually(lambda: list_checkpoints(run))[0]
    psutil.Process(run.job().pid).kill()
    shown(page, "run-001 was interrupted")
    press(page, "Resume")
    shown(page, f"resumed from step {list_checkpoints(run)[-1].step:,}")

    unfold(page, "Change the learning rate")
    field(page, "New peak learning rate").fill("3e-5")
    press(page, "Change it")
    shown(page, "The peak learning rate is 3e-05")
    press(page, "Evaluate now")
    page.wait_for_function(f"{PLOT}.data.find(trace => trace.name.startsWith('Validation')).x.length > 1", polling=500)
    choose(page, "Chart", "Learning rate")
    page.wait_for_function(f"Math.abs({PLOT}.data[0].y.at(-1) - 3e-5) < 1e-6", polling=500)

    unfold(page, "Train longer, go back")
    press(page, "Save this run as project.json")
    with page.expect_download() as download:
        page.locator("a[download='project.json']").click()
    spec = read_spec(download.value.path())
    assert propose(project, spec.recipe, spec.settings).differences(run) == []

    choose(page, "From", checkpoint.name)
    press(page, "Resume from there with the same budget")
    shown(page, "run-002 will start when run-001 is done")
    field(page, "Train for").fill("2")
    press(page, "Start from there with the settings above and today's clips")
    shown(page, "2 more runs will follow")
    third, second, _ = list_runs(project)
    assert (second.settings.continue_from, third.settings.start_from) == (checkpoint.name, checkpoint.name)
    unfold(page, "Log, settings and all runs")
    expect(page.locator("#run-log textarea")).to_have_value(re.compile("Going on from step"))


def test_bark_through_all_four_tabs(page, server, recordings, tiny_settings):
    settings = tiny_settings("bark")
    start_project(page, server, recordings)
    choose(page, "Recipe", "Bark")
    shown(page, "An expressive voice")
    unfold(page, "Models and tokenizer settings")
    type_settings(page, "bark", {name: settings.pop(name) for name in ("base", "hubert", "quantizer")}, folded=False)
    press(page, "Tokenize")
    shown(page, "12 clips tokenized")
    shown(page, "Its tokens, turned back into sound")
    press(page, "Clone this clip's voice")
    expect(page.locator("#tab-tokenize a[download$='.npz']")).to_be_visible()

    go_to_the_advanced_settings(page)
    type_settings(page, "bark", settings | {"sample_every": 0, "save_every": 2, "validate_every": 2})
    start_training(page, 2)
    shown(page, "run-001 has finished, after 6 steps")
    choose(page, "Stage", "coarse")
    page.wait_for_function(f"{PLOT}.layout.uirevision === 'run-001/coarse/loss' && {LAST_STEP} === 2")
    assert any(name.endswith("model.safetensors") for name in downloaded_voice(page))

    open_tab(page, "Train")
    press(page, "Preset: 8 GB GPU")
    expect(field(page, "Batch size")).to_have_value("4")

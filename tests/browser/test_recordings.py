"""The recipes that take recordings and need no transcripts, through the tabs."""

import io

import numpy as np
import soundfile
from playwright.sync_api import expect

from tests.browser.driving import choose, field, open_tab, press, saved, shown
from tests.browser.training_steps import choose_recipe, status_is
from tests.support.recordings import RATE, hum
from voicekiln.audio.distance import si_sdr_db
from voicekiln.dataset.clips import included_clips
from voicekiln.recipes.enhancer.noises import mix_at_snr
from voicekiln.runs.records import list_runs


def train(page, project, recipe, steps, **settings):
    project.set_value(f"draft:{recipe}:settings", {"steps": str(steps), "score": False, "batch_size": "4"} | settings)
    open_tab(page, "Train")
    if list_runs(project):
        press(page, "Set up a new run")
    expect(field(page, "Train for")).to_have_value(str(steps))
    press(page, "Start training")
    status_is(page, f"finished · {steps} steps")


def sound_in(page, selector):
    address = page.locator(f"{selector} a[download]").get_attribute("href")
    return soundfile.read(io.BytesIO(page.request.get(address).body()))[0]


def test_an_enhancer_and_an_encoder_from_untranscribed_clips(page, server, project, recordings, tmp_path):
    (recordings / "metadata.csv").unlink()
    server.visit(page, project.name, "tokenize")
    choose_recipe(page, "Enhancer")
    shown(page, "Makes no voice")
    open_tab(page, "Dataset")
    press(page, "Import options")
    field(page, "Or the path").fill(str(recordings))
    press(page, "Add to the project")
    shown(page, "needs no transcripts")

    open_tab(page, "Tokenize")
    press(page, "Tokenize")
    shown(page, "Damaged, as in training")
    shown(page, "Training draws new damage")
    page.screenshot(path=tmp_path / "tokenize.png", full_page=True)
    train(page, project, "enhancer", 50, crop_seconds="0.5")
    assert not any(clip.text for clip in included_clips(project))

    open_tab(page, "Listen")
    expect(page.get_by_role("button", name="Clean up", exact=True)).to_be_visible()
    expect(page.get_by_label("Text to speak")).to_be_hidden()
    clean = hum(2, 170, 99)
    soundfile.write(
        upload := tmp_path / "noisy.flac", mix_at_snr(clean, np.random.default_rng(0).normal(size=len(clean)), 5), RATE
    )
    page.locator("#listen-recording input[type=file]").set_input_files(upload)
    page.locator("#listen-recording").get_by_label("Clear").wait_for()
    press(page, "Clean up")
    expect(page.locator("#listen-converted .heatmaplayer image")).to_have_count(2)
    before, after = (si_sdr_db(sound_in(page, f"#listen-{side}"), clean) for side in ("before", "after"))
    assert 4.5 < before < 5.5 and after > before + 1
    page.screenshot(path=tmp_path / "cleaned.png", full_page=True)

    open_tab(page, "Dataset")
    originals = included_clips(project)
    open_tab(page, "Clips")
    page.get_by_label("Search").fill("clip03")
    expect(page.locator("#clips [role=listitem]")).to_have_count(1)
    open_tab(page, "Clean up")
    shown(page, "the 1 clip listed")
    press(page, "Clean up with this enhancer")
    shown(page, "Changed 1 clip.")
    assert [now != then for now, then in zip(included_clips(project), originals, strict=True)].index(True) == 3
    page.screenshot(path=tmp_path / "dataset.png", full_page=True)
    open_tab(page, "Clips")
    page.get_by_role("button", name="Undo cleaning").click()
    shown(page, "Undid cleaning (the enhancer run-001 of ada)")
    assert included_clips(project) == originals

    open_tab(page, "Tokenize")
    choose_recipe(page, "wav2vec 2.0")
    shown(page, "Makes no speech")
    train(page, project, "wav2vec2", 4)
    choose(page, "Chart", "Perplexity")
    open_tab(page, "Listen")
    expect(page.locator("#listen-converted")).to_be_hidden()  # the enhancer's result is not the encoder's
    press(page, "Analyse")
    expect(page.locator("#listen-findings")).to_contain_text("Codes in use")
    expect(page.locator("#listen-converted .heatmaplayer image")).to_have_count(2)
    sub_tabs = ["Compare", "Storage", "Side by side"]
    expect(page.locator("#listen-sections").get_by_role("tab")).to_have_text(sub_tabs)
    page.screenshot(path=tmp_path / "analysed.png", full_page=True)
    assert saved(page, "Download the encoder").suggested_filename == "ada-run-002.zip"
    assert [run.recipe for run in list_runs(project) if run.finished] == ["wav2vec2", "enhancer"]

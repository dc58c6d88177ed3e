"""VALL-E and SoundStorm through the tabs, from the choice of codec to a download."""

import re
import zipfile

from playwright.sync_api import expect

from tests.browser.driving import choose, field, open_tab, press, saved, shown
from tests.browser.test_training import start_training


def tokenize_and_train(page, recipe, run, also_shown):
    choose(page, "Recipe", recipe)
    shown(page, "minutes of audio give only babble")
    choose(page, "Codec", "fitted")
    press(page, "Tokenize")
    expect(page.locator("#clip-tokens")).to_contain_text(re.compile(f"{also_shown}.*lower fidelity.*3 codes out of 16"))
    shown(page, "turned back into sound")
    expect(page.locator("#clip-spectrogram .heatmaplayer image")).to_have_count(2)
    yield "tokenize"

    press(page, "Go to Train")
    expect(page.locator("#tab-train").get_by_label("Recipe", exact=True)).to_have_value(recipe)
    start_training(page, 2)
    expect(page.locator("#run-status")).to_contain_text(re.compile(f"{run}: finished.*expect babble"))
    expect(page.locator("#run-samples")).to_contain_text("step 2: held-out clip, generated")
    yield "train"
    press(page, "Go to Listen")


def sound_of(page, player):
    return page.request.get(page.locator(f"{player} a[download]").get_attribute("href")).body()


def upload(page, where, file):
    page.locator(f"{where} input[type=file]").set_input_files(file)
    expect(page.locator(where)).to_contain_text("0:01")


def test_both_are_tokenized_trained_heard_and_downloaded(
    page, server, stocked_project, recordings, tiny_settings, tmp_path
):
    for name in ("valle", "soundstorm"):
        draft = tiny_settings(name) | {"codec": None, "sample_every": 2, "training_subset": 0}
        stocked_project.set_value(f"draft:{name}:settings", draft)
    clip = recordings / "wavs" / "clip00.wav"
    server.visit(page, stocked_project.name, "tokenize")

    for tab in tokenize_and_train(page, "VALL-E", "run-001", "Phonemes"):
        page.screenshot(path=tmp_path / f"valle-{tab}.png", full_page=True)
    field(page, "Text to speak").fill("Hello.")
    upload(page, "#listen-prompt", clip)
    press(page, "Speak")
    assert sound_of(page, "#listen-tuned")[:4] == b"RIFF"
    page.screenshot(path=tmp_path / "valle-listen.png", full_page=True)
    names = zipfile.ZipFile(saved(page, "Download the voice").path()).namelist()
    assert {"config.json", "model-ar.safetensors", "model-nar.safetensors", "model-tokenizer.safetensors"} <= set(names)

    open_tab(page, "Tokenize")
    for tab in tokenize_and_train(page, "SoundStorm", "run-002", "Semantic tokens"):
        page.screenshot(path=tmp_path / f"soundstorm-{tab}.png", full_page=True)
    choose(page, "Voice", "run-002, exported voice")
    upload(page, "#listen-recording", clip)
    upload(page, "#listen-voice-prompt", recordings / "wavs" / "clip05.wav")
    field(page, "Style description").fill("furious")
    press(page, "Re-speak")
    shown(page, 'never learned what "furious" means')
    field(page, "Style description").fill("high pitch, quiet voice")
    press(page, "Re-speak")
    assert sound_of(page, "#listen-after")[:4] == b"RIFF"

"""VALL-E and SoundStorm through the tabs, from the choice of codec to a download."""

import re
import zipfile

from playwright.sync_api import expect

from tests.browser.driving import field, open_tab, press, saved, shown
from tests.browser.training_steps import choose_recipe, finished, go_to_listen, start_training


def tokenize_and_train(page, recipe, purpose, run, also_shown):
    choose_recipe(page, recipe)
    shown(page, purpose)
    field(page, "Codec").select_option("fitted")
    press(page, "Tokenize")
    expect(page.locator("#clip-tokens")).to_contain_text(re.compile(f"{also_shown}.*lower fidelity.*3 codes out of 16"))
    shown(page, "turned back into sound")
    expect(page.locator("#clip-spectrogram .heatmaplayer image")).to_have_count(2)
    yield "tokenize"

    press(page, "Go to Train")
    if run != "run-001":
        press(page, "Set up a new run")
    expect(page.get_by_role("radio", name=re.compile(f"^{recipe}"))).to_be_checked()
    shown(page, "minutes of audio give only babble")
    start_training(page, 2)
    finished(page, run)
    expect(page.locator("#run-warnings")).to_contain_text("expect babble")
    expect(page.locator("#run-samples")).to_contain_text("step 2: held-out clip, generated")
    yield "train"
    go_to_listen(page)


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

    for tab in tokenize_and_train(page, "VALL-E", "a 3 s prompt", "run-001", "Phonemes"):
        page.screenshot(path=tmp_path / f"valle-{tab}.png", full_page=True)
    field(page, "Text to speak").fill("Hello.")
    upload(page, "#listen-prompt", clip)
    press(page, "Speak")
    assert sound_of(page, "#listen-tuned")[:4] == b"RIFF"
    page.screenshot(path=tmp_path / "valle-listen.png", full_page=True)
    names = zipfile.ZipFile(saved(page, "Download the voice").path()).namelist()
    assert {"config.json", "model-ar.safetensors", "model-nar.safetensors", "model-tokenizer.safetensors"} <= set(names)

    open_tab(page, "Tokenize")
    for tab in tokenize_and_train(page, "SoundStorm", "re-speaks a recording", "run-002", "Semantic tokens"):
        page.screenshot(path=tmp_path / f"soundstorm-{tab}.png", full_page=True)
    expect(page.get_by_label("Version", exact=True).first).to_have_value(re.compile("run-002"))
    upload(page, "#listen-recording", clip)
    upload(page, "#listen-voice-prompt", recordings / "wavs" / "clip05.wav")
    field(page, "Style description").fill("furious")
    press(page, "Re-speak")
    shown(page, 'never learned what "furious" means')
    field(page, "Style description").fill("high pitch, quiet voice")
    press(page, "Re-speak")
    assert sound_of(page, "#listen-after")[:4] == b"RIFF"

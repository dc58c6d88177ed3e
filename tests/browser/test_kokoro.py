"""Kokoro through the tabs, from its tokens to a download."""

import zipfile

from playwright.sync_api import expect

from tests.browser.driving import field, open_tab, press, saved, shown
from tests.browser.test_codec_models import sound_of
from tests.browser.training_steps import choose_recipe, finished, go_to_listen, start_training
from tests.support.training import eventually
from voicekiln.runs.records import list_runs


def test_it_is_tokenized_trained_heard_and_downloaded(page, server, stocked_project, tiny_settings, tmp_path):
    stocked_project.set_value("draft:kokoro:settings", tiny_settings("kokoro") | {"sample_every": 2})
    server.visit(page, stocked_project.name, "tokenize")
    choose_recipe(page, "Kokoro")
    shown(page, "The most natural voice")
    press(page, "Tokenize")
    expect(page.locator("#clip-tokens")).to_contain_text("pˈæs ðə")
    expect(page.locator("#clip-spectrogram .legendtext")).to_have_text(["Pitch (Hz)", "Energy"])
    expect(page.locator("#clip-spectrogram .x2tick text").first).to_have_text("p")
    page.screenshot(path=tmp_path / "tokenize.png", full_page=True)

    press(page, "Go to Train")
    expect(page.get_by_role("radio", name="Kokoro")).to_be_checked()
    start_training(page, 2)
    finished(page, "run-001")
    expect(page.locator("#run-samples")).to_contain_text("step 2")
    page.screenshot(path=tmp_path / "train.png", full_page=True)

    go_to_listen(page)
    field(page, "Text to speak").fill("Hello.")
    press(page, "Speak")
    assert sound_of(page, "#listen-tuned")[:4] == b"RIFF"
    page.screenshot(path=tmp_path / "listen.png", full_page=True)
    assert {"kokoro-ada.onnx", "voices.bin"} <= set(
        zipfile.ZipFile(saved(page, "Download the voice").path()).namelist()
    )

    open_tab(page, "Use")
    open_tab(page, "Other programs")
    page.get_by_role("radio", name="NVDA").check()
    press(page, "Hear each size")
    for size in ("Full", "Compact"):
        player = page.locator("#use-places .listen-player", has_text=size)
        expect(player).to_contain_text("s of speech a second")
        assert page.request.get(player.locator("a[download]").evaluate("link => link.href")).body()[:4] == b"RIFF"
    expect(page.locator("#use-places .listen-player", has_text="Small")).to_be_hidden()
    page.screenshot(path=tmp_path / "sizes.png", full_page=True)
    page.get_by_role("radio", name="Home Assistant").check()
    shown(page, "its Piper add-on needs a small copy")
    press(page, "Make a small copy")
    eventually(lambda: len(list_runs(stocked_project)) == 2)
    assert list_runs(stocked_project)[0].settings.teacher == "run-001"

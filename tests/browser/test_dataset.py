import zipfile
from types import SimpleNamespace

import numpy as np
import soundfile
from playwright.sync_api import expect

from tests.browser.driving import PATIENCE_S, choose, press, shown, start_chromium, unfold
from tests.dataset.making import RATE, bring, rows, talk, write, zipped
from voicekiln.dataset.clips import included_clips
from voicekiln.dataset.editor.prompts import english_prompts

MARKUP = "<img src=x onerror=alert(1)> ${x} {{y}}"


def test_from_an_upload_through_the_editor_to_an_export(page, server, project, tmp_path):
    files = {f"wavs/{name}.wav": seed for seed, name in enumerate("bcd")} | {"wavs/a.wav": talk([2, 3], 0.6)[0]}
    manifest = f"a|ann|First of all, we had a talk.\nb|ann|{MARKUP}\nc|bob|Not her.\nd|ann|Last.\ngone|ann|Lost."
    archive = zipped(write(tmp_path / "data", files | {"metadata.csv": manifest}), tmp_path / "data.zip")
    server.visit(page, project.name)
    page.locator("#dataset-files input[type=file]").set_input_files(archive)
    shown(page, "Read as a Piper list: 4 recordings")
    shown(page, "gone is missing")
    unfold(page, "How files are read and transcribed")
    choose(page, "Speaker", "ann (3)")
    shown(page, "3 recordings")
    press(page, "Add to the project")
    clips = page.locator("#clips [role=listitem]")
    expect(clips).to_have_count(3)
    shown(page, "Left out, and why (2)")
    expect(page.get_by_label("Text of b")).to_have_value(MARKUP)

    press(page, "Play a")
    page.wait_for_function("document.querySelector('#clips [type=range]').value > 0.3")
    expect(page.get_by_label("Play a")).to_have_text("▶")  # it has played to its end
    page.get_by_label("Position in a").fill("2.9")
    page.get_by_label("Text of d").fill("Half typed")  # while the table is redrawn
    page.get_by_text("Split at 2.9 s").dispatch_event("click")
    expect(clips).to_have_count(4)
    expect(page.get_by_label("Text of d")).to_have_value("Half typed")
    page.get_by_label("Text of d").press("Enter")
    shown(page, "d · 1.5 s · ann · edited")
    page.get_by_label("Use b", exact=True).uncheck()
    shown(page, "1 excluded")
    assert [clip.text for clip in included_clips(project)] == ["First of all,", "we had a talk.", "Half typed"]
    press(page, "Undo")
    expect(page.get_by_label("Use b", exact=True)).to_be_checked()
    page.get_by_label("Merge aa with").click()
    expect(page.get_by_label("Text of aa+")).to_have_value("First of all, we had a talk.")
    page.get_by_label("Search").fill("half")
    expect(clips).to_have_count(1)

    unfold(page, "Clean up and export")
    press(page, "Hear it on the first listed clip")
    shown(page, "Before: d")
    press(page, "Export the dataset as a zip")
    with page.expect_download() as download:
        page.locator("#tab-dataset a[download='dataset.zip']").click()
    assert "d|Half typed|" in zipfile.ZipFile(download.value.path()).read("metadata.csv").decode()


def test_paging_and_recording_with_a_microphone(chromium, server, project, tmp_path):
    bring(project, write(tmp_path / "data", {f"{seed}.wav": seed for seed in range(23)}))
    soundfile.write(microphone := tmp_path / "microphone.wav", np.tile(talk([2.5], 0.4)[0], 3), RATE)
    fake = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    options = [*fake, f"--use-file-for-fake-audio-capture={microphone}"]
    with start_chromium(SimpleNamespace(chromium=chromium.browser_type), *options) as browser:
        page = browser.new_page()
        page.set_default_timeout(PATIENCE_S * 1000)
        server.visit(page, project.name)
        press(page, "Next page")
        shown(page, "Page 2 of 2, 23 clips")
        expect(page.locator("#clips [role=listitem]")).to_have_count(3)

        unfold(page, "Record here")
        prompt = page.locator("#record-prompt textarea")
        expect(prompt).to_have_value(english_prompts()[0])
        press(page, "Skip this sentence")
        expect(prompt).to_have_value(english_prompts()[1])
        page.locator("#record-take .record-button").click()
        page.locator("#record-take .stop-button").wait_for()
        page.wait_for_timeout(4000)  # the time that reading takes
        page.locator("#record-take .stop-button").click()
        page.locator("#record-advice p").first.wait_for()
        press(page, "Keep")
        expect(prompt).to_have_value(english_prompts()[2])
    assert rows(project)[-1]["text"] == english_prompts()[1]

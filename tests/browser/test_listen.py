import io
import re
import zipfile

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from tests.browser.driving import choose, open_tab, press, saved, shown
from tests.scoring.humming import BASE_HZ, SPEAKER_HZ, pitch_of
from tests.scoring.making import LEARNING, TEXTS, humming, make_run, tiny_wav2vec2, with_likeness  # noqa: F401
from voicekiln.exporting.export import export_voice, finish_run
from voicekiln.files import remove
from voicekiln.progress import SILENT
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.in_use import keep_version
from voicekiln.runs.records import get_run, list_runs
from voicekiln.scoring.blind import QUESTIONS, ROUNDS, start_test
from voicekiln.scoring.measures import scorecards
from voicekiln.speaking.client import SPEECH_FOLDER
from voicekiln.speaking.pronunciations import saved_pronunciations
from voicekiln.speaking.voices import find_voice


def pitch_in(page, selector):
    """Of the sound that this player holds."""
    address = page.locator(f"{selector} a[download]").get_attribute("href")
    return pitch_of(soundfile.read(io.BytesIO(page.request.get(address).body()))[0])


def near(hz):
    return pytest.approx(hz, rel=0.05)


def sub_tabs(page):
    return page.locator("#listen-sections").get_by_role("tab")


def test_speaking_and_scrubbing(page, server, project):
    server.visit(page, "ada", "listen")
    expect(page.get_by_role("button", name="Go to the Train tab")).to_be_visible()
    finish_run(make_run(project), SILENT, "cpu")
    text = page.get_by_label("Text to speak")
    expect(text).to_have_value(re.compile("went over"))
    expect(page.locator("#listen-result")).to_contain_text("has not been scored")
    expect(sub_tabs(page)).to_have_text(["Speak", "Compare", "Storage"])
    expect(page.locator("#listen-tuned")).to_be_hidden()
    press(page, "Speak")
    pitches = [pitch_in(page, f"#listen-{player}") for player in ("tuned", "base", "real")]
    assert pitches == [near(SPEAKER_HZ), near(BASE_HZ), near(SPEAKER_HZ)]
    for part in ("speak", "tuned", "base", "real", "result"):
        expect(page.locator(f"#listen-{part}")).to_be_in_viewport(ratio=0.99)
    expect(page.locator("#tab-listen button.primary").filter(visible=True)).to_have_count(1)
    names = [link.get_attribute("download") for link in page.locator("#listen-voices a[download]").all()]
    assert names == ["ada-run-001-step-20.wav", "ada-run-001-before-training.wav", "ada-recording.wav"]
    for swept in project.path(SPEECH_FOLDER).glob("*.wav"):  # as a long blind test does
        swept.unlink()
    for kind in ("WAV", "MP3"):
        download = saved(page, f"Save as {kind}")
        assert (download.suggested_filename, soundfile.info(download.path()).format) == (f"ada.{kind.lower()}", kind)

    text.fill("Forever")
    press(page, "Speak")
    expect(page.locator("#listen-busy")).to_contain_text("Speaking")
    press(page, "Stop")
    shown(page, "Stopped.")
    expect(page.locator(".toast-body.error, #tab-listen .error").filter(visible=True)).to_have_count(0)

    for typed, answer in [
        ("", "nothing to say"),
        ("word " * 20_000, "100,000 characters"),
        ("Hello Привет", "cannot read Cyrillic script"),
    ]:
        text.fill(typed)
        press(page, "Speak")
        shown(page, answer)
    expect(page.locator("#listen-real-text")).to_contain_text("Another sentence: “The")

    text.fill("Ng")
    pronunciations = page.get_by_placeholder("Siobhan")
    pronunciations.fill("Ng = one two three four five six seven eight nine ten")
    page.locator("#listen-speak").press("Enter")
    expect(page.get_by_text("Cyrillic script")).to_have_count(0)
    assert soundfile.info(saved(page, "Save as WAV").path()).duration > 1
    pronunciations.fill("Ng =x")
    page.keyboard.press("Backspace")
    shown(page, "Not saved yet")
    assert list(saved_pronunciations(project)) == ["Ng"]
    pronunciations.fill("")
    shown(page, "Saved 0 pronunciations")

    speed = page.locator("#listen-speed input[type=number]")
    speed.fill("1.55")
    speed.press("End")
    speed.press("Backspace")
    expect(page.locator("#vk-in-use")).to_have_text("In use: run-001, step 20 · speed 1.5")
    server.visit(page, "ada", "listen")
    expect(speed).to_have_value("1.5")

    open_tab(page, "Compare")
    open_tab(page, "Through training")
    for key, step, hz in [("End", 20, SPEAKER_HZ), ("Home", 10, 330)]:
        page.locator("#listen-scrub input[type=range]").press(key)
        expect(page.locator("#listen-moment")).to_contain_text(f"step {step}")
        assert pitch_in(page, "#listen-moment") == near(hz)

    finish_run(make_run(project, recipe="echoing"), SILENT, "cpu")
    expect(page.get_by_role("button", name="Re-speak")).to_be_visible()
    comparisons = ["Scores", "Side by side", "Through training"]
    expect(sub_tabs(page)).to_have_text(["Compare", "Storage", *comparisons])
    expect(text).to_be_hidden()
    press(page, "Re-speak")
    assert pitch_in(page, "#listen-after") == near(SPEAKER_HZ)


@pytest.mark.usefixtures("with_likeness")
def test_scoring_comparing_and_the_blind_test(page, server, project):
    finish_run(make_run(project, [{"pitch_hz": 330}], language="fi", score=True, seed=5), SILENT, "cpu")
    finish_run(make_run(project, language="fi"), SILENT, "cpu")
    server.visit(page, "ada", "train")
    shown(page, "The voice in use stays run-001, step 10, since the two were not both scored")
    open_tab(page, "Listen")
    expect(page.locator("#listen-in-use")).to_have_text("This is the voice in use.")
    choose(page, "Version", "run-002, exported voice")
    expect(page.locator("#listen-in-use")).to_have_text("run-001, step 10 is the voice in use.")
    press(page, "Use this version")
    expect(page.locator("#vk-in-use")).to_have_text("In use: run-002, step 20")
    expect(page.get_by_role("button", name="Use this version")).to_be_hidden()
    open_tab(page, "Compare")
    expect(page.locator("#listen-scores")).to_contain_text("run-002 has not been scored")
    press(page, "Score this run")
    expect(page.locator("#listen-scores")).to_contain_text("Recommended: step 20")
    expect(page.locator("#listen-scores")).to_contain_text("early layers")
    best = page.locator("#listen-scores .recommended")
    expect(best.locator(".vk-grade.warning").first).to_have_text("Unsure")  # a hum without pauses measures as noise
    page.set_viewport_size({"width": 390, "height": 800})
    best.scroll_into_view_if_needed()
    expect(best).to_be_in_viewport(ratio=0.99)
    page.set_viewport_size({"width": 1280, "height": 800})

    for version, step in [("run-002, step 10", 10), ("run-002, exported voice", 20)]:
        choose(page, "Version", version)
        likeness = scorecards(get_run(project, "run-002"))[f"run-002/main/step-{step}"].mean("likeness")
        picture = page.locator("#listen-result").get_by_role("img")
        expect(picture).to_have_accessible_name(re.compile(f"Before training .* Your voice {likeness:.3f}, Your rec"))

    open_tab(page, "Side by side")
    choose(page, "Compare the chosen version with", "run-001, exported voice")
    expect(page.locator("#listen-comparison tr", has_text="seed")).to_have_text("seed05")
    expect(page.locator("#listen-comparison tr", has_text="Likeness")).to_contain_text("run-002, exported voice")
    expect(page.locator("#listen-curves .legendtext")).to_have_count(4)
    press(page, "Hear both")
    expect(page.locator("#listen-pair .heatmaplayer image")).to_have_count(2)
    assert [pitch_in(page, f"#listen-{side}") for side in ("first", "second")] == [near(SPEAKER_HZ), near(330)]
    choose(page, "Compare the chosen version with", "run-002, before training")
    expect(page.locator("#listen-pair")).to_be_hidden()
    press(page, "Hear both")
    assert [pitch_in(page, f"#listen-{side}") for side in ("first", "second")] == [near(SPEAKER_HZ), near(BASE_HZ)]

    open_tab(page, "Blind test")
    press(page, "Start a blind test")
    for number in range(1, ROUNDS + 1):
        if number == 3:  # the votes so far are kept, and stay with the checkpoint that was heard
            export_voice(find_voice(project, "run-002/main/step-10"), SILENT, "cpu")
            server.visit(page, "ada", "listen")
            open_tab(page, "Compare")
            open_tab(page, "Blind test")
        expect(page.locator("#listen-round")).to_contain_text(f"Pair {number} of")
        expect(page.locator("#listen-a a[download]")).to_have_attribute("download", f"ada-pair-{number}-A.wav")
        expect(page.get_by_role("button", name="Start a blind test")).to_be_hidden()
        assert "run-00" not in page.locator("#listen-round").inner_html() + page.locator("#listen-votes").inner_html()
        press(page, "Choose A" if pitch_in(page, "#listen-a") < pitch_in(page, "#listen-b") else "Choose B")
    expect(page.locator("#listen-votes")).to_contain_text("clear preference for “run-002, step 20")


def test_downloading_and_freeing_space(page, server, project):
    run = make_run(project, [{"pitch_hz": 250}, *LEARNING[:1] * 3, *LEARNING[1:]])
    export_voice(find_voice(project, "run-001/main/step-20"), SILENT, "cpu")
    server.visit(page, "ada", "listen")
    with zipfile.ZipFile(saved(page, "Download the voice").path()) as archive:
        assert b"330" in archive.read("voice.json")
    choose(page, "Version", "step 30")
    expect(page.get_by_role("button", name="Download the voice")).to_have_count(0)

    test = start_test(*(find_voice(project, f"run-001/{part}") for part in ("main/step-40", "base")), QUESTIONS[0])
    open_tab(page, "Storage")
    expect(page.locator("#listen-disk")).to_contain_text("step 20 stays, since it is the voice in use")
    expect(page.locator("#listen-disk tr").last).to_contain_text("The whole project")
    figures = [row.locator("td").all_inner_texts()[1:] for row in page.locator("#listen-disk tbody tr").all()]
    *parts, whole = table = np.array(figures, float)
    assert whole[-1] > 0 and whole == pytest.approx(sum(parts))
    assert table[:, -1] == pytest.approx(table[:, :-1].sum(1))
    expect(page.locator("#listen-disk")).to_contain_text("step 40 stays, since the blind test")
    page.get_by_role("checkbox", name="step 10").check()
    press(page, "Delete the ticked versions…")
    shown(page, "Delete step 10 of run-001?")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    page.get_by_role("checkbox", name="step 10").uncheck()
    page.get_by_role("checkbox", name="step 30").check()
    expect(page.get_by_role("button", name="Yes, delete")).to_be_hidden()
    press(page, "Delete the ticked versions…")
    shown(page, "Delete step 30 of run-001?")
    press(page, "Yes, delete")
    expect(page.get_by_role("checkbox", name="step 30")).to_have_count(0)
    assert [checkpoint.step for checkpoint in list_checkpoints(run)] == [10, 20, 40, 50]

    open_tab(page, "Compare")
    open_tab(page, "Blind test")
    for entry in test.rounds:  # until one whose sentence the speaker never recorded
        expect(page.locator("#listen-round")).to_contain_text(f"Pair {entry.number} of")
        if entry.text not in TEXTS:
            break
        expect(page.locator("#listen-reference")).to_have_text(f"“{entry.text}”")
        press(page, "No difference")
    expect(page.locator("#listen-reference")).to_contain_text("Another sentence: “The")
    remove(list_checkpoints(run)[2].folder)  # as training does with its old checkpoints
    press(page, "No difference")
    shown(page, "the test has ended")
    expect(page.get_by_role("button", name="Start a blind test")).to_be_visible()

    open_tab(page, "Storage")
    keep_version(book := project.path("narration/1"), "run-001/main/step-10", "Emma")
    shown(page, 'first give the book "Emma" another voice')
    expect(page.get_by_role("button", name="Delete this whole run…")).to_be_hidden()
    expect(page.get_by_role("checkbox", name="step 10")).to_have_count(0)
    remove(book)
    press(page, "Delete this whole run…")
    shown(page, "It is the voice in use, and no other is ready")
    press(page, "Yes, delete")
    expect(page.get_by_role("button", name="Go to the Train tab")).to_be_visible()
    assert list_runs(project) == []
    expect(sub_tabs(page)).to_have_count(0)
    expect(page.locator("#vk-in-use")).to_be_hidden()

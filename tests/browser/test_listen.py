import io
import re
import zipfile

import pytest
import soundfile
from playwright.sync_api import expect

from tests.browser.driving import Server, choose, open_tab, press, saved, unfold
from tests.exporting.mock_hub import TOKEN, mock_hub
from tests.scoring.humming import BASE_HZ, SPEAKER_HZ, pitch_of
from tests.scoring.making import LEARNING, humming, make_run, tiny_wav2vec2, with_likeness  # noqa: F401
from voicekiln.exporting.card import STATEMENT
from voicekiln.exporting.export import finish_run
from voicekiln.progress import SILENT
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.records import list_runs
from voicekiln.scoring.blind import ROUNDS


def visit(page, server):
    page.goto(f"{server.url}/?project=ada&tab=listen")
    expect(page.get_by_label("Project", exact=True)).to_have_value("ada")
    open_tab(page, "Listen")


def pitch_in(page, selector):
    """Of the sound that this player holds."""
    address = page.locator(f"{selector} a[download]").get_attribute("href")
    return pitch_of(soundfile.read(io.BytesIO(page.request.get(address).body()))[0])


def near(hz):
    return pytest.approx(hz, rel=0.05)


def test_speaking_and_scrubbing(page, server, project):
    visit(page, server)
    expect(page.get_by_role("button", name="Go to the Train tab")).to_be_visible()
    finish_run(make_run(project), SILENT, "cpu")
    text = page.get_by_label("Text to speak")
    expect(text).to_have_value(re.compile("went over"))
    press(page, "Speak")
    pitches = [pitch_in(page, f"#listen-{player}") for player in ("tuned", "base", "real")]
    assert pitches == [near(SPEAKER_HZ), near(BASE_HZ), near(SPEAKER_HZ)]
    for kind in ("WAV", "MP3"):
        download = saved(page, f"Save as {kind}")
        assert (download.suggested_filename, soundfile.info(download.path()).format) == (f"ada.{kind.lower()}", kind)

    for typed, answer in [
        ("", "nothing to say"),
        ("word " * 20_000, "100,000 characters"),
        ("Привет", "Cyrillic writing"),
    ]:
        text.fill(typed)
        press(page, "Speak")
        expect(page.get_by_text(answer)).to_be_visible()

    unfold(page, "Speed, variation and pronunciations")
    page.get_by_placeholder("Siobhan").fill("Ng = one two three four five six seven eight nine ten")
    press(page, "Save pronunciations")
    expect(page.get_by_text("Saved 1 pronunciation")).to_be_visible()
    text.fill("Ng")
    press(page, "Speak")
    expect(page.get_by_text("Cyrillic writing")).to_have_count(0)
    assert soundfile.info(saved(page, "Save as WAV").path()).duration > 1

    unfold(page, "Through training")
    for key, step, hz in [("End", 20, SPEAKER_HZ), ("Home", 10, 330)]:
        page.locator("#listen-scrub input[type=range]").press(key)
        expect(page.locator("#listen-moment")).to_contain_text(f"step {step}")
        assert pitch_in(page, "#listen-moment") == near(hz)


@pytest.mark.usefixtures("with_likeness")
def test_scoring_comparing_and_the_blind_test(page, server, project):
    finish_run(make_run(project, [{"pitch_hz": 330}], language="fi", score=True, seed=5), SILENT, "cpu")
    finish_run(make_run(project, language="fi"), SILENT, "cpu")
    visit(page, server)
    unfold(page, "Scores of every checkpoint")
    expect(page.locator("#listen-scores")).to_contain_text("run-002 has not been scored")
    press(page, "Score this run")
    expect(page.locator("#listen-recommendation")).to_contain_text("Recommended: step 20")
    expect(page.locator("#listen-scores")).to_contain_text("early layers")

    unfold(page, "Compare two voices")
    choose(page, "Compare the voice above with", "run-001, exported voice")
    expect(page.locator("#listen-comparison tr", has_text="seed")).to_have_text("seed05")
    expect(page.locator("#listen-comparison tr", has_text="Likeness")).to_contain_text("run-002, exported voice")
    expect(page.locator("#listen-curves .legendtext")).to_have_count(4)
    press(page, "Hear both")
    expect(page.locator("#listen-pair .heatmaplayer image")).to_have_count(2)
    assert [pitch_in(page, f"#listen-{side}") for side in ("first", "second")] == [near(SPEAKER_HZ), near(330)]

    unfold(page, "Blind test")
    press(page, "Start a blind test")
    for number in range(1, ROUNDS + 1):
        if number == 3:  # the votes so far are kept
            visit(page, server)
            unfold(page, "Blind test")
        expect(page.locator("#listen-round")).to_contain_text(f"Pair {number} of")
        assert "run-00" not in page.locator("#listen-round").inner_html() + page.locator("#listen-votes").inner_html()
        press(page, "A" if pitch_in(page, "#listen-a") < pitch_in(page, "#listen-b") else "B")
    expect(page.locator("#listen-votes")).to_contain_text("clear preference for “run-002, exported voice")


def test_exporting_uploading_and_freeing_space(page, library, project, tmp_path):
    run = make_run(project, [{"pitch_hz": 250}, *LEARNING])
    with (
        mock_hub() as hub,
        Server(
            library, tmp_path / "server.log", environment={"HF_ENDPOINT": hub.url, "HF_HUB_DISABLE_XET": "1"}
        ) as server,
    ):
        visit(page, server)
        expect(page.locator("#listen-export")).to_contain_text("no export yet")
        choose(page, "Voice", "step 20")
        page.get_by_label("Liner notes").filter(visible=True).check()
        press(page, "Export this checkpoint")
        expect(page.locator("#listen-export")).to_contain_text("The download is step 20")
        page.get_by_label(STATEMENT).click()
        expect(page.locator("#listen-export")).to_contain_text("You have stated")
        with zipfile.ZipFile(saved(page, "Download the voice").path()) as archive:
            assert b"330" in archive.read("voice.json") and "notes/liner.json" in archive.namelist()
            assert STATEMENT in archive.read("README.md").decode()
        unfold(page, "How to use it in other programs")
        expect(page.get_by_text("hum voice.json")).to_be_visible()

        unfold(page, "Upload to the Hugging Face Hub")
        page.get_by_label("Repository").fill("ada")
        page.get_by_label("Token").fill(TOKEN)
        press(page, "Upload")
        expect(page.get_by_text(f"Uploaded to {hub.url}/me/ada")).to_be_visible()
        assert hub.repositories["me/ada"]["private"]
        expect(page.get_by_label("Token")).to_have_value("")
        assert TOKEN not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")
        assert not any(TOKEN.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())

        unfold(page, "Disk space")
        expect(page.locator("#listen-disk")).to_contain_text("step 20 stays, since it is the exported one")
        page.get_by_role("checkbox", name="step 10").check()
        press(page, "Delete the ticked checkpoints…")
        press(page, "Yes, delete")
        expect(page.get_by_role("checkbox", name="step 10")).to_have_count(0)
        assert [checkpoint.step for checkpoint in list_checkpoints(run)] == [20, 30]
        press(page, "Delete this whole run…")
        press(page, "Yes, delete")
        expect(page.get_by_role("button", name="Go to the Train tab")).to_be_visible()
        assert list_runs(project) == []

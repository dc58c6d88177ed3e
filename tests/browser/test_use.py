import json
import re
import shutil
import zipfile

import httpx
import pytest
from playwright.sync_api import expect

from tests.browser.driving import Server, choose, field, open_tab, press, saved, shown, unfold
from tests.exporting.mock_hub import TOKEN, mock_hub
from tests.scoring.humming import RATE, hum
from tests.scoring.making import LEARNING, humming, make_run  # noqa: F401
from tests.serving.running import decoded, export_humming
from voicekiln.audio.encode import write_audio
from voicekiln.dataset.clips import included_clips
from voicekiln.exporting.card import STATEMENT
from voicekiln.runs.records import list_runs
from voicekiln.runs.storage import delete_run
from voicekiln.speaking.in_use import use_voice
from voicekiln.speaking.phrases import list_phrases

LISTEN = """() => {
    window.heard = [];
    const player = document.querySelector("#talk audio");
    player.addEventListener("pause", () => player.ended && heard.push(player.duration));
}"""
IS_PLAYING = "!document.querySelector('#talk audio').paused"


def heard(page, count):
    """The seconds of each sound that was played to its end since the last call."""
    page.wait_for_function(f"heard.length >= {count}")
    return page.evaluate("heard.splice(0)")


def seconds(*texts):
    return pytest.approx([len(hum(text, 120)) / RATE for text in texts], abs=0.02)


def place(page, label):
    page.get_by_role("radio", name=label).check()


def test_talking_and_saved_phrases(page, server, stocked_project, tmp_path):
    export_humming(project := stocked_project)
    server.visit(page, "ada", "use")
    (text := field(page, "Type, and press Enter")).focus()
    page.evaluate(LISTEN)
    page.keyboard.type("One two three\n<b>Four\nand on")
    expect(text).to_have_value("and on")
    assert heard(page, 2) == seconds("One two three", "Four")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert heard(page, 1) == seconds("Four")
    text.fill("This goes on for a very long time. " * 20)
    text.press("Enter")
    page.wait_for_function(IS_PLAYING)
    text.press("Escape")
    page.evaluate("heard.splice(0)")
    page.keyboard.type("Привет\n")
    expect(page.locator("#talk").get_by_role("alert")).to_contain_text("Cyrillic")
    page.keyboard.type("Yes\n")
    assert heard(page, 1) == seconds("Yes")

    with page.expect_response(lambda response: '"phrase"' in (response.request.post_data or "")):
        press(page, "Save as a phrase: One two three")
    unfold(page, "Add a phrase")
    write_audio(take := tmp_path / "take.wav", hum("I do love you all", 300), RATE)
    page.locator("#phrase-take").get_by_label("Upload file").click()
    page.locator("#phrase-take input[type=file]").set_input_files(take)
    page.locator("#phrase-take").get_by_label("Play").first.wait_for()
    press(page, "Save the phrase")
    shown(page, "words first")
    field(page, "Words").fill("I <i>love</i> you")
    field(page, "Group").fill("Family")
    press(page, "Save the phrase")
    expect(field(page, "Words")).to_have_value("")
    choose(page, "Or one of your clips", (clip := included_clips(project)[0]).text)
    press(page, "Save the phrase")
    buttons = page.locator("#talk [data-phrase]")
    expect(buttons.locator("span")).to_have_text(["One two three", "I <i>love</i> you", clip.text])
    page.route("**/voicekiln/talk", lambda route: route.abort())  # it was fetched ahead
    buttons.first.press("Space")
    assert heard(page, 1) == seconds("One two three")
    page.unroute("**/voicekiln/talk")
    buttons.nth(1).click()
    assert heard(page, 1) == pytest.approx([len(hum("I do love you all", 300)) / RATE], abs=0.2)

    unfold(page, "Change or delete a phrase")
    choose(page, "Phrase", "One two three")
    expect(field(page, "New words")).to_have_value("One two three")
    field(page, "New words").fill("Tea")
    press(page, "Save the change")
    expect(buttons.first).to_have_text("Tea")
    buttons.first.click()
    assert heard(page, 1) == seconds("Tea")
    unfold(page, "Export the phrases")
    with zipfile.ZipFile(saved(page, "Download as WAV files").path()) as archive:
        assert "Everyday/Tea.wav" in archive.namelist()
    board = saved(page, "Download as an .obz board")
    with zipfile.ZipFile(board.path()) as archive:
        assert len(json.loads(archive.read("manifest.json"))["paths"]["sounds"]) == 3
    assert board.suggested_filename == "ada-phrases.obz" and not list(project.path("exports").glob("*.zip"))
    page.screenshot(path=tmp_path / "talk.png", full_page=True)
    for answer in ("dismiss", "accept"):
        assert len(list_phrases(project)) == 3
        page.once("dialog", lambda dialog, answer=answer: getattr(dialog, answer)())
        with page.expect_response(re.compile("queue/data")):
            press(page, "Delete the phrase")
    expect(buttons).to_have_count(2)

    page.reload()
    expect(page.get_by_role("button", name="<b>Four", exact=True)).to_be_visible()
    press(page, "Clear the history")
    expect(page.locator(".talk-history")).to_be_hidden()


def test_exporting_the_voice_in_use_and_uploading_it(page, library, project, tmp_path):
    make_run(project, [{"pitch_hz": 250}, *LEARNING])
    use_voice(project, "run-001/main/step-20")
    with (
        mock_hub() as hub,
        Server(library, tmp_path / "log", environment={"HF_ENDPOINT": hub.url, "HF_HUB_DISABLE_XET": "1"}) as server,
    ):
        server.visit(page, "ada", "use")
        open_tab(page, "Other programs")
        place(page, "A phone")
        expect(page.locator("#use-export")).to_contain_text("no files yet")
        unfold(page, "Export options")
        page.get_by_label("Liner notes").filter(visible=True).check()
        press(page, "Export it")
        expect(page.locator("#use-export")).to_contain_text("are ready")
        for answer in ("statement is saved", "Withdrawn"):
            page.get_by_label(STATEMENT).filter(visible=True).click()
            shown(page, answer)
            with zipfile.ZipFile(saved(page, "Download the zip").path()) as archive:
                assert b"330" in archive.read("voice.json") and "notes/liner.json" in archive.namelist()
                assert (STATEMENT in archive.read("README.md").decode()) == (answer != "Withdrawn")
        shown(page, "hum voice.json")
        page.screenshot(path=tmp_path / "files.png", full_page=True)
        place(page, "NVDA")
        shown(page, "only Piper voices")

        place(page, "Hugging Face")
        page.get_by_label(STATEMENT).filter(visible=True).press("Space")
        shown(page, "statement is saved")
        field(page, "Repository").fill("ada")
        field(page, "Token").fill(TOKEN)
        press(page, "Upload")
        shown(page, f"Uploaded to {hub.url}/me/ada")
        assert hub.repositories["me/ada"]["private"]
        expect(field(page, "Token")).to_have_value("")
        assert TOKEN not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")
        assert not any(TOKEN.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())

        use_voice(project, "run-001/main/step-30")
        expect(page.locator("#use-export")).to_contain_text("no files yet")
        expect(page.get_by_role("button", name="Upload")).to_have_count(0)


def test_the_server_and_the_systems_voice(page, library, project, tmp_path):
    export_humming(project)
    home = {name: str(tmp_path / "home" / name) for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR")}
    with Server(library, tmp_path / "log", environment=home) as server:
        server.visit(page, "ada", "use")
        open_tab(page, "Other programs")
        if shutil.which("speech-dispatcher"):
            place(page, "Linux")
            press(page, "Make it the system's voice")
            shown(page, "This is the system's voice")
            page.screenshot(path=tmp_path / "linux.png", full_page=True)
            press(page, "Remove it from the system")
            expect(page.get_by_text("This is the system's voice")).to_be_hidden()

        place(page, "A chat program")
        field(page, "Serve my voices").check()
        addresses = page.locator("#serving-addresses").get_by_role("textbox")
        expect(address := addresses.first).to_have_value(re.compile(r"http://127.0.0.1:\d+/v1"))
        answer = httpx.post(f"{address.input_value()}/audio/speech", json={"voice": "alloy", "input": "Hello."})
        assert decoded(answer.content).any()
        place(page, "Home Assistant")
        field(page, "To Home Assistant too").check()
        expect(addresses.last).to_have_value(re.compile(r"^127.0.0.1:102"))
        field(page, "Ask for a key").check()
        expect(addresses.nth(1)).to_have_value(re.compile(r"^[\w-]{32}$"))
        page.screenshot(path=tmp_path / "server.png", full_page=True)

        delete_run(list_runs(project)[0])
        server.restart()
        server.visit(page, "ada", "use")
        open_tab(page, "Other programs")
        place(page, "A chat program")
        expect(field(page, "Serve my voices")).to_be_checked()
        field(page, "Serve my voices").uncheck()
        expect(address).to_be_hidden()

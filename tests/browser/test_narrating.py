import re

import av
import httpx
from playwright.sync_api import expect

from tests.browser.driving import field, open_tab, press, saved, shown, unfold
from tests.scoring.making import humming  # noqa: F401
from tests.serving.running import decoded, export_humming
from voicekiln.narration.overview import PAGE_LENGTH
from voicekiln.speaking.in_use import use_voice

BOOK = "# Woods\n\nIt grew `<b>there</b>`. " + "The wind blew. " * PAGE_LENGTH + "\n\n# Winter\n\nSnow came down.\n"
BOOK = f"# Contents\n\n- Woods\n- Winter\n\n{BOOK}\n# Thanks\n\nTo all.\n"


def test_narrating_correcting_and_serving(page, server, project, tmp_path):
    export_humming(project)
    (book := tmp_path / "The tree.md").write_text(BOOK)
    server.visit(page, "ada", "listen")
    open_tab(page, "Narrate")
    press(page, "Narrate")
    shown(page, "Add the file to narrate first")
    page.locator("#narration-file input[type=file]").set_input_files(book)
    page.locator("#narration-file a[download]").wait_for()
    unfold(page, "Choose the chapters")
    expect(field(page, "1. Contents")).not_to_be_checked()
    field(page, "4. Thanks").uncheck()
    press(page, "Narrate")
    download = saved(page, "Download the .m4b")
    with av.open(str(download.path())) as file:
        assert [chapter["metadata"]["title"] for chapter in file.chapters()] == ["Woods", "Winter"]
    assert download.suggested_filename == "The tree.m4b"
    press(page, "Narrate")
    shown(page, "Add the file to narrate first")
    shown(page, "Left out: Contents, Thanks.")
    press(page, "Make a .srt")
    assert "Snow came down." in saved(page, "Download the .srt").path().read_text()

    rows = page.locator(".vk-sentences [role=listitem]")
    expect(rows.nth(1).get_by_role("textbox")).to_have_value("It grew <b>there</b>.")
    rows.last.get_by_label("Play from here").click()
    expect(page.locator(".vk-sentences .playing textarea")).to_have_value("Snow came down.")
    rows.last.get_by_role("textbox").fill("Rain came down.!")
    page.keyboard.press("Backspace")
    press(page, "Correct")
    expect(page.get_by_role("button", name="Update the file")).to_be_visible()
    expect(page.get_by_role("button", name="Download the earlier .m4b")).to_be_visible()
    press(page, "Update the file")
    expect(page.get_by_role("button", name="Download the .m4b")).to_be_visible()
    export_humming(project, 200)
    use_voice(project, "run-002")
    shown(page, "the voice in use: run-002")
    shown(page, "Read by run-001")
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Change its voice")
    shown(page, "Read by run-002")
    expect(page.get_by_role("button", name="Make a .mp3")).to_be_visible()
    expect(page.get_by_role("button", name="Download the .srt")).to_be_visible()
    field(page, "Find a sentence").fill("rain")
    expect(rows).to_have_count(1)
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Delete it")
    expect(page.locator("#narration")).to_be_hidden()

    open_tab(page, "Use elsewhere")
    field(page, "Serve my voices").check()
    addresses = page.locator("#serving-addresses").get_by_role("textbox")
    expect(address := addresses.first).to_have_value(re.compile(r"http://127.0.0.1:\d+/v1"))
    answer = httpx.post(f"{address.input_value()}/audio/speech", json={"voice": "ada", "input": "Hello."})
    assert decoded(answer.content).any()
    field(page, "To Home Assistant too").check()
    expect(addresses.last).to_have_value(re.compile(r"^127.0.0.1:102"))
    field(page, "Ask for a key").check()
    expect(addresses.nth(1)).to_have_value(re.compile(r"^[\w-]{32}$"))
    field(page, "Serve my voices").uncheck()
    expect(address).to_be_hidden()

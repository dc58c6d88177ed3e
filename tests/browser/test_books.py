import av
from playwright.sync_api import expect
from tinytag import TinyTag

from tests.browser.driving import choose, field, open_tab, press, saved, shown, unfold
from tests.narration.making import picture
from tests.scoring.making import humming  # noqa: F401
from tests.serving.running import export_humming
from voicekiln.jobs.queue import latest_job
from voicekiln.narration.overview import PAGE_LENGTH
from voicekiln.speaking.in_use import use_voice
from voicekiln.speaking.pronunciations import saved_pronunciations

BOOK = "# Woods\n\nIt grew `<b>there</b>`. " + "The wind blew. " * PAGE_LENGTH + "\n\n# Winter\n\nSnow came down.\n"
BOOK = f"# Contents\n\n- Woods\n- Winter\n\n{BOOK}\n# Thanks\n\nTo Siobhan.\n"


def add(page, file):
    page.locator("#book-file input[type=file]").set_input_files(file)
    expect(field(page, "Title")).to_have_attribute("placeholder", file.stem)


def test_a_book_is_chosen_heard_narrated_and_corrected(page, server, project, library, tmp_path):
    export_humming(project)
    export_humming(library.create("Bo"), 300)
    (book := tmp_path / "The tree.md").write_text(BOOK)
    (cover := tmp_path / "cover.png").write_bytes(picture())
    server.visit(page, "ada", "use")
    open_tab(page, "Books")
    add(page, book)
    unfold(page, "Choose the chapters")
    expect(field(page, "1. Contents")).not_to_be_checked()
    field(page, "4. Thanks").uncheck()
    unfold(page, "Names and rare words")
    field(page, "Siobhan (1)").fill("shiv-awn!")
    page.keyboard.press("Backspace")
    with page.expect_response("**/*.wav"):
        press(page, "Play Siobhan")
    assert saved_pronunciations(project) == {"Siobhan": "shiv-awn"}
    with page.expect_response("**/*.wav"):
        press(page, "Hear a sample")
    field(page, "Title").fill("The <i>Tree</i>")
    choose(page, "Voice for dialogue", "Bo")
    unfold(page, "Cover, and checking")
    page.locator("#book-cover input[type=file]").set_input_files(cover)
    page.locator("#book-cover a[download]").wait_for()
    page.screenshot(path=tmp_path / "form.png", full_page=True)
    press(page, "Narrate")
    download = saved(page, "Download the .m4b")
    download.save_as(out := tmp_path / download.suggested_filename)
    with av.open(str(out)) as file:
        assert [chapter["metadata"]["title"] for chapter in file.chapters()] == ["Woods", "Winter"]
    assert out.name == "The tree.m4b" and TinyTag.get(out, image=True).images.front_cover.data == picture()
    expect(page.locator(".vk-book h3")).to_have_text("The <i>Tree</i>")
    expect(page.get_by_role("button", name="Narrate", exact=True)).to_be_hidden()
    shown(page, "Read by ada and Bo.")
    shown(page, "Left out: Contents, Thanks.")
    page.locator(".vk-book summary").click()
    press(page, "Make a .srt")
    assert "Snow came down." in saved(page, "Download the .srt").path().read_text()

    rows = page.locator(".vk-sentences [role=listitem]")
    expect(rows.nth(2).get_by_role("textbox")).to_have_value("It grew <b>there</b>.")
    rows.last.get_by_label("Play from here").click()
    expect(page.locator(".vk-sentences .playing textarea")).to_have_value("Snow came down.")
    rows.last.get_by_role("textbox").fill("Rain came down.!")
    page.keyboard.press("Backspace")
    press(page, "Correct")
    expect(page.get_by_role("button", name="Download the earlier .m4b")).to_be_visible()
    press(page, "Update the file")
    expect(page.get_by_role("button", name="Download the .m4b")).to_be_visible()
    field(page, "Find a sentence").fill("rain")
    expect(rows).to_have_count(1)
    export_humming(project, 200)
    use_voice(project, "run-002")
    shown(page, "not the one in use")
    page.locator(".vk-book summary").click()
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Change its voice")
    shown(page, "Read by ada and Bo.")
    expect(page.locator(".vk-book summary")).to_be_visible()

    (first := tmp_path / "First.txt").write_text("Forever")  # which the humming voice never finishes
    (second := tmp_path / "Second.txt").write_text("Words.")
    for file in (first, second):
        add(page, file)
        press(page, "Narrate")
        expect(page.locator(".vk-book h3").first).to_have_text(file.stem)
    shown(page, "Waiting for its turn")
    page.screenshot(path=tmp_path / "shelf.png", full_page=True)
    (card := page.locator(".vk-book").first).get_by_role("button", name="Stop").click()
    expect(card.get_by_role("button", name="Resume")).to_be_visible()
    assert latest_job(project, ["narrate"], name=first.name).active
    card.locator("summary").click()
    page.once("dialog", lambda dialog: dialog.accept())
    card.get_by_role("button", name="Delete it").click()
    expect(page.locator(".vk-book")).to_have_count(2)

    open_tab(page, "Listen")
    (names := tmp_path / "names.csv").write_text("Niamh,neev\n")
    with page.expect_file_chooser() as chooser:
        press(page, "Import a list")
    chooser.value.set_files(names)
    expect(field(page, "Pronunciations")).to_have_value("Siobhan = shiv-awn\nNiamh = neev")
    assert saved(page, "Export the list").path().read_text() == "Siobhan = shiv-awn\nNiamh = neev"

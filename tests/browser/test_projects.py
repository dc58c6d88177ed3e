"""The menu's dialogs about projects, the keyboard, and users' words staying words."""

import re
import shutil
from urllib.parse import quote_plus

import httpx
from playwright.sync_api import expect

from tests.browser.driving import drawn, field, menu, open_tab, press, saved, shown
from tests.browser.test_dataset import drop
from tests.dataset.making import write
from tests.project.test_erase import holding
from tests.support.recordings import RATE, hum
from tests.support.training import eventually, train_here
from voicekiln.audio.encode import write_audio
from voicekiln.dataset.clips import included_clips
from voicekiln.dataset.editor import edits
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import prepare
from voicekiln.library.projects import is_packing
from voicekiln.progress import SILENT
from voicekiln.project.project import Project
from voicekiln.workflows.tokenize import tokenize_clips

MARKUP = "<img src=zz onerror=alert(1)> ![](zz) **b**"


def opened(page, name):
    expect(page).to_have_url(re.compile(re.escape(f"project={quote_plus(name)}&tab=")))
    drawn(page, "dataset")


def test_rename_download_open_and_delete(page, server, library, stocked_project, tmp_path):
    clips = included_clips(stocked_project)
    server.visit(page, "ada")
    menu(page, "Rename")
    expect(field(page, "New name")).to_have_value("ada")
    field(page, "New name").fill("../out")
    press(page, "Rename")
    shown(page, "cannot be the name of a folder")
    field(page, "New name").fill("Ada L")
    other = page.context.new_page()
    server.visit(other, "ada")
    page.get_by_role("button", name="Rename", exact=True).dblclick()
    opened(page, "Ada L")
    other.locator("#tab-train-button").click()
    shown(other, '"ada" has been renamed or deleted')
    expect(other.get_by_text("That did not work")).to_be_hidden()
    other.close()

    menu(page, "Save as a zip")
    shown(page, "It leaves out")
    expect(page.get_by_label("Also the narrated books")).to_be_hidden()
    write(library.folder / "Ada L", {"narration/1/state.json": '{"name": "book.txt"}'})
    assert not holding(saved(page, "Download the zip").path(), "book.txt")
    edits.set_text(project := library.open("Ada L"), clips[0].id, "Changed since the first zip.")
    clips = included_clips(project)
    page.get_by_label("Also the narrated books").check()
    download = saved(page, "Download the zip")
    download.save_as(tmp_path / "carried.zip")
    assert download.suggested_filename == "Ada L.zip" and holding(download.path(), "book.txt")
    (tmp_path / "cut.zip").write_bytes((tmp_path / "carried.zip").read_bytes()[:5000])
    page.get_by_role("dialog").get_by_role("button", name="Close").click()
    press(page, "+ New voice")
    page.locator("body[data-project=''][data-drawn]").wait_for()
    expect(page.get_by_role("tab", name="Train")).to_be_hidden()
    menu(page, "Open a zip")
    field(page, "Or the zip's path").fill(str(tmp_path / "cut.zip"))
    press(page, "Open")
    shown(page, "cut.zip is damaged")
    with page.expect_file_chooser() as chooser:
        press(page, "Choose a zip…")
    chooser.value.set_files(tmp_path / "carried.zip")
    opened(page, "Ada L 2")
    assert included_clips(library.open("Ada L 2")) == clips
    server.visit_new(page)
    drop(page, [tmp_path / "carried.zip"])
    opened(page, "Ada L 3")
    menu(page, "Open a zip")
    drop(page, [tmp_path / "cut.zip"])  # beside the button that takes it
    shown(page, "cut.zip is damaged")
    page.keyboard.press("Escape")

    large = write(library.folder / "Ada L 3", {"exports/large.bin": bytes(100_000_000)})
    with httpx.stream("GET", f"{server.url}/voicekiln/zip?project=Ada+L+3", trust_env=False, timeout=120) as response:
        next(blocks := response.iter_raw())
        menu(page, "Delete")
        press(page, "Delete it for good")
        shown(page, "is still being saved")
        blocks.close()
    eventually(lambda: not is_packing(Project(large)))
    press(page, "Delete it for good")
    opened(page, "Ada L 2")

    page.get_by_label("Your voices").select_option("Ada L")
    opened(page, "Ada L")
    menu(page, "Delete")
    press(page, "Keep it")
    expect(page.get_by_role("button", name="Delete it for good")).to_be_hidden()
    assert library.exists("Ada L")
    menu(page, "Delete")
    press(page, "Delete it for good")
    opened(page, "Ada L 2")
    assert library.names() == ["Ada L 2"]
    assert "Traceback" not in server.output()


def tab_to(page, name):
    for _ in range(120):
        if page.evaluate("(e => e.ariaLabel ?? e.innerText)(document.activeElement)").strip() == name:
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"The Tab key never reached {name}")


def test_the_keyboard_alone_reaches_every_tab_its_main_button_and_the_menu(page, server, stocked_project):
    server.visit(page, "ada")
    for tab, button in [
        ("Dataset", "Make my voice"),
        ("Tokenize", "Go to Train"),
        ("Train", "Make my voice"),
        ("Listen", "Go to the Train tab"),
    ]:
        tab_to(page, tab)
        page.keyboard.press("Enter")
        drawn(page, tab.lower())
        expect(page.get_by_role("button", name=button)).to_be_visible()
        tab_to(page, button)
    page.keyboard.press("Enter")
    expect(page.locator("#tab-train-button")).to_be_focused()
    for name in ("Menu", "Rename…"):
        tab_to(page, name)
        page.keyboard.press("Enter")
    page.keyboard.type("bo\n")
    opened(page, "bo")


def test_markup_stays_text_everywhere(page, server, library, recordings, tiny_settings):
    wavs = recordings / "wavs"
    for index, wav in enumerate(sorted(wavs.iterdir())):  # long enough to say all that in
        write_audio(wav, hum(5 + index / 10, 150, index), RATE)
    (wavs / "clip00.wav").rename(wavs / f"{MARKUP}.wav")
    (wavs / f"broken {MARKUP}.wav").write_text("not audio")
    rows = (recordings / "metadata.csv").read_text().replace("clip00|", f"{MARKUP}|").splitlines()
    (recordings / "metadata.csv").write_text("".join(f"{row} {MARKUP}\n" for row in rows) + f"broken {MARKUP}|x\n")
    project = library.create(MARKUP)
    prepare(project, [(recordings, ImportChoices())], SILENT)
    base = shutil.copytree(tiny_settings()["base"].rpartition("/")[0], recordings.parent / MARKUP)
    settings = tiny_settings() | {"base": str(next(base.glob("*.onnx"))), "steps": 1, "sample_text": MARKUP}
    tokenize_clips(project, SILENT, "piper", settings)
    run = train_here(project, "piper", settings)
    with project.connect() as db:  # as in a project from someone else
        db.execute("INSERT INTO metrics VALUES (?, 'main', ?, 1, 1)", [run.id, f"train/{MARKUP}"])

    effects = []
    page.on("dialog", lambda dialog: effects.append(dialog.message) or dialog.dismiss())
    page.on("request", lambda request: request.url.endswith("/zz") and effects.append(request.url))
    server.visit(page, MARKUP)
    expect(page.locator("#clips")).to_contain_text(MARKUP)
    open_tab(page, "Import options")
    field(page, "Or the path of a file").fill(str(recordings))
    press(page, "Preview")
    expect(page.locator("#dataset-preview")).to_contain_text(MARKUP)
    for tab, sign in [("Dataset", "Health"), ("Tokenize", "Phonemes"), ("Train", "Repeat"), ("Listen", "Storage")]:
        open_tab(page, tab)
        shown(page, sign)
        content = page.locator(f"#tab-{tab.lower()}")
        for sub_tab in content.get_by_role("tab").element_handles():
            with page.expect_response("**/voicekiln/poll"):
                sub_tab.click()
            if sub_tab.inner_text() == "Health":
                expect(content).to_contain_text(f"broken {MARKUP}")
        for title in content.locator("button.label-wrap:not(.open)").filter(visible=True).element_handles():
            title.click()
        if tab != "Listen":
            expect(content).to_contain_text(MARKUP)
    expect(field(page, "Text to speak")).to_have_value(re.compile(re.escape(MARKUP)))

    menu(page, "Delete")
    shown(page, f'"{MARKUP}" goes')
    press(page, "Keep it")
    menu(page, "Rename")
    field(page, "New name").fill(library.create(f"{MARKUP} 2").name)
    press(page, "Rename")
    shown(page, f'There is already a project "{MARKUP} 2"')
    assert effects == [] and page.locator("img[src$=zz]").count() == 0


def test_a_page_in_which_nothing_happens_stops_drawing(page, server, stocked_project):
    page.add_init_script("""{
        const request = requestAnimationFrame;
        window.frames_asked = 0;
        window.requestAnimationFrame = callback => (window.frames_asked++, request(callback));
        window.draws_by_itself = async () => {
            const before = window.frames_asked;
            for (let frame = 0; frame < 30; frame++) await new Promise(request);
            return window.frames_asked > before;
        };
    }""")
    server.visit(page, stocked_project.name, "train")
    eventually(lambda: not page.evaluate("draws_by_itself()"), limit_s=60)

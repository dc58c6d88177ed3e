import re
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from tests.browser.driving import PATIENCE_S, Server, choose, open_tab, press, shown, start_chromium
from tests.dataset.making import GERMAN, RATE, bring, rows, spoken, talk, tiny_whisper, write, zipped  # noqa: F401
from tests.project.test_erase import holding
from tests.support.recordings import hum
from voicekiln.dataset.clips import included_clips
from voicekiln.dataset.editor.prompts import first_prompts, unread_prompts
from voicekiln.jobs.liveness import named_lock
from voicekiln.jobs.queue import add_job, get_job, lock_name, update_job
from voicekiln.library.projects import Library
from voicekiln.workflows.dataset_jobs import jobs_at_work

MARKUP = "<img src=x onerror=alert(1)> ${x} {{y}}"


@pytest.fixture(scope="module")
def server(tmp_path_factory, tiny_whisper):  # noqa: F811
    folder = tmp_path_factory.mktemp("dataset")
    models = {"VOICEKILN_CHECK_WHISPER": tiny_whisper}
    with Server(Library(folder / "projects"), folder / "server.log", environment=models) as running:
        yield running


@pytest.fixture
def project(server):
    return server.library.create_like("ada")


def drop(page, *drops):
    """Each list of files and folders as a drop of its own, which misses the drop area."""
    browser = page.context.new_cdp_session(page)
    for paths in drops:
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            browser.send("Input.dispatchDragEvent", {"type": step, "x": 10, "y": 700, "data": data})


def listed(page):
    return page.locator("#clips [role=listitem]")


def texts(project):
    return [clip.text for clip in included_clips(project)]


def test_drops_make_one_project_in_the_right_language_and_can_be_undone(page, server, tmp_path):
    folder = write(
        tmp_path / "Kerstin", {(f"wavs/{name}" if ".wav" in name else name): GERMAN[name] for name in GERMAN}
    )
    more = write(tmp_path / "more", {"more.wav": 5, "more.txt": "Noch ein Satz."})
    server.visit_new(page)
    expect(page.get_by_label("Language", exact=True)).to_have_value("English")
    shown(page, "a download of 290 MB")
    expect(page.locator("#tab-dataset button:visible")).to_have_text(
        ["Choose files", "Record", "Try with a practice voice", "Import options"]
    )
    before = set(server.library.names())
    drop(page, write(tmp_path / "bad", {"holiday.wav": b"not audio", "letter.pdf": b"%PDF"}).iterdir())
    shown(page, "No clip is usable")
    drop(page, [more / "more.txt"])
    shown(page, "That was text without recordings")
    assert set(server.library.names()) == before
    drop(page, [folder], more.iterdir())
    expect(listed(page)).to_have_count(4)
    assert set(server.library.names()) - before == {"Kerstin"}
    shown(page, "The recordings are in German")
    expect(page.get_by_label("Language", exact=True)).to_have_value("German")
    shown(page, "Too little for a good likeness")
    for part in (listed(page).first, page.locator(".vk-amount"), page.get_by_role("button", name="Make my voice")):
        expect(part).to_be_in_viewport(ratio=1)

    choose(page, "Language", "French (Canada)")
    shown(page, "These recordings seem to be in German")
    press(page, "Keep the language")
    expect(page.locator("#dataset-verdict")).not_to_contain_text("seem to be in")
    choose(page, "Language", "Italian")
    press(page, "Switch the language")
    expect(page.get_by_label("Language", exact=True)).to_have_value("German")

    undo = page.get_by_role("button", name="Undo adding")
    place = undo.bounding_box()
    press(page, "Undo adding 1 clip")
    expect(page.get_by_text("Added 3 clips")).to_be_hidden()
    expect(undo).to_have_text("Undo adding 3 clips")
    assert undo.bounding_box() == place
    press(page, "Undo adding 3 clips")
    shown(page, "No recordings in use")
    press(page, "Redo adding 3 clips")
    press(page, "Delete 1")
    expect(listed(page)).to_have_count(2)
    press(page, "Undo deleting 1")
    expect(listed(page)).to_have_count(3)


def test_a_double_click_acts_once_and_what_is_deleted_can_be_erased(page, server, project, tmp_path):
    files = {f"{name}.wav": seed for seed, name in enumerate("abcd")}
    bring(project, write(tmp_path / "data", files | {"metadata.csv": "a|A secret.\nb|Bee.\nc|Sea.\nd|Dee."}))
    server.visit(page, project.name, "train")
    drop(page, write(tmp_path / "more", {"e.wav": 5, "e.txt": "Dropped elsewhere."}).iterdir())
    expect(listed(page)).to_have_count(5)
    shown(page, "Added 1 clip")
    for label, left in [("Delete a", 4), ("Merge b with", 3)]:
        page.get_by_label(label).hover()
        for number in (1, 2):  # with the next row under the pointer by the second
            page.mouse.down(click_count=number)
            page.mouse.up(click_count=number)
            expect(listed(page)).to_have_count(left)
    held = []
    page.route("**/component_server/**", lambda route: held.append(route), times=1)
    page.get_by_label("Merge b+ with").click()
    expect(page.locator("#clips [role=listitem][inert]")).to_have_count(2)
    held[0].continue_()
    expect(listed(page)).to_have_count(2)
    assert texts(project) == ["Bee. Sea. Dee.", "Dropped elsewhere."]

    shown(page, "1 deleted clip will be erased for good within 7 days")
    press(page, "Erase now…")
    press(page, "Erase them for good")
    shown(page, "Erased 1 clip")
    expect(page.get_by_role("button", name="Erase now…")).to_be_hidden()
    assert holding(project.folder, "A secret") == []


def test_a_second_import_hides_nothing_and_a_misread_one_is_read_again(page, server, project, tmp_path):
    files = {f"wavs/{name}.wav": seed for seed, name in enumerate("abc")}
    manifest = "a|ann|First.\nb|ann|Second.\nc|bob|Not her.\ngone|ann|Lost."
    archive = zipped(write(tmp_path / "data", files | {"metadata.csv": manifest}), tmp_path / "data.zip")
    first, _ = add_job(project, "import", {"uploads": [str(archive)]})
    with named_lock(*lock_name(project, first)):  # as its worker would
        update_job(project, first, status="running", activity="Importing recordings", done=3, total=40)
        server.visit(page, project.name)
        page.route("**/upload*", lambda route: route.abort(), times=1)
        page.locator("#dataset-files input[type=file]").set_input_files(archive)
        shown(page, "could not be copied")
        press(page, "Try again")
        shown(page, "Waiting: adding 1 file")
        shown(page, "Importing recordings (3 of 40)")
        press(page, "Stop")
        shown(page, "Stopping…")
        assert [job.stop_requested for job in jobs_at_work(project)] == [True, False]
        update_job(project, first, status="failed", error="The first one failed.", input_at_fault=True)
    assert not get_job(project, first).active
    shown(page, "Added 3 clips")
    shown(page, "The first one failed.")
    press(page, "Undo adding 3 clips")

    open_tab(page, "Import options")
    press(page, "Preview")
    shown(page, "Read as a Piper list: 3 recordings")
    shown(page, "gone is missing")
    choose(page, "Speaker", "ann (2)")
    shown(page, "2 recordings")
    choose(page, "Whisper size", "large-v3, a download of 3.1 GB")
    press(page, "Add to the project")
    shown(page, "Added 2 clips")
    assert texts(project) == ["First.", "Second."]
    open_tab(page, "Health")
    shown(page, "Left out (2)")


def test_the_editor_shows_what_is_stored_and_loses_nothing_typed(page, server, project, tmp_path):
    files = {"a.wav": talk([1.5, 1.5, 1.5, 4], 0.4)[0], "b.wav": 1, "c.wav": 2, "d.wav": 3}
    manifest = f"a|First of all, we had a talk.\nb|{MARKUP}\nc|Third one.\nd|Last."
    bring(project, write(tmp_path / "data", files | {"metadata.csv": manifest}))
    server.visit(page, project.name)
    expect(page.get_by_label("Text of b")).to_have_value(MARKUP)

    page.get_by_label("Text of c").fill("Mistyped")
    press(page, "Undo the text of c")
    shown(page, "Undid the text of c")
    expect(page.get_by_label("Text of c")).to_have_value("Third one.")
    page.get_by_label("Text of c").fill("x" * 10_001)
    page.keyboard.press("Enter")
    shown(page, "10,000 characters at most")
    press(page, "Undo the text of c")
    expect(page.get_by_label("Text of c")).to_have_value("Third one.")
    page.get_by_label("Text of c").press("End")
    page.keyboard.press("Backspace")
    page.keyboard.insert_text(", pasted.")
    page.reload()
    shown(page, "Saved the text that you were typing in c")
    assert texts(project)[2] == "Third one, pasted."

    page.get_by_label("Text of d").fill("Half typed")  # and the list is redrawn meanwhile
    page.get_by_label("Play a").dispatch_event("click")
    at = page.wait_for_function(
        """() => {
          const at = document.querySelector('#clips [type=range]').valueAsNumber;
          return at > 7 && (document.querySelector('#clips .vk-split').click(), at);
        }"""
    ).json_value()
    expect(listed(page)).to_have_count(5)
    assert rows(project)[0]["seconds"] == pytest.approx(at, abs=0.6)  # every pause is over a second earlier
    expect(page.get_by_label("Text of d")).to_have_value("Half typed")
    page.get_by_label("Text of d").press("Enter")
    shown(page, "d · 1.5 s · edited")
    page.get_by_label("Use b", exact=True).uncheck()
    press(page, "Undo excluding b")
    expect(page.get_by_label("Use b", exact=True)).to_be_checked()
    page.get_by_label("Merge aa with").click()
    expect(page.get_by_label("Text of aa+")).to_have_value("First of all, we had a talk.")

    page.get_by_label("Search").fill("ir")
    expect(listed(page)).to_have_count(2)
    page.get_by_label("Merge aa+ with").click()
    shown(page, "The clip after aa+ is b, which is not listed")
    page.get_by_label("Search").fill("half")
    expect(listed(page)).to_have_count(1)
    open_tab(page, "Clean up")
    press(page, "Hear it on the first listed clip")
    shown(page, "Before: d")

    link = page.locator("#tab-dataset a[download='dataset.zip']")
    for text, changed in [("Half typed", "Typed anew"), ("Typed anew", "And again")]:
        open_tab(page, "Export")
        press(page, "Export the dataset as a zip")
        with page.expect_download() as download:
            link.click()
        assert f"d|{text}|" in zipfile.ZipFile(download.value.path()).read("metadata.csv").decode()
        open_tab(page, "Clips")
        page.get_by_label("Search").fill("")
        page.get_by_label("Text of d").fill(changed)
        open_tab(page, "Export")
        shown(page, "changed since the last export")
        expect(link).to_be_hidden()


def test_a_stranger_who_comes_after_the_check_is_found_and_can_be_overruled(page, server, project, tmp_path):
    files = {f"{seed}.wav": spoken(3, seed) for seed in range(9)}
    bring(project, write(tmp_path / "data", files | {"metadata.csv": "".join(f"{n}|A few words.\n" for n in files)}))
    with project.connect() as db:
        db.execute("UPDATE clips SET voice = 1")
    server.visit(page, project.name)
    stranger = write(tmp_path / "late", {"z.wav": hum(3, 240, rate=RATE), "z.txt": "A few words."})
    drop(page, list(stranger.iterdir()))
    shown(page, "There seem to be 2 voices")
    page.get_by_label("Merge 8 with").click()
    shown(page, "seem to be in different voices")
    press(page, "It is the same voice")
    expect(page.get_by_text("There seem to be 2 voices")).to_be_hidden()
    press(page, "Undo using z")
    press(page, "See the details")
    press(page, "Keep only this voice")
    shown(page, "9 clips, 1 excluded")
    open_tab(page, "Clips")
    expect(listed(page).last).to_contain_text("sounds like another voice")
    page.get_by_label("Use z", exact=True).check()
    expect(listed(page).last).not_to_contain_text("another voice")
    assert len(included_clips(project)) == 10


def test_wrong_data_stops_a_run_and_the_choices_are_under_health(page, server, project, tmp_path):
    """The random Whisper finds no text likely."""
    lines = "".join(f"{n}|{'Ann' if n < 3 else 'Bob'}|{'Bad cab. ' * (n + 1)}\n" for n in range(5))
    bring(project, write(tmp_path / "data", {f"{n}.wav": spoken(3, n) for n in range(5)} | {"metadata.csv": lines}))
    server.visit(page, project.name)
    press(page, "Make my voice")
    shown(page, "The data names 2 speakers")
    open_tab(page, "Dataset")
    expect(page.locator("#dataset-verdict")).to_contain_text("Not ready")
    press(page, "See the details")
    expect(page.get_by_role("tab", name="Dataset not ready")).to_be_visible()
    page.get_by_label("Several voices were found").click()
    page.get_by_role("option", name="Bob: 2 clips").click()
    expect(page.get_by_label("Several voices were found")).to_have_value(re.compile("Bob"))
    press(page, "Keep only this voice")
    expect(page.locator("#dataset-wrong-texts")).to_contain_text("2 of 2 clips")
    assert [clip.speaker for clip in included_clips(project)] == ["Bob"] * 2
    open_tab(page, "Clips")
    press(page, "Undo keeping only Bob")
    open_tab(page, "Health")
    press(page, "It is one person: use all")
    expect(page.locator("#dataset-verdict")).not_to_contain_text("2 speakers")
    press(page, "Leave these clips out")
    shown(page, "No recordings in use")
    open_tab(page, "Clips")
    press(page, "Undo leaving out 5 wrong texts")
    open_tab(page, "Health")
    expect(page.locator("#dataset-verdict")).to_contain_text("Not ready")
    press(page, "The texts are right")
    expect(page.locator("#dataset-verdict")).not_to_contain_text("Not ready")
    assert [clip.speaker for clip in included_clips(project)] == ["Ann"] * 3 + ["Bob"] * 2


def test_recording_begins_a_project_and_asks_for_the_lacking_sounds(chromium, server, tmp_path):
    soundfile.write(microphone := tmp_path / "microphone.wav", np.tile(talk([2.5], 0.4)[0], 3), RATE)
    fake = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    options = [*fake, f"--use-file-for-fake-audio-capture={microphone}"]
    with start_chromium(SimpleNamespace(chromium=chromium.browser_type), *options) as browser:
        page = browser.new_page(locale="en-GB")
        page.set_default_timeout(PATIENCE_S * 1000)
        server.visit_new(page)
        expect(page.get_by_label("Language", exact=True)).to_have_value("English (British)")
        press(page, "Record")
        prompt = page.locator("#record-prompt textarea")
        skipped, read, *_ = first_prompts("en")
        expect(prompt).to_have_value(skipped)
        press(page, "Skip this sentence")
        expect(prompt).to_have_value(read)
        page.locator("#record-take .record-button").click()
        page.locator("#record-take .stop-button").wait_for()
        page.wait_for_timeout(4000)  # the time that reading takes
        page.locator("#record-take .stop-button").click()
        page.locator("#record-advice p").first.wait_for()
        press(page, "Keep")
        shown(page, "1 of 120 recorded")
        shown(page, "the sounds that your recordings lack")
        project = server.library.open("My voice")
        assert (project.language, texts(project)) == ("en_GB", [read])
        expect(prompt).to_have_value(next(each for each in unread_prompts(project) if each != skipped))

        bring(project, write(tmp_path / "data", {f"{seed}.wav": seed for seed in range(22)}))
        open_tab(page, "Clips")
        press(page, "Next page")
        shown(page, "Page 2 of 2, 23 clips")
        expect(listed(page)).to_have_count(3)

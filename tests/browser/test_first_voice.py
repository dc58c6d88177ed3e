"""From the first launch to a spoken sentence, and then a look at every tab of the finished voice."""

import base64
import io

import soundfile
from playwright.sync_api import expect

from tests.browser.contrast import faint_text
from tests.browser.driving import drawn, open_tab, press
from tests.support.training import eventually
from voicekiln.runs.records import list_runs

DROP = """files => {
  const dataTransfer = new DataTransfer();
  for (const [name, bytes] of files) {
    dataTransfer.items.add(new File([Uint8Array.from(atob(bytes), letter => letter.charCodeAt(0))], name));
  }
  document.querySelector(".vk-drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
EFFORT = ("drop", "pointerdown", "keydown")
CUT_OFF = """[...document.querySelectorAll("button, input, select, textarea, h2, p")]
  .filter(each => each.offsetParent && each.getBoundingClientRect().right > innerWidth && !each.closest(".vk-table"))
  .map(each => each.outerHTML.slice(0, 200))"""
PLOTS_FIT = "[...document.querySelectorAll('.main-svg')].every(each => each.clientWidth < innerWidth)"
PHONE = {"width": 390, "height": 800}


def next_action(page, label):
    """The one button in the accent colour, which must be in view without scrolling."""
    button = page.locator("button.primary").filter(visible=True)
    expect(button).to_have_text([label])
    expect(button).to_be_in_viewport(ratio=1)
    assert page.evaluate("scrollY") == 0


def test_one_drop_and_three_clicks_lead_to_a_spoken_sentence(page, server, library, recordings, tiny_settings):
    effort, settings = [], tiny_settings("kokoro") | {"steps": 2}
    page.expose_function("count", lambda kind: effort.append(kind))
    page.add_init_script(f"for (const kind of {list(EFFORT)}) addEventListener(kind, () => count(kind), true);")
    page.goto(server.url)
    drawn(page, "dataset")
    expect(page.get_by_role("tab").filter(visible=True)).to_have_count(0)
    assert faint_text(page) == []

    files = [path for path in recordings.rglob("*") if path.is_file()]
    page.evaluate(DROP, [(file.name, base64.b64encode(file.read_bytes()).decode()) for file in files])
    next_action(page, "Make my voice")
    project = library.open(*library.names())
    project.set_value("draft:kokoro:settings", settings)  # in place of ten minutes on a downloaded base
    press(page, "Make my voice")
    drawn(page, "train")
    eventually(lambda: (runs := list_runs(project)) and runs[0].status() in ("finished", "failed"))
    next_action(page, "Listen")
    press(page, "Listen")
    drawn(page, "listen")
    next_action(page, "Speak")
    press(page, "Speak")
    spoken = page.request.get(page.locator("#listen-tuned a[download]").get_attribute("href")).body()
    samples, rate = soundfile.read(io.BytesIO(spoken))
    assert len(samples) > rate / 2 and samples.std() > 0
    assert effort == ["drop", "pointerdown", "pointerdown", "pointerdown"]

    for tab, state in {"Dataset": "done", "Tokenize": "done", "Train": "done", "Listen": "ready"}.items():
        page.get_by_role("tab", name=f"{tab} {state}").click()
        drawn(page, tab.lower())
        assert faint_text(page) == []
        for sub_tab in page.locator(f"#tab-{tab.lower()}").get_by_role("tab", selected=False).element_handles():
            sub_tab.click()
            assert faint_text(page) == []
    page.set_viewport_size(PHONE)
    for tab in ("Dataset", "Tokenize", "Train", "Listen", "Use"):
        open_tab(page, tab)
        page.wait_for_function(PLOTS_FIT, polling=300)
        assert page.evaluate(CUT_OFF) == []

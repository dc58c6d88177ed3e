"""axe-core on every tab and sub-tab, and Talk in a narrow window."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser.driving import open_tab, unfold
from tests.scoring.making import humming  # noqa: F401
from tests.serving.running import export_humming
from voicekiln.speaking.phrases import add_phrase

TABS = ("dataset", "tokenize", "train", "listen", "use")
POLLED = "async () => { await voicekiln.poll(); await new Promise(resolve => setTimeout(resolve, 1000)); }"


def serious_faults(page, within="body"):
    page.evaluate(POLLED)
    violations = Axe().run(page, within, {"resultTypes": ["violations"]}).response["violations"]
    serious = [found for found in violations if found["impact"] in ("serious", "critical")]
    return {f"{found['id']}: {node['html'][:200]}" for found in serious for node in found["nodes"]}


def test_no_tab_has_a_serious_fault_and_talk_fits_a_phone(page, server, stocked_project, tmp_path):
    export_humming(stocked_project)
    for text in ("Yes", "Could you open the window, please?", "W" * 90):
        add_phrase(stocked_project, text)
    server.visit(page, "ada", "use")
    field = page.locator("#talk-text")
    field.fill("Good morning")
    field.press("Enter")
    for title in ("Add a phrase", "Change or delete a phrase", "Export the phrases"):
        unfold(page, title)
    expect(page.locator("[data-phrase]")).to_have_count(3)
    for width in (320, 640, 1280):  # a phone, and a laptop at 200%
        page.set_viewport_size({"width": width, "height": 800})
        page.screenshot(path=tmp_path / f"talk-{width}.png", full_page=True)
        edges = page.locator("#tab-use :is(button, input):visible").evaluate_all(
            "controls => controls.map(control => control.getBoundingClientRect().right)"
        )
        assert max(edges) <= width and page.evaluate("document.documentElement.scrollWidth") <= width

    faults = {}
    for tab in TABS:
        open_tab(page, tab)
        faults[tab] = serious_faults(page)
        for name in page.locator(f"#tab-{tab}").get_by_role("tab", selected=False).all_inner_texts():
            open_tab(page, name)
            faults[name] = serious_faults(page, f"#tab-{tab}") - faults[tab]
    for place in page.locator("#use-places").get_by_role("radio").all():
        place.check()
        faults[place.input_value()] = serious_faults(page, "#use-places")
    assert not any(faults.values()), "\n".join(f"{name}, {fault}" for name in faults for fault in faults[name])

"""Getting about in the Tokenize and Train tabs."""

import re
import zipfile

from playwright.sync_api import expect

from tests.browser.driving import drawn, field, press, saved, unfold
from voicekiln.contract.registry import get_recipe
from voicekiln_ui.forms import fields_of

PLOT = "document.querySelector('#run-curves .js-plotly-plot')"
LAST_STEP = f"({PLOT}?.data?.find(trace => trace.name === 'Training')?.x.at(-1) ?? 0)"
ENDLESS = 1_000_000


def choose_recipe(page, title):
    """In the Tokenize tab."""
    field(page, "Recipe").select_option(label=title)


def fold(page, title):
    return page.locator("summary", has_text=re.compile(f"^{title}")).filter(visible=True)


def open_advanced_settings(page, *groups):
    unfold(page, "Advanced settings")
    for group in groups:
        fold(page, group).click()


def type_settings(page, recipe, values, *, folded=True):
    suggested = get_recipe(recipe).suggestions("en")
    for setting in fields_of(get_recipe(recipe).settings):
        if setting.name not in values:
            continue
        if folded and not (group := fold(page, setting.extra("group"))).evaluate("each => each.parentNode.open"):
            group.click()
        label, value = setting.label, values[setting.name]
        box = page.get_by_label(f"Typed {label.lower()}" if setting.name in suggested else label, exact=True)
        if isinstance(value, bool):
            box.filter(visible=True).set_checked(value)
        elif setting.choices:
            box.filter(visible=True).select_option(value)
        else:
            box.filter(visible=True).fill(str(value))


def start_button(page):
    return page.get_by_role("button", name=re.compile("^(Make my voice|Start training)$"))


def start_training(page, steps):
    """From the Train tab's form."""
    field(page, "Train for").fill(str(steps))
    field(page, "Counted in").select_option("steps")
    start_button(page).click()


def status_is(page, text):
    expect(page.locator("#run-status")).to_contain_text(text)


def finished(page, run_id):
    status_is(page, f"{run_id}: finished")


def wait_for_more_steps(page):
    page.wait_for_function(f"{LAST_STEP} > {page.evaluate(LAST_STEP)}", polling=500)


def primary_button(page):
    return page.locator("button.primary").filter(visible=True)


def go_to_listen(page):
    press(page, "Listen")
    drawn(page, "listen")


def downloaded_voice(page):
    """The names in the zip, from the Listen tab."""
    return zipfile.ZipFile(saved(page, "Download the voice").path()).namelist()

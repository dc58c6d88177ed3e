"""The page: the project bar above four tabs."""

from pathlib import Path
from typing import Any

import gradio as gr
from gradio.routes import templates
from jinja2.ext import Extension
from starlette.routing import Route

from voicekiln import doctor
from voicekiln.library.projects import Library
from voicekiln_ui import projects
from voicekiln_ui.access import Access
from voicekiln_ui.context import QUIETLY, PageContext
from voicekiln_ui.tabs import dataset, listen, tokenize, train

TABS = {"dataset": dataset, "tokenize": tokenize, "train": train, "listen": listen}
REMEMBER = "(project, tab) => { if (tab) voicekiln.remember(project, tab); }"
STATIC = Path(__file__).parent / "static"


class _EarlyScript(Extension):
    """Puts early.js before Gradio's own scripts. What `launch` is given as its head runs only after them."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        script = (STATIC / "early.js").read_text(encoding="utf-8")
        gradios = "<script>window.gradio_config"
        return source.replace(gradios, f"<script>{{% raw %}}{script}{{% endraw %}}</script>{gradios}", 1)


def build_page(library: Library, access: Access) -> tuple[gr.Blocks, Route]:
    """The page, and the route that it polls."""
    templates.env.add_extension(_EarlyScript)
    with gr.Blocks(title="Voicekiln", analytics_enabled=False) as page:
        app = PageContext(library, access)
        greeted = projects.build(app, page)
        with app.tabs.render():
            for name, module in TABS.items():
                with gr.Tab(name.title(), id=name, elem_id=f"tab-{name}") as tab:
                    app.building = name
                    module.build(app)
                tab.select(None, None, app.current_tab, js=f"() => '{name}'")
        app.building = None
        _add_doctor(app)
        app.render_signals()

        def first_tab(name: str) -> tuple[gr.Tabs, str]:
            name = name if name in TABS else "dataset"
            return gr.Tabs(selected=name), name

        outputs = [app.tabs, app.current_tab]
        greeted.then(first_tab, app.current_tab, outputs, js="() => voicekiln.firstTab", **QUIETLY)
        app.project_name.change(None, [app.project_name, app.current_tab], js=REMEMBER)
        app.current_tab.change(None, [app.project_name, app.current_tab], js=REMEMBER)
        app.open_project.change(None, app.open_project, js="name => voicekiln.open(name)")
    # At every call, Gradio refreshes the progress display of each component that has ever had one, even a hidden one.
    for event in page.fns.values():
        if event.show_progress == "hidden":
            event.show_progress_on = []
    slow_idle_queue(page)
    return page, Route("/voicekiln/poll", app.poller.respond, methods=["POST"])


def slow_idle_queue(page: gr.Blocks) -> None:
    """Gradio's idle queue wakes a thousand times a second, which a run on the same cores feels."""
    page._queue.sleep_when_free, page._queue.progress_update_sleep_when_free = 0.05, 1.0


def _add_doctor(app: PageContext) -> None:
    with gr.Accordion("This computer: will it work here?", open=False):
        button = gr.Button("Check this computer")
        found = gr.Textbox(label="What was found", lines=3, max_lines=40, interactive=False, buttons=["copy"])
    button.click(None, None, found, js="() => 'Checking. This takes some seconds.'")
    app.on(button.click, lambda _: doctor.as_text(doctor.report(app.library.folder)), [], [found], needs_project=False)


def appearance() -> dict[str, Any]:
    """Arguments for `launch`. System fonts, since web fonts would be fetched from elsewhere."""
    theme = gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "Consolas", "monospace"])
    theme.set(block_info_text_color="*neutral_600", block_info_text_color_dark="*neutral_300")  # legible
    theme.set(checkbox_border_color="*neutral_500", checkbox_border_color_dark="*neutral_400")
    script = (STATIC / "page.js").read_text(encoding="utf-8")
    return {"theme": theme, "css_paths": sorted(STATIC.glob("*.css")), "head": f"<script>{script}</script>"}

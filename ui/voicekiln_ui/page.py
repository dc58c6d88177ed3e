"""The page: a header, five tabs, and the dialogs of the header's menu."""

from collections.abc import Callable
from typing import Any

import gradio as gr
from gradio.routes import templates
from jinja2.ext import Extension
from starlette.routing import Route

from voicekiln.library.projects import Library
from voicekiln_ui import STATIC, computer, header, markup, projects
from voicekiln_ui.access import Access
from voicekiln_ui.context import QUIETLY, PageContext
from voicekiln_ui.tabs import dataset, listen, tokenize, train, use
from voicekiln_ui.theme import build_theme

TABS = {"dataset": dataset, "tokenize": tokenize, "train": train, "listen": listen, "use": use}


class _EarlyScript(Extension):
    """Puts early.js before Gradio's own scripts. What `launch` is given as its head runs only after them."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        script = (STATIC / "early.js").read_text(encoding="utf-8")
        gradios = "<script>window.gradio_config"
        return source.replace(gradios, f"<script>{{% raw %}}{script}{{% endraw %}}</script>{gradios}", 1)


def build_page(library: Library, access: Access, end: Callable[[], None]) -> tuple[gr.Blocks, list[Route]]:
    """The page, and the plain routes that it calls. Quit calls `end`."""
    templates.env.add_extension(_EarlyScript)
    with gr.Blocks(title="Voicekiln", analytics_enabled=False, fill_width=True) as page:
        app = PageContext(library, access)
        header.build(app, {name: module.state for name, module in TABS.items()})
        notice = gr.HTML(visible=False)
        with app.tabs.render():
            for name, module in TABS.items():
                with gr.Tab(name.title(), id=name, elem_id=f"tab-{name}") as tab:
                    app.building = name
                    module.build(app)
                tab.select(None, None, app.current_tab, js=f"() => '{name}'")
        app.building = None
        app.show_speaker_activity()
        projects.add_dialogs(app)
        dataset.side_pane.add_erase_dialog(app)
        computer.add_dialogs(app, end)
        app.render_signals()

        def greet(request: gr.Request) -> tuple[Any, ...]:
            name, problem = projects.asked_for(library, request.query_params)
            tab = request.query_params.get("tab")
            tab = tab if name and tab in TABS else "dataset"
            told = gr.update(value=markup.paragraph(problem, "error"), visible=bool(problem))
            return name, tab, gr.Tabs(selected=tab), told

        place = [app.project_name, app.current_tab]
        greeted = page.load(greet, None, [*place, app.tabs, notice], **QUIETLY)
        greeted.then(None, place, js="(project, tab) => { voicekiln.start(project, tab); }")
        gr.on(
            [each.change for each in place], None, place, js="(project, tab) => { voicekiln.remember(project, tab); }"
        )
        app.open_project.change(None, app.open_project, js="name => voicekiln.open(name)")
    # At every call, Gradio refreshes the progress display of each component that has ever had one, even a hidden one.
    for event in page.fns.values():
        if event.show_progress == "hidden":
            event.show_progress_on = []
    slow_idle_queue(page)
    return page, app.routes


def slow_idle_queue(page: gr.Blocks) -> None:
    """Gradio's idle queue wakes a thousand times a second, which a run on the same cores feels."""
    page._queue.sleep_when_free, page._queue.progress_update_sleep_when_free = 0.05, 1.0


def appearance() -> dict[str, Any]:
    """Arguments for `launch`."""
    scripts = "".join((STATIC / name).read_text(encoding="utf-8") for name in ("page.js", "frame.js"))
    return {
        "theme": build_theme(),
        "css_paths": sorted(STATIC.glob("*.css")),
        "head": f'<link rel="icon" href="favicon.ico"><script>{scripts}</script>',
        "favicon_path": str(STATIC / "icon.png"),
    }

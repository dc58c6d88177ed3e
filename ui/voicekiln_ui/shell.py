"""What the page gives each tab: the open project, handlers, polling and the widgets that all tabs share.

The page keeps its state in the address and in hidden fields, never on the server, so a reload or a restart loses
nothing. Opening another project loads the page afresh, so a tab never has to forget the previous one.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from voicekiln.errors import InputError
from voicekiln.files import fingerprint
from voicekiln.jobs.disk import DISK_FULL, is_disk_full
from voicekiln.jobs.queue import Job, job_notes, latest_job, request_stop
from voicekiln.project.library import Library
from voicekiln.project.project import Project
from voicekiln_ui import markup
from voicekiln_ui.access import Access, offer

POLL_EVERY_S = 2.0
QUIETLY: dict[str, Any] = {"show_progress": "hidden", "queue": False, "api_visibility": "private"}

Components = Sequence[Any]

log = logging.getLogger("voicekiln")


@dataclass(frozen=True)
class Watcher:
    tab: str | None
    signature: Callable[[Project], Any]
    signal: gr.Textbox  # holds the signature that this browser tab last drew


def hidden_text(value: str = "", **options: Any) -> gr.Textbox:
    """State that the browser holds. Unlike `gr.State`, it outlives the server."""
    # The class, because Gradio reveals hidden components along with the column that holds them.
    return gr.Textbox(value, visible="hidden", container=False, max_lines=1, elem_classes="vk-hidden", **options)


class Picker:
    """A dropdown whose choices come from the project. Draw to `view`, and read the user's choice from `chosen`.

    Gradio checks a dropdown's value against choices kept on the server, which a restart forgets.
    """

    def __init__(self, label: str, **options: Any) -> None:
        self.view = gr.Dropdown([], label=label, interactive=True, **{"filterable": False} | options)
        self.chosen = hidden_text()  # empty until the user picks
        self.view.input(None, self.view, self.chosen, js="value => value ?? ''")


@contextmanager
def explained() -> Iterator[None]:
    """Show an InputError as one message. Gradio renders a message's HTML, so it is escaped."""
    try:
        yield
    except gr.Error:
        raise
    except Exception as error:
        if isinstance(error, InputError) or is_disk_full(error):
            message = str(error) if isinstance(error, InputError) else DISK_FULL
        else:
            log.error("A request failed", exc_info=error)
            message = f"Voicekiln failed unexpectedly ({type(error).__name__}). The details are in its terminal."
        raise gr.Error(escape(message), title="That did not work", duration=20, print_exception=False) from None


class Shell:
    def __init__(self, library: Library, access: Access) -> None:
        self.library = library
        self.access = access
        self.project_name = hidden_text()
        self.current_tab = hidden_text()
        self.open_project = hidden_text()  # an output: a name written here opens that project
        self.tabs = gr.Tabs(render=False)
        self.building: str | None = None  # the tab whose `build` is running
        self._watchers: list[Watcher] = []
        self._nudge = hidden_text()  # any change brings the next poll forward

    offer = staticmethod(offer)

    def server_path(self, typed: str) -> Path:
        return self.access.server_path(typed)

    @staticmethod
    def tell(text: str) -> None:
        """A passing message, from a handler."""
        gr.Info(escape(text), title="Voicekiln")

    def on(
        self,
        events: Any,
        handler: Callable[..., Any],
        inputs: Components = (),
        outputs: Components = (),
        *,
        needs_project: bool = True,
        event_data: type[gr.EventData] | None = None,
        **options: Any,
    ) -> Any:
        """Call `handler(project, *inputs)` on an event or a list of them, and poll at once afterwards.

        With `needs_project=False` the project may be None. With `event_data`, such as `gr.SelectData`, that comes last.
        """

        def call(data: Any, name: str, *values: Any) -> Any:
            with explained():
                project = self._project(name) if name or needs_project else None
                return handler(project, *values, *([data] if event_data else []))

        call.__annotations__["data"] = event_data or gr.EventData  # how Gradio is asked for it
        defaults = {"show_progress": "hidden", "api_visibility": "private", "concurrency_limit": None}
        triggers = events if isinstance(events, list) else [events]
        dependency = gr.on(triggers, call, [self.project_name, *inputs], list(outputs), **defaults | options)
        dependency.then(None, None, self._nudge, js="() => String(Math.random())")
        return dependency

    def watch(
        self,
        signature: Callable[[Project], Any],
        draw: Callable[..., Any],
        outputs: Components,
        inputs: Components = (),
        also_on: Sequence[Any] = (),
    ) -> None:
        """Call `draw(project, *inputs)` when this tab is first shown, and whenever `signature(project)` has changed.

        The signature is taken at every poll while the tab is in view, so it must be cheap. Its repr is compared.
        `also_on` lists further events that redraw.
        """

        def call(name: str, *values: Any) -> Any:
            with explained():
                return draw(self._project(name), *values)

        signal = hidden_text(render=False)  # drawn outside the tabs, whose contents do not exist until opened
        self._watchers.append(Watcher(self.building, signature, signal))
        inputs = [self.project_name, *inputs]
        gr.on([signal.change, *also_on], call, inputs, list(outputs), trigger_mode="always_last", **QUIETLY)

    def live(self, html: Callable[[Project], str], initial: str = "", **options: Any) -> gr.HTML:
        """HTML, made with `markup`, that keeps itself up to date."""
        view = gr.HTML(initial, **options)
        self.watch(html, html, [view])
        return view

    def guide(self, describe: Callable[[Project], tuple[str, str]]) -> None:
        """The line at the top of a tab. `describe` gives, in plain text, what is done and what comes next."""
        self.live(lambda project: markup.guide(*describe(project)), markup.guide("", "Create a project above."))

    def follow(self, kinds: Iterable[str], stop_label: str = "Stop") -> None:
        """The latest job of these kinds: its progress, notes and error, and a button that stops it."""
        kinds = tuple(kinds)
        view = gr.HTML(elem_classes="vk-job")
        stop = gr.Button(stop_label, variant="stop", size="sm", visible=False)

        def state(project: Project) -> tuple[str, bool]:
            job = latest_job(project, kinds)
            return (_job_html(project, job), job.active) if job else ("", False)

        def draw(project: Project) -> tuple[str, Any]:
            html, active = state(project)
            return html, gr.update(visible=active)

        def stop_job(project: Project) -> None:
            if (job := latest_job(project, kinds)) and job.active:
                request_stop(project, job.id)

        self.watch(state, draw, [view, stop])
        self.on(stop.click, stop_job)

    def downloads(self, label: str, files: Callable[[Project], list[str]]) -> None:
        """Links to these exports of the project, seen only while there are some."""
        view = gr.File(label=label, file_count="multiple", interactive=False, visible=False)

        def present(project: Project) -> list[str]:
            return [file for file in files(project) if project.path(file).is_file()]

        def draw(project: Project) -> Any:
            offered = [offer(project, file) for file in present(project)]
            return gr.update(value=offered or None, visible=bool(offered))

        self.watch(
            lambda project: [(file, project.path(file).stat().st_mtime) for file in present(project)], draw, [view]
        )

    def link(self, label: str, tab: str, **options: Any) -> gr.Button:
        """A button that leads to "dataset", "tokenize", "train" or "listen"."""
        button = gr.Button(label, **options)
        button.click(lambda: (gr.Tabs(selected=tab), tab), None, [self.tabs, self.current_tab], **QUIETLY)
        return button

    def start_polling(self) -> None:
        """One request serves every watcher, and only those of the tab in view do any work."""
        signals = [watcher.signal.render() for watcher in self._watchers]
        inputs = [self.project_name, self.current_tab]
        triggers = [gr.Timer(POLL_EVERY_S).tick, self.current_tab.change, self._nudge.change]
        gr.on(triggers, self._poll, inputs, signals, trigger_mode="always_last", **QUIETLY)

    def _poll(self, name: str, tab: str) -> Any:
        try:
            project = self._project(name)
        except InputError:  # none is open, or another browser tab deleted it; a click will say so
            return gr.skip()
        return {
            watcher.signal: fingerprint(_signature(watcher, project))
            for watcher in self._watchers
            if watcher.tab in (None, tab)
        } or gr.skip()

    def _project(self, name: str) -> Project:
        if not name:
            raise InputError("There is no project yet. Give it a name at the top of the page and press Create.")
        return self.library.open(name)


def _signature(watcher: Watcher, project: Project) -> str:
    try:
        return repr(watcher.signature(project))
    except Exception as error:  # drawing reports it, once, and the other watchers carry on
        return repr(error)


def _job_html(project: Project, job: Job) -> str:
    return markup.job_state(job) + markup.notes(job_notes(project, job.id))

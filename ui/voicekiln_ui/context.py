"""What the page gives each tab: the open project, handlers, polling and the widgets that all tabs share.

The page keeps its state in the address and in hidden fields, never on the server, so a reload or a restart loses
nothing. Opening another project loads the page afresh, so a tab never has to forget the previous one.
"""

import logging
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from html import escape, unescape
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gradio as gr
from starlette.routing import Route

from voicekiln.errors import DISK_FULL, InputError, Stopped, is_disk_full
from voicekiln.library.projects import Library
from voicekiln.locations import cache_folder
from voicekiln.project.project import Project
from voicekiln.speaking.client import SynthesisClient
from voicekiln_ui import markup
from voicekiln_ui.access import Access, offer
from voicekiln_ui.job_display import JobDisplay
from voicekiln_ui.poll import Poller, Watcher

POLL = "() => { voicekiln.poll(); }"
_SAVE = """address => {
    if (address) Object.assign(document.createElement("a"), { href: address.split("#")[0], download: "" }).click();
}"""
QUIETLY: dict[str, Any] = {"show_progress": "hidden", "queue": False, "api_visibility": "private"}

Components = Sequence[Any]
Message = dict[str, Any]

log = logging.getLogger("voicekiln")


def page_log() -> Path:
    """Started from a shortcut, the page has no terminal to report to."""
    return cache_folder() / "page.log"


def hidden_text(value: str = "", role: str = "", **options: Any) -> gr.Textbox:
    """State that the browser holds. Unlike `gr.State`, it outlives the server."""
    # The class, because Gradio reveals hidden components along with the column that holds them.
    classes = ["vk-hidden", *role.split()]
    return gr.Textbox(value, visible="hidden", container=False, max_lines=1, elem_classes=classes, **options)


def hiding(selector: str) -> str:
    return f"<style>{selector} {{ display: none !important; }}</style>"


def showing(tab: str) -> str:
    """The `js` of an event that opens this tab."""
    return f"() => {{ voicekiln.show('{tab}'); }}"


def saving(offered: str) -> str:
    """For `PageContext.download`. The value differs each time, so that a file can be saved twice."""
    return f"gradio_api/file={quote(offered)}#{uuid.uuid4().hex}"


class Picker:
    """A dropdown whose choices come from the project. Draw to `view`, and read the user's choice from `chosen`.

    Gradio checks a dropdown's value against choices kept on the server, which a restart forgets.
    """

    def __init__(self, label: str, **options: Any) -> None:
        options.setdefault("filterable", False)
        self.view = gr.Dropdown([], label=label, interactive=True, **options)
        self.chosen = hidden_text(role="vk-choice")  # empty until the user picks
        self.chosen.elem_id = f"vk-choice-{self.chosen._id}"
        self.chosen.change(None, js=POLL)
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
            message = f"Voicekiln failed unexpectedly ({type(error).__name__}). The details are in {page_log()}."
        raise gr.Error(escape(message), title="That did not work", duration=20, print_exception=False) from None


def scripted(html: str, script: Path, handler: Callable[[Message], Message], **options: Any) -> gr.HTML:
    """A part that a script of its own keeps, and that talks to the server without Gradio's costly events.

    The script's `server.answer(message)` gives what the handler returns, or else {"error": plain text}.
    """

    def answer(message: Message) -> Message:
        try:
            with explained():
                return handler(message)
        except gr.Error as error:
            return {"error": unescape(error.message)}

    return gr.HTML(html, js_on_load=script.read_text(encoding="utf-8"), server_functions=[answer], **options)


class PageContext:
    def __init__(self, library: Library, access: Access) -> None:
        self.library = library
        self.access = access
        self.project_name = hidden_text()
        self.current_tab = hidden_text()
        self.open_project = hidden_text()  # an output: a name written here opens that project
        self.download = hidden_text()  # an output: the browser saves the file that `saving` names
        self.download.change(None, self.download, js=_SAVE)
        self.speaker = SynthesisClient()
        self.tabs = gr.Tabs(render=False, elem_id="vk-tabs", overflow_behavior="wrap")
        self.building: str | None = None  # the tab whose `build` is running
        self.poller = Poller(library)
        self.routes = [Route("/voicekiln/poll", self.poller.respond, methods=["POST"])]
        self._signals: list[gr.Textbox] = []
        self._conditions: list[str] = []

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
                try:
                    return handler(project, *values, *([data] if event_data else []))
                except Stopped:
                    self.tell("Stopped.")
                    return gr.skip() if outputs else None

        call.__annotations__["data"] = event_data or gr.EventData  # how Gradio is asked for it
        defaults = {"show_progress": "hidden", "api_visibility": "private", "concurrency_limit": None}
        triggers = events if isinstance(events, list) else [events]
        dependency = gr.on(triggers, call, [self.project_name, *inputs], list(outputs), **defaults | options)
        dependency.then(None, js=POLL)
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
                try:
                    return draw(self._project(name), *values)
                except Exception:
                    if name and not self.library.exists(name):  # renamed or deleted, and the page is on its way there
                        return gr.skip()
                    raise

        # Drawn outside the tabs, whose contents do not exist until opened.
        signal = hidden_text(role="vk-signal", elem_id=self.poll_for(signature), render=False)
        self._signals.append(signal)
        inputs = [self.project_name, *inputs]
        gr.on([signal.change, *also_on], call, inputs, list(outputs), trigger_mode="always_last", **QUIETLY)

    def live(
        self,
        html: Callable[..., str],
        initial: str = "",
        pickers: Sequence[Picker] = (),
        signature: Callable[..., Any] | None = None,
        **options: Any,
    ) -> gr.HTML:
        """`html(project, *choices)`, made with `markup`, kept up to date at far less cost than by `watch`.

        With `signature`, which takes the same arguments, `html` may be costly: it is called only when that has changed.
        """
        key = self.poll_for(signature or html, html, pickers)
        return gr.HTML(f'<div class="vk-live" id="{key}">{initial}</div>', **options)

    def when(self, holds: Callable[..., object], pickers: Sequence[Picker] = (), without_project: bool = False) -> str:
        """A class for components that are seen only while `holds(project, *choices)`. It is asked at every poll.

        Unlike Gradio's `visible`, this costs no call, and what is hidden keeps its state.
        """
        name = f"vk-when-{len(self._conditions)}"

        def html(project: Project, *choices: str) -> str:
            return "" if holds(project, *choices) else hiding(f".{name}")

        initial = "" if without_project else hiding(f".{name}")
        self._conditions.append(f'<div class="vk-live" id="{self.poll_for(html, html, pickers)}">{initial}</div>')
        return name

    def poll_for(
        self,
        signature: Callable[..., Any],
        content: Callable[..., str] | None = None,
        pickers: Sequence[Picker] = (),
        elem_id: str | None = None,
    ) -> str:
        """Returns the id of the element that page.js is to update."""
        key = elem_id or f"vk-polled-{len(self.poller.watchers)}"
        fields = [str(picker.chosen.elem_id) for picker in pickers]
        self.poller.watchers[key] = Watcher(self.building, signature, content, fields)
        return key

    def follow(self, kinds: Iterable[str], stop_label: str = "Stop") -> None:
        """The job of these kinds that is at work, with a button that stops it, or else how the last one ended."""
        display = JobDisplay(tuple(kinds))
        with gr.Column(scale=0, elem_classes="vk-job"):  # page.css shows each button only where it applies
            self.live(display.html)
            stop = gr.Button(stop_label, size="sm", elem_classes=["vk-stop", "vk-fit"])
            dismiss = gr.Button("Dismiss", size="sm", elem_classes=["vk-dismiss", "vk-fit"])
        self.on(stop.click, display.stop)
        self.on(dismiss.click, display.dismiss)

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
        """A button that leads to "dataset", "tokenize", "train", "listen" or "use"."""
        button = gr.Button(label, **options)
        button.click(None, js=showing(tab))
        return button

    def show_speaker_activity(self) -> None:
        """What the speaking process is doing, for voices and texts that take a while. It floats over every tab."""
        with gr.Row(elem_id="listen-busy"):
            self.live(lambda project: markup.bar(*doing) if (doing := self.speaker.activity(project)) else "")
            stop = gr.Button("Stop", size="md", scale=0, min_width=80)
        self.on(stop.click, self.speaker.stop)

    def render_signals(self) -> None:
        for signal in self._signals:
            signal.render()
        gr.HTML("".join(self._conditions), elem_classes="vk-hidden")

    def _project(self, name: str) -> Project:
        if not name:
            raise InputError("There is no voice yet. Add some recordings first.")
        return self.library.open(name)

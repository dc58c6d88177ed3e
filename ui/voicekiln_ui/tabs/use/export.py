"""The files of the voice in use: exporting it, its download, how to use it, and the Hugging Face Hub."""

from collections.abc import Callable, Sequence
from typing import Any

import gradio as gr

from voicekiln.contract.registry import all_recipes
from voicekiln.errors import InputError
from voicekiln.exporting.card import STATEMENT, permission, record_permission, usage
from voicekiln.exporting.distribution import check_exported, pack, upload_export
from voicekiln.files import size_bytes
from voicekiln.jobs.launch import submit
from voicekiln.jobs.queue import active_jobs
from voicekiln.project.project import Project
from voicekiln.runs.exports import export_times, get_export
from voicekiln.runs.storage import check_idle, is_idle
from voicekiln.runs.teacher import teacher_of
from voicekiln.speaking.voices import NamedVoice, models_in_use, small_copy
from voicekiln.wording import size
from voicekiln_ui import layout, markup
from voicekiln_ui.context import PageContext, Picker, saving
from voicekiln_ui.forms import Form, fields_of


class Export:
    """Of the voice in use or, where there is also a small copy or another kind of model, of the one that is picked."""

    def __init__(self, app: PageContext) -> None:
        self.app = app
        self._picker = Picker("Model", render=False)
        self.ready = self.when(lambda voice: voice.is_exported)

    def when(self, holds: Callable[[NamedVoice], object]) -> str:
        return self.app.when(lambda project, kind: (voice := _model(project, kind)) and holds(voice), [self._picker])

    def on(
        self, event: Any, handler: Callable[..., Any], inputs: Sequence[Any] = (), outputs: Sequence[Any] = ()
    ) -> Any:
        """Call `handler(voice, *inputs)`."""

        def call(project: Project, kind: str, *values: Any) -> Any:
            if not (voice := _model(project, kind)):
                raise InputError("There is no voice yet. Train one first.")
            return handler(voice, *values)

        return self.app.on(event, call, [self._picker.chosen, *inputs], outputs, preprocess=False)

    def build_picker(self) -> None:
        with gr.Column(elem_classes=self.app.when(lambda project: len(_models(project)) > 1)):
            self._picker.view.render()

    def build_state(self) -> None:
        """What every place that takes files has."""
        app, exportable = self.app, self.when(_can_be_exported)
        app.live(lambda project, kind: _about(_model(project, kind)), pickers=[self._picker], elem_id="use-export")
        forms = {}
        for name, recipe in all_recipes().items():
            fields = [field for field in fields_of(recipe.settings) if field.extra("group") == "Export"]
            if fields := [field for field in fields if not field.extra("path")]:
                own = self.when(lambda voice, name=name: voice.run.recipe == name)  # type: ignore[misc]
                with gr.Accordion("Export options", open=False, elem_classes=[exportable, own]):
                    forms[name] = Form(fields)
        widgets = [widget for form in forms.values() for widget in form.inputs]
        with layout.buttons(exportable):
            export = gr.Button("Export it", size="md")
        app.follow(["export"], "Stop exporting")
        consent = gr.Checkbox(label=STATEMENT, info="Written into downloads. Untick it to withdraw it from later ones.")

        def start(voice: NamedVoice, *raw: Any) -> None:
            check_idle(voice.run)
            entered, form = dict(zip(widgets, raw, strict=True)), forms.get(voice.run.recipe)
            changes = form.values([entered[widget] for widget in form.inputs]) if form else {}
            submit(voice.run.project, "export", voice=voice.source, changes=changes)

        def state_permission(project: Project, ticked: bool) -> None:
            if ticked != bool(permission(project)):
                record_permission(project, ticked)
                app.tell("Your statement is saved." if ticked else "Withdrawn. Copies that you have still hold it.")

        def draw(project: Project, kind: str) -> tuple[Any, ...]:
            voice, stated = _model(project, kind), permission(project)
            choices = [(f"{model.recipe.title} {_noun(model)}", _key(model)) for model in _models(project)]
            return (
                gr.update(choices=choices, value=voice and _key(voice)),
                gr.update(value=bool(stated), label=stated or STATEMENT),
                "Export it again" if voice and voice.is_exported else "Export it",
            )

        self.on(export.click, start, widgets)
        app.on(consent.input, state_permission, [consent], trigger_mode="always_last")
        self._watch(draw, [self._picker.view, consent, export])

    def build_zip(self) -> None:
        with layout.buttons():
            save = gr.Button("Download the zip", variant="primary", size="md")
        instructions = gr.Markdown()

        def download(voice: NamedVoice) -> str:
            check_exported(voice)
            project = voice.run.project
            return saving(self.app.offer(project, pack(voice.run), f"{project.name}-{voice.run.id}.zip"))

        def draw(project: Project, kind: str) -> str:
            voice = _model(project, kind)
            return usage(voice.run, made) if voice and (made := get_export(voice.run)) else ""

        self.on(save.click, download, outputs=[self.app.download])
        self._watch(draw, [instructions])

    def build_upload(self) -> None:
        with gr.Row():
            repository = gr.Textbox(label="Repository", info="A new name, such as my-voice.", max_lines=1)
            token = gr.Textbox(label="Token", type="password", info="With write access. Never saved.")
        private = gr.Checkbox(True, label="Private")
        with layout.buttons():
            upload = gr.Button("Upload", variant="primary", size="md")
        result = gr.HTML()

        def send(voice: NamedVoice, name: str, secret: str, hidden: bool) -> tuple[str, str]:
            check_exported(voice)
            address = upload_export(voice.run, name or "", secret or "", private=hidden is not False)
            return markup.paragraph(f"Uploaded to {address}"), ""

        upload.click(None, None, result, js=f"() => '{markup.bar('Uploading', 0, 0)}'")
        sent = self.on(upload.click, send, [repository, token, private], [result, token])
        sent.failure(None, None, result, js="() => ''")

    def _watch(self, draw: Callable[..., Any], outputs: Sequence[Any]) -> None:
        def signature(project: Project) -> Any:
            return [model.name for model in _models(project)], export_times(project), permission(project)

        self.app.watch(signature, draw, outputs, [self._picker.chosen], [self._picker.chosen.change])


def _models(project: Project) -> list[NamedVoice]:
    return [each for model in models_in_use(project) for each in (model, small_copy(model)) if each]


def _model(project: Project, key: str) -> NamedVoice | None:
    return min(_models(project), key=lambda model: _key(model) != key, default=None)


def _noun(model: NamedVoice) -> str:
    return "small copy" if teacher_of(model.run) else model.kind.noun


def _key(model: NamedVoice) -> str:
    return f"{model.kind.verb} {_noun(model)}"


def _can_be_exported(voice: NamedVoice) -> bool:
    return is_idle(voice.run) and not any(job.kind == "export" for job in active_jobs(voice.run.project))


def _about(voice: NamedVoice | None) -> str:
    if not voice:
        return markup.paragraph("There is no voice yet. Train one first.")
    if not voice.is_exported or not (export := get_export(voice.run)):
        when = "Export it first." if is_idle(voice.run) else "They are made when its training ends."
        return markup.paragraph(f"The {voice.kind.noun} in use has no files yet. {when}")
    total = size(sum(size_bytes(voice.run.project.path(file)) for file in export.files))
    warning = markup.paragraph(export.check.warning, "warning") if export.check.warning else ""
    ready = markup.paragraph(f"The files of the {_noun(voice)} are ready: {total}, with a description.")
    return ready + warning + markup.log([export.check.describe()], "How they were checked")

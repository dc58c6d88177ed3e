"""Talk: what is typed is spoken, and saved phrases are buttons. talk.js plays both.

Its requests go past Gradio, whose events are slow and would clear the field while the user types on.
"""

from html import escape, unescape
from itertools import groupby
from pathlib import Path
from urllib.parse import quote

import gradio as gr
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from voicekiln.errors import InputError, Stopped
from voicekiln.files import fingerprint
from voicekiln.project.project import Project
from voicekiln.speaking.conversation import delivery_stamp, phrase_sound, phrase_warning, typed_part
from voicekiln.speaking.phrases import Phrase, add_phrase, get_phrase, list_phrases
from voicekiln.speaking.voices import run_in_use, voice_in_use
from voicekiln.wording import count
from voicekiln_ui import markup
from voicekiln_ui.context import PageContext, explained
from voicekiln_ui.tabs.use import phrases

SCRIPT = Path(__file__).with_name("talk.js")
# The list of phrases is never empty, since page.css would then hide all of this.
FRAME = """
<form class="talk-form">
  <label for="talk-text">Type, and press Enter to speak</label>
  <input id="talk-text" autocomplete="off" enterkeyhint="send">
  <div>
    <button class="primary vk-repeats">Speak</button>
    <button type="button" name="repeat" class="vk-repeats">Repeat</button>
    <button type="button" name="stop" class="vk-repeats" aria-keyshortcuts="Escape">Stop</button>
  </div>
  <p class="vk-text warning" role="alert"></p>
</form>
<div class="vk-live" id="{phrases}"><br></div>
<section class="talk-history" hidden>
  <h2>Said in this window</h2><ul></ul><button type="button" name="forget">Clear the history</button>
</section>
"""


class Wanted(BaseModel):
    """A saved phrase's sound, or a part of a text's. With neither, the voice is loaded."""

    project: str
    phrase: int | None = None
    text: str | None = None
    part: int = 0
    save: bool = False  # the text as a phrase, instead


def build(app: PageContext) -> None:
    app.live(_without_voice)
    frame = FRAME.format(phrases=app.poll_for(_buttons, _buttons))
    gr.HTML(frame, js_on_load=SCRIPT.read_text(encoding="utf-8"), elem_id="talk", apply_default_css=False)
    phrases.build(app)

    def answer(wanted: Wanted) -> Response:
        if not wanted.project:
            raise InputError("There is no voice yet. Add some recordings first.")
        project = app.library.open(wanted.project)
        if wanted.phrase is not None:
            phrase = get_phrase(project, wanted.phrase)
            return _sound(phrase_sound(app.speaker, project, phrase).read_bytes(), phrase_warning(project, phrase))
        if wanted.text is None:
            app.speaker.load(voice_in_use(project, verify=False))
        elif wanted.save:
            add_phrase(project, wanted.text)
        else:
            part = typed_part(app.speaker, project, wanted.text, wanted.part)
            return _sound(part.wav, part.warning, more=not part.is_last)
        return Response(status_code=204)

    async def respond(request: Request) -> Response:
        try:
            wanted = Wanted.model_validate_json(await request.body())
        except ValueError:
            return PlainTextResponse("That text cannot be read. Type it again.", 400)
        try:
            with explained():
                try:
                    return await run_in_threadpool(answer, wanted)
                except Stopped:
                    raise InputError("Stopped.") from None
        except gr.Error as error:
            return PlainTextResponse(unescape(error.message), 400)

    app.routes.append(Route("/voicekiln/talk", respond, methods=["POST"]))


def _sound(wav: bytes, warning: str | None, more: bool = False) -> Response:
    return Response(wav, headers={"x-warning": quote(warning or ""), "x-more": "1" * more}, media_type="audio/wav")


def _without_voice(project: Project) -> str:
    if run_in_use(project):
        return ""
    return markup.verdict("There is no voice yet", "Until it is made, you can record phrases here and play them.")


def _buttons(project: Project) -> str:
    stamp, sections = delivery_stamp(project), []
    for name, members in groupby(list_phrases(project), lambda phrase: phrase.group_name):
        buttons = "".join(_button(phrase, stamp) for phrase in members)
        sections.append(f'<h2>{escape(name)}</h2><div role="group" aria-label="{escape(name)}">{buttons}</div>')
    if going := list_phrases(project, deleted=True):
        notice = (
            f'Hidden, to be erased with a deleted clip: {count(len(going), "phrase")}, such as "{going[0].text}". '
            "To keep it, undo that deletion in the Dataset tab."
        )
        sections.append(markup.paragraph(notice, "warning"))
    return "".join(sections) or markup.paragraph("Phrases that you save appear here, as buttons.", "quiet")


def _button(phrase: Phrase, stamp: str) -> str:
    """`data-sound` changes when its sound does."""
    sound = fingerprint(phrase.id, phrase.recording or [phrase.text, stamp])
    own = "<small>Your recording</small>" if phrase.recording else ""
    return (
        f'<button type="button" data-phrase="{phrase.id}" data-sound="{sound}">'
        f"<span>{escape(phrase.text)}</span>{own}</button>"
    )

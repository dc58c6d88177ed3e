"""The one request by which page.js keeps the page up to date.

It goes past Gradio, whose every call costs the browser tenths of a second, and takes them from training.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from voicekiln.errors import InputError
from voicekiln.files import fingerprint
from voicekiln.library.projects import Library, open_for_poll
from voicekiln.project.read_cache import read_cache
from voicekiln_ui import markup

log = logging.getLogger("voicekiln")


@dataclass(frozen=True)
class Watcher:
    """Its functions take the project, and then the values of the hidden fields named in `fields`."""

    tab: str | None  # None: in view whichever tab is
    signature: Callable[..., Any]
    content: Callable[..., str] | None = None  # without it, page.js only tells Gradio that the signature has changed
    fields: Sequence[str] = ()


class Question(BaseModel):
    project: str
    tab: str
    fields: dict[str, str]
    stamps: dict[str, str]  # by element id: the signatures that this browser has drawn
    jobs: list[tuple[str, int]] = []  # by project and id: those that it last saw at work


@dataclass
class Poller:
    library: Library
    watchers: dict[str, Watcher] = field(default_factory=dict)  # by element id
    frame: Callable[[Question], Any] = lambda _: None  # what frame.js draws, with or without a project

    @read_cache()
    def answer(self, question: Question) -> dict[str, Any]:
        return {"changes": self.changes(question), "frame": self.frame(question)}

    def changes(self, question: Question) -> dict[str, dict[str, str]]:
        try:
            project = open_for_poll(self.library, question.project)
        except InputError:  # none is open, or another browser tab deleted it; a click will say so
            return {}
        changed = {}
        for key, watcher in self.watchers.items():
            if key not in question.stamps or watcher.tab not in (None, question.tab):
                continue
            arguments = [project, *(question.fields.get(name, "") for name in watcher.fields)]
            try:
                signature = watcher.signature(*arguments)
                stamp = fingerprint(repr(signature), arguments[1:])
                if stamp != question.stamps[key]:
                    same = watcher.content is watcher.signature
                    content = signature if same else watcher.content(*arguments) if watcher.content else ""
                    changed[key] = {"stamp": stamp, "content": content}
            except Exception as error:  # reported once, and the other watchers carry on
                if not project.folder.is_dir():  # renamed or deleted since this poll began
                    return {}
                if (stamp := fingerprint(repr(error))) != question.stamps[key]:
                    log.error("Part of the page could not be drawn", exc_info=error)
                    changed[key] = {"stamp": stamp, "error": markup.paragraph(f"Cannot show this: {error}", "error")}
        return changed

    async def respond(self, request: Request) -> Response:
        try:
            question = Question.model_validate_json(await request.body())
        except ValueError:
            return Response(status_code=400)
        return JSONResponse(await run_in_threadpool(self.answer, question))

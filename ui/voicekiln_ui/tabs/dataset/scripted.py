"""Parts of the tab that a script of their own draws, and that talk to the server without Gradio's costly events."""

from collections.abc import Callable
from html import unescape
from pathlib import Path
from typing import Any

import gradio as gr

from voicekiln_ui.context import explained

Message = dict[str, Any]


def scripted(html: str, script: str, handler: Callable[[Message], Message], elem_id: str) -> gr.HTML:
    """The script's `server.answer(message)` gives what the handler returns, or else {"error": plain text}."""

    def answer(message: Message) -> Message:
        try:
            with explained():
                return handler(message)
        except gr.Error as error:
            return {"error": unescape(error.message)}

    source = Path(__file__).with_name(script).read_text(encoding="utf-8")
    return gr.HTML(html, js_on_load=source, server_functions=[answer], elem_id=elem_id, apply_default_css=False)

"""The shape that every tab shares: the main thing, where the user stands beside it, and the rest in sub-tabs."""

from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

import gradio as gr


def panes(**options: Any) -> tuple[gr.Column, gr.Column]:
    """The wide column and the narrow one, to be filled in `with` blocks. On a phone the narrow one comes first."""
    classes = ["vk-panes", *options.pop("elem_classes", "").split()]
    with gr.Row(elem_classes=classes, **options):
        return gr.Column(elem_classes="vk-main", min_width=0), gr.Column(elem_classes="vk-side", min_width=0)


def sub_tabs(**options: Any) -> gr.Tabs:
    classes = ["vk-sub-tabs", *options.pop("elem_classes", "").split()]
    return gr.Tabs(elem_classes=classes, overflow_behavior="wrap", **options)


def buttons(*classes: str) -> gr.Row:
    """A row in which each button is as wide as its label."""
    return gr.Row(elem_classes=["vk-buttons", *classes])


@contextmanager
def dialog(name: str, title: str) -> Iterator[None]:
    """A box over the page, opened by a button with `data-dialog=name`.

    A button in it of class `vk-close` closes it, and one of class `vk-on-open` is pressed as it opens.
    """
    with gr.Column(elem_id=f"vk-dialog-{name}", elem_classes="vk-dialog"), gr.Column(scale=0, elem_classes="vk-card"):
        gr.HTML(
            f'<div class="vk-dialog-title"><h2>{escape(title)}</h2>'
            '<button class="vk-close" aria-label="Close">✕</button></div>',
            apply_default_css=False,
        )
        yield

"""The shape that every tab shares: the main thing, where the user stands beside it, and the rest in sub-tabs."""

from typing import Any

import gradio as gr


def panes(**options: Any) -> tuple[gr.Column, gr.Column]:
    """The wide column and the narrow one, to be filled in `with` blocks. On a phone the narrow one comes first."""
    classes = ["vk-panes", *options.pop("elem_classes", "").split()]
    with gr.Row(elem_classes=classes, **options):
        return gr.Column(elem_classes="vk-main", min_width=0), gr.Column(elem_classes="vk-side", min_width=0)


def sub_tabs(**options: Any) -> gr.Tabs:
    return gr.Tabs(elem_classes=["vk-sub-tabs", *options.pop("elem_classes", "").split()], **options)

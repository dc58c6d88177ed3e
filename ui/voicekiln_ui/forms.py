"""Forms derived from a pydantic type, so that a new setting appears in the page by being declared."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import gradio as gr
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from voicekiln.contract.amounts import plain_number

AUTOMATIC = "automatic"
FIELD_WIDTH_PX = 260


@dataclass(frozen=True)
class Field:
    """One setting. Numbers are typed as text, so that 1e-4 is possible and an empty box can mean automatic."""

    name: str
    info: FieldInfo

    def extra(self, key: str, default: Any = None) -> Any:
        extras = self.info.json_schema_extra
        return extras.get(key, default) if isinstance(extras, dict) else default

    @property
    def label(self) -> str:
        return self.info.title or self.name.replace("_", " ").capitalize()

    @property
    def default(self) -> Any:
        return self.info.get_default(call_default_factory=True)

    @property
    def optional(self) -> bool:
        return NoneType in _alternatives(self.info.annotation)

    @property
    def many(self) -> bool:
        return any(get_origin(kind) in (list, tuple) for kind in _alternatives(self.info.annotation))

    @property
    def choices(self) -> list[Any]:
        """Empty if the value is free."""
        kinds = _alternatives(self.info.annotation)
        if self.many:
            kinds = [get_args(kind)[0] for kind in kinds if get_origin(kind) in (list, tuple)]
        kinds = [Literal[True, False] if kind is bool else kind for kind in kinds if kind is not NoneType]
        fixed = all(get_origin(kind) is Literal for kind in kinds)
        return [value for kind in kinds for value in get_args(kind)] if fixed else []

    def widget(self) -> Any:
        options: dict[str, Any] = {
            "label": self.label,
            "info": self.info.description,
            "min_width": FIELD_WIDTH_PX,
            "interactive": True,
        }
        value, names = self.shown(self.default), [str(choice) for choice in self.choices]
        if self.info.annotation is bool:
            return gr.Checkbox(value, elem_classes="vk-switch", **options)
        if names and self.many:
            return gr.CheckboxGroup(names, value=value, **options)
        if names:
            return gr.Dropdown([AUTOMATIC] * self.optional + names, value=value, filterable=False, **options)
        return gr.Textbox(value, max_lines=1, placeholder="Separated by commas" if self.many else None, **options)

    def shown(self, value: Any) -> Any:
        if self.info.annotation is bool:
            return bool(value)
        if self.many:
            items = [str(item) for item in value or []]
            return items if self.choices else ", ".join(items)
        if value is None:
            return AUTOMATIC if self.choices else ""
        return str(value)

    def entered(self, raw: Any) -> Any:
        """The value to validate. Text is left for pydantic to convert, so that its messages serve the form too."""
        by_name = {str(choice): choice for choice in self.choices}
        if self.info.annotation is bool:
            return bool(raw)
        if self.many:
            items = [by_name[item] for item in raw or []] if by_name else (raw or "").split(",")
            items = items if by_name else [item.strip() for item in items if item.strip()]
            return None if self.optional and not items else items
        value = by_name.get(raw) if by_name else (raw or "").strip() or None
        if isinstance(value, str) and {int, float} & set(_alternatives(self.info.annotation)):
            value = plain_number(value)
        return self.default if value is None and not self.optional else value


def fields_of(model: type[BaseModel]) -> list[Field]:
    return [Field(name, info) for name, info in model.model_fields.items()]


class Form:
    """Draws the fields where it is made. Those with a "fold" go in an accordion of that title."""

    def __init__(self, fields: Iterable[Field]) -> None:
        groups: dict[str, list[Field]] = {}
        for field in fields:
            groups.setdefault(field.extra("fold", ""), []).append(field)
        self.fields = [field for members in groups.values() for field in members]
        self.inputs: list[Any] = []
        for group, members in groups.items():
            with gr.Accordion(group, open=False) if group else nullcontext(), gr.Row():
                self.inputs += [field.widget() for field in members]

    def values(self, raw: Sequence[Any]) -> dict[str, Any]:
        """From the values of `inputs`, the settings that the user changed."""
        entered = [(field, field.entered(value)) for field, value in zip(self.fields, raw, strict=True)]
        return {field.name: value for field, value in entered if field.shown(value) != field.shown(field.default)}


def _alternatives(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Annotated:
        return _alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [kind for member in get_args(annotation) for kind in _alternatives(member)]
    return [annotation]

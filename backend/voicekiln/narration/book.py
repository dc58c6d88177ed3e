"""The text to narrate, as its file divides it."""

from dataclasses import dataclass

MOST_TEXT_BYTES = 50_000_000  # ten Bibles


@dataclass(frozen=True)
class Part:
    text: str  # plain text, Markdown or HTML
    title: str | None = None  # if a table of contents begins a chapter here


@dataclass(frozen=True)
class Book:
    title: str
    parts: list[Part]
    author: str = ""

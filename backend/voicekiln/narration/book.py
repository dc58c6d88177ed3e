"""The text to narrate, as its file divides it."""

from dataclasses import dataclass, field

MOST_TEXT_BYTES = 50_000_000  # ten Bibles
NOTES = "Notes"  # the title under which footnotes are gathered


@dataclass(frozen=True)
class Part:
    text: str  # plain text, Markdown or HTML
    title: str | None = None  # if a table of contents begins a chapter here
    matter: bool = False  # the file marks it as front or back matter, such as a cover or an index


@dataclass(frozen=True)
class Book:
    title: str
    parts: list[Part]
    author: str = ""
    warnings: list[str] = field(default_factory=list)

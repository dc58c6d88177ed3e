"""The text of a file: plain text in whatever encoding it was saved, a Word document or an Excel workbook."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

from voicekiln import wording
from voicekiln.dataset.files import File
from voicekiln.dataset.layouts.entries import BadFile
from voicekiln.dataset.limits import MAX_TEXT_FILE_BYTES, MAX_WORKBOOK_COLUMNS
from voicekiln.text.markup import Block

_EXCEL_ROWS = 1 << 20


@dataclass(frozen=True)
class Text:
    content: str
    guessed: str | None = None  # the encoding, if the file is not Unicode and none was given

    @property
    def lines(self) -> list[str]:
        """Only real line ends count: `splitlines` would also break a transcript at U+2028 and its like."""
        return re.split(r"\r*\n|\r", self.content)


def read_text(file: File, encoding: str | None) -> Text:
    try:
        if file.path.stat().st_size > MAX_TEXT_FILE_BYTES:
            raise BadFile(f"it is over the limit of {wording.size(MAX_TEXT_FILE_BYTES)} for text: divide it")
        data = file.path.read_bytes()
    except OSError as error:
        raise BadFile(f"it cannot be opened ({error.strerror}): check that you may read it") from error
    with suppress(UnicodeDecodeError, BadFile):  # valid UTF-8 needs no guess, and a corpus can have 100,000 such files
        return Text(_plain(data.decode()))
    import chardet

    eras = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_MAC
    detected = chardet.detect(data, encoding_era=eras, prefer_superset=True, compat_names=False)["encoding"] or "utf-8"
    is_unicode = detected.startswith("utf") and b"\0" in data  # `encoding` is for the files that are not
    name = detected if is_unicode else encoding or detected
    try:
        return Text(_plain(data.decode(name)), None if is_unicode or encoding else name)
    except UnicodeError:
        raise BadFile(f'it is not {name} text: save it as UTF-8, or give its "encoding"') from None


def _plain(content: str) -> str:
    content = content.replace("\ufeff", "").rstrip("\x00\x1a")  # joined files have a byte-order mark in the middle
    if content.count("\x00") > 1 + len(content) / 100:
        raise BadFile("it is not plain text: save it as UTF-8 text or CSV")
    return re.sub("\x00|\x1b\\[[0-9;]*m", "", content)  # colour codes come with text that was copied from a terminal


def document_blocks(file: File) -> list[Block]:
    import docx

    with _opened(file, "save it as plain text (.txt)") as stream:
        paragraphs = [(each.text, each.style.name if each.style else "") for each in docx.Document(stream).paragraphs]
    return [Block([text], int((style or "").startswith(("Heading", "Title")))) for text, style in paragraphs if text]


def workbook_sheets(file: File) -> dict[str, list[str]]:
    """Each sheet that is not empty, as lines with tabs between the cells."""
    import openpyxl

    with (
        _opened(file, "save it as CSV") as stream,
        closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as workbook,
    ):
        sheets = {sheet.title: _lines(sheet) for sheet in workbook.worksheets}
    return {title: lines for title, lines in sheets.items() if any(lines)}


def _lines(sheet: Any) -> list[str]:
    sheet.reset_dimensions()  # some programs state a wrong size
    saved = io.StringIO()
    writer = csv.writer(saved, delimiter="\t", lineterminator="\n")
    for row in islice(sheet.iter_rows(values_only=True), _EXCEL_ROWS):
        writer.writerow("" if cell is None else " ".join(str(cell).split()) for cell in row[:MAX_WORKBOOK_COLUMNS])
    return [line.rstrip("\t") for line in saved.getvalue().split("\n")]


@contextmanager
def _opened(file: File, advice: str) -> Iterator[IO[bytes]]:
    try:
        with file.path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
            if sum(entry.file_size for entry in zipfile.ZipFile(stream).infolist()) > MAX_TEXT_FILE_BYTES:
                raise BadFile(f"it is over the limit of {wording.size(MAX_TEXT_FILE_BYTES)} unpacked: {advice}")
            yield stream
    except BadFile:
        raise
    except Exception as error:  # the libraries let through whatever their zip and XML parsers raise
        raise BadFile(f"it is damaged, or locked with a password: {advice}") from error

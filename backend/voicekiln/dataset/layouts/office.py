"""The text in Word documents and Excel workbooks."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import IO, Any

from voicekiln import wording
from voicekiln.dataset.files import File
from voicekiln.dataset.layouts.entries import BadFile
from voicekiln.dataset.limits import MAX_TEXT_FILE_BYTES, MAX_WORKBOOK_COLUMNS
from voicekiln.text.markup import Block

_EXCEL_ROWS = 1 << 20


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

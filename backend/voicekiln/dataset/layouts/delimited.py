"""Lists with a separator: LJSpeech, Piper, serp's Bark, GPT-SoVITS, Coqui, F5-TTS, Common Voice, spreadsheets.

They differ only in separator, header and columns, so one reader tells these from the file. The surest sign of each is
which cells name recordings that are really there.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from voicekiln.dataset.files import File
from voicekiln.dataset.layouts.audio_lookup import has_audio_suffix
from voicekiln.dataset.layouts.columns import (
    Roles,
    are_alike,
    could_be_text,
    guess_roles,
    is_text_in_doubt,
    layout_of,
    names_other_data,
    roles_named,
    values_of,
)
from voicekiln.dataset.layouts.entries import BadFile, Reading, TableView
from voicekiln.dataset.layouts.reader import Context
from voicekiln.dataset.limits import MAX_LINE_CHARACTERS

SUFFIXES = (".csv", ".tsv", ".txt", ".list", ".psv", ".tab")
LONG_LINE = f"the line is over the limit of {MAX_LINE_CHARACTERS:,} characters: give each clip a line of its own"
_SEPARATORS = "|\t;, "
_SAMPLE_ROWS = 500
_SHOWN_ROWS = 5
_MANIFEST_NAME = re.compile(r"metadata.*|.*\.list|(train|valid|val|validated)\.(txt|csv|tsv)", re.IGNORECASE)
MAX_LINES_IN_CELL = 20


@dataclass(frozen=True)
class Row:
    line: int  # counted from 1
    cells: list[str]


@dataclass(frozen=True)
class _Shape:
    separator: str
    width: int
    roles: Roles
    layout: str
    header: list[str] | None
    in_doubt: bool = False  # of which column is the text


def read(file: File, context: Context) -> Reading | None:
    """None if the file is not a list of recordings."""
    return read_lines(file, context.text(file).lines, context)


def read_lines(file: File, lines: list[str], context: Context) -> Reading | None:
    too_long = [number for number, line in enumerate(lines, 1) if len(line) > MAX_LINE_CHARACTERS]
    for number in too_long:
        lines[number - 1] = ""
    if re.fullmatch(r'"?sep=.?"?\W*', lines[0], re.IGNORECASE):  # a hint for Excel
        lines[0] = ""
    expected = file.name == context.tree.chosen or bool(_MANIFEST_NAME.fullmatch(file.base))
    lines = undo_spreadsheet(lines)
    separator = _separator(lines, context, expected)
    if not separator and not expected:
        return None
    reading = Reading("ljspeech")
    for number in too_long:
        reading.reject(f"{file.name}:{number}", LONG_LINE)
    separator = separator or "|"
    rows = list(rows_of(lines, separator, lambda line: _names_audio(split_cells(line, separator), context)))
    header, rows = _take_header(rows, context)
    if not rows and not too_long:
        raise BadFile("it has no rows: write a line for each clip, such as take1.wav|What is said.")
    shape = _shape(rows, separator, header, context)
    reading.layout = _layout(file, shape)
    reading.table = _view(file, shape, rows)
    reading.notes += _column_notes(file, shape)
    for row in rows:
        cells = _cells(row, shape)
        if len(cells) == 1 and "text" in shape.roles and not _names_audio(cells, context):
            reading.reject(
                f"{file.name}:{row.line}", f"the row has one column: write a name, {separator!r} and the text"
            )
        else:
            context.add_row(reading, file, row.line, values_of(cells, shape.roles))
    return reading


def _is_audio(cell: str, context: Context) -> bool:
    name = unquote(cell)
    return context.lookup.knows(name) or (has_audio_suffix(name) and not re.search(r"[|\t]", name))


def _names_audio(cells: list[str], context: Context) -> bool:
    return any(_is_audio(cell, context) for cell in cells)


def _separator(lines: list[str], context: Context, expected: bool) -> str | None:
    sample = [line for line in lines if line.strip()][:_SAMPLE_ROWS]
    candidates = context.choices.separator or _SEPARATORS
    divided = {s: [cells for line in sample if len(cells := split_cells(line, s)) > 1] for s in candidates}

    def evidence(separator: str) -> int:
        if separator == " ":  # in prose any word may happen to be a file's name
            hits = sum(context.lookup.knows(cells[0]) for cells in divided[" "])
            return hits if hits > len(sample) * 0.8 else 0
        return sum(_names_audio(cells, context) for cells in divided[separator])

    best = max(candidates, key=evidence)
    if evidence(best) > (0 if expected else len(sample) * 0.1):
        return best
    for separator in candidates:  # none of its recordings is here
        headed = any({"audio", "text"} <= set(roles_named(cells)) for cells in divided[separator][:10])
        if separator != " " and (headed or (expected and len(divided[separator]) > len(sample) / 2)):
            return separator
    return context.choices.separator


def _take_header(rows: list[Row], context: Context) -> tuple[list[str] | None, list[Row]]:
    """The header, and the rows below it. What stands above it is a title; a joined file has it more than once."""
    headers = []
    for index, row in enumerate(rows[:30]):
        if _names_audio(row.cells, context):
            break
        roles = roles_named([unquote(cell) for cell in row.cells])
        leads = index + 1 < len(rows) and _names_audio(rows[index + 1].cells, context)
        named = roles.keys() & {"audio", "text"} or (leads and _are_labels(row, rows[index + 1]))
        if len(row.cells) > 1 and (len(roles) > 1 or (leads and named)):
            headers.append((len(roles), index))
    if not headers:
        return None, rows
    index = max(headers)[1]
    header = rows[index].cells
    return [unquote(cell) for cell in header], [row for row in rows[index + 1 :] if row.cells != header]


def _are_labels(row: Row, below: Row) -> bool:
    """Names that mean nothing to us, such as "ruta;segundos", above a row that gives a file with its suffix."""
    plain = all(re.fullmatch(r"[^\W\d]+( [^\W\d]+)?", unquote(cell).strip()) for cell in row.cells)
    return plain and len(row.cells) == len(below.cells) and any(has_audio_suffix(unquote(c)) for c in below.cells)


def _shape(rows: list[Row], separator: str, header: list[str] | None, context: Context) -> _Shape:
    if chosen := context.choices.columns:
        roles: Roles = {role: [column] for column, role in enumerate(chosen) if role != "skip"}
        widest = len(header) if header else len(chosen)
        return _Shape(separator, max(widest, len(chosen)), roles, "spreadsheet", header)
    spread = rows[:: len(rows) // _SAMPLE_ROWS + 1]
    sample = [[unquote(c) for c in (r.cells if header else glue_punctuation(r.cells, separator))] for r in spread]
    roles = roles_named(header or [])
    if texts := could_be_text(sample, roles.pop("text", [])):
        roles["text"] = texts
    audio = _audio_column(sample, roles.get("audio", []), context)
    if header:
        width = len(header)
    else:
        sample = [cells for cells in sample if len(cells) > audio and _is_audio(cells[audio], context)] or sample
        widths = Counter(len(cells) for cells in sample if len(cells) > 1)
        width = max(widths, key=lambda width: (widths[width], -width), default=2)
    ignored = [column for column, name in enumerate(header or []) if names_other_data(name)]
    guessed, layout = guess_roles(sample, audio, width, ignored)
    is_guess = "text" not in roles
    if header:
        named = {column for role, columns in roles.items() if role != "audio" for column in columns}
        lettered = {column for cells in sample for column, cell in enumerate(cells) if re.search(r"[^\W\d]", cell)}
        unnamed_text = [column for column in guessed.get("text", []) if column in lettered - named]
        guessed = ({"text": unnamed_text} if unnamed_text else {}) | roles | {"audio": [audio]}
        layout = layout_of(header)
    in_doubt = is_guess and "text" in guessed and (bool(header) or is_text_in_doubt(sample, guessed, width))
    return _Shape(separator, width, guessed, layout, header, in_doubt)


def _column_notes(file: File, shape: _Shape) -> list[str]:
    advice = 'If that is wrong, name the "columns".'
    if shape.in_doubt:
        column = shape.roles["text"][0]
        name = f' ("{shape.header[column][:40]}")' if shape.header else ""
        return [f"Column {column + 1}{name} of {file.name} was taken for the text. {advice}"]
    if "text" not in shape.roles and shape.width > 1:
        return [f"No column of {file.name} holds the words said (phonemes will not do), so it gives no text. {advice}"]
    return []


def _audio_column(sample: list[list[str]], named: list[int], context: Context) -> int:
    hits: Counter[int] = Counter()
    for column in range(min(100, max(map(len, sample), default=0))):
        names = {cells[column] for cells in sample if column < len(cells)}
        # A row number may happen to be a file's name, so a name with its suffix weighs more.
        hits[column] = sum(2 * context.lookup.knows(name) + 3 * has_audio_suffix(name) for name in names)
    likely = [column for column in named if hits[column] * 2 > max(hits.values(), default=0)]
    return max(likely or [*named, *hits, 0], key=lambda column: hits[column])


def _cells(row: Row, shape: _Shape) -> list[str]:
    """The row's values. Cells beyond the width come from separators inside the text, and go back into it."""
    cells = row.cells
    if len(cells) > shape.width or (not shape.header and shape.layout != "spreadsheet"):
        glued = glue_punctuation(cells, shape.separator)
        cells = glued if len(glued) >= shape.width or not shape.header else cells
    extra = len(cells) - shape.width
    if extra > 0 and "text" in shape.roles:
        text = shape.roles["text"][0]
        if extra == 1 and shape.layout == "ljspeech" and shape.width == 2 and are_alike(cells[1], cells[2]):
            cells = [cells[0], cells[2]]  # a row with a normalised text, among rows without
        else:
            cells = [*cells[:text], shape.separator.join(cells[text : text + extra + 1]), *cells[text + extra + 1 :]]
    elif extra == -1 and shape.width == 3 and len(cells) == 2 and len(shape.roles.get("text", [])) == 2:
        inner = unquote(cells[1]).split(shape.separator)  # id|"Raw text|Normalised text" with quotes that pair up
        if len(inner) == 2 and are_alike(*inner):
            cells = [cells[0], *cells[1].split(shape.separator)]
    if shape.layout == "common-voice":  # its quotes are text, unless a spreadsheet has since quoted the cell
        text = shape.roles.get("text", [-1])[0]
        plain = shape.separator == "\t" and not cells[0].startswith('"')
        return [
            c.strip() if plain and i == text and not re.search('""|[\t\n]', c) else unquote(c)
            for i, c in enumerate(cells)
        ]
    return [unquote(cell) for cell in cells]


def _layout(file: File, shape: _Shape) -> str:
    if shape.header:
        if shape.layout == "coqui" and len(shape.header) == 2 and not file.stem.startswith("metadata_"):
            return "f5-tts"
        return shape.layout
    if file.base.lower().endswith((".trans.tsv", ".trans.txt")):
        return "libritts"
    if file.base.lower() in ("train.txt", "valid.txt"):
        return "serp-bark"
    return shape.layout if shape.separator == "|" else "spreadsheet"


def _view(file: File, shape: _Shape, rows: list[Row]) -> TableView:
    first = {columns[0]: role for role, columns in shape.roles.items()}
    shown = [(_cells(row, shape) + [""] * shape.width)[: shape.width] for row in rows[:_SHOWN_ROWS]]
    return TableView(file.name, shape.separator, [first.get(column, "skip") for column in range(shape.width)], shown)


def split_cells(line: str, separator: str) -> list[str]:
    """The cells as written, quotes and all, so that joining them with the separator gives the line.

    No one quoting rule fits all tools, so a quote counts only around a whole, valid cell.
    """
    if separator == " ":
        return line.strip().split(" ", 1)
    if '"' not in line:
        return line.split(separator)
    cells, position = [], 0
    while position <= len(line):
        cell = _cell_pattern(separator).match(line, position)
        assert cell  # the pattern can be empty
        cells.append(cell[0])
        position = cell.end() + 1
    return cells


def unquote(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"') if is_quoted(cell) else cell


def is_quoted(cell: str) -> bool:
    return re.fullmatch(r'"(?:[^"]|"")*+"', cell.strip()) is not None


def rows_of(lines: Sequence[str], separator: str, starts_row: Callable[[str], bool]) -> Iterator[Row]:
    """Rows that are not blank. A quoted cell may run over several lines, but never over one that `starts_row`."""
    index = 0
    while index < len(lines):
        cells = split_cells(lines[index], separator)
        taken = 1
        if _open_quotes(cells):
            for extra in range(1, min(MAX_LINES_IN_CELL, len(lines) - index)):
                if starts_row(lines[index + extra]):
                    break
                joined = split_cells("\n".join(lines[index : index + extra + 1]), separator)
                if not any("\n" in cell and not is_quoted(cell) for cell in joined):
                    cells, taken = joined, extra + 1
                    if not _open_quotes(cells):
                        break
        while cells and not unquote(cells[-1]):
            cells.pop()
        if cells:
            yield Row(index + 1, cells)
        index += taken


def glue_punctuation(cells: list[str], separator: str) -> list[str]:
    """Undo the splits at separators that are spaced as punctuation is ("yes, no", "yes | no"), unless all are."""

    def spaced(left: str, right: str) -> bool:
        return right.startswith(" ") and (separator != "|" or left.endswith(" "))

    if len(cells) < 3 or separator == "\t" or spaced(cells[0], cells[1]):
        return cells
    glued = cells[:2]
    for cell in cells[2:]:
        if spaced(glued[-1], cell) and not is_quoted(glued[-1]) and not is_quoted(cell):
            glued[-1] += separator + cell
        else:
            glued.append(cell)
    return glued


def undo_spreadsheet(lines: list[str]) -> list[str]:
    """A pipe-separated list that was opened in a spreadsheet and saved comes back quoted and padded as CSV."""
    filled = [line for line in lines if "|" in line]
    for separator in ",;\t":
        rows = [split_cells(line, separator) for line in filled]
        padded = any(len(row) > 1 and not row[-1] and row[-2][-1:] in '.!?"' for row in rows)
        wrapped = any(is_quoted(row[0]) and "|" in row[0] for row in rows)
        if len({len(row) for row in rows}) == 1 and (padded or wrapped):
            rows = [split_cells(line, separator) for line in lines]
            return [separator.join(unquote(c) if is_quoted(c) else c for c in row).rstrip(separator) for row in rows]
    return lines


def _open_quotes(cells: list[str]) -> bool:
    return any(cell.lstrip().startswith('"') and cell.count('"') % 2 for cell in cells)


@cache
def _cell_pattern(separator: str) -> re.Pattern[str]:
    end = re.escape(separator)
    return re.compile(rf' *"(?:[^"]|"")*+" *(?={end}|\Z)|[^{end}]*')

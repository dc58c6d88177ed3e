"""Dividing lines into cells. No one quoting rule fits all tools, so a quote counts only around a whole, valid cell."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

MAX_LINES_IN_CELL = 20


@dataclass(frozen=True)
class Row:
    line: int  # counted from 1
    cells: list[str]


def split_cells(line: str, separator: str) -> list[str]:
    """The cells as written, quotes and all, so that joining them with the separator gives the line."""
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

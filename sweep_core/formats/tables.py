"""CSV as spreadsheets save it: any usual separator, a title above the header, and either decimal mark."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from sweep_core.errors import InputError

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 50
MAX_LINE_CHARACTERS = 2**16
SAMPLE_ROWS = 200
BLANKS = {"", "nan", "n/a", "na", "null", "none", "-", "#n/a"}
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_SHORT = re.compile(r"-?\d{1,20}(?:\.\d*)?")
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{other}' \xa0\u202f]\d{{3}})+([{mark}]\d*)?")
    for mark, other in (".,", ",.")
}
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL = re.compile(r"[+-]?[\d.,' \xa0\u202f]*([.,])\d+")

Columns = Mapping[str, int]


class Table:
    """Iterating gives rows of stripped cells, without the empty ones and without repeats of the header."""

    def __init__(
        self, path: Path, file: TextIO, find_columns: Callable[[list[str]], Columns | None], needs: str
    ):
        self.path, self.line = path, 0
        self._line_ended, self._cut_line = True, -1
        lines = self._lines(file)
        self.header, self.columns, separator, self._header_line = self._find_header(
            lines, find_columns, needs
        )
        self._reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t")
        rows = self._numbered_rows()
        sample = list(islice(rows, SAMPLE_ROWS))
        self._rows = chain(sample, rows)
        cells = (row[index] for _, row in sample for index in self.columns.values() if index < len(row))
        marks = {
            match[1] for cell in cells if not _EITHER.fullmatch(cell) and (match := _DECIMAL.fullmatch(cell))
        }
        self._mark = marks.pop() if len(marks) == 1 else None
        self._commas_separate = separator == ","

    def __iter__(self) -> Iterator[list[str]]:
        width = len(self.header)
        for line, row in self._rows:
            self.line = line
            if any(row[width:]):
                raise self.fault("more values than columns: write decimals with a point")
            yield row + [""] * (width - len(row))

    def is_cut_short(self) -> bool:
        """Whether the row in hand is the file's last, and stops part way, as when a logger loses power."""
        return self.line == self._cut_line

    def text(self, row: list[str], column: str) -> str:
        return row[self.columns[column]] if column in self.columns else ""

    def number(self, row: list[str], column: str) -> float | None:
        """None for an empty cell or a missing column."""
        text = self.text(row, column)
        if self._mark == "." and _SHORT.fullmatch(text):
            return float(text)
        text = text.replace("\u2212", "-")
        if text.lower() in BLANKS:
            return None
        mark = self._mark
        if mark is None and _EITHER.fullmatch(text) and not ("." in text and self._commas_separate):
            raise self.fault(f"{column} {text!r} could be thousands or decimals: save it with decimal points")
        if mark and _GROUPED[mark].fullmatch(text):
            text = re.sub(rf"[^\d+\-{mark}]", "", text)
        plain = text.replace(",", ".") if mark != "." else text
        if not _PLAIN.fullmatch(plain) or not math.isfinite(value := float(plain)):
            raise self.fault(f"{column} {text[:40]!r} is not a number")
        return value

    def fault(self, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {problem}")

    def _lines(self, file: TextIO) -> Iterator[str]:
        while line := file.readline(MAX_LINE_CHARACTERS):
            if len(line) == MAX_LINE_CHARACTERS:
                raise InputError(f"{self.path}: not a table: a line is over {MAX_LINE_CHARACTERS} characters")
            self._line_ended = line.endswith(("\n", "\r"))
            yield line

    def _find_header(
        self, lines: Iterator[str], find_columns: Callable[[list[str]], Columns | None], needs: str
    ) -> tuple[list[str], Columns, str, int]:
        for number, line in enumerate(islice(lines, MAX_TITLE_LINES), 1):
            for separator in SEPARATORS:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=separator != "\t"), [])
                header = [cell.strip() for cell in cells]
                if columns := find_columns([cell.lower().lstrip("# ") for cell in header]):
                    return header, columns, separator, number
        raise InputError(f"{self.path}: no header row names {needs}")

    def _numbered_rows(self) -> Iterator[tuple[int, list[str]]]:
        for cells in self._reader:
            row, line = [cell.strip() for cell in cells], self._header_line + self._reader.line_num
            if not self._line_ended and len(row) < len(self.header):
                self._cut_line = line
            if any(row) and row != self.header and not (row[0].startswith("#") and not any(row[1:])):
                yield line, row


@contextmanager
def open_table(
    path: Path, find_columns: Callable[[list[str]], Columns | None], needs: str
) -> Iterator[Table]:
    """`find_columns` gets each possible header, in lower case, and says where the wanted columns are."""
    if not path.exists() or path.is_dir():
        raise InputError(f"{path}: no such file")
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield Table(path, file, find_columns, needs)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text: save it as CSV UTF-8") from error
    except csv.Error as error:
        raise InputError(f"{path}: not a table: {error}") from error

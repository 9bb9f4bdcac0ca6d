"""CSV tables, read as spreadsheets save them and written so that spreadsheets keep text as text."""

from __future__ import annotations

import csv
import io
import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from facemap_core.base.errors import InputError, naming
from facemap_core.base.files import read_bytes

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 30  # how far down a header is looked for
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"([+-]?)0*(\d+)(?:[.,](\d*?)0*)?")


@dataclass(frozen=True)
class Table:
    columns: dict[str, list[str]]  # by `column_key`
    lines: list[int]  # where each row is in the file

    def column(self, *names: str) -> list[str]:
        """The first of `names` that the table has. No cell of it may be empty."""
        name = next((name for name in names if column_key(name) in self.columns), None)
        if name is None:
            raise InputError(f"the column {names[0]} is missing; its columns are {', '.join(self.columns):.300}")
        cells = self.columns[column_key(name)]
        if "" in cells:
            raise InputError(f"line {self.lines[cells.index('')]} has no {name}; fill it in or delete the line")
        return cells

    def parsed(self, name: str, parse: Callable[[str], Any], expected: str) -> list[Any]:
        """A column through `parse`, which gives None for what it cannot read."""
        cells = self.column(name)
        values = list(map(cache(parse), cells))
        if None in values:
            row = values.index(None)
            raise InputError(f"line {self.lines[row]} has {cells[row]!r:.40} as its {name}; write {expected}")
        return values

    def numbers(self, name: str) -> np.ndarray:
        return np.array(self.parsed(name, parse_number, "a number"))


def read_table(path: Path, expected: Iterable[str]) -> Table:
    """The table in a file. Its header is the first row with most of the `expected` column names."""
    with naming(path):
        if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
            raise InputError("this is a workbook; save the sheet as CSV")
        data = read_bytes(path)
        text = data.decode(json.detect_encoding(data), "backslashreplace")
        try:
            return _parse(text, {column_key(name) for name in expected})
        except csv.Error as error:
            raise InputError(f"this is not a CSV table ({error}); save it again as CSV") from None


def _parse(text: str, expected: set[str]) -> Table:
    def rows(separator: str) -> Any:
        return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)

    candidates = [
        (len(expected.intersection(map(column_key, row))), sum(map(bool, row)), -number, separator)
        for separator in _SEPARATORS
        for number, row in enumerate(islice(rows(separator), _TITLE_ROWS))
    ]
    *_, above, separator = max(candidates, key=lambda c: (c[0], min(c[1], 2), c[2], c[1]), default=(0, ","))
    reader = rows(separator)
    header = [column_key(name) for name in next(islice(reader, -above, None), [])]
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"the column {twice[0]:.40} appears twice; delete or rename one")
    clean, body, lines = cache(_cell), [], []
    for row in reader:
        cells = list(map(clean, row))
        if any(cells[len(header) :]):
            raise InputError(f"line {reader.line_num} has more cells than the header; quote text with a {separator!r}")
        if any(cells) and not all(column_key(cell) == name for cell, name in zip(cells, header, strict=False)):
            body.append(cells + [""] * (len(header) - len(cells)))
            lines.append(reader.line_num)
    if not body:
        raise InputError("it has no rows under a header; give a CSV table with data")
    return Table({name: [row[i] for row in body] for i, name in enumerate(header) if name}, lines)


def encode_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    """CSV bytes. Text that a spreadsheet would run as a formula gets a leading apostrophe, which reading removes."""
    stream = io.StringIO()
    csv.writer(stream).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in (header, *rows)
    )
    return stream.getvalue().encode()


def column_key(name: str) -> str:
    return re.sub(r"[\s_\-]+", "_", _folded(name))


def plain_number(label: str) -> str:
    """One spelling for a label that is a number, since spreadsheets turn 2.000 and 002 into 2."""
    if match := _NUMBER.fullmatch(label):
        return match[1].strip("+") + match[2] + (f".{match[3]}" if match[3] else "")
    return label


def label_key(label: str) -> str:
    """Equal for labels that differ only in how they were typed, or in how a number is spelled."""
    return plain_number(_folded(label))


def _folded(text: str) -> str:
    """Without letter case, full-width forms, no-break spaces or a closing full stop."""
    text = unicodedata.normalize("NFKC", text).strip().casefold()
    return re.sub(r"(?<=\w)\.$", "", text)


def coded(labels: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The distinct labels, sorted and as first spelled, and each label's number among them."""
    keys = {label: label_key(label) for label in dict.fromkeys(labels)}
    spelled = dict(sorted({key: label for label, key in reversed(keys.items())}.items()))
    number = {key: i for i, key in enumerate(spelled)}
    return list(spelled.values()), np.array([number[keys[label]] for label in labels], np.intp)


def _cell(text: str) -> str:
    text = unicodedata.normalize("NFC", text.strip())
    if len(text) > 1 and text[0] == text[-1] == '"':  # Excel takes quotes that follow a space for part of the text
        text = text[1:-1]
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def parse_number(text: str) -> float | None:
    try:
        value = float(_folded(text).replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return value if math.isfinite(value) else None

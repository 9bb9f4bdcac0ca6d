"""The user's scores for a set of pictures."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from facemap_core.base.errors import InputError, naming
from facemap_core.perception.tables import Table, column_key, label_key, read_table

_PICTURE_COLUMNS = ("file", "filename", "file_name", "image", "picture", "name", "condition")
_SCORE_COLUMNS = ("jod", "score", "mos")


def picture_scores(path: Path, column: str | None, names: Sequence[str]) -> tuple[dict[str, float], list[str]]:
    """The score of each of the pictures `names` that has one, and notes on what was left over on either side."""
    wanted = (column,) if column else _SCORE_COLUMNS
    table = read_table(path, (*_PICTURE_COLUMNS, *wanted))
    with naming(path):
        values = table.numbers(next((name for name in wanted if column_key(name) in table.columns), wanted[0]))
        rows = _rows(table, names)
        if not rows:
            raise InputError(f"no line names one of the pictures; write names such as {Path(names[0]).name}")
    notes = []
    if unscored := [name for name in names if name not in rows]:
        notes.append(f"Pictures without a score: {len(unscored)}, such as {unscored[0]}.")
    if unused := sorted(set(range(len(values))) - set(rows.values())):
        notes.append(f"Scores without a picture: {len(unused)}, such as line {table.lines[unused[0]]}.")
    return {name: float(values[row]) for name, row in rows.items()}, notes


def _rows(table: Table, names: Sequence[str]) -> dict[str, int]:
    """Each line goes to the picture with which it shares the longest end of a path."""
    pictures = defaultdict(list)
    for name in names:
        for ending in _endings(name):
            pictures[ending].append(name)
        for ending in _endings(str(Path(name).with_suffix("")) if Path(name).suffix else ""):
            pictures[ending].append(name)
    rows: dict[str, int] = {}
    for row, label in enumerate(table.column(*_PICTURE_COLUMNS)):
        matches = next((pictures[ending] for ending in _endings(label) if ending in pictures), [])
        if len(matches) > 1:
            raise InputError(f"line {table.lines[row]} fits both {matches[0]} and {matches[1]}; write more of the path")
        for name in matches:
            if rows.setdefault(name, row) != row:
                lines = f"lines {table.lines[rows[name]]} and {table.lines[row]}"
                raise InputError(f"{lines} both score {name}; keep one score for each picture")
    return rows


def _endings(path: str) -> list[tuple[str, ...]]:
    parts = tuple(map(label_key, PurePosixPath(path.replace("\\", "/")).parts))
    return [parts[start:] for start in range(len(parts))]

"""Pairwise trials, from the tables that FaceMap, pwcmp and `study export` write."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from facemap_core.base.errors import InputError, naming
from facemap_core.perception.tables import Table, column_key, parse_number, plain_number, read_table

REFERENCE = "ref"
"""The part and the distortion of an undistorted stimulus."""

ANSWER = "is_A_selected"
OBSERVER = ("observer", "participant", "subject")
KNOWN_COLUMNS = (ANSWER, *OBSERVER, "scene", "condition_A", "condition_B", "part_A", "part_B")
_ANSWERS: dict[object, bool] = dict.fromkeys((1, "true", "yes", "y", "a"), True) | dict.fromkeys(
    (0, "false", "no", "n", "b"), False
)


@dataclass(frozen=True, eq=False)
class Trials:
    """The rows of one or more tables, each a comparison of side A with side B."""

    tables: dict[Path, Table]

    @classmethod
    def read(cls, paths: Sequence[Path], expected: Sequence[str] = ()) -> Trials:
        if not paths:
            raise InputError("there are no trials; give at least one CSV file")
        if len({path.resolve() for path in paths}) < len(paths):
            raise InputError("a file is named twice, so its trials would count twice; name each once")
        return cls({path: read_table(path, (*KNOWN_COLUMNS, *expected)) for path in paths})

    @property
    def paired(self) -> list[str]:
        """The names that have an _A or a _B column in any table. One that lacks its partner is missed when read."""
        names = (name for table in self.tables.values() for name in table.columns)
        return list(dict.fromkeys(name[:-2] for name in names if name.endswith(("_a", "_b"))))

    def has(self, name: str) -> bool:
        return all(column_key(name) in table.columns for table in self.tables.values())

    def column(self, *names: str) -> list[str]:
        cells = []
        for path, table in self.tables.items():
            with naming(path):
                cells += table.column(*names)
        return cells

    def numbers(self, name: str) -> np.ndarray:
        parts = []
        for path, table in self.tables.items():
            with naming(path):
                parts.append(table.numbers(name))
        return np.concatenate(parts)

    def chose_a(self) -> np.ndarray:
        answers = []
        for path, table in self.tables.items():
            with naming(path):
                answers += table.parsed(ANSWER, _answer, "1 or 0")
        return np.array(answers)

    def conditions(self, by: Sequence[str]) -> list[str]:
        """What each trial showed, as its `by` columns joined with underscores: all A sides, then all B sides."""
        return [name for side in "AB" for name in self._side(by, side)]

    def _side(self, by: Sequence[str], side: str) -> list[str]:
        plain = cache(plain_number)
        names = ["_".join(map(plain, row)) for row in zip(*(self.column(f"{name}_{side}") for name in by), strict=True)]
        if "condition" in map(column_key, by) or not self.has(f"distortion_{side}"):
            return names
        # The reference is one condition, whatever level its rows give it.
        reference, kinds = "_".join([REFERENCE] * len(by)), self.column(f"distortion_{side}")
        return [reference if kind.casefold() == REFERENCE else name for name, kind in zip(names, kinds, strict=True)]


def _answer(cell: str) -> bool | None:
    return _ANSWERS.get(cell.casefold(), _ANSWERS.get(parse_number(cell)))

"""A study's SQLite database. A trial is stored before it is shown, and its answer before the next one is made."""

from __future__ import annotations

import json
import secrets
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from facemap_core.base.errors import InputError
from facemap_core.perception.design import Answered, Item
from facemap_core.perception.tables import encode_table, plain_number
from facemap_core.perception.trials import ANSWER

NAME = "study.sqlite"
FORMAT_VERSION = 1
_SCHEMA = (
    "CREATE TABLE settings (document TEXT NOT NULL)",
    "INSERT INTO settings VALUES ('{}')",
    """CREATE TABLE trials (
        token TEXT PRIMARY KEY, observer_key TEXT NOT NULL, observer TEXT NOT NULL, number INTEGER NOT NULL,
        items TEXT NOT NULL, answer REAL, milliseconds INTEGER, answered_at TEXT, UNIQUE (observer_key, number))""",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_ITEM_COLUMNS = ("part", "distortion", "level")


class Trial(NamedTuple):
    token: str
    observer_key: str
    observer: str
    number: int  # from 1, for each observer
    items: tuple[Item, ...]
    answer: float | None
    milliseconds: int | None
    answered_at: str | None


@dataclass(frozen=True)
class Answers:
    path: Path

    def settings(self) -> dict[str, Any]:
        with self._transaction() as database:
            return dict(json.loads(database.execute("SELECT document FROM settings").fetchone()[0]))

    def keep_settings(self, settings: dict[str, Any]) -> None:
        """Questions that were asked under other settings, and not answered, are withdrawn."""
        if settings != self.settings():
            with self._transaction() as database:
                database.execute("UPDATE settings SET document = ?", [json.dumps(settings)])
                database.execute("DELETE FROM trials WHERE answer IS NULL")

    def current(self, name: str, ask: Callable[[str, Sequence[Answered]], tuple[Item, ...] | None]) -> Trial | None:
        """The observer's unanswered trial, made by `ask` when there is none. None when they have finished."""
        key = plain_number(name).casefold()  # stored, so it is part of the format
        with self._transaction() as database:
            trials = _trials(database, "observer_key = ?", key)
            if trials and trials[-1].answer is None:
                return trials[-1]
            if not (items := ask(key, [Answered(t.items, t.answer) for t in trials if t.answer is not None])):
                return None
            token, name = secrets.token_hex(12), trials[0].observer if trials else name
            row = (token, key, name, len(trials) + 1, json.dumps(items, default=vars))
            database.execute("INSERT INTO trials VALUES (?, ?, ?, ?, ?, NULL, NULL, NULL)", row)
            return _trials(database, "token = ?", token)[0]

    def trial(self, token: str) -> Trial | None:
        with self._transaction("DEFERRED") as database:
            return next(iter(_trials(database, "token = ?", token)), None)

    def record(self, token: str, answer: float, milliseconds: int) -> None:
        """The first answer stands, so that sending one again is safe."""
        with self._transaction() as database:
            database.execute(
                "UPDATE trials SET answer = ?, milliseconds = ?, answered_at = strftime('%Y-%m-%dT%H:%M:%SZ') "
                "WHERE token = ? AND answer IS NULL",
                (answer, milliseconds, token),
            )

    def answered(self) -> list[Trial]:
        with self._transaction("DEFERRED") as database:
            return _trials(database, "answer IS NOT NULL")

    @contextmanager
    def _transaction(self, locking: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as database, database:
                database.execute("PRAGMA synchronous = EXTRA")  # a commit is on the disk, not only with the system
                database.execute(f"BEGIN {locking}")
                if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                    for statement in _SCHEMA:
                        database.execute(statement)
                if (version := database.execute("PRAGMA user_version").fetchone()[0]) != FORMAT_VERSION:
                    raise InputError(f"{self.path}: is no study of format version 1 (it has {version}); use another")
                yield database
        except sqlite3.Error as error:
            raise InputError(f"{self.path}: cannot be used ({error}); check the file and the disk") from None


def pairs_csv(trials: Sequence[Trial]) -> bytes:
    """In the layout of the FaceMap release, with more columns after it. A is the left side."""
    rows = []
    for trial in trials:
        left, right = trial.items
        shown = {
            f"{name}_{side}": getattr(item, name)
            for name in _ITEM_COLUMNS
            for side, item in (("A", left), ("B", right))
        }
        answer = {ANSWER: int(trial.answer == 0), "left_patch": _corner(left), "right_patch": _corner(right)}
        rows.append(_row(trial, shown | answer))
    return encode_table(list(rows[0]), (list(row.values()) for row in rows))


def ratings_csv(trials: Sequence[Trial]) -> bytes:
    rows = []
    for trial in trials:
        shown = {name: getattr(trial.items[0], name) for name in _ITEM_COLUMNS}
        rows.append(_row(trial, shown | {"rating": trial.answer, "patch": _corner(trial.items[0])}))
    return encode_table(list(rows[0]), (list(row.values()) for row in rows))


def _row(trial: Trial, cells: dict[str, Any]) -> dict[str, Any]:
    times = {"trial": trial.number, "milliseconds": trial.milliseconds, "answered_at": trial.answered_at}
    return {"observer": trial.observer, "scene": trial.items[0].scene, **cells, "view": trial.items[0].view, **times}


def _corner(item: Item) -> str:
    return "" if item.x is None else f"x{item.x}_y{item.y}"


def _trials(database: sqlite3.Connection, condition: str, *values: Any) -> list[Trial]:
    rows = database.execute(f"SELECT * FROM trials WHERE {condition} ORDER BY observer_key, number", values)
    trials = [Trial(*row) for row in rows]
    return [t._replace(items=tuple(Item(**item) for item in json.loads(str(t.items)))) for t in trials]

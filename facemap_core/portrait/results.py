"""What `contrast` gives back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, overload

FORMAT_VERSION = 1
RELATIVE = "Balanced contrast is relative to this set: it ranks renderings of one face, and means nothing outside it."


@dataclass
class Reading:
    """One face, or a picture that has an `error`. A value is None where it is absent, and `notes` say why."""

    file: str
    face: int | None = None  # from 1, largest first
    overall: float | None = None
    eye: float | None = None
    micro: float | None = None
    rms: float | None = None
    michelson: float | None = None
    balanced: float | None = None
    rank: int | None = None  # 1 is the best balanced
    score: float | None = None  # the user's own
    fitted: float | None = None  # the quadratic that was fitted to those
    crop: dict[str, float] | None = None
    notes: list[str] = field(default_factory=list)
    error: str | None = None


COLUMNS = tuple(one.name for one in fields(Reading) if one.name not in ("crop", "notes", "error"))


@dataclass
class Contrast(Sequence[Reading]):
    """A list of readings, with what is known of the whole set."""

    readings: list[Reading]
    agreement: dict[str, dict[str, Any]] = field(default_factory=dict)  # measure -> plcc, srcc and count
    fit: dict[str, Any] | None = None  # coefficients, and the means and deviations that standardise the components
    notes: list[str] = field(default_factory=list)
    files: tuple[Path, ...] = ()  # those written

    @overload
    def __getitem__(self, index: int) -> Reading: ...
    @overload
    def __getitem__(self, index: slice) -> list[Reading]: ...
    def __getitem__(self, index: int | slice) -> Reading | list[Reading]:
        return self.readings[index]

    def __iter__(self) -> Iterator[Reading]:
        return iter(self.readings)

    def __len__(self) -> int:
        return len(self.readings)

    @property
    def failures(self) -> list[Reading]:
        return [reading for reading in self if reading.error]

    @property
    def columns(self) -> list[str]:
        """The COLUMNS worth showing: those for ranks and scores only if they hold something."""
        always = COLUMNS[: COLUMNS.index("balanced")]
        return [name for name in COLUMNS if name in always or any(getattr(one, name) is not None for one in self)]

    def document(self) -> dict[str, Any]:
        whole = {"agreement": self.agreement, "fit": self.fit, "notes": self.notes}
        return {"version": FORMAT_VERSION, "faces": [dict(vars(reading)) for reading in self], "set": whole}

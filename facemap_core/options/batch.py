"""Options of `batch`. What is done to each asset is in the job file."""

from __future__ import annotations

from dataclasses import dataclass

from facemap_core.base.errors import InputError
from facemap_core.options.fields import Options, option


@dataclass(frozen=True, kw_only=True)
class BatchOptions(Options):
    workers: int | None = option(None, "Local processes (default: one for each core)", low=1, high=1024, metavar="N")
    scheduler: str | None = option(
        None, "Run on this Dask cluster instead: tcp://HOST:PORT, or its scheduler file", metavar="ADDRESS"
    )
    timeout: float = option(14400, "Give up on an asset after this long", low=0.01, high=1e6, metavar="SECONDS")
    wait: float = option(600, "Give up on a cluster that has no workers for this long", low=0, metavar="SECONDS")
    redo: bool = option(False, "Do finished work again")
    dry_run: bool = option(False, "Check the job file and list its assets, and write nothing")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.workers is not None and self.scheduler is not None:
            raise InputError("--workers is for local processes, and --scheduler for a cluster; give one of them")

"""The `study` tasks: ask observers, export their answers, scale them, and analyse them."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from tqdm import tqdm

from facemap_core.base.errors import InputError
from facemap_core.base.files import PathLike, check_output, write_files
from facemap_core.base.progress import Progress, silent
from facemap_core.options.study import AnovaOptions, ExportOptions, ScaleOptions, ServeOptions
from facemap_core.perception import answers as stored
from facemap_core.perception.anova import Effect, analyse
from facemap_core.perception.design import Design
from facemap_core.perception.manifest import Manifest
from facemap_core.perception.plots import PLOT_SUFFIXES, plot_scale
from facemap_core.perception.scaling import Scale, scale_trials
from facemap_core.perception.server import create_app, is_loopback, serve_app
from facemap_core.perception.tables import encode_table
from facemap_core.perception.trials import Trials

Tables = PathLike | Iterable[PathLike]

_FIXED = ("show", "zoom", "blank")  # answers given under different values of these do not belong together
_REMEMBERED = (*_FIXED, "method", "trials", "ratings", "seed")


@dataclass(frozen=True)
class Export:
    files: tuple[Path, ...]
    observers: int
    pairs: int
    ratings: int


def serve(folder: PathLike, *, ready: Callable[[str], None] | None = None, **options: Any) -> None:
    """Put the stimuli in `folder` to observers in a web page, until Ctrl+C.

    `ready` is told the address. `options` are the fields of ServeOptions; those left out stay as the study had them.

        study.serve("stimuli", trials=200, zoom=2)
    """
    manifest = Manifest.read(Path(folder))
    answers = stored.Answers(ServeOptions(**options).database or manifest.folder / stored.NAME)
    earlier = answers.settings()
    settings = ServeOptions(**earlier | options)
    changed = [name for name in _FIXED if name in earlier and earlier[name] != getattr(settings, name)]
    if changed and answers.answered():
        raise InputError(
            f"{answers.path}: its answers were given with --{changed[0]} {earlier[changed[0]]}; "
            "keep that, or start another study with --database FILE"
        )
    app = create_app(manifest, Design(manifest, settings), answers)

    def begin(address: str) -> None:
        answers.keep_settings({name: getattr(settings, name) for name in _REMEMBERED})
        if ready:
            ready(address)
        else:
            exposed = "" if is_loopback(settings.host) else " Anybody on the network can see the pictures and answer."
            tqdm.write(f"The study is at {address} until Ctrl+C.{exposed}", sys.stderr)  # clear of any progress bar

    serve_app(app, settings, begin)


def export(folder: PathLike, output: PathLike, **options: Any) -> Export:
    """Write a study's choices to `output`, and any ratings beside it. The study may still be running.

    `options` are the fields of ExportOptions.

        study.export("stimuli", "trials.csv")
    """
    database, path = ExportOptions(**options).database or Path(folder) / stored.NAME, Path(output)
    check_output(path, [database], (".csv",))
    trials = stored.Answers(database).answered() if database.is_file() else []
    if not trials:
        raise InputError(f"{database}: holds no answers; collect some with `study serve`")
    pairs, ratings = ([trial for trial in trials if len(trial.items) == count] for count in (2, 1))
    files = {path: stored.pairs_csv(pairs)} if pairs else {}
    if ratings:
        files[path.with_stem(f"{path.stem}_ratings") if pairs else path] = stored.ratings_csv(ratings)
    write_files(files, [database])
    return Export(tuple(files), len({trial.observer_key for trial in trials}), len(pairs), len(ratings))


def scale(
    source: Tables,
    output: PathLike | None = None,
    *,
    plot: PathLike | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Scale:
    """Scale the pairwise trials in CSV files to JOD, with intervals, and screen the observers.

    `options` are the fields of ScaleOptions.

        study.scale(["monday.csv", "tuesday.csv"], "jod.csv", by="part").jod
    """
    settings, paths = ScaleOptions(**options), _paths(source)
    for path, suffixes in ((output, (".csv",)), (plot, PLOT_SUFFIXES)):
        if path is not None:
            check_output(Path(path), paths, suffixes)
    result = scale_trials(Trials.read(paths), settings, progress or silent)
    files = {} if output is None else {Path(output): result.csv()}
    if plot is not None:
        files[Path(plot)] = plot_scale(result, Path(plot).suffix)
    write_files(files, paths)
    return result


def anova(
    source: Tables, output: PathLike | None = None, *, progress: Progress | None = None, **options: Any
) -> list[Effect]:
    """The N-way ANOVA table of the pairwise trials or the ratings in CSV files.

    `options` are the fields of AnovaOptions.

        study.anova("trials.csv", factors=["distortion", "part", "observer"])
    """
    settings, paths = AnovaOptions(**options), _paths(source)
    if output is not None:
        check_output(Path(output), paths, (".csv",))
    trials = Trials.read(paths, [*settings.factors, settings.response or "rating"])
    effects = analyse(trials, settings, progress or silent)
    if output is not None:
        write_files({Path(output): encode_table(Effect._fields, effects)}, paths)
    return effects


def _paths(source: Tables) -> list[Path]:
    return [Path(source)] if isinstance(source, str | os.PathLike) else [Path(path) for path in source]


study = SimpleNamespace(serve=serve, export=export, scale=scale, anova=anova)

"""Ask observers about stimuli, scale their answers to JOD, and analyse them."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import asdict

import facemap_core
from facemap_core.base.progress import Progress
from facemap_core.cli.arguments import Outcome, add_options, chosen
from facemap_core.options.study import AnovaOptions, ExportOptions, ScaleOptions, ServeOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(required=True, metavar="STEP")

    def step(action: Callable[[argparse.Namespace, Progress], Outcome], options: type) -> argparse.ArgumentParser:
        command = steps.add_parser(action.__name__, help=action.__doc__, description=action.__doc__)
        command.set_defaults(step=action)
        if issubclass(options, ExportOptions):
            command.add_argument("source", metavar="DIR", help="A folder that `stimuli` wrote")
        else:
            command.add_argument("source", metavar="TRIALS.csv", nargs="+", help="Tables of trials")
        add_options(command, options)
        return command

    step(serve, ServeOptions)
    step(export, ExportOptions).add_argument("-o", "--output", metavar="TRIALS.csv", required=True, help="The choices")
    scaling = step(scale, ScaleOptions)
    scaling.add_argument("-o", "--output", metavar="JOD.csv", help="The scores")
    scaling.add_argument("--plot", metavar="FILE", help="Draw the scores and the observers: .png, .svg or .pdf")
    step(anova, AnovaOptions).add_argument("-o", "--output", metavar="ANOVA.csv", help="The table")


def run(args: argparse.Namespace, progress: Progress) -> Outcome:
    outcome: Outcome = args.step(args, progress)
    return outcome


def serve(args: argparse.Namespace, progress: Progress) -> Outcome:
    """Put stimuli to observers in a local web page."""
    progress("Serving", 1.0)
    facemap_core.study.serve(args.source, **chosen(args, ServeOptions))
    return Outcome({"folder": args.source}, "Stopped. Every answer is saved; `study export` writes them as CSV.")


def export(args: argparse.Namespace, progress: Progress) -> Outcome:
    """Write a study's answers as CSV."""
    result = facemap_core.study.export(args.source, args.output, **chosen(args, ExportOptions))
    counts = f"{result.pairs:,} choices and {result.ratings:,} ratings by {result.observers:,} observers"
    return Outcome(asdict(result), "\n".join([counts, *map(str, result.files)]))


def scale(args: argparse.Namespace, progress: Progress) -> Outcome:
    """Scale pairwise trials to JOD, with intervals, and screen the observers."""
    options = chosen(args, ScaleOptions)
    result = facemap_core.study.scale(args.source, args.output, plot=args.plot, progress=progress, **options)
    outliers = {rule: [one.name for one in result.observers if one.fails(rule)] for rule in ("mad", "pwcmp")}
    document = {
        "trials": result.trials,
        "scores": [score._asdict() for score in result.scores],
        "observers": [observer._asdict() for observer in result.observers],
        "outliers": outliers,
        "dropped": result.dropped,
    }
    names = [f"{score.group} {score.condition}".strip() for score in result.scores]
    width = max(map(len, names))
    lines = [
        f"{name:{width}} {s.jod:7.3f}" + ("" if s.jod_low is None else f"  [{s.jod_low:6.3f}, {s.jod_high:6.3f}]")
        for name, s in zip(names, result.scores, strict=True)
    ]
    lines.append(f"{result.trials:,} trials by {len(result.observers) - len(result.dropped):,} observers")
    for rule, found in outliers.items():
        fate = "left out" if set(found) <= set(result.dropped) else f"--drop {rule} leaves them out"
        lines.append(f"Outliers by the {rule} rule: " + (f"{', '.join(found)} ({fate})" if found else "none"))
    return Outcome(document, "\n".join(lines))


def anova(args: argparse.Namespace, progress: Progress) -> Outcome:
    """Test which factors matter, in pairwise trials or in ratings."""
    effects = facemap_core.study.anova(args.source, args.output, progress=progress, **chosen(args, AnovaOptions))
    width = max(len(effect.factor) for effect in effects)
    lines = [f"{'factor':{width}}" + "".join(f"{name:>16}" for name in effects[0]._fields[1:])]
    for name, df, *values in effects:
        lines.append(f"{name:{width}}{df:16}" + "".join(f"{value:16.4g}" for value in values if value is not None))
    return Outcome([effect._asdict() for effect in effects], "\n".join(lines))

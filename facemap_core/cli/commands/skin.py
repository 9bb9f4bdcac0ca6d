"""Skin as chromophores: maps, edits, and a tone that matches a photograph."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any

import facemap_core
from facemap_core.base.progress import Progress
from facemap_core.cli.arguments import Outcome, add_options, chosen
from facemap_core.options.skin import AuditOptions, CorrectOptions, EditOptions, MapsOptions, MatchOptions

_ALBEDO = ("ALBEDO", "A colour map, or a model that has one")
_PHOTO = ("PHOTO", "A colour photograph of a face with open eyes")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(required=True, metavar="STEP")

    def step(action: Callable[..., Outcome], options: type, *inputs: tuple[str, str]) -> argparse.ArgumentParser:
        command = steps.add_parser(action.__name__, help=action.__doc__, description=action.__doc__)
        command.set_defaults(step=action, options=options)
        for name, text in inputs:
            command.add_argument(name.lower(), metavar=name, help=text)
        add_options(command, options)
        return command

    step(maps, MapsOptions, _ALBEDO).add_argument("-o", "--output", metavar="DIR", required=True, help="The maps")
    for command in (step(edit, EditOptions, _ALBEDO), step(match, MatchOptions, _ALBEDO, _PHOTO)):
        command.add_argument("-o", "--output", metavar="OUT", required=True, help="A picture, or a model")
        command.add_argument("--region", metavar="FILE", help="Also write what was taken as skin, as a picture")
    step(correct, CorrectOptions, _PHOTO).add_argument("-o", "--output", metavar="DIR", help="The albedo and the face")
    auditing = step(audit, AuditOptions)
    auditing.add_argument("photos", metavar="FOLDER", nargs="+", help="Photographs, or folders of them")
    auditing.add_argument("-o", "--output", metavar="DIR", help="The tables and the plots")


def run(args: argparse.Namespace, progress: Progress) -> Outcome:
    outcome: Outcome = args.step(args, output=args.output, progress=progress, **chosen(args, args.options))
    return outcome


def maps(args: argparse.Namespace, **options: Any) -> Outcome:
    """Turn an albedo into five chromophore maps, and back."""
    result = facemap_core.skin.maps(args.albedo, **options)
    typical = ", ".join(f"{name.replace('_', ' ')} {value:.2%}" for name, value in result.typical.items())
    lines = [f"Typical skin: {typical}", *map(str, result.files)]
    return Outcome(result.document() | {"files": result.files}, "\n".join(lines))


def edit(args: argparse.Namespace, **options: Any) -> Outcome:
    """Change the melanin or the blood of an albedo's skin: tan, pallor, flush."""
    return _edited(facemap_core.skin.edit(args.albedo, region=args.region, **options))


def match(args: argparse.Namespace, **options: Any) -> Outcome:
    """Give a character's own albedo the skin tone of a photograph."""
    return _edited(facemap_core.skin.match(args.albedo, args.photo, region=args.region, **options))


def correct(args: argparse.Namespace, **options: Any) -> Outcome:
    """Recover a face's albedo from one photograph, and correct its tone."""
    result = facemap_core.skin.correct(args.photo, **options)
    document, before, after = result.document(), result.before, result.after
    scores = f"ΔE {before.delta_e:.2f} to {after.delta_e:.2f}, ΔL* {before.delta_l:+.1f} to {after.delta_l:+.1f}"
    lines = [_verdict(document), f"Against the photograph: {scores}", *filter(None, [args.output])]
    return Outcome(document, "\n".join(lines))


def audit(args: argparse.Namespace, **options: Any) -> Outcome:
    """Measure tone errors over a folder of photographs, by skin-tone group."""
    result = facemap_core.skin.audit(args.photos, **options)
    columns = {"delta_l": ("ΔL*", "+.1f"), "delta_e": ("ΔE", ".2f"), "slope": ("slope", ".2f")}
    columns["too_light"] = ("too light", ".0%")
    lines = [f"{'group':13}faces changed" + "".join(f"{title:>16}" for title, _ in columns.values())]
    for name, group in result.groups.items():
        pairs = ((group["before"][key], group["after"][key], form) for key, (_, form) in columns.items())
        cells = ("" if old is None else f"{old:{form}} to {new:{form}}" for old, new, form in pairs)
        lines.append(f"{name:13}{group['faces']:5}{group['changed']:8}" + "".join(f"{cell:>16}" for cell in cells))
    lines += [f"Skipped {file}: {why}" for file, why in result.skipped.items()]
    return Outcome(result.document(), "\n".join(lines))


def _edited(result: Any) -> Outcome:
    lines = [_verdict(result.details), *map(str, result.files)]
    return Outcome(result.details | {"files": result.files}, "\n".join(lines))


def _verdict(document: dict[str, Any]) -> str:
    before, after = ("ITA {ita:.0f}° ({group})".format(**document[stage]) for stage in ("before", "after"))
    return f"Left at {before}: {document['reason']}" if document.get("reason") else f"From {before} to {after}"

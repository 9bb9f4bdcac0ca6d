"""The quality race: every entrant cuts a head to each budget, and FLIP scores the results."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import facemap_core
from benchmarks.race.entrants import ENTRANTS, OURS
from benchmarks.race.runs import Job, apart, skipping
from benchmarks.race.scoring import Scorer
from facemap_core.mesh.expressions import key_names, telling_poses
from facemap_core.mesh.types import Model

Run = dict[str, Any]
_SLACK = 1.02  # a result may overshoot its budget by this much and still count


def race(file: Path, budgets: Sequence[int], names: Sequence[str]) -> dict[str, Any]:
    source = facemap_core.load(file)
    poses = telling_poses(key_names(source))
    scorer = Scorer(source, facemap_core.landmarks(source), poses)
    job = Job(file, tuple(key for pose in poses.values() for key in pose))
    budgets = [budget for budget in sorted(budgets) if budget < source.triangle_count]
    if not budgets or budgets[0] < 1:
        raise facemap_core.InputError(f"{file}: give budgets from 1 to below its {source.triangle_count:,} triangles")
    runs: dict[str, list[Run]] = {}
    skipped: dict[str, str] = {}
    for name in names:
        print(f"{file.name}: {name}", file=sys.stderr)
        with skipping(name, skipped):
            cuts = apart(_cut_all, name, job, budgets)
            runs[name] = [run | (scorer.score(lod) if lod else {}) for run, lod in cuts]
    result = {"head": file.stem, "triangles": source.triangle_count, "poses": poses, "runs": runs, "skipped": skipped}
    return result | {"standing": standing(runs)}


def best(runs: Sequence[Run], measure: str) -> dict[int, Run]:
    """For each budget that was met, the run that is lowest in `measure`."""
    met = sorted((run for run in runs if "face" in run), key=lambda run: (run["budget"], -run[measure]))
    return {run["budget"]: run for run in met}


def standing(runs: dict[str, list[Run]]) -> list[dict[str, Any]]:
    """Each of our LODs against the best of all peers at each budget.

    worth: the triangles that they need for our face error, over ours; None where that is outside their curve.
    rest: our whole-model error over theirs at the same budget.
    """
    theirs = [run for name, own in runs.items() if name != OURS for run in own]
    faces, wholes = best(theirs, "face"), best(theirs, "whole")
    if not faces:
        return []
    counts = np.log([run["triangles"] for run in faces.values()])
    errors = np.log(np.minimum.accumulate([max(run["face"], 1e-9) for run in faces.values()]))
    rows = []
    for budget, run in best(runs.get(OURS, []), "face").items():
        needed = np.exp(np.interp(-np.log(max(run["face"], 1e-9)), -errors, counts, left=np.nan, right=np.nan))
        worth = round(float(needed) / run["triangles"], 2) if np.isfinite(needed) else None
        rest = round(run["whole"] / wholes[budget]["whole"], 2) if wholes.get(budget, {}).get("whole") else None
        rows.append({"budget": budget, "worth": worth, "rest": rest})
    return rows


def table(result: dict[str, Any]) -> str:
    budgets = sorted({run["budget"] for runs in result["runs"].values() for run in runs})
    rows = [
        [f"{result['head']}: FLIP, face / whole", *(f"{budget:,}" for budget in budgets)],
        ["---"] * (1 + len(budgets)),
    ]
    for name, runs in result["runs"].items():
        faces, wholes = best(runs, "face"), best(runs, "whole")
        rows.append(
            [name, *(f"{faces[b]['face']:.4f} / {wholes[b]['whole']:.4f}" if b in faces else "missed" for b in budgets)]
        )
    for measure in ("worth", "rest") if result["standing"] else ():
        values = {row["budget"]: row[measure] for row in result["standing"]}
        rows.append([measure, *(str(values.get(budget) or "–") for budget in budgets)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cut_all(name: str, job: Job, budgets: Sequence[int]) -> list[tuple[Run, Model | None]]:
    """A result that misses its budget, or has nothing left, comes without a model."""
    entrant = ENTRANTS[name]
    results: list[tuple[Run, Model | None]] = []
    entrant.cut(job, budgets[-1], **entrant.settings[0])  # warms caches, and compiles
    for settings in entrant.settings:
        for budget in budgets:
            run = {"budget": budget, "settings": settings}
            try:
                lod = entrant.cut(job, budget, **settings)
            except facemap_core.InputError as error:
                results.append((run | {"error": str(error)}, None))
                continue
            run |= {"triangles": lod.triangle_count, "seconds": round(job.seconds[-1], 4)}
            results.append((run, Model(lod.meshes) if 0 < lod.triangle_count <= _SLACK * budget else None))
    return results

"""From a study's JOD table to how visible a flaw is at each facial site."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from facemap_core.base.errors import InputError, naming
from facemap_core.importance.sites import SITES
from facemap_core.perception.tables import coded, column_key, read_table
from facemap_core.perception.trials import REFERENCE

# Our names for the distortions, then those of the FaceMap release.
_KINDS = {
    "geometry": {"simplify", "quantise", "smooth", "noise", "simp"},
    "texture": {"jpeg", "basis", "mip", "jpg", "resample"},
}
# The release numbers the sites in the order of SITES, after m, l or r for the middle, the left or the right.
_NAMES = {name: name for name in SITES} | {f"{side}{i}": name for i, name in enumerate(SITES) for side in "mlr"}
_SITE = re.compile(f"(?:^|_)({'|'.join(sorted(_NAMES, key=len, reverse=True))})(?=_|$)")


def study_scores(scores: Path | Mapping[str, float], kind: str) -> dict[str, float]:
    """Each studied site's loss of quality in JOD, from what `study scale` wrote or a {condition: JOD} mapping."""
    if isinstance(scores, Mapping):
        return _visibility(list(scores), np.array(list(scores.values()), float), kind)
    table = read_table(scores, ("condition", "jod"))
    with naming(scores):
        return _visibility(table.column("condition"), table.numbers("jod"), kind)


def _visibility(conditions: list[str], jod: np.ndarray, kind: str) -> dict[str, float]:
    names = [column_key(condition) for condition in conditions]
    found = {row: match for row, name in enumerate(names) if (match := _SITE.search(name))}
    rests = {row: _SITE.sub("", names[row], 1) for row in found}
    rows = [row for row in found if _KINDS.get(kind, set()) & set(rests[row].split("_"))] or list(found)
    sites, site = coded([_NAMES[found[row][1]] for row in rows])
    if len(sites) < 2:
        raise InputError("fewer than two facial sites are among its conditions; make it with `study scale --by part`")
    # Quality = a site's effect + a distortion's effect, so that a site that missed some distortions is not favoured.
    others, other = coded([rests[row] for row in rows])
    design = np.hstack([np.eye(len(sites))[site], np.eye(len(others))[other] - 1 / len(others)])
    quality = np.linalg.lstsq(design, jod[rows], rcond=None)[0][: len(sites)]
    undistorted = [row for row, name in enumerate(names) if set(name.split("_")) <= {REFERENCE, "reference"}]
    loss = (jod[undistorted].mean() if undistorted else quality.max()) - quality
    if not loss.max() > 1e-9:
        raise InputError("no site scores below the reference; a higher JOD must mean a better picture")
    return dict(zip(sites, loss.tolist(), strict=True))
